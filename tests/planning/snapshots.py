"""Snapshots written by hand, for the tests that need no sandbox."""

from sg_unblocker.config.schema import Config
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Eni, Group, PeerKind, Rule, Target
from sg_unblocker.model.request import Mode, Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.intent import Intent, Terms
from sg_unblocker.planning.planner import Planner

TARGET = Target("123456789012", "us-east-1")


def rule(text):
    """`db < app 5432` admits, `app > db 5432` lets out. The port may be a range, or left out."""
    group, direction, peer, *ports = text.split()
    low, _, high = ports[0].partition("-") if ports else ("-1", "", "")
    kind = PeerKind.CIDR if "/" in peer else PeerKind.GROUP
    protocol = "tcp" if ports else "-1"
    return Rule(group, direction == ">", protocol, int(low), int(high or low), kind, peer)


def text(rule):
    ports = {rule.from_port, rule.to_port} - {-1}
    direction = ">" if rule.egress else "<"
    return f"{rule.group_id} {direction} {rule.peer} {'-'.join(map(str, sorted(ports)))}".strip()


def snapshot(rules=(), holders=(), **changes):
    """Each of the `holders` is the groups of one instance. The first is `eni-0`, at 10.0.0.10."""
    rules = [rule(it) for it in rules]
    groups = {
        name: Group(
            name, name, "vpc", TARGET.account, rules=tuple(r for r in rules if r.group_id == name)
        )
        for name in ("app", "db", "new", "other")
    }
    enis = [
        Eni(f"eni-{n}", "vpc", "s", TARGET.account, ids, "in-use", addresses=(f"10.0.0.1{n}",))
        for n, ids in enumerate(tuple(it.split()) for it in holders)
    ]
    found = (Holder("network-interface", it.id, "vpc", it.groups, enis=(it.id,)) for it in enis)
    parts = {"enis": {eni.id: eni for eni in enis}, "holders": tuple(found), **changes}
    return Snapshot(TARGET, 0, groups, frozenset(groups), **parts)


def plan(snapshot, mode="cut", approval=None, to_delete=("app",)):
    """`replace` is with the group `new`."""
    new = "new" if mode == "replace" else ""
    requests = (Request(group, mode=Mode(mode), replace_with=new) for group in to_delete)
    intents = [Intent(request, "batch", approval) for request in requests]
    return Planner(snapshot, Terms(Config(), "store")).plan(intents)
