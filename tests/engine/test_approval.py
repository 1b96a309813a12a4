"""A job does only what was approved, and protection covers both ends of a flow."""

import pytest

from sg_unblocker.sandbox import services
from tests.support import DELETE, PROTECT, actions, after

GRACE = 600


@pytest.fixture
def app(net):
    """A group without rules, so that its instance loses nothing with it."""
    group = net.group("app", egress=False)
    net.instance([group, net.default_group])
    return group


def a_live_group_names_it(net, app):
    net.instance([db := net.group("db")])
    net.allow(db, app, 5432)


def it_gets_a_rule(net, app):
    net.allow(app, "192.0.2.0/24", 443)


def it_gets_a_holder(net, app):
    net.endpoint([app])


def it_gets_a_leftover(net, app):
    net.eni([app], "cni")


CHANGES = [a_live_group_names_it, it_gets_a_rule, it_gets_a_holder, it_gets_a_leftover]


@pytest.mark.parametrize("change", CHANGES)
def test_a_plan_that_grows_while_the_prompt_is_open_is_refused(aws, net, tool, app, change):
    result = tool.confirm("delete", app, meanwhile=lambda: change(net, app))

    assert (result.code, aws.writes) == (3, [])
    assert "look at the new plan" in result.out


def test_an_idle_group_that_a_rule_names_and_that_gets_a_member_is_refused(aws, net, tool, app):
    net.allow(db := net.group("db"), app, 5432)

    result = tool.confirm("delete", app, meanwhile=lambda: net.instance([db]))

    assert (result.code, aws.writes) == (3, [])
    assert "tcp/5432" in result.out.partition("refused")[2]


def test_doing_less_and_a_neighbour_that_scales_are_covered(net, tool, app):
    a_live_group_names_it(net, app)
    spare = net.instance([app, net.default_group])

    def meanwhile():
        net.instance([net.groups()["db"]])
        net.set_groups(spare, [net.default_group])

    assert tool.confirm("delete", app, meanwhile=meanwhile).code == 0
    assert not net.exists(app)


@pytest.mark.parametrize("change", CHANGES)
def test_a_plan_that_grows_in_grace_is_announced_and_waited_for_again(aws, net, tool, app, change):
    tool.policy(triggers={"tag": {"grace": GRACE}})
    net.tag(app, DELETE)
    assert tool.sweep().events("grace")
    aws.clock.advance(GRACE - 1)
    change(net, app)
    aws.clock.advance(1)

    assert tool.sweep().events("grace")
    aws.clock.advance(GRACE - 60)
    tool.sweep()
    assert not aws.writes

    aws.clock.advance(60)
    tool.sweep()
    assert not net.exists(app)


def test_a_plan_that_grows_after_the_first_write_rolls_back(aws, net, tool, app):
    after(aws, "CreateTags", lambda: a_live_group_names_it(net, app))

    result = tool.delete(app)

    assert result.code == 1 and "tcp/5432" in result.out
    assert actions(aws) == ["CreateTags", "DeleteTags"]


def test_grace_starts_once_a_notice_with_the_lost_traffic_is_delivered(aws, net, tool, app):
    topic = f"arn:aws:sns:{net.region}:{net.account}:alerts"
    tool.policy(triggers={"tag": {"grace": GRACE}}, notify={"sns_topic": topic})
    a_live_group_names_it(net, app)
    net.tag(app, DELETE)
    for _ in range(3):
        tool.sweep()
        aws.clock.advance(GRACE)
    assert "CreateTags" not in actions(aws)

    aws.client("sns").create_topic(Name="alerts")
    tool.sweep()
    (notice,) = (call for call in aws.calls if call.action == "Publish" and not call.error)
    assert "tcp/5432" in notice.params["Message"]
    aws.clock.advance(GRACE - 60)
    tool.sweep()
    assert net.exists(app)

    aws.clock.advance(60)
    tool.sweep()
    assert not net.exists(app)


PROTECTED = {
    "deletion protection": lambda net, groups: services.create(
        net, "rds-instance", "orders", groups, protected=True
    ),
    "a database's tag": lambda net, groups: services.create(
        net, "rds-instance", "orders", groups, PROTECT
    ),
    "an instance's tag": lambda net, groups: net.instance(groups, PROTECT),
    "a function's tag": lambda net, groups: net.function("orders", groups, PROTECT),
    "termination protection": lambda net, groups: net.instance(groups, protected=True),
}


