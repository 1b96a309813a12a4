"""What each step takes for granted, so that it can be read again just before the write.

A plan is only as good as its snapshot, and a pass can take a minute. Say that the plan takes
`app` off an instance and loses no traffic. If someone now lets `app` into a database, that swap
would cut a flow that nobody has approved. So the swap first reads the rules that name `app`, and
if they are not the ones that were planned with, the job plans again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sg_unblocker.model import tags
from sg_unblocker.model.approval import Approval
from sg_unblocker.model.holder import HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni, Group, Rule
from sg_unblocker.model.request import Mode
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, Phase, Revoke, Step, Swap
from sg_unblocker.planning.intent import Intent


@dataclass(frozen=True)
class Reads:
    """What to read again. Each set has ids of groups."""

    groups: set[str] = field(default_factory=set)
    rules_naming: set[str] = field(default_factory=set)
    enis_of: set[str] = field(default_factory=set)
    functions_of: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Found:
    """What was read. It may have more than one step asked for."""

    groups: Mapping[str, Group]
    enis: Sequence[Eni]
    used_by_functions: set[str]

    @cached_property
    def groups_naming(self) -> dict[str, list[Group]]:
        return index(self.groups.values(), lambda group: {rule.peer for rule in group.rules})

    @cached_property
    def enis_of(self) -> dict[str, list[Eni]]:
        return index(self.enis, lambda eni: eni.groups)


class Changed(Exception):
    """Something is not as it was when the step was planned."""


class Lagging(Changed):
    """One of our own writes does not show. Most likely the read was stale."""


class Assumptions:
    def __init__(
        self,
        snapshot: Snapshot,
        steps: Sequence[Step],
        intents: Iterable[Intent],
        store_id: str,
    ) -> None:
        self._snapshot = snapshot
        self._intents = {intent.subject_id: intent for intent in intents}
        self._store_id = store_id
        additions = [step for step in steps if isinstance(step, Authorize)]
        self._additions = index(additions, lambda step: step.subjects)
        # Other threads are making these changes, so a read may show each of them or not.
        self._added = {step.rule.key for step in additions}
        self._revoked = {it.rule.key: it.subjects for it in steps if isinstance(it, Revoke)}
        swaps = [step for step in steps if isinstance(step, Swap)]
        self._swapped_to = {eni: set(step.to) for step in swaps for eni in step.holder.enis}

    def reads_for(self, steps: Sequence[Step]) -> Reads:
        reads = Reads()
        for step in steps:
            reads.groups.update(self._snapshot.groups.keys() & set(step.subjects))
            if isinstance(step, Swap) and step.holder.live:
                stand_ins = {it for it in step.to if it not in step.holder.groups}
                reads.groups.update(step.holder.groups, stand_ins)
                reads.rules_naming.update(step.subjects, stand_ins)
                naming = (r for g in reads.rules_naming for r in self._snapshot.rules_naming(g))
                own = (
                    r for g in reads.groups & self._known for r in self._snapshot.groups[g].rules
                )
                self._watch(reads, step, [*naming, *(r for r in own if self._moves(r.peer))])
            elif isinstance(step, Authorize):
                reads.groups.add(step.rule.group_id)
                self._watch(reads, step, [step.rule])
            elif isinstance(step, Revoke):
                reads.groups.add(step.rule.group_id)
                reads.enis_of.add(step.rule.peer)
                holders = self._snapshot.holders_of(step.rule.peer)
                # A function that is given the group can take over a draining ENI as it is.
                if any(holder.state is HolderState.DRAINING for holder in holders):
                    reads.functions_of.add(step.rule.peer)
        return reads

    def _watch(self, reads: Reads, step: Step, rules: Iterable[Rule]) -> None:
        """Whether a rule between two groups carries traffic depends on the members of both."""
        intents = [self._intents[subject] for subject in step.subjects]
        approvals = (it.approval or Approval() for it in intents)
        approved = {rule.key for it in approvals for rule in (*it.lost, *it.gained)}
        keeps = all(intent.request.mode is Mode.KEEP for intent in intents)
        for rule in rules:
            reads.groups.add(rule.group_id)
            if not keeps and rule.key not in approved:
                # A swap changes only the flows of its own holder, which is read by itself.
                ends = {rule.group_id, *filter(self._moves, [rule.peer])}
                others = ends - set(step.subjects) if isinstance(step, Swap) else ends
                reads.enis_of.update(others or ends)
        members = (eni for group in reads.enis_of for eni in self._snapshot.enis_of(group))
        reads.groups.update(group for eni in members for group in eni.groups)

    def _moves(self, group_id: str) -> bool:
        return group_id in self._intents or group_id in self._replacements

    @cached_property
    def _replacements(self) -> set[str]:
        return {intent.request.replace_with for intent in self._intents.values()}

    @cached_property
    def _known(self) -> set[str]:
        return set(self._snapshot.groups)

    def check(self, steps: Sequence[Step], reads: Reads, found: Found) -> None:
        """Raises Changed. Groups that this pass has created go by the ids that the plan has."""
        step = steps[0]
        subjects = {subject for it in steps for subject in it.subjects}
        naming = {
            it.id for group in reads.rules_naming for it in found.groups_naming.get(group, ())
        }
        for group_id in sorted(reads.groups | naming):
            self._check_group(group_id, found.groups.get(group_id), step.phase, subjects)
        if isinstance(step, Swap | Revoke):
            for addition in (it for s in subjects for it in self._additions.get(s, ())):
                self._check_added(addition.rule, found)
        for group_id in sorted(reads.enis_of):
            for eni in found.enis_of.get(group_id, ()):
                self._check_member(group_id, eni, must_be_gone=isinstance(step, Revoke))
        if used := reads.functions_of & found.used_by_functions:
            raise Changed(f"a function uses {self._name(min(used))}")

    def _check_group(self, group_id: str, now: Group | None, phase: Phase, own: set[str]) -> None:
        then, name = self._snapshot.groups.get(group_id), self._name(group_id)
        if now is None:
            if then is None:
                raise Lagging(f"{name} to show")
            # Another job of this pass may have deleted its own group.
            if group_id in own or group_id not in self._intents:
                raise Changed(f"{name} is not listed")
            return
        marks = tags.marks(now.tags)
        if group_id in own and phase.rank > Phase.CREATE.rank:
            # Each store tags first and reads second, so of two that race, one sees the other.
            if self._store_id not in marks:
                raise Lagging(f"the mark on {name} to show")
            if len(marks) > 1:
                raise Changed(f"another store has marked {name}")
        if then and _unmarked(now) != _unmarked(then):
            raise Changed(f"the tags of {name} have changed")
        keys, planned = ({rule.key for rule in it.rules} if it else set() for it in (now, then))
        # Our revokes come after our swaps, so until then a missing rule is someone else's doing.
        early = phase.rank < Phase.REVOKE.rank
        gone = (self._revoked.get(key) for key in planned - keys)
        if keys - planned - self._added or any(not by or (early and own & set(by)) for by in gone):
            raise Changed(f"the rules of {name} have changed")

    def _check_added(self, rule: Rule, found: Found) -> None:
        owner = found.groups.get(rule.group_id)
        if owner and rule.key not in self._revoked and all(r.key != rule.key for r in owner.rules):
            raise Lagging(f"our new rule in {self._name(rule.group_id)} to show")

    def _check_member(self, group_id: str, eni: Eni, *, must_be_gone: bool) -> None:
        then = self._snapshot.enis.get(eni.id)
        if not eni.live:
            return
        if must_be_gone:
            holders = self._snapshot.holders_by_eni.get(eni.id, ())
            if holders and all(it.state is HolderState.DRAINING for it in holders):
                return
            if eni.id in self._swapped_to:
                raise Lagging(f"{eni.id} to let go of {self._name(group_id)}")
        elif then and (then.live, then.tags) == (eni.live, eni.tags):
            expected = (set(then.groups), self._swapped_to.get(eni.id))
            if set(eni.groups) in expected:
                return
        raise Changed(f"the members of {self._name(group_id)} have changed")

    def _name(self, group_id: str) -> str:
        return self._snapshot.names.get(group_id, "the new group")


def _unmarked(group: Group) -> dict[str, str]:
    return {key: value for key, value in group.tags.items() if not key.startswith(tags.MARK)}
