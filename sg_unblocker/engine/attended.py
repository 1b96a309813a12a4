"""Jobs that a person starts and watches: preview, start, see through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.engine import admission, restore
from sg_unblocker.engine.advance import intent_of
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.reconcile import look_at, reconcile, unsettled_holders
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.job import Job, JobState, Mode, Request, new_id
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.plan import Plan, UndoPlan
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning import planner
from sg_unblocker.planning.intent import Intent
from sg_unblocker.planning.undo import plan_undo
from sg_unblocker.state.lease import LeaseBusy, LeaseLost

# Longer than the lease of a dead process lasts.
WAIT_FOR_LEASE = 60.0
MAX_FAILED_PASSES = 4


@dataclass(frozen=True)
class Preview:
    plan: Plan
    snapshot: Snapshot
    batch: str
    resumed: tuple[Job, ...]  # Jobs that are under way already. They keep their own terms.

    @property
    def fresh(self) -> Plan:
        """The part of the plan that needs new jobs."""
        resumed = {job.group.id for job in self.resumed}
        groups = tuple(verdict for verdict in self.plan.groups if verdict.group.id not in resumed)
        return replace(self.plan, groups=groups)


def open_jobs(engine: Engine, target: Target) -> dict[str, Job]:
    return {job.group.id: job for job in engine.store.tracked(target) if job.state.open}


def preview(
    engine: Engine, target: Target, requests: Sequence[Request], groups: Iterable[Group]
) -> Preview:
    """Read-only. `groups` are the region's, as just listed."""
    batch, under_way = new_id(), open_jobs(engine, target)
    intents, resumed = [], []
    for request in requests:
        job = under_way.get(request.group_id)
        if job is None or job.state is JobState.GRACE:
            intents.append(Intent(request, batch))
        else:
            _check_same_mode(request, job)
            resumed.append(job)
    forward = [job for job in resumed if not job.state.undoing]
    journals = engine.journals(forward)
    intents += (intent_of(engine, job, journals[job.group.id]) for job in forward)
    snapshot = look_at(
        engine,
        target,
        [intent.request for intent in intents],
        edited=unsettled_holders(forward, journals),
        groups=groups,
    )
    return Preview(planner.plan(snapshot, intents, engine.terms), snapshot, batch, tuple(resumed))


def _check_same_mode(request: Request, job: Job) -> None:
    asked, running = (
        (request.mode, request.replace_with),
        (job.request.mode, job.request.replace_with),
    )
    if request.mode is not Mode.CUT and asked != running:
        raise UsageError(
            f"{job.group} has an open job in {job.request.mode} mode; "
            "run `delete` without that flag to resume it, or `restore` to undo it"
        )


def start_delete(engine: Engine, seen: Preview) -> list[Job]:
    target = seen.plan.target
    with _leased(engine, target) as turn:
        under_way = open_jobs(engine, target)
        others = [under_way[v.group.id] for v in seen.fresh.groups if v.group.id in under_way]
        for job in others:
            if job.state is not JobState.GRACE:
                raise UnblockerError(f"another job has just started on {job.group}; run this again")
        # A person's word overtakes a grace period.
        admission.cancel(turn, others)
        return [*admission.confirmed(turn, seen.fresh, seen.batch), *seen.resumed]


def preview_restore(engine: Engine, jobs: Sequence[Job]) -> UndoPlan:
    """Read-only."""
    jobs = [restore.restoring(engine, job) for job in jobs]
    return plan_undo(restore.look(engine, jobs, engine.journals(jobs)))


def start_restore(engine: Engine, jobs: Sequence[Job]) -> list[Job]:
    with _leased(engine, jobs[0].target) as turn:
        under_way = open_jobs(engine, turn.target)
        for job in jobs:
            if under_way.get(job.group.id, job).id != job.id:
                raise UnblockerError(f"another job has just started on {job.group}; run this again")
        return turn.save((job, restore.restoring(engine, job)) for job in reloaded(engine, jobs))


def see_through(
    engine: Engine,
    jobs: Sequence[Job],
    *,
    timeout: float,
    on_wait: Callable[[Sequence[Job]], None],
    seen: Snapshot | None = None,
) -> list[Job]:
    """Runs passes until the jobs end or the time is up. A rollback is never left halfway."""
    ids, target = {job.id for job in jobs}, jobs[0].target
    deadline, failures = engine.now() + timeout, 0
    while True:
        try:
            with _leased(engine, target) as turn:
                reconcile(turn, lambda job: job.id in ids, seen=seen)
            failures = 0
        except (AwsError, LeaseLost) as error:
            failures += 1
            lasting = isinstance(error, AwsError) and not error.transient
            if lasting or failures == MAX_FAILED_PASSES:
                raise
            engine.aws.clock.sleep(2**failures)
        seen = None
        jobs = reloaded(engine, jobs)
        waiting = [job for job in jobs if job.state.open]
        if not waiting:
            return jobs
        patient = any(job.state is JobState.ROLLING_BACK for job in waiting)
        due = min(job.due for job in waiting)
        if due > deadline and not patient:
            return jobs
        while (left := due - engine.now()) > 0:
            on_wait(waiting)
            engine.aws.clock.sleep(min(left, 1.0))


def reloaded(engine: Engine, jobs: Sequence[Job]) -> list[Job]:
    return engine.store.by_id(job.id for job in jobs)


@contextmanager
def _leased(engine: Engine, target: Target) -> Iterator[Pass]:
    deadline = engine.now() + WAIT_FOR_LEASE
    with ExitStack() as stack:
        while True:
            try:
                turn = stack.enter_context(engine.leased(target))
                break
            except LeaseBusy:
                if engine.now() > deadline:
                    raise
                engine.aws.clock.sleep(0.5)
        yield turn
