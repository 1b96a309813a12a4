"""The traffic that a plan cuts, and under --replace-with also what it opens.

A flow needs a rule at each end. So besides the holders, which lose the group's own rules,
the members of every group that names it lose the rules that did so.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from ipaddress import ip_network

from sg_unblocker.model.holder import Holder
from sg_unblocker.model.job import Mode, Request
from sg_unblocker.model.network import ALL_PROTOCOLS, ANY_PORT, Eni, PeerKind, Rule
from sg_unblocker.model.plan import Difference, Member, TrafficChange
from sg_unblocker.model.snapshot import Snapshot

CIDRS = (PeerKind.CIDR, PeerKind.CIDR6)
BEFORE, AFTER = 0, 1


@dataclass(frozen=True)
class _End:
    """One end of a flow."""

    member: Member
    groups: tuple[frozenset[str], frozenset[str]]  # Before and after.
    addresses: tuple[str, ...]


def traffic_changes(snapshot: Snapshot, requests: Iterable[Request]) -> tuple[TrafficChange, ...]:
    # A mirror changes nothing, so those groups count as staying.
    going = {r.group_id: r.replace_with for r in requests if r.mode is not Mode.KEEP}
    return tuple(_Traffic(snapshot, going).changes())


class _Traffic:
    def __init__(self, snapshot: Snapshot, going: Mapping[str, str]) -> None:
        self.snapshot = snapshot
        self.going = going  # Each group's replacement, or "".
        self.changing = {*going, *filter(None, going.values())}  # Their members change.
        self.members: dict[tuple[int, str], list[_End]] = defaultdict(list)
        self.admitted: dict[tuple[int, str, frozenset[str]], bool] = {}

    def changes(self) -> Iterator[TrafficChange]:
        ends = self._ends(sorted(self.changing))
        if not ends:
            return
        for end in ends.values():
            for when in (BEFORE, AFTER):
                for group_id in end.groups[when] & self.changing:
                    self.members[when, group_id].append(end)
        namers = {r.group_id for g in self.changing for r in self.snapshot.rules_naming(g)}
        ends |= self._ends(sorted(namers - self.changing))

        alike: dict[tuple[frozenset[str], bool], list[_End]] = defaultdict(list)
        for end in ends.values():
            alike[end.groups[BEFORE], any(":" in a for a in end.addresses)].append(end)
        # Resources with different groups often lose the same, and are then listed together.
        changes: dict[Hashable, TrafficChange] = {}
        members: dict[Hashable, list[Member]] = defaultdict(list)
        for (_, ipv6), same in alike.items():
            before, after = self._rules(same[0], BEFORE), self._rules(same[0], AFTER)
            lost = tuple(self._differences(before, after, BEFORE, ipv6))
            gained = tuple(self._differences(after, before, AFTER, ipv6))
            if lost or gained:
                key: Hashable = (_identity(lost), _identity(gained))
                changes[key] = TrafficChange((), lost, gained)
                members[key] += (end.member for end in same)
        for key, change in changes.items():
            yield replace(change, members=tuple(members[key]))

    def _ends(self, group_ids: Iterable[str]) -> dict[str, _End]:
        ends: dict[str, _End] = {}
        for group_id in group_ids:
            holders = {h.key: h for h in self.snapshot.holders_of(group_id)}
            for eni in self.snapshot.enis_of(group_id):
                if holder := self.snapshot.holder_by_eni.get(eni.id):
                    holders[holder.key] = holder
                elif eni.live:
                    ends[eni.id] = self._end(_eni_member(eni), eni.groups, [eni])
            for key, holder in holders.items():
                if holder.live and key not in ends:
                    enis = [self.snapshot.enis[e] for e in holder.enis if e in self.snapshot.enis]
                    ends[key] = self._end(_holder_member(holder), holder.groups, enis)
                    if holder.drains_in:
                        ends[key] = replace(ends[key], addresses=_subnets(ends[key].addresses))
        return ends

    def _end(self, member: Member, groups: Sequence[str], enis: Sequence[Eni]) -> _End:
        after = frozenset(filter(None, (self.going.get(group, group) for group in groups)))
        addresses = tuple(address for eni in enis for address in eni.addresses)
        return _End(member, (frozenset(groups), after), addresses)

    def _rules(self, end: _End, when: int) -> list[Rule]:
        rules = {}
        for group_id in sorted(end.groups[when] & self.snapshot.groups.keys()):
            for rule in self.snapshot.groups[group_id].rules:
                if when == BEFORE or rule.peer not in self.going:
                    rules[rule.access] = rule
                elif replacement := self.going[rule.peer]:
                    twin = rule.naming(replacement)
                    rules[twin.access] = twin
        return list(rules.values())

    def _differences(
        self, these: list[Rule], others: list[Rule], when: int, ipv6: bool
    ) -> Iterator[Difference]:
        """What these rules allow at one time that the others do not at the other."""
        unchanged = {rule.access for rule in others if rule.peer not in self.changing}
        for rule in these:
            if rule.access in unchanged:
                continue
            related = [other for other in others if _overlaps(other, rule)]
            peers = frozenset(other.peer for other in related if _spans(other, rule))
            if not self._admits(peers, rule, when, ipv6):
                yield Difference(rule, tuple(related))

    def _admits(self, peers: frozenset[str], rule: Rule, when: int, ipv6: bool) -> bool:
        """Whether the peers, at the other time, take in everything that the rule's peer does."""
        blocks = [peer for peer in peers if "/" in peer]
        if rule.peer_kind in CIDRS:
            return any(_within(rule.peer, block) for block in blocks)
        if "0.0.0.0/0" in peers and ("::/0" in peers or not ipv6):
            return True
        if rule.peer not in self.changing:
            return rule.peer in peers
        key = (when, rule.peer, peers)
        if key not in self.admitted:
            self.admitted[key] = all(
                end.groups[1 - when] & peers or _all_within(end.addresses, blocks)
                for end in self.members[when, rule.peer]
            )
        return self.admitted[key]


