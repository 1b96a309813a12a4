"""What both stores provide. Every method is thread-safe and raises StoreError."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from sg_unblocker.model.job import Attempt, Entry, Job
from sg_unblocker.model.network import Target


class Store(Protocol):
    @property
    def id(self) -> str:
        """Made when the store is, and named in the marks on its jobs' groups."""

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
        limit: int | None = None,
    ) -> list[Job]:
        """Newest first: by a group's id or name, by a linked resource, by last update."""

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
        """True for exactly one caller, until the time is up."""

    def acquire(self, target: Target, owner: str, now: float, ttl: float) -> bool:
        """Takes the target's lease if it is free or has expired."""

    def renew(self, target: Target, owner: str, now: float, ttl: float) -> bool:
        """Extends the lease, unless another owner has taken it since `acquire`."""

    def release(self, target: Target, owner: str) -> None:
        """Frees the lease, if this owner has it."""

    def close(self) -> None: ...
