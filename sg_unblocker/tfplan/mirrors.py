"""The traffic that an apply cuts because it knows nothing of a mirror.

Say `db` admits `web`, and `delete web --keep-traffic` has put a mirror on web's instances and in
db's rule. The next apply creates a new `web` and restores what its code says:

- If db's rule is inline, it is pointed at the new group. An instance outside the state still has
  only the mirror, and can no longer reach db.
- If db is outside the state, its rule goes on naming the mirror. An instance in the state gets
  the new group instead, and can no longer reach db.

So for each rule that names a mirror, this compares what joins its two ends now and afterwards.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from sg_unblocker.model.holder import Holder
from sg_unblocker.model.index import index
from sg_unblocker.model.network import ALL_PROTOCOLS, Rule
from sg_unblocker.model.plan_check import Effect, Involved, PlanFinding
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.tfplan.advice import describe_holder, describe_rule, group_argument
from sg_unblocker.tfplan.change import DEFAULT_GROUP, NEW_GROUP, Change, group_ids
from sg_unblocker.tfplan.owners import ATTACHMENTS, Owners, is_secondary_eni
from sg_unblocker.tfplan.rules import (
    EXCLUSIVE_RULES,
    RuleKey,
    ids_revoked,
    key_of,
    rules_after,
    rules_before,
)

_PROBLEMS = {
    Effect.CUTS: "These rely on a mirror for traffic that nothing allows after the apply:",
    Effect.NOTE: "These rely on a mirror, and may lose traffic for a moment during the apply:",
}


def groups_to_inspect(change: Change, owners: Owners) -> set[str]:
    """The groups that a change drops and that may be mirrors, or whose rules may name one."""
    if change.type == EXCLUSIVE_RULES:
        revokes = change.updates and ids_revoked(change)
        return group_ids(change.before, "security_group_id") if revokes else set()
    if not (change.updates or change.creates):
        return set()
    return {id for id in change.groups_before - change.groups_after if not owners.of_group(id)}


def rules_naming_mirrors(snapshot: Snapshot, ids: Collection[str]) -> list[Rule]:
    """Those that are in, or that name, one of these groups."""
    mirrors = {group.id for group in snapshot.groups.values() if group.is_placeholder}
    return [
        rule
        for group in snapshot.groups.values()
        for rule in group.rules
        if rule.peer in mirrors and (rule.peer in ids or group.id in ids)
    ]


@dataclass(frozen=True)
class _End:
    """A live holder at one end of a rule, with its groups now and after the apply."""

    holder: Holder
    now: frozenset[str]
    after: frozenset[str]
    owner: Change | None  # The resource that changes its groups.


@dataclass(frozen=True)
class _Loss:
    effect: Effect
    rule: Rule
    ends: Sequence[_End]


class Flows:
    """`snapshot` must have the holders at both ends of the rules that are asked about."""

    def __init__(self, snapshot: Snapshot, changes: Sequence[Change], owners: Owners) -> None:
        self._snapshot, self._owners = snapshot, owners
        live = {key_of(rule): rule for group in snapshot.groups.values() for rule in group.rules}
        by_id = {rule.id: key for key, rule in live.items()}
        self._revoked_by: dict[RuleKey, Change] = {}
        added: set[RuleKey] = set()
        for change in changes:
            if change.type == EXCLUSIVE_RULES and change.updates:
                revoked = {by_id[id] for id in ids_revoked(change) if id in by_id}
                self._revoked_by |= dict.fromkeys(revoked, change)
            elif change.type == DEFAULT_GROUP and change.destroys:
                continue  # That only takes it out of the state.
            elif change.updates or change.creates or change.destroys:
                before, after = rules_before(change), rules_after(change)
                self._revoked_by |= dict.fromkeys(before - after, change)
                added |= after - before
        self._kept = live.keys() - self._revoked_by.keys()
        self._after = self._kept | added

    def findings(self, rules: Iterable[Rule]) -> Iterator[PlanFinding]:
        """One for each mirror: what is cut for good, or else what is cut for a moment."""
        losses = (loss for rule in rules for loss in self._losses(rule))
        for mirror, same in index(losses, lambda loss: [loss.rule.peer]).items():
            yield self._finding(mirror, [it for it in same if it.effect is Effect.CUTS] or same)

    def _losses(self, rule: Rule) -> Iterator[_Loss]:
        for members, peers in product(self._ends(rule.group_id), self._ends(rule.peer)):
            member, peer = members[0], peers[0]
            if len(members) == len(peers) == 1 and member.holder is peer.holder:
                continue
            if _joined(rule, self._kept, member.now & member.after, peer.now & peer.after):
                continue
            # The rules of a group without an id cannot be matched to it. They come from the
            # code, so they are taken to name the groups that the code gives to the other end.
            presumed = NEW_GROUP in member.after and bool(peer.after - peer.now)
            restored = presumed or _joined(rule, self._after, member.after, peer.after)
            yield _Loss(Effect.NOTE if restored else Effect.CUTS, rule, [*peers, *members])

    def _ends(self, group_id: str) -> list[list[_End]]:
        """Holders with equal groups go together, so that a fleet is compared once."""
        live = (holder for holder in self._snapshot.holders_of(group_id) if holder.live)
        ends = filter(None, (self._end(holder, group_id) for holder in live))
        return list(index(ends, lambda end: [(end.now, end.after)]).values())

    def _end(self, holder: Holder, group_id: str) -> _End | None:
        """None if the apply destroys the holder and nothing takes its place."""
        now = after = frozenset(holder.groups)
        changed_by = None
        for owner in self._owners.of_holder(holder, group_id, self._snapshot.target):
            if owner.type in ATTACHMENTS:
                continue
            lists_it = group_id in owner.groups_before and not is_secondary_eni(holder, owner)
            if lists_it and (owner.updates or owner.creates):
                after, changed_by = self._groups_after(owner), owner
            elif owner.destroys:
                return None
        return _End(holder, now, after | self._owners.to_be_attached(holder), changed_by)

    def _groups_after(self, owner: Change) -> frozenset[str]:
        if not owner.has_unknown_groups:
            return owner.groups_after
        # One unknown id hides the whole list. Code names no mirror, and likely keeps the rest.
        known = self._snapshot.groups
        kept = (id for id in owner.groups_before if id in known and not known[id].is_placeholder)
        return owner.groups_after | {NEW_GROUP, *kept}

    def _finding(self, mirror: str, losses: Sequence[_Loss]) -> PlanFinding:
        involved = []
        for loss in losses:
            revoked_by = self._revoked_by.get(key_of(loss.rule))
            involved.append(Involved(describe_rule(loss.rule), _label(revoked_by)))
        for end in (end for loss in losses for end in loss.ends):
            involved.append(Involved(describe_holder(end.holder), _label(end.owner)))
        effect = losses[0].effect
        return PlanFinding(
            effect,
            "mirror-traffic",
            next((each.address for each in involved if each.address), ""),
            mirror,
            _PROBLEMS[effect],
            "apply only the new group and the rule resources in it or naming it, with `-target`. "
            f"Then run `sg-unblocker delete {group_argument(mirror, self._snapshot.target)} "
            "--replace-with NEW_GROUP`, and plan again.",
            tuple(dict.fromkeys(involved)),
        )


def _joined(
    rule: Rule, rules: Collection[RuleKey], groups: Iterable[str], peers: Iterable[str]
) -> bool:
    """Whether one of the rules allows what this rule does, from these groups to these peers."""
    accesses = (key_of(rule).access, (ALL_PROTOCOLS,))
    keys = product(groups, accesses, peers)
    return any(RuleKey(group, rule.egress, access, peer) in rules for group, access, peer in keys)


def _label(change: Change | None) -> str:
    return change.label if change else ""
