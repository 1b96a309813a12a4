"""What both stores provide. Every method is thread-safe and raises StoreError."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Attempt


class Flag(NamedTuple):
    value: str
    at: float


def created_link(group_id: str) -> str:
    """The link by which a mirror, a placeholder or a restored group finds the job that made it."""
    return f"created:{group_id}"


class Store(Protocol):
    @property
    def id(self) -> str:
        """Made when the store is, and named in the marks on its jobs' groups."""

    @property
    def location(self) -> str:
        """Which file or table this is."""

    def save(self, *jobs: Job) -> None:
        """Adds or replaces jobs."""

    def by_id(self, job_ids: Iterable[str]) -> list[Job]:
        """Those that exist, in the order asked for."""

    def tracked(self, target: Target) -> list[Job]:
        """The target's jobs whose `tracked` is true, oldest first."""

    def open_targets(self) -> set[Target]:
        """The targets that have an open job."""

    def jobs(
        self,
        *,
        group: str | None = None,
        resource: str | None = None,
        since: float = 0,
        accounts: Collection[str] = (),
        regions: Collection[str] = (),
        limit: int | None = None,
    ) -> list[Job]:
        """Newest first: by a group's id or name, by a linked resource, by last update."""

    def related(self, group_ids: Iterable[str], resources: Iterable[str]) -> list[Job]:
        """The jobs on any of the groups, and those that are linked to any of the resources."""

    def forget(self, before: float, expired: Callable[[Job], bool]) -> int:
        """Of the jobs last updated before a moment, deletes the `expired` and their journals."""

    def link(self, affected: Mapping[str, Iterable[str]]) -> None:
        """Records the resources that each job affects, by the job's id."""

    def started(self, target: Target, since: float) -> list[Job]:
        """The target's jobs that started at or after a moment."""

    def record(self, entry: Entry) -> None:
        """Adds or replaces a journal entry. It is durable when this returns."""

    def journals(self, job_ids: Iterable[str]) -> dict[str, list[Entry]]:
        """Each job's entries, in the order of their ids."""

    def edits(self, target: Target, holder_key: str, since: float) -> list[Entry]:
        """Every job's entries for one holder, in the order of their ids."""

    def add_attempt(self, attempt: Attempt) -> None:
        """Stores a failed delete. The same event again changes nothing."""

    def attempts(self, target: Target, since: float) -> list[Attempt]:
        """Oldest first. They are kept for at least a day."""

    def first_time(self, key: str, now: float, remember_for: float) -> bool:
        """True for exactly one caller, until the time is up.

        Here and for a lease, an end that is too far ahead was set by a wrong clock, and is past.
        """

    def set_flag(self, kind: str, name: str, value: str, now: float) -> None:
        """Leaves word for other processes, such as a pause."""

    def clear_flag(self, kind: str, name: str) -> None: ...

    def flags(self, kind: str) -> dict[str, Flag]:
        """By name."""

    def acquire(self, lease: str, owner: str, now: float, ttl: float) -> bool:
        """Takes a lease if it is free or has expired."""

    def renew(self, lease: str, owner: str, now: float, ttl: float) -> bool:
        """Extends the lease, unless another owner has taken it since `acquire`."""

    def release(self, lease: str, owner: str) -> None:
        """Frees the lease, if this owner has it."""

    def close(self) -> None: ...
