"""Recorded plans, with their network rebuilt in the sandbox, and small made-up ones."""

import json
import re
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"


def replayed(net, name):
    """Builds what a recorded plan found in AWS, and returns the plan with the new ids."""
    recorded = (FIXTURES / name).read_text()
    ids = {}

    def existing(*types):
        changes = json.loads(recorded)["resource_changes"]
        return [
            c["change"]["before"] for c in changes if c["type"] in types and c["change"]["before"]
        ]

    groups = existing("aws_security_group", "aws_default_security_group")
    for group in groups:
        default = group["name"] == "default"
        ids[group["id"]] = net.default_group if default else net.group(group["name"], egress=False)
    # A refresh lists all of a group's rules inline, whoever made them.
    for group in groups:
        for direction in ("ingress", "egress"):
            for rule in group.get(direction, ()):
                for peer in rule["security_groups"]:
                    access = (rule["from_port"], rule["protocol"])
                    net.allow(ids[group["id"]], ids[peer], *access, egress=direction == "egress")
        if re.match("outsider|by-hand|deposed-old", group["name"]):
            net.eni(ids[group["id"]])
    for eni in existing("aws_network_interface"):
        ids[eni["id"]] = net.eni([ids[each] for each in eni["security_groups"]])
    for old in existing("aws_instance"):
        new = ids[old["id"]] = net.instance([ids[each] for each in old["vpc_security_group_ids"]])
        ids[old["primary_network_interface_id"]] = net.enis_of(new)[0]
    return re.sub(r"\b[a-z]+-[0-9a-f]{17}", lambda found: ids.get(found[0], found[0]), recorded)


def resource(address, actions, before, after=None, *, unknown=None, depends_on=(), **fields):
    """`actions` are separated by commas. An unchanged resource needs no `after`."""
    after = before if actions == "no-op" else after
    change = {"actions": actions.split(","), "before": before, "after": after}
    change |= {"after_unknown": unknown or {}, "replace_paths": fields.pop("replace_paths", [])}
    entry = {"address": address, "mode": "managed", "type": address.split(".")[0]}
    return entry | {"change": change, "depends_on": depends_on, **fields}


GROUP = "aws_security_group.web"


def group_change(net, group, actions="delete", address=GROUP, depends_on=(), **before):
    arn = f"arn:aws:ec2:{net.region}:{net.account}:security-group/{group}"
    after = None if actions == "delete" else {"name": "another"}
    before = {"id": group, "arn": arn, "name": "web"} | before
    return resource(address, actions, before, after, depends_on=depends_on)


def plan_of(*resources):
    stored = [{"address": r["address"], "depends_on": r["depends_on"]} for r in resources]
    changes = [{k: v for k, v in r.items() if k != "depends_on"} for r in resources]
    state = {"values": {"root_module": {"resources": stored}}}
    return json.dumps({"format_version": "1.2", "resource_changes": changes, "prior_state": state})


def report(tool, plan, *options):
    result = tool("check-plan", "-", "--format", "json", *options, input=plan)
    assert result.code == (3 if result.json["findings"] else 0)
    return result.json


def checks(tool, *resources):
    """The names of the checks that fire, findings before notes."""
    found = report(tool, plan_of(*resources))
    return [each["check"] for each in found["findings"] + found["notes"]]


def expected_errors(found):
    """The addresses that the findings say an apply will stop at, with the error to expect."""
    errors = {
        "duplicate-name": "InvalidGroup.Duplicate",
        "duplicate-rule": "InvalidPermission.Duplicate",
        "eni-full": "SecurityGroupsPerInterfaceLimitExceeded",
    }
    expected = {}
    for finding in found["findings"]:
        if finding["check"] == "revoked-before-update":
            for address in (each["address"] for each in finding["involved"]):
                missing = "Permission" if "_rule." not in address else "SecurityGroupRuleId"
                expected[address] = f"Invalid{missing}.NotFound"
        elif finding["effect"] != "replaces":
            expected[finding["address"]] = errors.get(finding["check"], "DependencyViolation")
    return expected
