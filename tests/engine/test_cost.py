"""Calls that must not grow with the job, and the safety that saving them must keep."""

from collections import Counter

import pytest

from tests.support import actions

STRIP = "RevokeSecurityGroupEgress"


@pytest.mark.parametrize(
    ("ipv6", "read", "strips"),
    [(False, "true", 1), (True, "true", 2), (True, "stale", 2), (True, "denied", 2)],
)
def test_a_restored_group_is_stripped_of_the_ipv6_rule_unless_a_read_rules_it_out(
    aws, tool, ipv6, read, strips
):
    net = aws.network(ipv6=ipv6)
    tool.delete(net.group("closed", egress=False))
    aws.clear_calls()

    def after_the_create(call):
        return call.action == "DescribeSecurityGroups" and actions(aws) == ["CreateSecurityGroup"]

    faults = {"stale": aws.stale_read, "denied": aws.deny}
    fault = faults[read](after_the_create, 1) if read in faults else None

    assert tool.restore("closed").code == 0
    assert net.rules_of(net.groups()["closed"]) == []
    assert actions(aws).count(STRIP) == strips
    assert fault is None or fault.hits == 1


def test_planning_a_restore_reads_its_instances_together(aws, net, tool):
    group = net.group("fleet")
    for _ in range(30):
        net.instance([group, net.default_group])
    tool.delete(group)
    aws.clear_calls()

    result = tool("restore", "fleet", "--dry-run")

    assert result.code == 0 and result.out.count("network-interface") == 30
    assert max(Counter(call.action for call in aws.calls).values()) <= 3


def test_clear_asks_the_latent_sources_once_if_nobody_is_asked(aws, net, tool):
    group = net.group("left")

    assert tool("clear", net.vpc_id, "--yes").code == 0
    assert not net.exists(group)
    assert [call.action for call in aws.calls].count("ListSchedules") == 1
