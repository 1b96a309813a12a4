"""For an undo: where each group is now. A deleted one comes back under a new id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sg_unblocker.model import tags
from sg_unblocker.model.job import EntryStatus, Job
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Rule
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, CreateGroup, DeleteGroup, Phase, Revoke, Step, Swap

MAX_NAME = 255


@dataclass(frozen=True)
class Undoing:
    """A job and its journal, as an undo sees them."""

    job: Job
    journal: Journal

    @property
    def group_id(self) -> str:
        return self.job.group.id

    @property
    def stand_in(self) -> str:
        return self.job.request.replace_with or self.journal.created("mirror")

    @cached_property
    def authorized(self) -> dict[str, Rule]:
        """The rules that it added, by key."""
        return {step.rule.key: step.rule for step, _ in self.journal.forward(Authorize)}

    @cached_property
    def swaps(self) -> dict[str, Swap]:
        return self.journal.swaps

    def outcomes(self) -> dict[str, tuple[Step, str]]:
        """The steps that this round is through with, by key, each with its error or ""."""
        final = (EntryStatus.DONE, EntryStatus.SKIPPED, EntryStatus.FAILED)
        return {
            entry.step.key: (entry.step, entry.error if entry.status is EntryStatus.FAILED else "")
            for entry in self.journal
            if entry.undo_round >= self.job.undo_round and entry.status in final
        }


class Lineage:
    def __init__(
        self,
        snapshot: Snapshot,
        undoings: Sequence[Undoing],
        fates: Mapping[str, Job],
        owed: Mapping[str, Sequence[Rule]],
        fellows: Mapping[str, Sequence[Undoing]],
        delete_tag: str,
    ) -> None:
        self.snapshot = snapshot
        self.undoings = {undoing.group_id: undoing for undoing in undoings}
        self.creations: dict[str, CreateGroup] = {}
        self.homes: dict[str, str] = {}
        self.owed = owed  # By group: rules that earlier undos could not put back without it.
        self.fellows = fellows  # By replacement: every job that has used it.
        self.revoked = {
            entry.step.rule.key
            for undoing in undoings
            for entry in undoing.journal
            if isinstance(entry.step, Revoke) and entry.may_have_landed
        }
        self._successors = {group: job.restored_as or job.mirror for group, job in fates.items()}
        self._mirrors = {group: job.mirror for group, job in fates.items()}
        self._mirrors |= {u.group_id: u.journal.created("mirror") for u in undoings}
        self._mirrored = {u.journal.created("mirror"): u.group_id for u in undoings}
        for group_id, undoing in self.undoings.items():
            deletes = undoing.journal.forward(DeleteGroup)
            deleted = any(entry.status is EntryStatus.DONE for _, entry in deletes)
            if group_id in snapshot.groups and not deleted:
                self.homes[group_id] = group_id
            elif restored := undoing.journal.created("restored"):
                self.homes[group_id] = restored
            else:
                self.creations[group_id] = self._creation(undoing.job, delete_tag)
                self.homes[group_id] = self.creations[group_id].ref

    def now(self, group_id: str) -> str:
        """The group itself, or the one that does its work now, or "" if there is none."""
        while group_id and group_id not in self.homes and group_id not in self.snapshot.groups:
            group_id = self._successors.get(group_id, "")
        return self.homes.get(group_id, group_id)

    def with_mirror(self, group_id: str) -> list[str]:
        """The groups that its members are in now: during a swap, there are two."""
        group_id = self.original(group_id)
        mirror = self._mirrors.get(group_id, "")
        found = (self.now(group_id), mirror if mirror in self.snapshot.groups else "")
        return list(dict.fromkeys(filter(None, found)))

    def original(self, group_id: str) -> str:
        """For the mirror of a group that is coming back, that group."""
        return self._mirrored.get(group_id, group_id) if group_id else ""

    def _creation(self, job: Job, delete_tag: str) -> CreateGroup:
        group, name = job.group, job.group.name
        other = self.snapshot.group_named(group.vpc_id, name)
        if other and other.id != group.id and other.tags.get(tags.BATCH) != job.id:
            suffix = f"-was-{group.id}"
            name = name[: MAX_NAME - len(suffix)] + suffix
        own_tags = {
            key: value
            for key, value in group.tags.items()
            if key != delete_tag and not key.startswith((tags.PREFIX, "aws:"))
        }
        return CreateGroup(
            phase=Phase.CREATE,
            groups=(group.id,),
            role="restored",
            name=name,
            description=group.description,
            vpc_id=group.vpc_id,
            # Until the restore ends, this tag tells our group from another of the same name.
            tags={**own_tags, tags.BATCH: job.id},
        )
