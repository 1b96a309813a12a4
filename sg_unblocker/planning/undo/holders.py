"""The groups that each holder has after an undo. Other people's edits to it stay."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sg_unblocker.model import tags
from sg_unblocker.model.holder import Holder, HolderState, Rollout
from sg_unblocker.model.index import index
from sg_unblocker.model.journal import EntryStatus
from sg_unblocker.model.record import NOW, Record
from sg_unblocker.model.request import Mode
from sg_unblocker.model.steps import (
    Authorize,
    CreateGroup,
    Phase,
    Step,
    Swap,
    Wait,
    WaitFor,
    for_its_holder,
)
from sg_unblocker.planning.undo.grants import Grant, Grants
from sg_unblocker.planning.undo.history import History, Return
from sg_unblocker.planning.undo.moves import swaps_of


class Membership(NamedTuple):
    holder_key: str
    identity: str


class _Removal(NamedTuple):
    """The last swap that took a group, or one of its mirrors, off a holder."""

    at: str
    swap: Swap
    record: Record
    back: Return


@dataclass
class HoldersBack:
    """For one group."""

    steps: list[Step] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    failures: list[tuple[Step, str]] = field(default_factory=list)
    moving: set[str] = field(default_factory=set)  # The keys of those that are yet to be edited.


def holders_back(history: History) -> dict[Return, HoldersBack]:
    return _Holders(history).decide()


class _Holders:
    def __init__(self, history: History) -> None:
        self.history = history
        self.snapshot = history.snapshot
        self.grants = Grants(self._grants(), history.undoing)
        self.ending = set(self.grants.ending())
        self.results: dict[Return, HoldersBack] = defaultdict(HoldersBack)
        self.replacements = {it.job.request.replace_with for it in history.records} - {""}
        swaps = {e.id: swap for it in history.records for swap, e in it.journal.writes(Swap)}
        self.swaps_by_holder = index(sorted(swaps.items()), lambda pair: [pair[1].holder.key])

    def _grants(self) -> Iterator[Grant[Membership]]:
        identity = self.history.identity
        for record in self.history.records:
            for swap, entry in swaps_of(self.history, record):
                stand_in = swap.stand_ins.get(record.group.id)
                if stand_in and record.job.request.mode is not Mode.KEEP:
                    original, substitute = (
                        Membership(swap.holder.key, identity(group, entry.id))
                        for group in (record.group.id, stand_in)
                    )
                    added = stand_in not in swap.holder.groups
                    yield Grant(record, entry.id, original, substitute, added)

    def decide(self) -> dict[Return, HoldersBack]:
        removals = (
            _Removal(entry.id, swap, record, back)
            for back in self.history.returns.values()
            for record in back.records
            for swap, entry in swaps_of(self.history, record)
        )
        in_order = sorted(removals, key=lambda removal: removal.at)
        # One write for each holder, however many of its groups come back.
        for of_holder in index(in_order, lambda removal: [removal.swap.holder.key]).values():
            self._decide(list({removal.back: removal for removal in of_holder}.values()))
        return self.results

    def _decide(self, removals: Sequence[_Removal]) -> None:
        swap, backs = removals[-1].swap, [removal.back for removal in removals]
        # If it could not be read, the step finds that out again and says why.
        holder = self.snapshot.edited.get(swap.holder.key, replace(swap.holder, groups=swap.to))
        if holder is None or not holder.groups:
            self._differs(backs, f"{swap.holder} is gone, or has left its VPC")
        elif any(map(_lacks_something, backs)):
            # Leaving a stand-in for a group that lacks some rule would drop traffic that now flows.
            for back in backs:
                self.results[back].failures.append((swap, "its group is not whole yet"))
        else:
            subjects = tuple(subject for back in backs for subject in back.subjects)
            to = self._groups_after(holder, removals)
            step = Swap(phase=Phase.SWAP, subjects=subjects, holder=holder, to=to)
            self._move(for_its_holder(step, swap.holder.settings.get("version", 0)), backs)

    def _groups_after(self, holder: Holder, removals: Sequence[_Removal]) -> tuple[str, ...]:
        identities = {group: self.history.identity(group) for group in holder.groups}
        groups = [
            group
            for group, identity in identities.items()
            if group not in self.history.giving_way
            and Membership(holder.key, identity) not in self.ending
        ]
        empty = {it for r in removals for it in r.record.journal.placeholders} - {
            removal.record.journal.created("mirror") for removal in removals
        }
        for removal in removals:
            back = removal.back
            if not self.grants.belongs(Membership(holder.key, back.identity), removal.at):
                continue
            if self._stand_in_taken_off(holder, removal):
                keeps = removal.record.job.request.mode is Mode.KEEP
                it = "mirror" if keeps else "replacement"
                self._differs([back], f"{holder}: someone has taken the {it} off it since")
                continue
            groups.append(back.current_id)
            if back.group.tags.get(tags.PLACEHOLDER) == "empty":
                empty.add(back.current_id)
        # An empty placeholder is there only because a holder must have some group.
        needed = [group for group in groups if group not in empty]
        return tuple(dict.fromkeys(needed or groups or holder.groups))

    def _stand_in_taken_off(self, holder: Holder, removal: _Removal) -> bool:
        """Whether a person has closed the access that the holder kept through another group."""
        group_id, mode = removal.record.group.id, removal.record.job.request.mode
        if mode is Mode.KEEP:
            return removal.back.identity not in self._identities(holder.groups)
        if mode is Mode.CUT:
            return False
        # The group itself counts too, since a swap that got no answer may not have landed.
        first = removal.swap.stand_ins.get(group_id, group_id)
        stand_ins = self._identities((group_id, first), removal.at)
        for at, swap in self.swaps_by_holder.get(holder.key, ()):
            if at <= removal.at:
                continue
            if stand_ins.isdisjoint(self._identities(swap.holder.groups, at)):
                return True
            removed = stand_ins - self._identities(swap.to, at)
            for group in swap.holder.groups:
                if self.history.identity(group, at) in removed:
                    if swap.stand_ins.get(group) not in self.replacements:
                        return False  # A job has cut that access, so nobody could close it.
                    stand_ins |= self._identities([swap.stand_ins[group]], at)
        return stand_ins.isdisjoint(self._identities(holder.groups))

    def _identities(self, groups: Iterable[str], at: str = NOW) -> set[str]:
        """With the ids themselves, since a mirror that outlasts its job changes its identity."""
        return {it for group in groups for it in (group, self.history.identity(group, at))}

    def _move(self, swap: Swap, backs: Sequence[Return]) -> None:
        holder, busy = swap.holder, swap.holder.state is HolderState.BUSY
        finished = [back.finished.get(swap.key) for back in backs]

        def wait(phase: Phase, reason: str, ours: bool = False) -> None:
            kind = WaitFor.OUR_EDIT if ours else WaitFor.CHANGE
            step = Wait(phase=phase, subjects=swap.subjects, reason=reason, waits_for=kind)
            self.results[backs[0]].steps.append(replace(step, typical=holder.settles_in))

        def edit() -> None:
            # A rollout that is stuck never ends, and ECS takes another on top of it.
            if busy and holder.rollout is not Rollout.REDEPLOY:
                # Until the group is deleted, it is most likely our own change that is under way.
                wait(Phase.SWAPPED, f"for {holder}: {holder.reason}", not backs[0].recreated)
            else:
                self.results[backs[0]].steps.append(swap)
            for back in backs:
                self.results[back].moving.add(holder.key)
            wait(Phase.SETTLE, "for the ENIs to follow")

        if not all(finished):
            edit()
        elif any(outcome and outcome[1] for outcome in finished):
            return
        elif busy:
            wait(Phase.SETTLE, f"for {holder} to settle", ours=True)
        elif set(swap.to) == set(holder.groups):
            if self._enis_lag(holder) or self._tasks_linger(finished):
                wait(Phase.SETTLE, f"for {holder} to settle")
        elif holder.failure:
            for back in backs:
                self.results[back].failures.append((swap, holder.failure))
        elif self._just_edited(swap, backs[0].records[0]):
            wait(Phase.SETTLE, f"for {holder} to settle")
        elif self._changed_by_other_jobs_alone(swap, backs[0].records[0]):
            edit()
        else:
            self._differs(backs, f"{holder}: someone has changed its groups again")

    def _changed_by_other_jobs_alone(self, swap: Swap, record: Record) -> bool:
        """While an undo is interrupted, another job can change what a holder is due.

        Whatever the journals do not explain is a person's edit, and that stays.
        """
        ours = max(record.journal.entries_for(swap.key, record.job.undo_round), key=lambda e: e.id)
        assert isinstance(ours.step, Swap)
        others = (it for it in self.history.records if it not in self.history.undoing)
        since = {entry.id: entry for it in others for entry in it.journal if entry.id > ours.id}
        possible = [set(ours.step.to)]
        for _, entry in sorted(since.items()):
            step = entry.step
            if isinstance(step, Swap) and entry.holder_key == swap.holder.key:
                if set(step.holder.groups) not in possible:
                    return False
                if entry.status is EntryStatus.DONE:
                    possible = []
                if entry.may_have_landed:
                    possible.append(set(step.to))
        return bool(since) and set(swap.holder.groups) in possible

    def _just_edited(self, swap: Swap, record: Record) -> bool:
        entries = record.journal.entries_for(swap.key, record.job.undo_round)
        return any(entry.is_recent(self.snapshot.taken_at) for entry in entries)

    def _tasks_linger(self, finished: Sequence[tuple[Step, str] | None]) -> bool:
        """Whether some task that our rollout replaces still has a group that it takes away."""
        swaps = (it[0] for it in finished if it and isinstance(it[0], Swap))
        return any(
            set(self.snapshot.enis[eni].groups) != set(swap.to)
            for swap in swaps
            if swap.holder.rollout is Rollout.REDEPLOY
            for eni in self.snapshot.enis.keys() & swap.holder.enis
        )

    def _enis_lag(self, holder: Holder) -> bool:
        def lags(eni_id: str) -> bool:
            eni, owners = (
                self.snapshot.enis.get(eni_id),
                self.snapshot.holders_by_eni.get(eni_id, ()),
            )
            # Databases with equal groups cannot be told apart by their ENIs, so we may have taken
            # another's for this one's.
            others = (it for it in owners if it.key != holder.key and it.state is HolderState.READY)
            return bool(eni and eni.live and set(eni.groups) != set(holder.groups)) and not any(
                others
            )

        return holder.rollout is Rollout.IN_PLACE and any(map(lags, holder.enis))

    def _differs(self, backs: Sequence[Return], what: str) -> None:
        for back in backs:
            self.results[back].differences.append(what)


def _lacks_something(back: Return) -> bool:
    return back.failed(CreateGroup) or (back.has_stand_in and back.failed(Authorize))
