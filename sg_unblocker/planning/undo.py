"""The steps that take jobs back. A rollback and `restore` both come here.

They follow the journal rather than the snapshot, because a stale read could make a change
look undone when it is not. Each puts back only our own part of what is there now.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from sg_unblocker.model import phrases, tags
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.plan import GroupUndo, UndoPlan
from sg_unblocker.model.steps import (
    STALE_READ_WINDOW,
    Associate,
    Authorize,
    CreateGroup,
    DeleteEni,
    Disassociate,
    Mark,
    Phase,
    Step,
    Swap,
    Untag,
    Wait,
)
from sg_unblocker.planning.lineage import Lineage, Undoing
from sg_unblocker.planning.planner import names_with_unborn
from sg_unblocker.planning.replacement import Replacement
from sg_unblocker.planning.schedule import in_order
from sg_unblocker.planning.undo_placeholders import UndoPlaceholders
from sg_unblocker.planning.undo_rules import UndoRules


def plan_undo(lineage: Lineage) -> UndoPlan:
    replacement = cache(partial(Replacement, lineage))
    undos = [
        _Undo(lineage, undoing, replacement(undoing.job.request.replace_with))
        for undoing in lineage.undoings.values()
    ]
    returns = index((item for undo in undos for item in undo.returns), lambda r: [r[0].key])
    swaps = [_swap_back(lineage, items) for items in returns.values()]
    found = [*(step for undo in undos for step in undo.steps), *swaps]
    # Of two equal rules the first counts, and only the original has tags.
    found.sort(key=lambda step: not (isinstance(step, Authorize) and step.rule.tags))
    steps = in_order(found)
    return UndoPlan(
        groups=tuple(undo.summary() for undo in undos),
        steps=steps,
        names=names_with_unborn(lineage.snapshot, steps),
    )


def _swap_back(lineage: Lineage, returns: list[tuple[Holder, str, str]]) -> Swap:
    """One write per holder, however many of its groups come back."""
    holder = returns[0][0]
    leaving = {stand_in for _, _, stand_in in returns}
    groups = tuple(group_id for _, group_id, _ in returns)
    to = [group for group in holder.groups if group not in leaving]
    to += (lineage.homes[group_id] for group_id in groups)
    return Swap(phase=Phase.SWAP, groups=groups, holder=holder, to=tuple(dict.fromkeys(to)))


class _Undo:
    def __init__(self, lineage: Lineage, undoing: Undoing, replacement: Replacement) -> None:
        self.lineage = lineage
        self.undoing = undoing
        self.snapshot = lineage.snapshot
        self.journal = undoing.journal
        self.group = undoing.job.group
        self.groups = (self.group.id,)
        self.home = lineage.homes[self.group.id]
        self.outcomes = undoing.outcomes()
        self.failures = [(step, error) for step, error in self.outcomes.values() if error]
        self.gone = [f"{step.holder} was deleted" for step, _ in self.journal.forward(DeleteEni)]
        self.replacement = replacement
        self.rules = UndoRules(lineage, undoing, self.replacement)
        for rules, why in (
            (self.rules.owed, "the other group is deleted"),
            (self.rules.closed, "someone has revoked its copy since"),
        ):
            self.gone += dict.fromkeys(f"{phrases.rule_in_group(r, {})}: {why}" for r in rules)
        self.spared: list[str] = []
        # Each holder to edit, with the group that it gets back and the stand-in that it gives up.
        self.returns: list[tuple[Holder, str, str]] = []
        self.steps = [step for step in self._steps() if step.key not in self.outcomes]

    def summary(self) -> GroupUndo:
        names = self.snapshot.names
        failed = (f"could not {phrases.describe(s, names)}: {error}" for s, error in self.failures)
        return GroupUndo(
            self.group,
            self.home,
            tuple(self.gone),
            tuple(self.rules.owed),
            tuple(failed),
            tuple(self.spared),
        )

    def _steps(self) -> Iterator[Step]:
        if self._failed(CreateGroup):
            return
        if creation := self.lineage.creations.get(self.group.id):
            yield creation
        yield from self._associate()
        yield from self.rules.additions
        # Leaving a stand-in for a group that lacks some rule would drop traffic that now flows.
        if not (self.undoing.stand_in and self._failed(Authorize)):
            yield from self._return_holders()
            if not self._failed(Swap):
                returning = {holder.key for holder, _, _ in self.returns}
                placeholders = UndoPlaceholders(self.lineage, self.undoing, returning)
                given_up = {step.key for step, _ in self.failures}
                removals = [step for step in self.rules.removals if step.key not in given_up]
                yield from placeholders.steps(removals)
                self.spared = placeholders.spared
        yield from self._untag()

    def _failed(self, kind: type) -> bool:
        return any(isinstance(step, kind) for step, _ in self.failures)

    def _wait(self, phase: Phase, reason: str, typical: float = 0) -> Wait:
        return Wait(phase=phase, groups=self.groups, reason=reason, typical=typical)

    def _associate(self) -> Iterator[Step]:
        states = {item.vpc_id: item.state for item in self.snapshot.associations_of(self.home)}
        for ended, _ in self.journal.forward(Disassociate):
            vpc_id = ended.vpc_id
            step = Associate(
                phase=Phase.ASSOCIATE, groups=self.groups, group_id=self.home, vpc_id=vpc_id
            )
            if states.get(vpc_id) == "disassociating":
                yield self._wait(Phase.READY, f"for the association with {vpc_id} to end")
            elif states.get(vpc_id) != "associated" and not self._failed(Associate):
                yield step
                yield self._wait(Phase.ASSOCIATED, f"for the association with {vpc_id}")

    def _return_holders(self) -> Iterator[Wait]:
        for key, swap in self.journal.swaps.items():
            # If it could not be read, the step finds that out again and says why.
            holder = self.snapshot.edited.get(key, replace(swap.holder, groups=swap.to))
            if holder is None or not holder.groups:
                self.gone.append(f"{swap.holder} is gone, or has left its VPC")
            elif swap.key not in self.outcomes:
                self.returns.append((holder, self.group.id, self._stand_in_to_drop(swap)))
                yield self._wait(Phase.SETTLE, "for the ENIs to follow")
            elif self.outcomes[swap.key][1]:
                continue
            elif holder.failure and self.home not in holder.groups:
                self.failures.append((self.outcomes[swap.key][0], holder.failure))
            elif self._unsettled(holder, swap):
                yield self._wait(Phase.SETTLE, f"for {holder} to settle", holder.settles_in)

    def _stand_in_to_drop(self, swap: Swap) -> str:
        replaced = self.undoing.job.request.replace_with
        if replaced and not self.replacement.is_spare_on(swap.holder.key, self.undoing):
            return ""
        return swap.stand_ins.get(self.group.id, "")

    def _unsettled(self, holder: Holder, swap: Swap) -> bool:
        """Whether a holder that we have swapped back has yet to show it, ENIs and all."""
        if holder.state is HolderState.BUSY:
            return True
        # After the stale-read window, a list that is not as we set it is someone else's edit.
        entries = self.journal.entries_for(swap.key, self.undoing.job.undo_round)
        maybe_stale = any(self.snapshot.taken_at - e.at < STALE_READ_WINDOW for e in entries)
        if self.home not in holder.groups:
            return maybe_stale
        stand_in = self._stand_in_to_drop(swap)
        for other in self.snapshot.holders_of(stand_in):
            enis_lag = stand_in not in other.groups
            if other.key == holder.key and (enis_lag or maybe_stale):
                return True
            # An ENI that names no resource, such as a database's, may be one of this holder's.
            if other.state is HolderState.LEAVING:
                return True
        return False

    def _untag(self) -> Iterator[Untag]:
        marks = {step.tag for step, _ in self.journal.forward(Mark)}
        for tag in marks if self.home == self.group.id else [tags.BATCH]:
            yield Untag(phase=Phase.UNMARK, groups=self.groups, group_id=self.home, tag=tag)
