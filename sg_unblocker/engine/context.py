"""What a pass works with."""

import math
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import structlog

from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Config
from sg_unblocker.engine.stops import Stops
from sg_unblocker.model import transitions
from sg_unblocker.model.job import Driver, Job, JobState
from sg_unblocker.model.journal import Entry, Journal
from sg_unblocker.model.network import Target
from sg_unblocker.model.record import Record
from sg_unblocker.planning.intent import Terms
from sg_unblocker.state.lease import Lease, hold
from sg_unblocker.state.store import Store

log = structlog.get_logger()


class Observer:
    """Hears of progress once it is stored. It must not raise."""

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        """A step is complete."""

    def changed(self, job: Job, before: JobState) -> None:
        """A job is in a new state."""

    def announce(self, jobs: Sequence[Job]) -> Collection[str]:
        """Sends the notices of grace periods. Returns the ids of the jobs whose notice arrived."""
        return ()

    def who_tagged(self, job: Job) -> str:
        """The principal that set the delete tag, if that can be found out just now."""
        return ""


@dataclass(frozen=True)
class Engine:
    aws: Aws
    store: Store
    config: Config
    observer: Observer = field(default_factory=Observer)
    driver: Driver = Driver.COMMAND
    stopping: threading.Event = field(default_factory=threading.Event)
    deadline: float = math.inf  # For forward work, on the monotonic clock.

    def now(self) -> float:
        return self.aws.clock.now()

    def tracked(self, target: Target) -> list[Job]:
        return [transitions.on_our_clock(job, self.now()) for job in self.store.tracked(target)]

    def terms(self, tracked: Iterable[Job]) -> Terms:
        restoring = [job for job in tracked if job.state is JobState.RESTORING]
        ids = {it for job in restoring for it in (job.id, job.subject.id)}
        ids.update(job.request.replace_with for job in restoring if job.request.move)
        for journal in (record.journal for record in self.records(restoring)):
            ids.update(filter(None, (journal.created("restored"), journal.created("mirror"))))
        return Terms(self.config, self.store.id, frozenset(ids))

    def records(self, jobs: Sequence[Job]) -> list[Record]:
        """Each job with its journal, and with what only the journal knows of it."""
        entries = self.store.journals(job.id for job in jobs) if jobs else {}
        pairs = ((job, Journal(entries.get(job.id, ()))) for job in jobs)
        return [Record(transitions.with_created_ids(job, it), it) for job, it in pairs]

    @contextmanager
    def leased(self, target: Target, *, dry_run: bool = False) -> Iterator["Pass"]:
        """Raises LeaseBusy if someone else is working in the target."""
        # A dry run touches only its own jobs, so it need not hold up those who act.
        name = f"{target} (dry run)" if dry_run else str(target)
        with hold(self.store, name, self.aws.clock) as lease:
            yield Pass(self, target, lease, dry_run)


def journals_by_subject(records: Iterable[Record]) -> dict[str, Journal]:
    return {record.job.subject.id: record.journal for record in records}


class Pass:
    """One round of work in one target, under its lease."""

    def __init__(self, engine: Engine, target: Target, lease: Lease, dry_run: bool) -> None:
        self.engine = engine
        self.target = target
        self.lease = lease
        self.dry_run = dry_run
        self.stops = Stops(
            engine.store,
            target,
            engine.aws.clock,
            engine.stopping,
            deadline=engine.deadline,
            obeys_pause=engine.driver is Driver.DAEMON and not dry_run,
        )
        # Nobody else changes a job while we have the lease, so they are read only once.
        self._stored = {job.id: job for job in engine.store.tracked(target)}
        self.save(transitions.on_our_clock(job, engine.now()) for job in self.tracked)

    @property
    def tracked(self) -> list[Job]:
        """A dry run sees only the jobs of dry runs, and those who act see only the others."""
        return [job for job in self._stored.values() if job.tracked and job.dry_run == self.dry_run]

    @property
    def terms(self) -> Terms:
        return self.engine.terms(self._stored.values())

    def open_job_on(self, subject_id: str) -> Job | None:
        jobs = (job for job in self._stored.values() if job.subject.id == subject_id)
        return next((job for job in jobs if job.state.open), None)

    def load(self, jobs: Iterable[Job]) -> None:
        """For ended jobs that were read from the store, and may be about to change."""
        self._stored |= {job.id: job for job in jobs}

    def save(self, jobs: Iterable[Job]) -> list[Job]:
        """Stores those that have changed, and reports each new state."""
        now, given = self.engine.now(), list(jobs)
        changed = {
            job.id: transitions.saved(job, now) for job in given if job != self._stored.get(job.id)
        }
        if changed:
            # Whoever has the lease now may have changed these jobs.
            self.lease.check()
            self.engine.store.save(*changed.values())
        for job in changed.values():
            old = self._stored.get(job.id)
            self._stored[job.id] = job
            log.debug(
                "job",
                job=job.id,
                subject=job.subject.id,
                state=job.state.value,
                waiting=job.waiting and job.waiting.reason,
            )
            if old is None or old.state is not job.state:
                self.engine.observer.changed(job, old.state if old else JobState.PROPOSED)
        return [self._stored[job.id] for job in given]
