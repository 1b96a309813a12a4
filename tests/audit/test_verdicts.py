"""What the audit says of each group, and that `plan` and `delete` say the same."""

import pytest

from sg_unblocker.model.clock import timestamp
from tests.audit import estate
from tests.support import PROTECT, fail_to_delete


def audit(tool, *arguments):
    result = tool("audit", "--format", "json", *arguments)
    assert result.code == 0, result.text
    return result.json


def by_name(tool, *arguments):
    return {group["name"]: group for group in audit(tool, *arguments)["groups"]}


def test_each_group_gets_its_verdict_without_a_write_or_a_store(aws, net, tool):
    estate.build(net)

    report = audit(tool)

    assert {group["name"]: group["verdict"] for group in report["groups"]} == estate.VERDICTS
    assert report["totals"]["rules-or-leftovers"] == 3
    assert (report["version"], report["complete"], report["unreadable"]) == (1, True, [])
    assert not aws.writes
    assert list(tool.folder.iterdir()) == [tool.config]


def test_each_group_is_reported_as_plan_would(net, tool):
    estate.build(net)

    def essence(steps):
        return [(step["action"], step.get("resource"), step.get("before")) for step in steps]

    def cut(traffic):
        return {(r, lost["peer"]) for t in traffic for r in t["resources"] for lost in t["lost"]}

    for group in audit(tool)["groups"]:
        plan = tool.plan(group["id"])
        assert group["delete"] == plan["verdict"]
        assert essence(group["steps"]) == essence(plan["steps"])
        assert cut(group["traffic"]) == cut(plan["traffic"])
        for field in ("holders", "latent", "refusals", "notes"):
            assert group[field] == plan["groups"][0][field]


def test_termination_protection_is_left_to_plan_as_it_takes_a_call_an_instance(aws, net, tool):
    group = net.group("bastion")
    net.instance(group, protected=True)

    found = by_name(tool)["bastion"]

    assert (found["verdict"], found["delete"]) == ("live", "proceed")
    assert "DescribeInstanceAttribute" not in {call.action for call in aws.calls}
    assert tool.plan(group)["groups"][0]["refusals"][0]["code"] == "deletion-protection"


def test_delete_goes_through_exactly_where_the_audit_said_it_would(net, tool):
    estate.build(net)
    groups = by_name(tool)

    for name in ("blue", "old-nodes", "batch-workers", "payments"):
        tool.delete(groups[name]["id"])
        assert net.exists(groups[name]["id"]) == (groups[name]["delete"] == "refused")


def test_leftovers_cycles_and_the_delete_tag_are_listed(net, tool):
    ids = estate.build(net)
    net.tag(ids["web"], {"sg-unblocker:delete": "no"})

    report = audit(tool)

    assert [eni["id"] for eni in report["leftover_enis"]] == [
        holder["id"] for holder in tool.plan("old-nodes")["groups"][0]["holders"]
    ]
    (cycle,) = report["cycles"]
    assert cycle["groups"] == sorted([ids["blue"], ids["green"]])
    assert [g["name"] for g in report["groups"] if g["cycle"] == cycle["id"]] == ["blue", "green"]
    assert [g["name"] for g in report["groups"] if g["tagged"]] == ["old-bastion"]


def test_whatever_the_policy_forbids_is_protected(net, tool):
    tool.policy(policy={"include": {"tags": {"env": "test"}}})
    net.group("out-of-scope")
    net.group("in-scope", {"env": "test"})
    net.instance(net.group("on-protected-host", {"env": "test"}), PROTECT)

    protected = by_name(tool, "--verdict", "protected")

    assert protected.keys() == {"out-of-scope", "on-protected-host"}


def test_an_association_holds_a_group_and_a_rule_that_names_itself_does_not(aws, net, tool):
    shared, alone = net.group("shared"), net.group("alone")
    net.associate(shared, aws.network())
    net.allow(alone, alone)

    groups = by_name(tool)

    assert groups["shared"]["verdict"] == "rules-or-leftovers"
    assert (groups["alone"]["verdict"], groups["alone"]["cycle"]) == ("unused", None)


def test_a_stall_takes_repeated_failures_and_ends_when_they_stop(aws, net, tool):
    stuck, once = net.group("stuck"), net.group("once")
    net.instance([stuck, once])
    fail_to_delete(aws, stuck)
    fail_to_delete(aws, once, times=1)

    groups = by_name(tool)
    assert groups["stuck"]["stalled_by"].endswith("role/ci (terraform)")
    assert (groups["stuck"]["stalled"], groups["once"]["stalled"]) == (True, False)

    aws.clock.sleep(1500)
    assert by_name(tool)["stuck"]["stalled"] is False


@pytest.mark.parametrize(
    "stalled",
    [{"enabled": False}, {"queue_url": "https://sqs.us-east-1.amazonaws.com/123456789012/events"}],
)
def test_a_role_that_needs_no_cloudtrail_is_enough(aws, net, tool, stalled):
    tool.policy(triggers={"stalled": stalled})
    net.group("web")
    aws.deny("cloudtrail:*")

    assert by_name(tool)["web"]["stalled"] is None


def test_the_read_only_policy_covers_every_call(aws, net, tool):
    estate.build(net)
    statements = tool("iam-policy", "--read-only").json["Statement"]
    granted = {action for statement in statements for action in statement["Action"]}
    aws.deny(lambda call: f"{call.service}:{call.action}" not in granted)

    assert audit(tool)["complete"]


def test_a_group_with_an_open_job_is_in_progress(net, tool):
    group = net.group("draining")
    net.function("resize", group)
    assert tool.delete(group, "--timeout", "1s").code == 4

    assert by_name(tool)["draining"]["in_progress"]
    assert "in progress" in tool("audit").out


def test_a_placeholder_in_use_shows_for_how_long(aws, net, tool):
    made = aws.clock.now() - 3 * 86400 - 7300
    tags = {
        "sg-unblocker:placeholder": "empty",
        "sg-unblocker:batch": f"{int(made * 1e9):016x}0000",
    }
    used, spare = (net.group(f"unblocker-empty-{n}", tags, egress=False) for n in (1, 2))
    net.instance(used)

    assert by_name(tool)["unblocker-empty-1"]["placeholder_since"] == timestamp(made)
    listed = tool("audit").out.partition("Placeholders still in use")[2]
    assert f"{used} for 3d2h: 1 network-interface" in listed
    assert spare not in listed


def test_filters_combine_and_a_namer_in_another_vpc_still_counts(aws, net, tool):
    other = aws.network()
    net.peer(other)
    net.group("spare")
    other.allow(other.group("client"), net.group("named"))

    wanted = ("--verdict", "unused", "--verdict", "default")
    assert by_name(tool, "--vpc", net.vpc_id, *wanted).keys() == {"spare", "default"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--verdict", "idle"), "'idle' is not one of unused, rules-or-leftovers"),
        (("--vpc", "vpc-12345678"), "no group of vpc-12345678 is in scope"),
        (("--account", "222222222222"), "no account is in scope"),
    ],
)
def test_a_slip_is_an_error_and_not_a_clean_report(net, tool, arguments, cause):
    tool.policy(targets={"exclude": ["222222222222"]})

    result = tool("audit", *arguments)

    assert (result.code, result.out) == (2, "")
    assert cause in result.err
