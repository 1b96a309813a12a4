"""The jobs that bear on an undo, and what has become of each group.

A group keeps one identity through all of its ids. Say that `app` (sg-1) is deleted with a mirror
(sg-2), and later restored (sg-3). Then sg-1 is the identity of all three, and `current_ids` of any
of them is sg-2 before the restore and sg-3 after it. A replacement is another group, not another
id: see `grants`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from sg_unblocker.model import tags
from sg_unblocker.model.index import index
from sg_unblocker.model.journal import EntryStatus
from sg_unblocker.model.network import Group
from sg_unblocker.model.record import NOW, Record
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import CreateGroup, DeleteGroup, Phase, Step

MAX_NAME = 255


def with_later_jobs(job_ids: Collection[str], records: Sequence[Record]) -> list[Record]:
    """These jobs, and those that have since deleted their mirrors. They are undone together."""
    newest = {r.group.id: r for r in sorted(records, key=lambda r: r.job.id) if r.in_force()}
    found = {record.group.id: record for record in records if record.job.id in job_ids}
    restored = {r.group.id: new for r in records if (new := r.job.undo_result.restored_as)}

    def successors(record: Record) -> Iterator[str]:
        """A mirror that was deleted and restored is still a mirror, under its new id."""
        for group_id in record.successors:
            while group_id:
                yield group_id
                group_id = restored.get(group_id, "")

    # A mirror cannot come back alone while its group is on the way back.
    for record in sorted(records, key=lambda record: record.job.id, reverse=True):
        if record.job.state.undoing and not found.keys().isdisjoint(successors(record)):
            found.setdefault(record.group.id, record)
    rest = list(found.values())
    moves = {
        (it.group.id, it.job.request.replace_with): it.job.id for it in rest if it.job.request.move
    }
    while rest:
        for successor in successors(rest.pop()):
            if successor in newest and successor not in found:
                found[successor] = newest[successor]
                rest.append(newest[successor])
    # A move that took several runs has a job for each.
    earlier = (
        it
        for it in records
        if it.job.request.move and it.in_force()
        if it.job.id < moves.get((it.group.id, it.job.request.replace_with), "")
        if not to_undo_first(it, records)
    )
    return [*found.values(), *earlier]


def to_undo_first(move: Record, records: Sequence[Record]) -> Record | None:
    """A later job that has moved something into a moved group, or has moved its target on.

    Only the order of such jobs tells which holders and rules were whose.
    """
    if not move.job.request.move:
        return None
    in_order = sorted(records, key=lambda record: record.job.id)
    old, new = {move.group.id}, {move.job.request.replace_with}
    for record, ids in product(in_order, (old, new)):
        ids.update(record.successors if record.group.id in ids else ())
    for record in reversed(in_order):
        request = record.job.request
        builds_on_it = request.replace_with in old or (request.move and record.group.id in new)
        if builds_on_it and record.job.id > move.job.id and record.in_force():
            return record
    return None


def deleted_groups(records: Iterable[Record]) -> set[str]:
    deletes = (pair for record in records for pair in record.journal.writes(DeleteGroup))
    return {step.group_id for step, entry in deletes if entry.status is EntryStatus.DONE}


@dataclass(frozen=True, eq=False)
class Return:
    """One group that is coming back, and the jobs that are undone for it."""

    identity: str
    records: Sequence[Record]  # The first has the group itself, the others its mirrors.
    current_id: str
    creation: CreateGroup | None  # If it has yet to be re-created.
    mirrors: Sequence[str]  # Those that exist, and now give way to it.
    # The steps that this round is through with, by key, each with its error or "".
    finished: dict[str, tuple[Step, str]] = field(default_factory=dict)

    @property
    def group(self) -> Group:
        return self.records[0].group

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(record.group.id for record in self.records)

    @property
    def recreated(self) -> bool:
        return self.current_id != self.group.id

    @property
    def has_stand_in(self) -> bool:
        """Whether its holders have their traffic through another group just now."""
        return bool(self.mirrors) or any(it.job.request.replace_with for it in self.records)

    def failed(self, kind: type[Step]) -> bool:
        return any(error and isinstance(step, kind) for step, error in self.finished.values())


class History:
    def __init__(
        self,
        snapshot: Snapshot,
        records: Sequence[Record],
        undoing: Collection[str],
        delete_tag: str,
    ) -> None:
        """`undoing` are the ids of the jobs, among the records, that are to be undone."""
        self.snapshot = snapshot
        self.records = sorted(records, key=lambda record: record.job.id)
        self.undoing = {record for record in records if record.job.id in undoing}
        self._delete_tag = delete_tag
        self._created_by = {new: record for record in records for new in record.successors}
        self._mirrors = {record.journal.created("mirror") for record in records} - {""}
        self.jobs_on = index(self.records, lambda record: [record.group.id])
        self.last_job_on = {group_id: jobs[-1] for group_id, jobs in self.jobs_on.items()}

        self.deleted = deleted_groups(records)
        creations = (entry for it in records for _, entry in it.journal.writes(CreateGroup))
        created = [entry for entry in creations if entry.status is EntryStatus.DONE]
        self._created = {entry.result for entry in created}
        # A listing may lack these, though not one that a job has seen and tried to delete.
        self._new = {entry.result for entry in created if entry.is_recent(snapshot.taken_at)}
        self._new -= {step.group_id for it in records for step, _ in it.journal.writes(DeleteGroup)}
        self._ids = index(self._created_by, lambda new: [self.identity(new)])

        undone = (record for record in self.records if record in self.undoing)
        by_identity = index(undone, lambda record: [self.identity(record.group.id)])
        self.returns = {it: self._return(it, jobs) for it, jobs in by_identity.items()}
        self.giving_way = {mirror for back in self.returns.values() for mirror in back.mirrors}
        self._by_current_id = {back.current_id: back for back in self.returns.values()}

    @cached_property
    def names_being_restored(self) -> set[tuple[str, str]]:
        """The VPC and the name of each group that an open undo has created, or may have."""
        journals = (record.journal for record in self.records if record.job.state.undoing)
        creations = (step for journal in journals for step, _ in journal.writes(CreateGroup))
        return {(step.vpc_id, step.name) for step in creations if step.role == "restored"}

    def identity(self, group_id: str, at: str = NOW) -> str:
        """The first id of the group that an id stood for at some moment."""
        return [group_id, *(record.group.id for _, record in self._ancestry(group_id, at))][-1]

    def current_ids(self, group_id: str, at: str = NOW) -> list[str]:
        """What an id of some moment is now: the group, its mirror, both during a swap, or nothing.

        A group that this undo re-creates counts as there.
        """
        identity = self.identity(group_id, at)
        coming = self.returns.get(identity)
        # A mirror that an undo had to leave in use has members of its own.
        found = self._existing(identity) + [it for it in [group_id] if self.exists(it)]
        return list(dict.fromkeys([coming.current_id, *found] if coming else found))

    def every_id(self, identity: str) -> list[str]:
        """Also those that are gone, and one whose creation has yet to be finished."""
        return [identity, *self._ids.get(identity, ())]

    def returning(self, *group_ids: str) -> list[Return]:
        """Those of the groups, or of the groups that they stand in for, that are coming back."""
        found = (
            self._by_current_id.get(it) or self.returns.get(self.identity(it)) for it in group_ids
        )
        return list(dict.fromkeys(filter(None, found)))

    def mirrored_by(self, group_id: str) -> list[Record]:
        """The jobs through whose mirrors an id stands in for a group, if it does."""
        return [record for new, record in self._ancestry(group_id, NOW) if new in self._mirrors]

    def exists(self, group_id: str) -> bool:
        """The journal overrules a listing, which may be stale."""
        if group_id in self._created_by and group_id not in self._created:
            return False  # Its creation has yet to be finished.
        listed = group_id in self.snapshot.groups or group_id in self._new
        return listed and group_id not in self.deleted

    def _ancestry(self, group_id: str, at: str) -> Iterator[tuple[str, Record]]:
        while record := self._created_by.get(group_id):
            # Once its group is back, a mirror that is still there is a group of its own.
            if group_id in self._mirrors and not record.in_force(at):
                return
            yield group_id, record
            group_id = record.group.id

    def _existing(self, identity: str) -> list[str]:
        return [it for it in self.every_id(identity) if self.exists(it)]

    def _return(self, identity: str, records: list[Record]) -> Return:
        def depth(group_id: str) -> int:
            return len(self.mirrored_by(group_id))

        # The newest job on the group itself comes first.
        newest_first = records[::-1]
        records = sorted(newest_first, key=lambda record: depth(record.group.id))
        own, existing = depth(records[0].group.id), self._existing(identity)
        current_id, creation = next((it for it in existing if depth(it) == own), ""), None
        if not current_id:
            creation = self._creation(records)
            current_id = creation.ref
        mirrors = [it for it in existing if depth(it) > own]
        return Return(identity, records, current_id, creation, mirrors, dict(_finished(records[0])))

    def _creation(self, records: Sequence[Record]) -> CreateGroup:
        job = records[0].job
        group, name = job.group, job.group.name
        other = self.snapshot.group_named(group.vpc_id, name)
        if other and other.id not in self.deleted and other.tags.get(tags.BATCH) != job.id:
            suffix = f"-was-{group.id}"
            name = name[: MAX_NAME - len(suffix)] + suffix
        own_tags = {
            key: value
            for key, value in group.tags.items()
            if key != self._delete_tag and not key.startswith((tags.MARK, "aws:"))
        }
        return CreateGroup(
            phase=Phase.CREATE,
            subjects=tuple(record.group.id for record in records),
            role="restored",
            name=name,
            description=group.description,
            vpc_id=group.vpc_id,
            # Until the restore ends, this tag tells our group from another of the same name.
            tags={**own_tags, tags.BATCH: job.id},
            max_rules=group.max_rules,
        )


def _finished(record: Record) -> Iterable[tuple[str, tuple[Step, str]]]:
    final = (EntryStatus.DONE, EntryStatus.SKIPPED, EntryStatus.FAILED)
    for entry in record.journal:
        if entry.undo_round >= record.job.undo_round and entry.status in final:
            error = entry.error if entry.status is EntryStatus.FAILED else ""
            yield entry.step.key, (entry.step, error)
