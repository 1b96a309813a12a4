"""A sandbox with one behaviour broken is reported as that, and whatever happens, all is removed."""

import re
from dataclasses import replace

import pytest

from conformance.run import main
from sg_unblocker.sandbox import ACCOUNT, AwsError
from sg_unblocker.sandbox.ec2 import interfaces, lookup, rules, shapes
from sg_unblocker.sandbox.ec2.records import Eni, Group, Permission
from sg_unblocker.sandbox.world import HANDLERS


@pytest.fixture
def run(aws, net, capsys):
    """Beside a VPC of someone else's. Returns the exit code and the rows that did not hold."""
    aws.delays.endpoint = aws.delays.association = aws.delays.termination = 0
    net.allow(theirs := net.group("theirs"), net.default_group)
    net.instance(theirs), net.eni(theirs), net.endpoint(theirs), net.launch_template("t", theirs)

    def run(*options, account=ACCOUNT):
        code = main(["--account", account, "--patience", "0.3", *options])
        run.out = capsys.readouterr().out
        return code, re.findall(r"^(broken|unchecked) +\w+ +(.*)", run.out, re.M)

    def remains():
        return {id: it for id, it in aws.state().items() if it.get("state") != "terminated"}

    before = remains()
    yield run
    assert remains() == before


def around(action, wrapper):
    def patch(monkeypatch, aws):
        handler = HANDLERS["ec2", action]
        monkeypatch.setitem(HANDLERS, ("ec2", action), lambda *call: wrapper(handler, *call))

    return patch


def recoded(action, old, new):
    def wrapper(handler, region, call):
        try:
            return handler(region, call)
        except AwsError as error:
            raise AwsError(new, error.message) if error.code == old else error from None

    return around(action, wrapper)


def without_filter(action, name):
    def wrapper(handler, region, call):
        kept = [each for each in call.get("Filters", []) if each["Name"] != name]
        return handler(region, replace(call, params=call.params | {"Filters": kept}))

    return around(action, wrapper)


def partly_done(action, key):
    """Before a call with several rules is answered, its first rule takes effect by itself."""

    def patch(monkeypatch, aws):
        def wrapper(handler, region, call):
            try:
                with region.transaction():
                    return handler(region, call)
            except AwsError:
                first = replace(call, params=call.params | {key: call.get(key, [])[:1]})
                if len(call.get(key, ())) > 1:
                    region.world.later(0, lambda: handler(region, first))
                raise

        around(action, wrapper)(monkeypatch, aws)

    return patch


def outbound_rules_do_not_block(handler, region, call):
    for rule in lookup.rules_naming(region, call["GroupId"]):
        if rule.permission.egress:
            region.remove(rule)
    return handler(region, call)


def detached_enis_do_not_block(handler, region, call):
    for eni in region[Eni].linked(call["GroupId"]):
        if not eni.in_use:
            region.remove(eni)
    return handler(region, call)


def peered_rules_block(handler, region, call):
    if any(rule.peering for rule in lookup.rules_naming(region, call["GroupId"])):
        raise AwsError("DependencyViolation", "It has a dependent object")
    return handler(region, call)


def new_groups_admit_ssh(handler, region, call):
    reply = handler(region, call)
    group = region[Group][reply["GroupId"]]
    rules.add(region, group, Permission(False, "tcp", 22, 22, "0.0.0.0/0"))
    return reply


def unknown_ids_are_left_out(handler, region, call):
    known = [id for id in call.get("GroupIds", []) if id in region[Group]]
    return handler(region, replace(call, params=call.params | {"GroupIds": known}))


def default_groups_are_hidden(handler, region, call):
    reply = handler(region, call)
    shown = [group for group in reply["SecurityGroups"] if group["GroupName"] != "default"]
    return reply | {"SecurityGroups": shown}


def fewer_rules_per_group(monkeypatch, aws):
    aws.quotas.rules_per_group = 50


def another_endpoint_description(monkeypatch, aws):
    changed = replace(shapes.SHAPES["endpoint"], description="Endpoint {name}")
    monkeypatch.setitem(shapes.SHAPES, "endpoint", changed)


def managed_enis_can_be_edited(monkeypatch, aws):
    monkeypatch.setattr(interfaces, "_check_editable", lambda region, eni: None)


DELETE, DESCRIBE = "DeleteSecurityGroup", "DescribeSecurityGroups"

