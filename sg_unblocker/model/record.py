"""A job together with its journal, and what the two tell of it."""

from dataclasses import dataclass
from functools import cached_property

from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry, Journal
from sg_unblocker.model.network import Group
from sg_unblocker.model.steps import CreateGroup, DeleteGroup, Phase, Revoke, Untag

# A moment in the history is the id of a journal entry. This one sorts after them all.
NOW = "~"


@dataclass(frozen=True, eq=False)
class Record:
    job: Job
    journal: Journal

    @property
    def group(self) -> Group:
        return self.job.group

    @cached_property
    def undone_at(self) -> str | None:
        if not self.job.state.put_back:
            return None
        return max((entry.id for entry in self.journal), default=self.job.id)

    def in_force(self, at: str = NOW) -> bool:
        return self.undone_at is None or at < self.undone_at

    def has_read_since(self, write: Entry) -> bool:
        """Whether `group` has the rules that the group had after another job's write.

        Each pass reads the group again, but may miss what was written during it or just before.
        """
        steps = (it for it in self.journal if it.id > write.id and not it.undo_round)
        return write.id < self.job.batch or not all(write.is_recent(it.at) for it in steps)

    @cached_property
    def successors(self) -> list[str]:
        """The ids of the mirror and the restored groups that it has created for its group."""
        return [
            entry.result
            for step, entry in self.journal.writes(CreateGroup)
            if entry.result
            and step.role in ("mirror", "restored")
            and step.subjects[0] == self.group.id
        ]

    @cached_property
    def relies_on_its_rules(self) -> bool:
        """Whether it has gone past adding rules, so that people take those for the real ones."""
        move_ended = any(step.phase is Phase.UNMARK for step, _ in self.journal.forward(Untag))
        return bool(move_ended or self.journal.swaps or self.journal.forward(Revoke))

    @cached_property
    def moved_every_holder(self) -> bool:
        swapped, edited = self.journal.swaps.keys(), self.job.plan.approval.edited
        went_further = any(self.journal.forward(kind) for kind in (Revoke, DeleteGroup))
        return bool(swapped and (went_further or all(it.key in swapped for it in edited)))