def _identity(differences: Iterable[Difference]) -> Hashable:
    return tuple(tuple(rule.key for rule in (it.rule, *it.except_for)) for it in differences)


def _holder_member(holder: Holder) -> Member:
    return Member(holder.id, str(holder))


def _eni_member(eni: Eni) -> Member:
    owner = eni.instance_id or eni.description
    label = f"network-interface {eni.id}" + (f" ({owner})" if owner else "")
    return Member(eni.id, label)


def _subnets(addresses: Iterable[str]) -> tuple[str, ...]:
    """A function gets new ENIs, so only a rule that covers the largest subnet is sure to fit."""
    return tuple(
        f"{address.partition('/')[0]}/{44 if ':' in address else 16}" for address in addresses
    )


def _ranges(rule: Rule) -> list[tuple[int, int]]:
    """The rule's ports, or its ICMP type and code."""
    if rule.protocol in ("tcp", "udp") and rule.from_port != ANY_PORT:
        return [(rule.from_port, rule.to_port), (0, 65535)]
    return [(0, 65535) if n == ANY_PORT else (n, n) for n in (rule.from_port, rule.to_port)]


def _spans(outer: Rule, inner: Rule) -> bool:
    """Whether one rule's protocol and ports include all of the other's."""
    if outer.protocol != inner.protocol:
        return outer.protocol == ALL_PROTOCOLS
    pairs = zip(_ranges(outer), _ranges(inner), strict=True)
    return all(a[0] <= b[0] and b[1] <= a[1] for a, b in pairs)


def _overlaps(one: Rule, other: Rule) -> bool:
    """False only if no packet can match both rules."""
    if one.egress != other.egress:
        return False
    both_blocks = one.peer_kind in CIDRS and other.peer_kind in CIDRS
    if both_blocks and not (_within(one.peer, other.peer) or _within(other.peer, one.peer)):
        return False
    if one.protocol != other.protocol:
        return ALL_PROTOCOLS in (one.protocol, other.protocol)
    pairs = zip(_ranges(one), _ranges(other), strict=True)
    return all(a[0] <= b[1] and b[0] <= a[1] for a, b in pairs)


@lru_cache(maxsize=65536)
def _span(block: str) -> tuple[int, int, int]:
    network = ip_network(block, strict=False)
    return network.version, int(network.network_address), int(network.broadcast_address)


def _within(inner: str, outer: str) -> bool:
    (version, first, last), (outer_version, start, end) = _span(inner), _span(outer)
    return version == outer_version and start <= first and last <= end


def _all_within(addresses: Sequence[str], blocks: Sequence[str]) -> bool:
    return bool(addresses) and all(any(_within(a, block) for block in blocks) for a in addresses)
