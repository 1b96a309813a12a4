"""The daemon: its targets, its timers, the queue, and whether it is healthy."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import structlog
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.schedulers.base import BaseScheduler

from sg_unblocker.config.schema import Targets
from sg_unblocker.daemon import notices
from sg_unblocker.daemon.health import serving
from sg_unblocker.daemon.replicas import CHECK_IN_EVERY, Replicas
from sg_unblocker.daemon.reporter import REMIND_AFTER, Reporter
from sg_unblocker.daemon.scheduler import Scheduler
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.overview import cutting_traffic, forget_old_jobs
from sg_unblocker.engine.stops import read_pause
from sg_unblocker.engine.targets import find_targets
from sg_unblocker.model.clock import HOUR, duration
from sg_unblocker.model.errors import StoreError, UnblockerError, UsageError
from sg_unblocker.model.job import Driver
from sg_unblocker.model.network import Target
from sg_unblocker.model.transitions import LONGEST_GAP
from sg_unblocker.triggers import feeds

log = structlog.get_logger()

REFRESH_TARGETS_EVERY = 900.0
LEAST_SILENCE_ALLOWED = 300.0
SAY_SWEEPING_EVERY = 60.0
CLOCK_JUMP = 5.0
# The kernel may hand a signal to any thread, but Python runs its handler only on the main one,
# and only once that wakes. So the main thread never waits for longer than this.
SIGNAL_LAG = 0.1


class Daemon:
    """What `run` and `run --once` share."""

    def __init__(
        self,
        engine: Engine,
        scope: Targets,
        policy_file: Path | None,
        *,
        dry_run: bool,
        patience: float,
    ) -> None:
        """`dry_run` is the flag. The policy can ask for a dry run too."""
        self.reporter = Reporter(engine, policy_file, patience=patience)
        self.engine = replace(engine, observer=self.reporter, driver=Driver.DAEMON)
        self.scope = scope
        self.dry_run = dry_run or engine.config.daemon.dry_run
        # Reading the queue takes its messages away from the daemon that enforces this policy.
        only_looking = dry_run and not engine.config.daemon.dry_run
        self.queue = None if only_looking else engine.config.triggers.stalled.queue
        self.targets: Mapping[Target, bool] = {}  # Whether each is in dry run.
        self._pause_told: float | None = None

    def start(self) -> None:
        self.find_targets()
        if not (self.targets or self.reporter.anything_failed):
            raise UsageError("no account is left to work in; check `targets` in the policy file")
        log.info("started", targets=len(self.targets), dry_run=self.dry_run)

    def find_targets(self) -> None:
        found = find_targets(self.engine.aws, self.scope)
        for account, cause in found.unreachable.items():
            self.reporter.failed("target", UnblockerError(cause), target=account)
        # An account that cannot be listed just now keeps its targets, for their open jobs.
        kept = (target for target in self.targets if target.account in found.unreachable)
        self.targets = {
            target: self.dry_run or target.account not in found.enforced
            for target in (*kept, *found.targets)
        }
        for target in self.engine.store.open_targets():
            if self.targets.get(target, True):
                log.warning("open-jobs-left-alone", target=str(target), why="it is not enforced")

    def watch_pause(self) -> None:
        pause = read_pause(self.engine.store)
        self.reporter.metrics.paused.set(pause.paused)
        fresh = abs(self.engine.now() - pause.at) < REMIND_AFTER
        if fresh and pause.at != self._pause_told and not self.dry_run:
            cutting = cutting_traffic(self.engine) if pause.paused else []
            notice = notices.paused_or_resumed(pause, cutting, self.reporter.policy_file)
            self.reporter.tell_once(notice, key=pause.at)
            self._pause_told = pause.at

    def expire_jobs(self) -> None:
        engine = self.engine
        due = engine.store.first_time(f"expire {self.dry_run}", engine.now(), 12 * HOUR)
        if due and (count := forget_old_jobs(engine, only_dry_runs=self.dry_run)):
            log.info("expired", jobs=count)

    def guarded(self, part: str, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            self.reporter.failed(part, error)


class Service:
    """`run`: sweeps until `engine.stopping` is set."""

    def __init__(self, daemon: Daemon, timers: BaseScheduler | None = None) -> None:
        self.daemon = daemon
        self.engine = engine = daemon.engine
        self.timers = timers or BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        # Where the policy names no account or region, these are the targets.
        home = Target(engine.aws.account, engine.aws.region)
        self.replicas = Replicas(
            engine, f"{daemon.scope.model_dump_json()} {daemon.dry_run} {home}"
        )
        # When it started, or last had no target of its own. On the monotonic clock.
        self._on_duty_since = engine.aws.clock.monotonic()
        self.scheduler = Scheduler(engine, daemon.reporter, self.timers, self.replicas.is_ours)

    def run(self) -> None:
        """Writes that are under way at the end finish, and no others start."""
        engine, reporter = self.engine, self.daemon.reporter
        with ExitStack() as stack:
            stack.callback(reporter.notifier.flush)
            if listen := engine.config.daemon.listen:
                probes = {"/healthz": self.unhealthy, "/readyz": self.unready}
                port = stack.enter_context(serving(listen, probes, reporter.metrics.registry))
                log.info("listening", host=listen[0], port=port)
            self.start()
            self.timers.start()
            stack.callback(self.timers.shutdown)
            stack.callback(self._leave)
            if url := self.daemon.queue:
                threading.Thread(target=self._listen, args=(url,), daemon=True).start()
            self._watch_the_clock()
        log.info("stopped")

    def start(self) -> None:
        daemon, now = self.daemon, datetime.now(UTC)
        daemon.start()
        daemon.guarded("store", self._check_in)
        self._schedule_targets()
        interval = self.engine.config.daemon.interval
        for part, action, seconds, at_once in (
            ("store", self._check_in, min(interval, CHECK_IN_EVERY), False),
            ("store", daemon.expire_jobs, HOUR, True),
            ("health", self._say_sweeping, min(interval, SAY_SWEEPING_EVERY), False),
            ("organization", self._refresh_targets, REFRESH_TARGETS_EVERY, False),
        ):
            first = {"next_run_time": now} if at_once else {}
            self.timers.add_job(
                daemon.guarded, "interval", [part, action], seconds=seconds, **first
            )

    def unhealthy(self) -> str:
        silence = self._silent_since(max(self._last_work(), self._on_duty_since))
        return f"no sweep has succeeded for {duration(silence)}" if silence else ""

    def _last_work(self) -> float:
        """A sweep that ended well, or a step of a long pass."""
        return max(self.scheduler.last_good_sweep, self.daemon.reporter.last_step)

    def _silent_since(self, moment: float) -> float:
        """How long ago that was, or 0 if it is recent enough."""
        silence = self.engine.aws.clock.monotonic() - moment
        allowed = max(LEAST_SILENCE_ALLOWED, 3 * self.engine.config.daemon.interval)
        return silence if silence > allowed else 0

    def unready(self) -> str:
        ours = (state for it, state in self.scheduler.targets.items() if self.replicas.is_ours(it))
        errors = [state.error for state in ours]
        if self.engine.stopping.is_set():
            return "stopping"
        if any(isinstance(error, StoreError) for error in errors):
            return "the store cannot be used"
        unreadable = not self.scheduler.targets or (errors and all(errors))
        return "no target can be read" if unreadable else self.unhealthy()

    def _schedule_targets(self) -> None:
        self.scheduler.set_targets(self.daemon.targets)
        for target in self.engine.store.open_targets():
            if self.daemon.targets.get(target) is False:
                self.scheduler.wake(target)

    def _refresh_targets(self) -> None:
        self.daemon.find_targets()
        self._schedule_targets()

    def _check_in(self) -> None:
        if self.replicas.check_in(healthy=not self.unhealthy()):
            # It may have left a job halfway through a cut.
            self.scheduler.run_everything_now()
        if self.scheduler.targets and not any(map(self.replicas.is_ours, self.scheduler.targets)):
            self._on_duty_since = self.engine.aws.clock.monotonic()
        self.daemon.watch_pause()

    def _leave(self) -> None:
        with suppress(StoreError):
            self.replicas.leave()

    def _say_sweeping(self) -> None:
        failing = len(self.scheduler.failing())
        self.daemon.reporter.metrics.failing_targets.set(failing)
        # An idle daemon logs nothing else, and deploy/terraform alarms when this line stops.
        # Starting does not count, or restarting a daemon that never sweeps would silence that.
        if not self._silent_since(self._last_work()):
            log.info("sweeping", targets=len(self.scheduler.targets), failing=failing)

    def _watch_the_clock(self) -> None:
        offset = time.time() - time.monotonic()
        # Not `stopping.wait`, which at times holds the lock that the signal handler's `set` needs.
        while not self.engine.stopping.is_set():
            time.sleep(SIGNAL_LAG)
            if abs(jump := time.time() - time.monotonic() - offset) > CLOCK_JUMP:
                log.warning("clock-jumped", seconds=round(jump))
                offset += jump
                # APScheduler keeps wall-clock times, which now mean nothing.
                self.scheduler.run_everything_now()

    def _listen(self, url: str) -> None:
        while not self.engine.stopping.is_set():
            try:
                feeds.read_queue(self.engine, url, self.daemon.targets, self.scheduler.wake)
            except Exception as error:
                if not self.engine.stopping.is_set():
                    self.daemon.reporter.failed("queue", error)
                    self.engine.stopping.wait(LONGEST_GAP)
