"""`run --once`: sweeps every target once, and sees that work through."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from sg_unblocker.daemon.notices import Notice
from sg_unblocker.daemon.scheduler import LEAST_THREADS, RETRY_LEASE_AFTER, SWEEP_THREADS
from sg_unblocker.daemon.service import SIGNAL_LAG, Daemon
from sg_unblocker.daemon.sweep import Sweeper, SweepResult
from sg_unblocker.engine.attended import MAX_FAILED_PASSES
from sg_unblocker.engine.stops import read_pause
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import Target
from sg_unblocker.model.transitions import LONGEST_GAP
from sg_unblocker.state.lease import LeaseBusy
from sg_unblocker.triggers import feeds

# A queue that keeps filling must not keep the sweep from starting. The rest is for the next run.
READ_QUEUE_FOR = 10.0
MOST_BATCHES = 1000


@dataclass(frozen=True)
class Round:
    """What came of one sweep of every target."""

    jobs: list[Job]
    floods: list[Notice]
    complete: bool  # Whether it ran to its end, and everything could be read.


def run_once(daemon: Daemon) -> Round:
    engine, sweeper = daemon.engine, Sweeper(daemon.engine, daemon.reporter)
    with ExitStack() as stack:
        stack.callback(daemon.reporter.notifier.flush)
        daemon.start()
        daemon.watch_pause()
        if url := daemon.queue:
            daemon.guarded("queue", partial(_read_queue, daemon, url))
        regions = {target.region for target in daemon.targets}
        threads = max(LEAST_THREADS, SWEEP_THREADS // max(len(regions), 1))
        pools = {region: stack.enter_context(ThreadPoolExecutor(threads)) for region in regions}
        sweeps = [
            pools[it.region].submit(_see_through, daemon, sweeper, it) for it in daemon.targets
        ]
        while wait(sweeps, SIGNAL_LAG).not_done:
            pass
        daemon.guarded("store", daemon.expire_jobs)
    results = [sweep.result() for sweep in sweeps]
    return Round(
        jobs=engine.store.by_id(job_id for result in results for job_id in sorted(result.job_ids)),
        floods=[result.flood for result in results if result.flood],
        complete=not (daemon.reporter.anything_failed or engine.stopping.is_set()),
    )


def _read_queue(daemon: Daemon, url: str) -> None:
    engine = daemon.engine
    deadline = engine.aws.clock.monotonic() + READ_QUEUE_FOR
    for _ in range(MOST_BATCHES):
        if engine.stopping.is_set() or engine.aws.clock.monotonic() > deadline:
            return
        if not feeds.read_queue(engine, url, daemon.targets, lambda _: None, wait=1):
            return


def _see_through(daemon: Daemon, sweeper: Sweeper, target: Target) -> SweepResult:
    engine, clock = daemon.engine, daemon.engine.aws.clock
    # Some waits have no timeout of their own, and a scheduled run must end.
    deadline = clock.monotonic() + engine.config.policy.timeout
    total, swept, failures = SweepResult(), False, 0
    if not engine.stopping.is_set():
        sweeper.poll_trail(target)
    while not engine.stopping.is_set():
        try:
            result = sweeper.visit(target, sweep=not swept, dry_run=daemon.targets[target])
        except Exception as error:
            if isinstance(error, LeaseBusy) and clock.monotonic() < deadline:
                clock.sleep(RETRY_LEASE_AFTER)
                continue
            daemon.reporter.failed("target", error, target=str(target))
            failures += 1
            left = [job for job in engine.tracked(target) if job.state.forward or job.state.undoing]
            total = replace(total, job_ids=total.job_ids.union(job.id for job in left))
            if not left or failures == MAX_FAILED_PASSES or daemon.targets[target]:
                break
            clock.sleep(LONGEST_GAP)
            continue
        swept, failures = True, 0
        total = SweepResult(total.job_ids | result.job_ids, flood=total.flood or result.flood)
        in_time = clock.monotonic() < deadline
        going_on = [job for job in result.open_jobs if _goes_on(daemon, job, in_time)]
        if not going_on:
            break
        due = min(job.schedule.due for job in going_on)
        clock.sleep(min(max(due - engine.now(), 0.05), LONGEST_GAP))
    return total


def _goes_on(daemon: Daemon, job: Job, in_time: bool) -> bool:
    """A grace period, a soak or a pause is for the next run to look at."""
    if job.state.undoing:
        return True
    # The pass after the last swap is the one that knows when the soak ends, for `status` to show.
    soaking = job.state is JobState.SOAKING and job.waiting and job.waiting.until
    if job.state.pending or soaking or read_pause(daemon.engine.store).paused:
        return False
    return in_time or not job.waiting or job.waiting.times_out
