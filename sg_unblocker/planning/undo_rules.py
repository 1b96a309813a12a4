"""The rules that an undo puts back, and those that it takes out again.

While a mirror stands in, it is the group as far as anyone can tell. So what people have opened
on it since carries over, and what they have closed stays closed.
"""

from collections.abc import Iterator
from itertools import product

from sg_unblocker.model import tags
from sg_unblocker.model.job import EntryStatus
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.steps import (
    STALE_READ_WINDOW,
    Authorize,
    DeleteGroup,
    Phase,
    Revoke,
)
from sg_unblocker.planning.intent import has_members
from sg_unblocker.planning.lineage import Lineage, Undoing
from sg_unblocker.planning.replacement import Replacement


class UndoRules:
    def __init__(self, lineage: Lineage, undoing: Undoing, replacement: Replacement) -> None:
        self._lineage = lineage
        self._snapshot = snapshot = lineage.snapshot
        self._undoing = undoing
        self._journal = journal = undoing.journal
        self._group = undoing.job.group
        self._home = lineage.homes[self._group.id]
        self._recreated = self._home != self._group.id
        self._mirror_id = journal.created("mirror")
        mirror = snapshot.groups.get(self._mirror_id)
        vacated = self._recreated or not has_members(snapshot, self._group.id)
        took_over = mirror and journal.swaps and vacated
        self._in_mirror = mirror.rules if mirror and took_over else ()
        self._naming_mirror = snapshot.rules_naming(self._mirror_id) if took_over else []
        self._closed_keys = set(self._closed_since()) if mirror else set()

        self.additions: list[Authorize] = []
        self.owed: list[Rule] = []  # One of their two groups is deleted.
        self.closed: list[Rule] = []  # Someone has revoked their copy.
        if not self._mirror_removed():
            self._add_own_rules()
            self._add_rules_that_named_it()
        self.removals = [
            Revoke(phase=Phase.REVOKE, groups=(self._group.id,), rule=rule)
            for rule in (*replacement.spare_rules(undoing), *self._twins())
        ]

    def _mirror_removed(self) -> bool:
        """That comes after every rule is back, and leaves nothing to tell what was closed."""
        return any(
            isinstance(entry.step, DeleteGroup) and entry.step.group_id == self._mirror_id
            for entry in self._journal
        )

    def _owed_to_it(self) -> list[Rule]:
        return list(self._lineage.owed.get(self._group.id, ())) if self._recreated else []

    def _add_own_rules(self) -> None:
        rules = list(self._group.rules) if self._recreated else []
        rules += (rule for rule in self._owed_to_it() if rule.group_id == self._group.id)
        # A group that still exists has all that we copied into its mirror.
        copies = {} if self._recreated else self._undoing.authorized
        rules += (rule for rule in self._in_mirror if rule.key not in copies)
        for rule in rules:
            foreign = rule.peer_account not in ("", self._snapshot.target.account)
            local = rule.peer_kind is PeerKind.GROUP and not foreign
            peers = self._lineage.with_mirror(rule.peer) if local else [rule.peer]
            self._add(rule, [self._home], peers)

    def _add_rules_that_named_it(self) -> None:
        rules = [step.rule for step, _ in self._journal.forward(Revoke)]
        rules += (rule for rule in self._owed_to_it() if rule.peer == self._group.id)
        # Only a mirror is ever given a rule that names the group, and it is missed by nobody.
        copies = self._undoing.authorized
        for rule in (*rules, *self._naming_mirror):
            owners = self._lineage.with_mirror(rule.group_id)
            if owners or rule.key not in copies:
                self._add(rule, owners, [self._home])

    def _add(self, rule: Rule, owners: list[str], peers: list[str]) -> None:
        lineage = self._lineage
        placed = [rule.moved_to(owner).naming(peer) for owner, peer in product(owners, peers)]
        if not placed:
            self.owed.append(rule)
        elif self._final_key(placed[0]) in self._closed_keys:
            self.closed.append(rule)
        else:
            # It needs both of its groups to exist, and both jobs need it before they swap.
            ends = {self._group.id, lineage.original(rule.group_id), lineage.original(rule.peer)}
            groups = tuple(sorted(ends & lineage.undoings.keys()))
            # After a cut there is no traffic to keep, so no holder should wait for a rule.
            keeps = any(lineage.undoings[group].stand_in for group in groups)
            phase = Phase.ALLOW if keeps else Phase.SWAP
            self.additions += (Authorize(phase=phase, groups=groups, rule=it) for it in placed)

    def _final_key(self, rule: Rule) -> str:
        """The key that the rule will have once every mirror has given way to its group."""
        lineage = self._lineage
        owner, peer = (lineage.original(end) for end in (rule.group_id, rule.peer))
        return (
            rule.moved_to(lineage.homes.get(owner, owner)).naming(lineage.homes.get(peer, peer)).key
        )

    def _closed_since(self) -> Iterator[str]:
        """The copies and twins that we added, and that no job can have taken out again."""
        groups = self._snapshot.groups
        # A listing that lacks the group is newer than all that came before its delete.
        settled = self._snapshot.taken_at - (STALE_READ_WINDOW if self._group.id in groups else 0)
        checks = [entry for entry in self._journal if entry.status is EntryStatus.CHECKED]
        for step, entry in self._journal.forward(Authorize):
            rule, owner = step.rule, groups.get(step.rule.group_id)
            # Without an answer it stays pending, but the mirror is checked only once all are there.
            later_check = next((check for check in checks if check.id > entry.id), None)
            proof = entry if entry.status is EntryStatus.DONE else later_check
            if not owner or not proof or proof.at > settled:
                continue
            if rule.key in self._lineage.revoked or any(r.key == rule.key for r in owner.rules):
                continue
            peer = groups.get(rule.peer)
            if rule.peer_kind is not PeerKind.GROUP or (peer and not tags.marks(peer.tags)):
                yield self._final_key(rule)

    def _twins(self) -> Iterator[Rule]:
        yield from self._naming_mirror
        for step, _ in self._journal.forward(Authorize):
            if step.rule.peer == self._mirror_id:
                yield from map(step.rule.moved_to, self._lineage.with_mirror(step.rule.group_id))
