"""Rules of one group share a call, and one rule's fault stays its own."""

import pytest

from sg_unblocker.engine.execute import MAX_STEPS_IN_A_CALL as MAX_RULES
from tests.proofs.world import by_name, watch
from tests.support import actions, after, placeholders, revoke

AUTHORIZE, REVOKE = "AuthorizeSecurityGroupIngress", "RevokeSecurityGroupIngress"
PORTS = range(8000, 8000 + MAX_RULES + 5)


@pytest.fixture
def web(net):
    """It has many rules, and as many in the default group name it."""
    group = net.group("web")
    for port in PORTS:
        net.allow(group, "10.0.0.0/8", port, description=f"port {port}")
        net.allow(net.default_group, group, port)
    net.instance([group, net.group("other")])
    net.instance([net.default_group])
    return group


def ports(net, group):
    return {rule.permission.from_port for rule in net.rules_of(group) if not rule.permission.egress}


def test_many_rules_go_and_come_back_in_a_few_calls_and_each_is_journalled(aws, net, tool, web):
    before = aws.state()

    assert tool.delete(web).code == 0
    assert tool.restore(web).code == 0

    assert by_name(aws.state()) == by_name(before)
    assert (actions(aws).count(REVOKE), actions(aws).count(AUTHORIZE)) == (2, 4)
    revokes = [entry for entry in tool.jobs()[0]["journal"] if entry["action"] == "revoke"]
    assert [entry["status"] for entry in revokes] == ["done"] * len(PORTS)


def test_rules_keep_their_own_tags(aws, net, tool):
    group = net.group("web")
    for port, tags in ((1, {"for": "a"}), (2, {"for": "a"}), (3, {"for": "b"}), (4, None)):
        net.allow(group, "10.0.0.0/8", port, tags=tags)
    before = aws.state()

    assert (tool.delete(group).code, tool.restore(group).code) == (0, 0)
    assert by_name(aws.state()) == by_name(before)
    assert actions(aws).count(AUTHORIZE) == 3


def test_inbound_and_outbound_rules_of_one_group_never_share_a_call(aws, net, tool, web):
    for port in PORTS[:3]:
        net.allow(net.default_group, web, port, egress=True)

    assert tool.delete(web).code == 0
    assert not net.exists(web)
    assert (actions(aws).count(REVOKE), actions(aws).count("RevokeSecurityGroupEgress")) == (2, 1)


def test_a_rule_that_is_there_already_does_not_keep_the_others_out(aws, net, tool, web):
    successor = net.group("successor")
    after(aws, "CreateTags", lambda: net.allow(net.default_group, successor, PORTS[3]))

    assert tool.delete(web, "--replace-with", successor).code == 0
    assert ports(net, net.default_group) >= set(PORTS)

    # Someone else made that one, so an undo leaves it.
    assert tool.restore(web).code == 0
    naming = [r for r in net.rules_of(net.default_group) if r.permission.peer == successor]
    assert [rule.permission.from_port for rule in naming] == [PORTS[3]]


def test_a_rule_revoked_between_our_read_and_our_write_is_not_brought_back(aws, net, tool, web):
    racing = iter([PORTS[3]])

    @aws.before_call
    def revoke_first(call):
        crowded = call.action == REVOKE and len(call["SecurityGroupRuleIds"]) == MAX_RULES
        if crowded and (port := next(racing, None)):
            revoke(aws, net, net.default_group, port)

    assert (tool.delete(web).code, tool.restore(web).code) == (0, 0)
    assert set(PORTS) - ports(net, net.default_group) == {PORTS[3]}


def test_one_rule_that_aws_refuses_is_named_and_the_rest_are_restored(aws, net, tool, web):
    assert tool.delete(web).code == 0

    def has_it(call):
        asked = call["IpPermissions"] if call.action == AUTHORIZE else ()
        return any(each.get("IpRanges") and each["FromPort"] == PORTS[3] for each in asked)

    aws.fail(has_it, "InvalidParameterValue", times=None)

    result = tool.restore(web)

    assert result.code == 1 and result.out.count("not put back") == 1
    assert f"could not allow tcp/{PORTS[3]}" in result.out
    assert set(PORTS) - ports(net, net.groups()["web"]) == {PORTS[3]}


def test_a_throttled_call_is_tried_again_whole(aws, net, tool, web):
    aws.throttle(REVOKE, times=8)

    assert tool.delete(web).code == 0
    assert actions(aws).count(REVOKE) == 2


@pytest.mark.parametrize("action", [AUTHORIZE, REVOKE])
def test_a_call_whose_answer_is_lost_is_undone_all_the_same(aws, net, tool, web, action):
    before = aws.state()
    watch(aws, aws.flows(), keep=True)
    aws.time_out(action, times=1)
    aws.deny(lambda call: call.action == "DeleteSecurityGroup" and call["GroupId"] == web)

    assert tool.delete(web, "--keep-traffic").code == 1
    assert aws.state() == before


@pytest.mark.parametrize("where", ["mirror", "default"])
def test_a_closed_port_stays_closed_though_the_call_that_opened_it_was_never_answered(
    aws, net, tool, web, where
):
    default = net.default_group
    meant = lambda call: (call["GroupId"] == default) == (where == "default")  # noqa: E731
    aws.time_out(lambda call: call.action == AUTHORIZE and meant(call), times=2)
    assert tool.delete(web, "--keep-traffic").code == 0
    (owner,) = placeholders(net) if where == "mirror" else [default]
    for port in PORTS[1:]:
        revoke(aws, net, owner, port)
    before = aws.flows()

    assert tool.restore(web).code == 0
    assert aws.flows() == before


def test_a_rule_gets_as_many_passes_in_a_bundle_as_alone(aws, net, tool, web):
    until = aws.clock.now() + 2
    too_new = lambda call: call.action == AUTHORIZE and call.time < until  # noqa: E731
    aws.fail(too_new, "InvalidGroup.NotFound", times=None)

    assert tool.delete(web, "--replace-with", net.group("successor")).code == 0
    assert not net.exists(web)
