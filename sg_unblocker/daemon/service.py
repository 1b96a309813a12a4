"""The daemon: ticks, worker threads and the queue, around one station per target."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

import structlog
from apscheduler.schedulers.background import BackgroundScheduler

from sg_unblocker.config.schema import Targets
from sg_unblocker.daemon.health import serving
from sg_unblocker.daemon.herald import Herald
from sg_unblocker.daemon.station import Station
from sg_unblocker.daemon.visits import Visitor
from sg_unblocker.engine.context import SLOWEST_LOOK, Engine
from sg_unblocker.engine.estate import find_estate
from sg_unblocker.model.clock import duration
from sg_unblocker.model.errors import StoreError, UnblockerError, UsageError
from sg_unblocker.model.network import Target
from sg_unblocker.triggers import feeds

log = structlog.get_logger()

SWEEP_THREADS = 48
WORK_THREADS = 16
DISPATCH_EVERY = 0.25
REFRESH_TARGETS_EVERY = 900.0
LEAST_SILENCE_ALLOWED = 300.0
# The kernel may hand a signal to any thread, but Python runs its handler only on the main one,
# and only once that wakes. So the main thread never waits for longer than this.
SIGNAL_LAG = 0.1


class Daemon:
    def __init__(self, engine: Engine, scope: Targets, *, dry_run: bool) -> None:
        self.herald = Herald(engine)
        self.engine = replace(engine, observer=self.herald)
        self.stations: dict[Target, Station] = {}
        self._scope = scope
        self._dry_run = dry_run
        # Sweeps have threads of their own, so that an event never waits behind a thousand.
        self._sweeps = _Lane(SWEEP_THREADS, Station.sweep_if_ours)
        self._work = _Lane(WORK_THREADS, Station.visit)

    def run(self) -> None:
        """Until `engine.stopping` is set. Writes under way then finish; no others start."""
        config = self.engine.config.daemon
        scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        scheduler.add_job(
            self.sweep, "interval", seconds=config.interval, next_run_time=datetime.now(UTC)
        )
        scheduler.add_job(self._dispatch, "interval", seconds=DISPATCH_EVERY)
        scheduler.add_job(self._refresh_targets, "interval", seconds=REFRESH_TARGETS_EVERY)
        with ExitStack() as stack:
            stack.callback(self.herald.notifier.flush)
            if config.listen:
                probes = {"/healthz": self.unhealthy, "/readyz": self.unready}
                port = stack.enter_context(
                    serving(config.listen, probes, self.herald.metrics.registry)
                )
                log.info("listening", host=config.listen[0], port=port)
            self.start()
            stack.callback(self._sweeps.close)
            stack.callback(self._work.close)
            scheduler.start()
            stack.callback(scheduler.shutdown)
            if url := self.engine.config.triggers.stalled.queue:
                threading.Thread(target=self._listen, args=(url,), daemon=True).start()
            # Not `stopping.wait`, which at times holds the lock that the handler's `set` needs.
            while not self.engine.stopping.is_set():
                time.sleep(SIGNAL_LAG)
        log.info("stopped")

    def start(self) -> None:
        self.find_targets()
        if not (self.stations or self.herald.anything_failed):
            raise UsageError("no account is left to work in; check `targets` in the policy file")
        log.info("started", targets=len(self.stations), dry_run=self._dry_run)

    def find_targets(self) -> None:
        estate = find_estate(self.engine.aws, self._scope)
        for account, cause in estate.unreachable.items():
            self.herald.failed("target", UnblockerError(cause), target=account)
        # An account that cannot be listed just now keeps its stations, for their open jobs.
        stations = {t: s for t, s in self.stations.items() if t.account in estate.unreachable}
        for target in estate.targets:
            stations[target] = self.stations.get(target) or Station(
                Visitor(self.engine, self.herald, target, dry_run=True)
            )
        for target, station in stations.items():
            station.visitor.dry_run = self._dry_run or target.account not in estate.enforced
        self.stations = stations
        for target in self.engine.store.open_targets():
            if target not in stations or stations[target].visitor.dry_run:
                log.warning("open-jobs-left-alone", target=str(target), why="it is not enforced")
            else:
                stations[target].wake(self.engine.now())

    def sweep(self) -> None:
        if self._sweeps.idle:
            self.herald.last_sign_of_life = self.engine.now()
        if not self.unhealthy():
            # An idle daemon logs nothing else, and deploy/terraform alarms on this line.
            failing = sum(bool(station.error) for station in self.stations.values())
            log.info("sweeping", targets=len(self.stations), failing=failing)
        for station in self.stations.values():
            self._sweeps.offer(station)

    def unhealthy(self) -> str:
        silence = self.engine.now() - self.herald.last_sign_of_life
        allowed = max(LEAST_SILENCE_ALLOWED, 3 * self.engine.config.daemon.interval)
        return f"no sweep has ended for {duration(silence)}" if silence > allowed else ""

    def unready(self) -> str:
        errors = [station.error for station in self.stations.values()]
        if self.engine.stopping.is_set():
            return "stopping"
        if any(isinstance(error, StoreError) for error in errors):
            return "the store cannot be used"
        return "no target can be read" if all(errors) else self.unhealthy()

    def _refresh_targets(self) -> None:
        try:
            self.find_targets()
        except Exception as error:
            self.herald.failed("organization", error)

    def _dispatch(self) -> None:
        now = self.engine.now()
        for station in self.stations.values():
            if (due := station.due) is not None and due <= now:
                self._work.offer(station)

    def _listen(self, url: str) -> None:
        def wake(target: Target) -> None:
            if station := self.stations.get(target):
                station.wake(self.engine.now())
                self._work.offer(station)

        while not self.engine.stopping.is_set():
            try:
                feeds.read_queue(self.engine, url, self.stations, wake)
            except Exception as error:
                if not self.engine.stopping.is_set():
                    self.herald.failed("queue", error)
                    self.engine.stopping.wait(SLOWEST_LOOK)


class _Lane:
    """A pool of threads in which each station is at most once."""

    def __init__(self, threads: int, visit: Callable[[Station], None]) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._visit = visit
        self._inside: set[Station] = set()
        self._lock = threading.Lock()

    @property
    def idle(self) -> bool:
        return not self._inside

    def offer(self, station: Station) -> None:
        with self._lock:
            if station in self._inside:
                return
            self._inside.add(station)
        future = self._pool.submit(self._visit, station)
        future.add_done_callback(lambda _: self._inside.discard(station))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
