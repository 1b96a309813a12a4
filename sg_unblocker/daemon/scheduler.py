"""When each target is visited. One that fails is backed off, and one that hangs stops no other."""

import math
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.base import BaseScheduler

from sg_unblocker.daemon.reporter import Reporter
from sg_unblocker.daemon.sweep import Sweeper
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.job import Driver, Job
from sg_unblocker.model.network import Target
from sg_unblocker.model.transitions import LONGEST_GAP
from sg_unblocker.state.lease import LeaseBusy

# Shared out among the regions. Each has a pool for sweeps and one for other visits, so that a
# region which hangs blocks only its own threads, and an event never waits behind a thousand sweeps.
SWEEP_THREADS, WORK_THREADS, LEAST_THREADS = 64, 16, 4

LONGEST_BACK_OFF = 1800.0
RETRY_LEASE_AFTER = 1.0
# A sweep that is this far behind counts as failing, although it has raised no error yet.
LATE_AFTER = 30.0


@dataclass
class TargetState:
    """Its times are on the monotonic clock."""

    dry_run: bool
    expected_since: float  # When the last sweep ended well, or was not ours to make.
    error: Exception | None = None  # From the last visit.
    failures: int = 0  # In a row.
    rests_until: float = 0
    sweep_owed: bool = False
    has_jobs: bool = False  # Started ones, as far as the store last said.
    wake_at: float | None = None
    visiting: bool = False
    again: bool = False  # Someone asked for a visit during this one.
    lock: threading.Lock = field(default_factory=threading.Lock)


class Scheduler:
    def __init__(
        self,
        engine: Engine,
        reporter: Reporter,
        timers: BaseScheduler,
        is_ours: Callable[[Target], bool],
    ) -> None:
        self._engine = engine
        self._clock = engine.aws.clock
        self._interval = engine.config.daemon.interval
        self._reporter = reporter
        self._sweeper = Sweeper(engine, reporter)
        self._timers = timers
        self._is_ours = is_ours
        self._regions: set[str] = set()
        self.targets: Mapping[Target, TargetState] = {}
        self.last_good_sweep = -math.inf

    def set_targets(self, dry_run_by_target: Mapping[Target, bool]) -> None:
        regions = {target.region for target in dry_run_by_target}
        for region in regions - self._regions:
            for name, threads in ("sweep", SWEEP_THREADS), ("work", WORK_THREADS):
                pool = ThreadPoolExecutor(max(LEAST_THREADS, threads // len(regions)))
                self._timers.add_executor(pool, f"{name} {region}")
        self._regions |= regions
        before, now = self.targets, self._clock.monotonic()
        self.targets = {
            target: before.get(target) or TargetState(dry_run, now)
            for target, dry_run in dry_run_by_target.items()
        }
        for target, state in self.targets.items():
            state.dry_run = dry_run_by_target[target]
            if target not in before:
                self._timers.add_job(
                    self.sweep,
                    "interval",
                    [target],
                    id=f"sweep {target}",
                    executor=f"sweep {target.region}",
                    seconds=self._interval,
                    next_run_time=datetime.now(UTC),
                )
        for target in before.keys() - self.targets.keys():
            self._timers.remove_job(f"sweep {target}")
            self._reporter.metrics.drop(target)

    def wake(self, target: Target, delay: float = 0) -> None:
        """Has a target's jobs and stalls taken up, apart from its sweeps."""
        # While APScheduler shuts down it holds a lock that `add_job` needs, and waits for us.
        if not (state := self.targets.get(target)) or self._engine.stopping.is_set():
            return
        at = self._clock.monotonic() + delay
        with state.lock:
            if state.wake_at is not None and state.wake_at <= at:
                return
            state.wake_at = at
            self._timers.add_job(
                self.work,
                "date",
                [target],
                id=f"work {target}",
                executor=f"work {target.region}",
                run_date=datetime.now(UTC) + timedelta(seconds=delay),
                replace_existing=True,
                # The last one may still be running. A second only leaves word for it.
                max_instances=3,
            )

    def run_everything_now(self) -> None:
        for job in self._timers.get_jobs():
            with suppress(JobLookupError):
                job.modify(next_run_time=datetime.now(UTC))

    def sweep(self, target: Target) -> None:
        state, now = self.targets.get(target), self._clock.monotonic()
        if not state or self._engine.stopping.is_set():
            return
        if not self._is_ours(target):
            state.error, state.failures, state.rests_until, state.expected_since = None, 0, 0, now
            self._reporter.metrics.placeholders.remove(target.account, target.region)
        elif now >= state.rests_until:
            state.sweep_owed = True
            self._visit(target, state, trail_read=self._sweeper.poll_trail(target))

    def work(self, target: Target) -> None:
        if state := self.targets.get(target):
            with state.lock:
                state.wake_at = None
            self._visit(target, state, trail_read=True)

    def failing(self) -> Collection[Target]:
        late = self._clock.monotonic() - self._interval - LATE_AFTER
        return [
            it for it, state in self.targets.items() if state.error or state.expected_since < late
        ]

    def _visit(self, target: Target, state: TargetState, *, trail_read: bool) -> None:
        with state.lock:
            if state.visiting or self._engine.stopping.is_set():
                state.again = True
                return
            state.visiting, state.again = True, False
            sweep, state.sweep_owed = state.sweep_owed, False
        delay = None
        try:
            result = self._sweeper.visit(target, sweep=sweep, dry_run=state.dry_run)
        except LeaseBusy:
            state.sweep_owed |= sweep
            delay = RETRY_LEASE_AFTER
        except Exception as error:
            self._failed(target, state, error)
            # Open jobs may have traffic to put back, so they do not rest with the sweeps.
            with suppress(StoreError):
                state.has_jobs = not state.dry_run and _any_started(self._engine.tracked(target))
            delay = LONGEST_GAP if state.has_jobs else None
        else:
            state.has_jobs = _any_started(result.open_jobs)
            self._succeeded(target, state, sweep, trail_read)
            if result.due is not None:
                delay = result.due - self._engine.now()
                # A pass that gave way to an undo leaves its jobs due. Going straight back would
                # keep the lease from the process that is waiting for it.
                delay = delay if delay > 0 else RETRY_LEASE_AFTER
        with state.lock:
            state.visiting = False
        if state.again and delay != RETRY_LEASE_AFTER:
            delay = 0
        if delay is not None:
            self.wake(target, delay)

    def _succeeded(self, target: Target, state: TargetState, sweep: bool, trail_read: bool) -> None:
        state.error, state.failures, state.rests_until = None, 0, 0
        if sweep:
            self.last_good_sweep = state.expected_since = self._clock.monotonic()
        if sweep and trail_read:
            gauge = self._reporter.metrics.last_good_sweep
            gauge.labels(target.account, target.region).set(self._engine.now())

    def _failed(self, target: Target, state: TargetState, error: Exception) -> None:
        pause = self._interval * (2 ** min(state.failures, 16) - 1)
        state.error = error
        # That is no fault of the target's, and every sweep should go on as soon as it is over.
        if not isinstance(error, StoreError):
            state.failures += 1
            state.rests_until = self._clock.monotonic() + min(pause, LONGEST_BACK_OFF)
        self._reporter.failed("target", error, target=str(target))


def _any_started(jobs: Iterable[Job]) -> bool:
    ours = (job for job in jobs if job.schedule.driver is Driver.DAEMON)
    return any(job.state.forward or job.state.undoing for job in ours)
