"""What a pass works with, and how it changes a job."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import Config
from sg_unblocker.engine.execute import Outcome, execute
from sg_unblocker.engine.writer import Writer
from sg_unblocker.model.job import Entry, Job
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import CreateGroup, Step, Wait
from sg_unblocker.planning.intent import Terms
from sg_unblocker.state.lease import Lease, hold
from sg_unblocker.state.store import Store

FIRST_LOOK, SLOWEST_LOOK = 1.0, 15.0
UNWATCHED_AFTER = 600.0


class Observer:
    """Hears of progress once it is stored. It must not block or raise."""

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        """A step is complete."""

    def changed(self, job: Job) -> None:
        """A job is in a new state, or its grace period has begun again."""


@dataclass(frozen=True)
class Engine:
    aws: Aws
    store: Store
    config: Config
    observer: Observer = field(default_factory=Observer)
    stopping: threading.Event = field(default_factory=threading.Event)

    @property
    def terms(self) -> Terms:
        return Terms(self.config, self.store.id)

    def now(self) -> float:
        return self.aws.clock.now()

    @contextmanager
    def leased(self, target: Target) -> Iterator["Pass"]:
        """Raises LeaseBusy if someone else is working in the target."""
        with hold(self.store, target, self.aws.clock) as lease:
            yield Pass(self, target, lease)

    def journals(self, jobs: Sequence[Job]) -> dict[str, Journal]:
        """By group id."""
        entries = self.store.journals(job.id for job in jobs)
        return {job.group.id: Journal(entries.get(job.id, ())) for job in jobs}

    def waiting(self, job: Job, wait: Wait, progressed: bool) -> Job:
        """The job with its next look set. The gaps between looks double while nothing happens."""
        now = self.now()
        looks = 0 if progressed else job.looks
        detail = f"waiting {wait.reason}"
        # The timeout is for waits that were watched, not for the hours that nothing was running.
        unwatched = now - job.due > UNWATCHED_AFTER
        return replace(
            job,
            looks=looks + 1,
            due=wait.until or now + min(SLOWEST_LOOK, FIRST_LOOK * 2 ** min(looks, 10)),
            progressed=wait.until or (now if progressed or unwatched else job.progressed),
            detail=detail,
            waiting_since=job.waiting_since if detail == job.detail else now,
            typical_wait=wait.typical,
        )

    def timed_out(self, job: Job) -> bool:
        return self.now() - job.progressed > self.config.policy.timeout


@dataclass(frozen=True)
class Pass:
    """One turn in one target, under its lease."""

    engine: Engine
    target: Target
    lease: Lease

    def save(self, changes: Iterable[tuple[Job | None, Job]]) -> list[Job]:
        """Stores the second job of each pair if it differs from the first, and reports news."""
        engine = self.engine
        now = engine.now()
        pairs = [(old, new if new == old else replace(new, updated=now)) for old, new in changes]
        # Whoever has the lease now may have changed these jobs.
        self.lease.check()
        engine.store.save(*(new for old, new in pairs if new != old))
        for old, new in pairs:
            if old is None or (old.state, old.not_before) != (new.state, new.not_before):
                engine.observer.changed(new)
        return [new for _, new in pairs]

    def run(
        self,
        steps: Sequence[Step],
        jobs: Sequence[Job],
        journals: Mapping[str, Journal],
        snapshot: Snapshot,
    ) -> dict[str, Outcome]:
        if not steps:
            return {}
        engine = self.engine
        by_group = {job.group.id: job for job in jobs}
        writer = Writer(
            engine.aws, engine.store, self.lease, by_group, journals, engine.stopping.is_set
        )
        names = dict(snapshot.names)

        def report(entry: Entry) -> None:
            if isinstance(step := entry.step, CreateGroup):
                born = Group(entry.result, step.name, step.vpc_id, "", tags=step.tags)
                names[born.id] = str(born)
            engine.observer.stepped(entry, names)

        return execute(steps, writer, snapshot, report)
