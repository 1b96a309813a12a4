"""`run --once`: sweeps every target once, and sees that work through."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

from sg_unblocker.daemon.service import SIGNAL_LAG, SWEEP_THREADS, Daemon
from sg_unblocker.daemon.station import Station
from sg_unblocker.daemon.visits import Visitor
from sg_unblocker.engine.attended import MAX_FAILED_PASSES
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.triggers import feeds
from sg_unblocker.triggers.notice import Notice


@dataclass(frozen=True)
class Round:
    """What came of one sweep of every target."""

    jobs: list[Job]
    floods: list[Notice]
    complete: bool  # Whether it ran to its end, and everything could be read.


def run_once(daemon: Daemon) -> Round:
    engine = daemon.engine
    with ExitStack() as stack:
        stack.callback(daemon.herald.notifier.flush)
        daemon.start()
        if url := engine.config.triggers.stalled.queue:
            _empty_queue(daemon, url)
        stations = list(daemon.stations.values())
        pool = stack.enter_context(ThreadPoolExecutor(SWEEP_THREADS))
        sweeps = [pool.submit(_see_through, engine, station) for station in stations]
        while wait(sweeps, SIGNAL_LAG).not_done:
            pass
    job_ids = (job_id for sweep in sweeps for job_id in sorted(sweep.result()))
    return Round(
        jobs=engine.store.by_id(job_ids),
        floods=[station.visitor.flood for station in stations if station.visitor.flood],
        complete=not (daemon.herald.anything_failed or engine.stopping.is_set()),
    )


def _empty_queue(daemon: Daemon, url: str) -> None:
    try:
        while feeds.read_queue(daemon.engine, url, daemon.stations, lambda _: None, wait=1):
            pass
    except UnblockerError as error:
        daemon.herald.failed("queue", error)


def _see_through(engine: Engine, station: Station) -> set[str]:
    """Returns the ids of the jobs that it met."""
    # A drain has no timeout of its own, and a scheduled run must end.
    deadline = engine.now() + engine.config.policy.timeout
    station.sweep()
    job_ids = set(station.visitor.jobs_seen)
    while station.due is not None and station.failures < MAX_FAILED_PASSES:
        busy = station.shut_out or _has_work(engine, station.visitor, deadline)
        if not busy or engine.stopping.is_set():
            break
        engine.aws.clock.sleep(max(0.0, station.due - engine.now()))
        station.visit()
        job_ids |= station.visitor.jobs_seen
    return job_ids


def _has_work(engine: Engine, visitor: Visitor, deadline: float) -> bool:
    """A grace period or a soak is for the next run to look at."""
    now = engine.now()
    return not visitor.dry_run and any(
        not job.resting(now) and (job.state is not JobState.DRAINING or now < deadline)
        for job in engine.store.tracked(visitor.target)
        if job.state.open and job.id in visitor.jobs_seen
    )
