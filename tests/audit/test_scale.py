"""Calls grow only with pages, and nothing recurses or lingers."""

import weakref
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from sg_unblocker.audit import auditor
from sg_unblocker.audit.cycles import find_cycles
from sg_unblocker.model.network import Group, PeerKind, Rule, Target
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.sandbox import ACCOUNT, REGION


def calls_of_an_audit(aws, tool):
    aws.clear_calls()
    assert tool("audit", "--format", "csv").code == 0
    return Counter(call.action for call in aws.calls)


def snapshot(naming):
    def group(id):
        rules = (Rule(id, False, "tcp", 1, 1, PeerKind.GROUP, peer) for peer in naming[id])
        return Group(id, id, "vpc-1", ACCOUNT, rules=tuple(rules))

    return Snapshot(Target(ACCOUNT, REGION), 0, {id: group(id) for id in naming})


def test_calls_grow_only_with_pages(aws, net, tool):
    def grow(numbers):
        for number in numbers:
            group = net.group(f"g{number}")
            net.instance(group)

    grow(range(21))
    few = calls_of_an_audit(aws, tool)
    grow(range(21, 210))
    many = calls_of_an_audit(aws, tool)

    # One call asks about 200 instances or groups.
    assert many - few == {"DescribeInstances": 1, "DescribeSecurityGroupReferences": 1}


def test_a_region_with_only_default_groups_takes_three_reads(aws, net, tool):
    net.instance(net.default_group)

    calls = calls_of_an_audit(aws, tool)

    assert calls - Counter(["GetCallerIdentity", "DescribeInstances"]) == {
        "DescribeSecurityGroups": 1,
        "DescribeNetworkInterfaces": 1,
        "DescribeSecurityGroupVpcAssociations": 1,
    }


def test_a_snapshot_is_dropped_before_the_next_is_taken(aws, net, tool, monkeypatch):
    tool.policy(targets={"accounts": [ACCOUNT, "222222222222"]})
    for each in (net, aws.network("222222222222")):
        each.instance(each.group("web"))
    inspect, taken, alive = auditor.inspect, [], []

    def watched(*arguments, **options):
        alive.extend(earlier() is not None for earlier in taken)
        seen = inspect(*arguments, **options)
        taken.append(weakref.ref(seen))
        return seen

    monkeypatch.setattr(auditor, "TARGETS_AT_ONCE", 1)
    monkeypatch.setattr(auditor, "inspect", watched)

    assert tool("audit").code == 0
    assert alive == [False]


def test_a_ring_of_thousands_is_one_cycle():
    size = 5000
    cycles = find_cycles(snapshot({f"sg-{n}": [f"sg-{(n + 1) % size}"] for n in range(size)}))

    assert [len(cycle.groups) for cycle in set(cycles.values())] == [size]


@settings(max_examples=40, deadline=None)
@given(
    st.fixed_dictionaries({id: st.sets(st.sampled_from("abcdefz"), max_size=3) for id in "abcdef"})
)
def test_a_cycle_is_the_groups_that_lead_to_each_other(naming):
    reach = {id: set(peers) for id, peers in naming.items()}
    for through in naming:
        for id in naming:
            if through in reach[id]:
                reach[id] |= reach[through]
    mutual = {a: tuple(b for b in "abcdef" if b in reach[a] and a in reach[b]) for a in naming}

    found = {id: cycle.groups for id, cycle in find_cycles(snapshot(naming)).items()}

    assert found == {id: members for id, members in mutual.items() if len(members) > 1}


def test_a_lost_rule_lists_only_the_exceptions_that_a_flow_could_use(net, tool):
    db, app, also, elsewhere = (net.group(name) for name in ("db", "app", "also", "elsewhere"))
    for peer in (app, also, elsewhere, "192.168.0.0/16", "pl-12345678"):
        net.allow(db, peer, 5432)
    for groups in (db, app, [app, also], elsewhere):
        net.instance(groups)

    found = {it["id"]: it for it in tool("audit", "--format", "json").json["groups"]}

    def exceptions(group, peer):
        lost = (rule for change in found[group]["traffic"] for rule in change["lost"])
        return {it["peer"] for rule in lost if rule["peer"] == peer for it in rule["except"]}

    assert exceptions(app, app) == {also, "pl-12345678"}
    assert exceptions(elsewhere, elsewhere) == {"pl-12345678"}