# The topic, how the sandbox is broken, and the start of each row that must say so.
BREAKS = [
    ("blockers", around(DELETE, outbound_rules_do_not_block), ["Another group's outbound"]),
    ("blockers", around(DELETE, detached_enis_do_not_block), ["A detached ENI"]),
    ("blockers", around(DELETE, peered_rules_block), ["A peered VPC's"]),
    ("blockers", recoded(DELETE, "CannotDelete", "InvalidGroup.Reserved"), ["A VPC's default"]),
    ("groups", around("CreateSecurityGroup", new_groups_admit_ssh), ["A new group", "In a VPC"]),
    ("groups", around(DESCRIBE, unknown_ids_are_left_out), ["Describing a deleted"]),
    ("groups", around(DESCRIBE, default_groups_are_hidden), ["The owner of a VPC"]),
    ("groups", without_filter(DESCRIBE, "ip-permission.group-id"), ["ip-permission"]),
    ("groups", without_filter(DESCRIBE, "egress.ip-permission.group-id"), ["egress.ip"]),
    ("groups", recoded(DELETE, "InvalidGroup.NotFound", "NoSuchGroup"), ["Deleting a deleted"]),
    (
        "rules",
        partly_done("RevokeSecurityGroupEgress", "SecurityGroupRuleIds"),
        ["A revoke with one id"],
    ),
    (
        "rules",
        partly_done("RevokeSecurityGroupIngress", "IpPermissions"),
        ["A revoke with one unmatched"],
    ),
    (
        "rules",
        partly_done("AuthorizeSecurityGroupIngress", "IpPermissions"),
        ["An authorize with one duplicate", "An authorize past"],
    ),
    ("rules", fewer_rules_per_group, ["A group takes 60"]),
    ("enis", another_endpoint_description, ["An endpoint's ENI is of"]),
    ("enis", managed_enis_can_be_edited, ["An endpoint's ENI cannot"]),
    ("enis", without_filter("DescribeNetworkInterfaces", "group-id"), ["The group-id filter"]),
]


@pytest.mark.parametrize(("topic", "damage", "rows"), BREAKS, ids=[rows[0] for *_, rows in BREAKS])
def test_a_broken_behaviour_is_reported_in_its_own_row(run, aws, monkeypatch, topic, damage, rows):
    damage(monkeypatch, aws)

    code, reported = run("--only", topic)

    assert code == 1
    assert len(reported) == len(rows), run.out
    for (result, sentence), start in zip(reported, rows, strict=True):
        assert (result, sentence[: len(start)]) == ("broken", start)


def test_raised_quotas_break_nothing(run, aws):
    aws.quotas.groups_per_eni, aws.quotas.rules_per_group = 16, 100

    assert run("--only", "enis", "--only", "rules") == (0, [])


def test_a_denial_is_no_verdict_and_is_not_tried_again(run, aws):
    denied = aws.deny("RunInstances")

    code, reported = run("--only", "enis")

    assert (code, {result for result, _ in reported}) == (1, {"unchecked"})
    assert "not authorized" in run.out
    assert denied.hits == 1


def test_the_clean_up_trusts_no_filter(run, aws, monkeypatch):
    for kind in ("Instances", "VpcEndpoints", "NetworkInterfaces", "SecurityGroups", "Subnets"):
        without_filter(f"Describe{kind}", "vpc-id")(monkeypatch, aws)
    for kind in ("Vpcs", "LaunchTemplates"):
        without_filter(f"Describe{kind}", "tag:sg-unblocker-conformance")(monkeypatch, aws)

    assert run("--only", "blockers") == (0, [])


def test_a_vpc_whose_reply_was_lost_is_removed_too(run, aws):
    aws.time_out("CreateVpc")

    assert run("--only", "rules") == (0, [])
    assert [call.action for call in aws.writes].count("DeleteVpc") == 2


def test_a_vpc_is_not_taken_for_gone_at_the_first_not_found(run, aws):
    aws.fail("DeleteVpc", "InvalidVpcID.NotFound")

    assert run("--only", "rules", "--patience", "2") == (0, [])


def test_a_crash_cleans_up(run, aws):
    @aws.before_call
    def crash(call):
        if call.action == "AcceptVpcPeeringConnection":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run("--only", "blockers")


def test_what_cannot_be_removed_is_named_with_the_command_that_removes_it(run, aws, caplog):
    aws.deny("DeleteSecurityGroup")

    assert run("--only", "rules", "--patience", "0.05")[0] == 3

    assert re.search(r"Left behind:\s+vpc-", caplog.text)
    [run_id] = re.findall(rf"make conformance ACCOUNT={ACCOUNT} CLEAN=(\w+)", caplog.text)
    aws.clear_faults()
    assert run("--clean", run_id) == (0, [])


def test_another_accounts_id_stops_it_before_any_write(run, aws, caplog):
    assert run(account="210987654321") == (2, [])

    assert f"for account {ACCOUNT}, not 210987654321" in caplog.text
    assert [call.action for call in aws.calls] == ["GetCallerIdentity"]


@pytest.mark.parametrize("account", ["", "sandbox", "12345678901"])
def test_anything_but_an_account_id_is_refused(run, aws, account):
    with pytest.raises(SystemExit, match="2"):
        run(account=account)

    assert not aws.calls
