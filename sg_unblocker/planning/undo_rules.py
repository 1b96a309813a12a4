"""The rules that an undo puts back, and those that it takes out again."""

from collections.abc import Iterator
from itertools import product

from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.steps import Authorize, Phase, Revoke
from sg_unblocker.planning.lineage import Lineage, Undoing


class UndoRules:
    def __init__(self, lineage: Lineage, undoing: Undoing) -> None:
        self._lineage = lineage
        self._undoing = undoing
        self._group = undoing.job.group
        self._home = lineage.homes[self._group.id]
        self._recreated = self._home != self._group.id
        # Since the delete, the mirror has been the group: what it allows now must go on working.
        mirror = undoing.journal.created("mirror") if self._recreated else ""
        self._mirror = lineage.snapshot.groups.get(mirror)
        self._naming_mirror = lineage.snapshot.rules_naming(mirror)
        self.owed: list[Rule] = []  # One of their two groups is deleted.
        self.additions = list(self._additions())
        self.removals = list(self._removals())

    def _additions(self) -> Iterator[Authorize]:
        lineage, group_id = self._lineage, self._group.id
        own: list[Rule] = []
        naming = [step.rule for step, _ in self._undoing.journal.forward(Revoke)]
        if self._recreated:
            owed = lineage.owed.get(group_id, ())
            own += (*self._group.rules, *(rule for rule in owed if rule.group_id == group_id))
            own += self._mirror.rules if self._mirror else ()
            naming += (*(rule for rule in owed if rule.peer == group_id), *self._naming_mirror)
        for rule in own:
            foreign = rule.peer_account not in ("", lineage.snapshot.target.account)
            local = rule.peer_kind is PeerKind.GROUP and not foreign
            peers = lineage.with_mirror(rule.peer) if local else [rule.peer]
            yield from self._between(rule, [self._home], peers)
        # Only a mirror is ever given a rule that names the group, and it is missed by nobody.
        copies = {step.rule.key for step, _ in self._undoing.journal.forward(Authorize)}
        for rule in naming:
            owners = lineage.with_mirror(rule.group_id)
            if owners or rule.key not in copies:
                yield from self._between(rule, owners, [self._home])

    def _between(self, rule: Rule, owners: list[str], peers: list[str]) -> Iterator[Authorize]:
        if not owners or not peers:
            self.owed.append(rule)
        # It needs both of its groups to exist, and both jobs need it before they swap.
        ends = {self._lineage.original(end) for end in (rule.group_id, rule.peer)}
        groups = tuple(sorted(ends & self._lineage.undoings.keys() | {self._group.id}))
        for owner, peer in product(owners, peers):
            yield Authorize(
                phase=Phase.ALLOW, groups=groups, rule=rule.moved_to(owner).naming(peer)
            )

    def _removals(self) -> Iterator[Revoke]:
        rules = list(self._naming_mirror)
        for step, _ in self._undoing.journal.forward(Authorize):
            ours = step.rule.peer == self._undoing.stand_in
            if ours and not self._lineage.replacement_needed(self._undoing, step.groups):
                rules += map(step.rule.moved_to, self._lineage.with_mirror(step.rule.group_id))
        for rule in rules:
            yield Revoke(phase=Phase.REVOKE, groups=(self._group.id,), rule=rule)
