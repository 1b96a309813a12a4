"""Leaves out the exceptions to a lost rule that no flow could use.

Say that `db` admits tcp/5432 from 50 groups. Whichever one goes, `db` loses that rule, except for
what the other 49 admit. An audit plans each of them, and would list 50 times 49 exceptions. But it
has read every ENI, so it knows which of those groups have a member in common.
"""

from dataclasses import replace
from functools import cache

from sg_unblocker.model.index import index
from sg_unblocker.model.network import Rule
from sg_unblocker.model.plan import Difference, Plan, TrafficChange
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.matching import CIDRS, admits
from sg_unblocker.planning.traffic import live_ends


class Overlaps:
    def __init__(self, snapshot: Snapshot) -> None:
        members = index(live_ends(snapshot), lambda end: end.groups)

        @cache
        def reach(group_id: str) -> tuple[set[str], set[str]]:
            """The groups and the addresses that its members have."""
            ends = members.get(group_id, ())
            groups = {group for end in ends for group in end.groups}
            return groups, {address for end in ends for address in end.addresses_after_a_swap}

        self._reach = reach
        # Only this account's own groups are sure to have no member that was not read.
        own = (it for it in snapshot.groups.values() if it.owner == snapshot.target.account)
        self._known = {group.id for group in own}
        self._answers: dict[tuple[str, str], bool] = {}

    def narrowed(self, plan: Plan) -> Plan:
        traffic = self._changes(plan.traffic)
        groups = (
            replace(
                it, traffic=traffic if it.traffic is plan.traffic else self._changes(it.traffic)
            )
            for it in plan.groups
        )
        return replace(plan, traffic=traffic, groups=tuple(groups))

    def _changes(self, changes: tuple[TrafficChange, ...]) -> tuple[TrafficChange, ...]:
        return tuple(replace(it, lost=tuple(map(self._lost, it.lost))) for it in changes)

    def _lost(self, lost: Difference) -> Difference:
        useful = tuple(other for other in lost.except_for if self._share_a_peer(lost.rule, other))
        return lost if len(useful) == len(lost.except_for) else Difference(lost.rule, useful)

    def _share_a_peer(self, one: Rule, other: Rule) -> bool:
        if one.peer not in self._known:
            one, other = other, one
        if one.peer not in self._known or one.peer == other.peer:
            return True
        if other.peer_kind not in CIDRS and other.peer not in self._known:
            return True  # A prefix list or another account's group could have any member.
        key = (one.peer, other.peer)
        if key not in self._answers:
            self._answers[key] = admits(other, *self._reach(one.peer))
        return self._answers[key]
