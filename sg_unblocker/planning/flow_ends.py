"""Who is at either end of the flows that a plan cuts.

The near end is a resource that loses a rule. The far end is whoever it talked to through that
rule, if one of the two singles the other out:

- the lost rule names the far end's group or its one address, or
- a rule of the far end's own names the near end's group, or a range that has its address.

A rule to or from anywhere singles out nobody. Otherwise every new group's outbound rule would
put its members at the far end of everything.
"""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product, starmap

from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni, Group, PeerKind, Reach, Rule
from sg_unblocker.model.plan import Difference
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.matching import (
    CIDRS,
    EVERYWHERE,
    admits,
    are_two_ends,
    single_address,
    spans_ports,
    within,
)
from sg_unblocker.planning.traffic import Affected, End, Traffic


class FarEndSearch:
    """Works out what must be read before the `cut` groups leave the `near` ENIs."""

    def __init__(
        self, groups: Mapping[str, Group], cut: Collection[str], near: Sequence[Eni], reach: Reach
    ) -> None:
        self._groups = groups
        self._carried = {group for eni in near for group in eni.groups}
        self._addresses = [address for eni in near for address in eni.addresses]
        leaving = (groups[it] for it in self._carried & groups.keys() if it in cut)
        self._lost = list({r.access: r for group in leaving for r in group.rules}.values())
        vpcs = {eni.vpc_id for eni in near}
        staying = (group for group in groups.values() if group.id not in cut)
        reached = (it for it in staying if any(reach.connects(it.vpc_id, vpc) for vpc in vpcs))
        self._others = [rule for group in reached for rule in group.rules]

    def prefix_lists(self) -> set[str]:
        """Those in the rules that the ENIs lose, and in rules that may be their other end."""
        listed = (rule for rule in self._others if rule.peer_kind is PeerKind.PREFIX_LIST)
        answering = (rule for rule in listed if any(are_two_ends(rule, it) for it in self._lost))
        return {it.peer for it in (*self._lost, *answering) if it.peer_kind is PeerKind.PREFIX_LIST}

    def groups_and_addresses(self, reach: Reach) -> tuple[set[str], set[str]]:
        """Those of the far ends. `reach` has the entries of `prefix_lists`."""
        lost = list(reach.expanded(self._lost))
        answering = {
            rule.group_id
            for peer, naming in index(reach.expanded(self._others), lambda it: [it.peer]).items()
            if peer not in EVERYWHERE and admits(naming[0], self._carried, self._addresses)
            for rule in naming
            if any(are_two_ends(rule, it) for it in lost)
        }
        named = {rule.peer for rule in lost} & self._groups.keys()
        return answering | named, set(filter(None, map(single_address, lost)))


class Watchlist:
    """Some resources, of which we ask whether a plan cuts any of their flows."""

    def __init__(self, snapshot: Snapshot, ends: Iterable[End]) -> None:
        self._groups, self._reach = snapshot.groups, snapshot.reach
        self._ends = dict.fromkeys(ends)
        self._by_group = index(self._ends, lambda end: end.groups)
        self._by_address = index(self._ends, lambda end: end.addresses)
        own = (rule for rule in self._rules(self._by_group) if rule.peer not in EVERYWHERE)
        self._rules_by_peer = index(own, lambda rule: [rule.peer])
        self._ranges = [
            p for p, rules in self._rules_by_peer.items() if rules[0].peer_kind in CIDRS
        ]

    def cut_by(
        self,
        traffic: Traffic,
        group_id: str,
        *,
        named_only: bool = False,
        skip: Container[End] = (),
    ) -> Iterator[End]:
        """Those that lose a flow when a group goes. `named_only` leaves out the far ends that only
        a rule of their own singles out.
        """
        found = set()
        for near in traffic.by_group.get(group_id, ()) if self._ends else ():
            for end in near.ends if near.lost else ():
                if end in self._ends and end not in found:
                    found.add(end)
                    yield end
            for far, lost in self._candidates(near, named_only):
                if far not in found and far not in skip and self._loses(traffic, near, far, lost):
                    found.add(far)
                    yield far

    def _candidates(self, near: Affected, named_only: bool) -> Iterator[tuple[End, Difference]]:
        losses = [replace(it, rule=r) for it in near.lost for r in self._reach.expanded([it.rule])]
        for lost in losses:
            by_group = self._by_group.get(lost.rule.peer, ())
            by_address = self._by_address.get(single_address(lost.rule), ())
            yield from ((far, lost) for far in (*by_group, *by_address))
        if named_only:
            return
        addresses = [address for end in near.ends for address in end.addresses]
        ranges = (block for block in self._ranges if any(within(it, block) for it in addresses))
        for peer in (*near.ends[0].groups, *ranges):
            for rule in self._rules_by_peer.get(peer, ()):
                for lost in losses:
                    if are_two_ends(rule, lost.rule):
                        yield from ((far, lost) for far in self._by_group[rule.group_id])

    def _loses(self, traffic: Traffic, near: Affected, far: End, lost: Difference) -> bool:
        others = [end for end in near.ends if end is not far]
        if lost.rule.peer_kind in CIDRS:
            # VPCs that are not connected often have the same addresses.
            others = [end for end in others if self._connected(end, far)]
        if not others or not admits(lost.rule, far.groups, far.addresses):
            return False
        after = traffic.groups_after(far)
        kept = [rule for rule in lost.except_for if admits(rule, after, far.addresses)]
        return any(
            are_two_ends(own, lost.rule)
            and _may_admit(own, others)
            and not any(spans_ports(rule, own) or spans_ports(rule, lost.rule) for rule in kept)
            for own in self._rules(far.groups)
        )

    def _rules(self, group_ids: Iterable[str]) -> Iterator[Rule]:
        groups = filter(None, map(self._groups.get, group_ids))
        return self._reach.expanded(rule for group in groups for rule in group.rules)

    def _connected(self, one: End, other: End) -> bool:
        pairs = product(*({eni.vpc_id for eni in end.enis} for end in (one, other)))
        return any(starmap(self._reach.connects, pairs)) or not (one.enis and other.enis)


def _may_admit(rule: Rule, ends: Sequence[End]) -> bool:
    unread = rule.peer_kind is PeerKind.PREFIX_LIST
    return unread or any(admits(rule, end.groups, end.addresses) for end in ends)
