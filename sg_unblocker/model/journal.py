"""Questions that the planner and the engine ask of one job's journal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from sg_unblocker.model.job import Entry, EntryStatus
from sg_unblocker.model.steps import CreateGroup, Swap

S = TypeVar("S")


class Journal:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._entries: dict[str, Entry] = {}
        self._by_step: dict[str, dict[str, Entry]] = {}
        for entry in entries:
            self.put(entry)

    def __iter__(self) -> Iterator[Entry]:
        # A copy, because steps on other threads add entries meanwhile.
        return iter(list(self._entries.values()))

    def put(self, entry: Entry) -> None:
        self._entries[entry.id] = entry
        self._by_step.setdefault(entry.step.key, {})[entry.id] = entry

    def forward(self, kind: type[S]) -> list[tuple[S, Entry]]:
        """The steps of one kind that changed something on the way forward, or may have."""
        return [
            (entry.step, entry)
            for entry in self
            if isinstance(entry.step, kind) and entry.may_have_landed and not entry.undo_round
        ]

    def entries_for(self, step_key: str, undo_round: int) -> list[Entry]:
        entries = self._by_step.get(step_key, {}).values()
        return [entry for entry in entries if entry.undo_round >= undo_round]

    def created(self, role: str, vpc_id: str | None = None) -> str:
        """The id of the group that this job finished creating in that role, if any."""
        for entry in self:
            step = entry.step
            if not isinstance(step, CreateGroup) or entry.status is not EntryStatus.DONE:
                continue
            if step.role == role and vpc_id in (None, step.vpc_id):
                return entry.result
        return ""

    @property
    def placeholders(self) -> tuple[str, ...]:
        """The ids of the groups that it created on the way forward."""
        return tuple(dict.fromkeys(e.result for _, e in self.forward(CreateGroup) if e.result))

    @property
    def swaps(self) -> dict[str, Swap]:
        """The first swap of each holder, by the holder's key."""
        return {step.holder.key: step for step, _ in reversed(self.forward(Swap))}

    @property
    def wrote(self) -> bool:
        return any(entry.may_have_landed for entry in self)
