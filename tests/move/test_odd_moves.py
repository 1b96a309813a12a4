"""`move` and its undo, where the groups, the templates or the timing are not the usual ones."""

import pytest

from sg_unblocker.engine import attended
from sg_unblocker.sandbox import services
from tests.move.shared_group import in_use, template
from tests.proofs.world import watch
from tests.support import after


def test_a_rename_keeps_every_flow_where_rules_of_all_kinds_overlap(aws, tool):
    net = aws.network(ipv6=True)
    old = net.group("old")
    for peer in old, "192.0.2.0/24", "2001:db8::/32", net.prefix_list("198.51.100.0/24"):
        net.allow(old, peer, 443)
        net.allow(old, peer, None, "-1", egress=True)
    net.instance([old])
    net.instance([old])
    watch(aws, aws.flows(), keep=True)

    result = tool.move("old", "[b]n*e$w/{x}")

    assert result.code == 0 and "None is lost" in result.out
