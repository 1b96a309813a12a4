"""The traffic that a plan cuts, and under --replace-with also what it opens.

A flow needs a rule at each end. Say that `db` admits tcp/5432 from `app`, and `app` is deleted.
The holders of `app` lose its rules. The members of `db` lose one too, although nothing is taken
off them: no resource is in `app` any more, so their rule admits nobody.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from sg_unblocker.model.holder import Holder, HolderState, Rollout
from sg_unblocker.model.index import index
from sg_unblocker.model.network import NEW_GROUP, Eni, Rule
from sg_unblocker.model.plan import Difference, Member, TrafficChange
from sg_unblocker.model.request import Mode, Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.matching import CIDRS, RuleIndex, spans_ports, within

BEFORE, AFTER = 0, 1


@dataclass(frozen=True, eq=False)
class End:
    """A live resource, which can be one end of a flow."""

    member: Member
    holder: Holder | None  # None where only its ENI is known.
    groups: frozenset[str]
    enis: Sequence[Eni]

    @cached_property
    def addresses(self) -> tuple[str, ...]:
        return tuple(address for eni in self.enis for address in eni.addresses)

    @cached_property
    def addresses_after_a_swap(self) -> tuple[str, ...]:
        if not (self.holder and self.holder.rollout is Rollout.NEW_ENIS):
            return self.addresses
        # It gets new addresses, so only a rule that covers the largest subnet is sure to fit.
        return tuple(f"{it.partition('/')[0]}/{44 if ':' in it else 16}" for it in self.addresses)


def live_ends(snapshot: Snapshot) -> list[End]:
    ends = []
    for holder in snapshot.holders:
        enis = [snapshot.enis[eni] for eni in holder.enis if eni in snapshot.enis]
        groups = frozenset(holder.groups)
        if not holder.live:
            continue
        ids = (holder.id,) if groups & snapshot.inspected else holder.enis
        ends.append(End(Member(ids, str(holder)), holder, groups, enis))
        # Traffic follows the groups on an ENI, whatever its service lists. A busy holder has
        # only been given the ENIs that match nothing, so those may not be its own.
        owner = None if holder.state is HolderState.BUSY else holder
        ends += (_of_eni(eni, owner) for eni in enis if groups != set(eni.groups))
    unowned = (eni for eni in snapshot.enis.values() if eni.id not in snapshot.holders_by_eni)
    return ends + [_of_eni(eni, None) for eni in unowned if eni.live]


def _of_eni(eni: Eni, holder: Holder | None) -> End:
    owner = eni.instance_id or eni.description
    label = f"network-interface {eni.id}" + (f" ({owner})" if owner else "")
    return End(Member((eni.id,), label), holder, frozenset(eni.groups), [eni])


@dataclass(frozen=True)
class Affected:
    """Resources that have the same groups, and what changes for them."""

    ends: Sequence[End]
    lost: tuple[Difference, ...]
    gained: tuple[Difference, ...]


class Traffic:
    def __init__(
        self,
        snapshot: Snapshot,
        members: Mapping[str, Sequence[End]],
        requests: Iterable[Request],
        temporary: Collection[str] = (),
        added: Mapping[str, Sequence[Rule]] = {},
    ) -> None:
        """`members` are the snapshot's live ends, by group. The `temporary` rules are left out.

        `added` are the rules that some groups get, which may be new groups.
        """
        self._added = added
        self._temporary = temporary
        self._snapshot = snapshot
        self._members = members
        # Each group's replacement, or "". A mirror changes nothing, so its group counts as staying.
        self.going = {r.subject_id: r.replace_with for r in requests if r.mode is not Mode.KEEP}
        self._replaced = index(self.going, lambda group: filter(None, [self.going[group]]))
        self._changing = {*self.going, *self._replaced}  # Their members change.
        naming = {r.group_id for group in self._changing for r in snapshot.rules_naming(group)}
        self._concerned = self._changing | naming
        self._indexes: dict[tuple[str, int], RuleIndex] = {}
        self._overlaps: dict[tuple[str, str, int, bool], dict[int, list[Rule]]] = {}
        self._found: dict[tuple[object, ...], Difference | None] = {}
        self._admitted: dict[tuple[int, str, frozenset[str]], bool] = {}
        self.affected = list(self._affected())

    def groups_after(self, end: End) -> frozenset[str]:
        return frozenset(filter(None, (self.going.get(group, group) for group in end.groups)))

    def _causes(self, end: End, difference: Difference) -> set[str]:
        """The groups whose deletion makes a resource lose or gain a rule."""
        rule = difference.rule
        if named := self.going.keys() & {rule.group_id, rule.peer}:
            return named
        carried = end.groups.intersection(self._replaced.get(rule.group_id, ()))
        return {*carried, *self._replaced.get(rule.peer, ())}

    @cached_property
    def changes(self) -> tuple[TrafficChange, ...]:
        return _merged(self.affected)

    @cached_property
    def by_group(self) -> dict[str, list[Affected]]:
        """The part that each group causes."""
        if len(self.going) == 1:
            return dict.fromkeys(self.going, self.affected)
        parts = defaultdict(list)
        for it in self.affected:
            causes = partial(self._causes, it.ends[0])
            lost, gained = index(it.lost, causes), index(it.gained, causes)
            for group in {**lost, **gained}:
                own = (tuple(found.get(group, ())) for found in (lost, gained))
                parts[group].append(Affected(it.ends, *own))
        return dict(parts)

    def changes_by(self, group_id: str) -> tuple[TrafficChange, ...]:
        own = self.by_group.get(group_id, [])
        return self.changes if own is self.affected else _merged(own)

    def _affected(self) -> Iterator[Affected]:
        groups = (*sorted(self._changing), *sorted(self._concerned - self._changing))
        ends = dict.fromkeys(end for group in groups for end in self._members.get(group, ()))
        alike = index(ends, lambda end: [(end.groups, any(":" in it for it in end.addresses))])
        for (before, ipv6), same in alike.items():
            had, has = (
                sorted(g for g in it if g in self._snapshot.groups or g in self._added)
                for it in (before, self.groups_after(same[0]))
            )
            lost = self._differences(had, has, BEFORE, ipv6)
            gained = self._differences(has, had, AFTER, ipv6)
            if lost or gained:
                yield Affected(same, lost, gained)

    def _index(self, group_id: str, when: int) -> RuleIndex:
        if (group_id, when) not in self._indexes:
            group = self._snapshot.groups.get(group_id)
            rules: Iterable[Rule] = group.rules if group else ()
            if self._temporary:
                rules = [rule for rule in rules if rule.key not in self._temporary]
            if when == AFTER:
                kept = (r for r in rules if self.going.get(r.peer) != "")
                rules = (r.naming(self.going[r.peer]) if r.peer in self.going else r for r in kept)
                rules = (*rules, *self._added.get(group_id, ()))
            self._indexes[group_id, when] = RuleIndex(rules)
        return self._indexes[group_id, when]

    def _at_stake(self, group_id: str, when: int, stays: bool) -> Iterator[tuple[int, Rule]]:
        """With their positions. A group that stays keeps each rule whose peer does not change."""
        rules = enumerate(self._index(group_id, when).rules)
        return ((n, rule) for n, rule in rules if not stays or rule.peer in self._changing)

    def _overlapping(
        self, group_id: str, other_id: str, when: int, stays: bool
    ) -> dict[int, list[Rule]]:
        """By the position of each rule of one group: those of another at the other time."""
        key = (group_id, other_id, when, stays)
        if key not in self._overlaps:
            others = self._index(other_id, 1 - when)
            pairs = ((n, others.overlapping(r)) for n, r in self._at_stake(group_id, when, stays))
            self._overlaps[key] = {number: rules for number, rules in pairs if rules}
        return self._overlaps[key]

    def _differences(
        self, these: Sequence[str], others: Sequence[str], when: int, ipv6: bool
    ) -> tuple[Difference, ...]:
        """What some groups allow at one time that others do not at the other."""
        found = []
        for group_id in these:
            stays = group_id in others and not self._added.get(group_id)
            if stays and group_id not in self._concerned:
                continue
            overlaps = {other: self._overlapping(group_id, other, when, stays) for other in others}
            sources = index(others, overlaps.__getitem__)
            for number, rule in self._at_stake(group_id, when, stays):
                # Many combinations of groups share the few that matter to a rule.
                matter = sources.get(number, ())
                key = (group_id, number, when, ipv6, *matter)
                if key not in self._found:
                    related = {r.access: r for other in matter for r in overlaps[other][number]}
                    self._found[key] = self._difference(rule, list(related.values()), when, ipv6)
                if difference := self._found[key]:
                    found.append(difference)
        return tuple(found)

    def _difference(
        self, rule: Rule, related: list[Rule], when: int, ipv6: bool
    ) -> Difference | None:
        peers = frozenset(other.peer for other in related if spans_ports(other, rule))
        return None if self._admits(peers, rule, when, ipv6) else Difference(rule, tuple(related))

    def _admits(self, peers: frozenset[str], rule: Rule, when: int, ipv6: bool) -> bool:
        """Whether the peers, at the other time, take in everything that the rule's peer does."""
        # The id of a group that is yet to be created has a slash too.
        blocks = [peer for peer in peers if "/" in peer and not peer.startswith(NEW_GROUP)]
        if rule.peer_kind in CIDRS:
            return any(within(rule.peer, block) for block in blocks)
        if "0.0.0.0/0" in peers and ("::/0" in peers or not ipv6):
            return True
        if rule.peer not in self._changing:
            return rule.peer in peers
        key = (when, rule.peer, peers)
        if key not in self._admitted:
            joining = self._replaced.get(rule.peer, ()) if when == AFTER else ()
            self._admitted[key] = all(
                (end.groups if when == AFTER else self.groups_after(end)) & peers
                or _all_within(end.addresses_after_a_swap, blocks)
                for group in (rule.peer, *joining)
                for end in self._members.get(group, ())
            )
        return self._admitted[key]


def _all_within(addresses: Sequence[str], blocks: Sequence[str]) -> bool:
    return bool(addresses) and all(any(within(a, block) for block in blocks) for a in addresses)


def _merged(affected: Iterable[Affected]) -> tuple[TrafficChange, ...]:
    """Resources with different groups often lose the same, and are then listed together."""

    def identity(it: Affected) -> list[tuple[tuple[str, ...], ...]]:
        return [tuple(tuple(d.key for d in differences) for differences in (it.lost, it.gained))]

    def distinct(differences: Iterable[Difference]) -> tuple[Difference, ...]:
        return tuple({difference.rule.access: difference for difference in differences}.values())

    return tuple(
        TrafficChange(
            tuple(end.member for it in same for end in it.ends),
            distinct(same[0].lost),
            distinct(same[0].gained),
        )
        for same in index(affected, identity).values()
    )