@pytest.mark.parametrize("how", PROTECTED)
@pytest.mark.parametrize("end", ["it admits the group", "the group admits it", "it has the group"])
def test_protection_covers_either_end_of_a_flow(aws, net, tool, how, end):
    app, db = net.group("app"), net.group("db")
    net.instance([app])
    net.allow(*((db, app) if end == "it admits the group" else (app, db)), 5432)
    PROTECTED[how](net, [app if end == "it has the group" else db])

    result = tool.delete(app)

    assert (result.code, aws.writes) == (3, []), result.text
    assert "protect" in result.out


@pytest.mark.parametrize("how", PROTECTED)
def test_a_rule_that_carries_no_traffic_goes_although_its_group_has_a_protected_member(
    aws, net, tool, how
):
    app, db = net.group("app"), net.group("db")
    net.allow(db, app, 5432)
    PROTECTED[how](net, [db])

    assert tool.delete(app).code == 0
    assert not net.exists(app)
    assert "DescribeInstanceAttribute" not in {call.action for call in aws.calls}


def test_termination_protection_is_read_only_for_instances_that_lose_traffic(aws, net, tool):
    app = net.group("app")
    losing, _ = net.instance([app]), net.instance([net.group("other")], protected=True)

    assert tool("plan", app).code == 0
    asked = [call for call in aws.calls if call.action == "DescribeInstanceAttribute"]
    assert [call.params["InstanceId"] for call in asked] == [losing]


def test_a_protected_instance_may_be_moved_to_a_mirror(net, tool):
    net.instance([app := net.group("app")], protected=True)

    assert tool.delete(app, "--keep-traffic").code == 0
    assert not net.exists(app)


@pytest.mark.parametrize("flags", [["--keep-traffic"], ["--replace-with", "new"]])
def test_a_twin_does_not_reopen_a_rule_that_someone_revokes_before_the_swap(aws, net, tool, flags):
    app, db, _ = (net.group(name) for name in ("app", "db", "new"))
    net.allow(db, app, 5432)
    client, database = net.instance([app]), net.instance([db])

    def close_the_original():
        (rule,) = (it for it in net.rules_of(db) if it.permission.peer == app)
        aws.client("ec2").revoke_security_group_ingress(GroupId=db, SecurityGroupRuleIds=[rule.id])

    after(aws, "AuthorizeSecurityGroupIngress", close_the_original)

    assert tool.delete(app, *flags).code == 1
    assert "ModifyNetworkInterfaceAttribute" not in actions(aws)
    assert not aws.allows(client, database, 5432)


@pytest.mark.parametrize("by", ["a prefix list", "a peering"])
@pytest.mark.parametrize("reaches", [True, False])
def test_protection_covers_a_far_end_that_admits_by_address(aws, net, tool, by, reaches):
    far = net if by == "a prefix list" else aws.network()
    net.instance([app := net.group("app")])
    far.instance([db := far.group("db")], PROTECT)
    if by == "a peering":
        far.allow(db, net.cidr, 5432)
        if reaches:
            net.peer(far)
    else:
        far.allow(db, net.prefix_list(net.cidr if reaches else "192.0.2.0/24"), 5432)

    assert tool.delete(app).code == (3 if reaches else 0)
    assert bool(aws.writes) != reaches


@pytest.mark.parametrize("unreadable", ["the peerings", "another prefix list"])
def test_a_waived_read_leaves_the_other_far_ends_protected(aws, net, tool, unreadable):
    net.instance([app := net.group("app")])
    net.allow(app, other := net.prefix_list("192.0.2.0/24"), 443)
    net.peer(peered := aws.network())
    across = peered.instance([db := peered.group("db")], PROTECT)
    peered.allow(db, net.cidr, 5432)
    listed = net.instance([cache := net.group("cache")], PROTECT)
    net.allow(cache, net.prefix_list(net.cidr), 6379)
    if unreadable == "the peerings":
        aws.deny("DescribeVpcPeeringConnections")
    else:
        aws.deny(lambda call: call.params.get("PrefixListId") == other)

    result = tool.delete(app, "--allow-unchecked")

    assert (result.code, aws.writes) == (3, [])
    assert listed in result.text
    assert (across in result.text) == (unreadable != "the peerings")
