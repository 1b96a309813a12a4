"""A job's journal: each step, stored before its write is sent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from sg_unblocker.model.network import Target
from sg_unblocker.model.steps import CreateGroup, Step, Swap

S = TypeVar("S")

# How long after a write AWS may still answer with what was there before it.
STALE_READ_WINDOW = 60.0


class EntryStatus(StrEnum):
    PENDING = "pending"  # Stored before the write. If it stays so, the write may have landed.
    DONE = "done"
    CHECKED = "checked"  # It only reads, and found all as it should be.
    SKIPPED = "skipped"  # There was nothing to change.
    REJECTED = "rejected"  # AWS turned the call down, and nothing changed.
    FAILED = "failed"  # The step was given up.


@dataclass(frozen=True)
class Entry:
    """One step in the journals of the jobs that it serves."""

    id: str
    target: Target
    job_ids: tuple[str, ...]
    at: float
    step: Step
    status: EntryStatus = EntryStatus.PENDING
    undo_round: int = 0  # The newest round among its jobs; 0 on the way forward.
    result: str = ""  # The id of the group or rule that it created.
    error: str = ""
    bundled: bool = False  # Whether it shared its call with other steps.

    @property
    def may_have_landed(self) -> bool:
        return self.status in (EntryStatus.PENDING, EntryStatus.DONE)

    @property
    def holder_key(self) -> str | None:
        return self.step.holder.key if isinstance(self.step, Swap) else None

    def is_recent(self, now: float) -> bool:
        """Whether a read may not show it yet. One from far in the future had a wrong clock."""
        return abs(now - self.at) < STALE_READ_WINDOW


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

    def writes(self, kind: type[S]) -> list[tuple[S, Entry]]:
        """The steps of one kind that changed something, or may have."""
        return [(e.step, e) for e in self if isinstance(e.step, kind) and e.may_have_landed]

    def forward(self, kind: type[S]) -> list[tuple[S, Entry]]:
        """Like `writes`, but without those of an undo."""
        return [(step, entry) for step, entry in self.writes(kind) if not entry.undo_round]

    def entries_for(self, step_key: str, undo_round: int) -> list[Entry]:
        entries = list(self._by_step.get(step_key, {}).values())
        return [entry for entry in entries if entry.undo_round >= undo_round]

    def created(self, role: str, vpc_id: str | None = None) -> str:
        """The id of the last group that this job finished creating in that role, if any."""
        for step, entry in reversed(self.writes(CreateGroup)):
            wanted = step.role == role and vpc_id in (None, step.vpc_id)
            if wanted and entry.status is EntryStatus.DONE:
                return entry.result
        return ""

    @property
    def placeholders(self) -> tuple[str, ...]:
        """The ids of the groups that it created to stand in for its own."""
        created = (e.result for step, e in self.forward(CreateGroup) if step.role != "target")
        return tuple(dict.fromkeys(filter(None, created)))

    @property
    def swaps(self) -> dict[str, Swap]:
        """The first swap of each holder, by the holder's key."""
        return {step.holder.key: step for step, _ in reversed(self.forward(Swap))}

    @property
    def wrote(self) -> bool:
        return any(entry.may_have_landed for entry in self)
