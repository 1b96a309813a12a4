"""Jobs that a person starts and watches: preview, start, see through."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from sg_unblocker.aws import vpcs
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.engine import admission
from sg_unblocker.engine.advance import intent_of
from sg_unblocker.engine.context import Engine, Pass, journals_by_subject
from sg_unblocker.engine.inspect import inspect
from sg_unblocker.engine.reconcile import inspection_for, reconcile
from sg_unblocker.engine.stops import ask_for_precedence, end_precedence
from sg_unblocker.engine.undo import read_history, related_jobs
from sg_unblocker.model import transitions
from sg_unblocker.model.approval import Approval
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.ids import new_id
from sg_unblocker.model.job import Driver, Job, JobState
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.plan import Plan, UndoPlan
from sg_unblocker.model.request import Mode, Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.intent import Intent
from sg_unblocker.planning.planner import Planner
from sg_unblocker.planning.undo.history import to_undo_first, with_later_jobs
from sg_unblocker.planning.undo.plan import plan_undo
from sg_unblocker.state.lease import LeaseBusy, LeaseLost

# Longer than another process's pass lasts.
WAIT_FOR_LEASE = 150.0
MAX_FAILED_PASSES = 4
# With --timeout 0 there is still one pass, which writes for this long.
ONE_PASS = 5.0


@dataclass(frozen=True)
class Preview:
    plan: Plan
    snapshot: Snapshot
    batch: str
    resumed: tuple[Job, ...]  # Jobs that are under way already. They keep their own terms.

    @property
    def fresh(self) -> Plan:
        """The part of the plan that needs new jobs."""
        return self.plan.without({job.subject.id for job in self.resumed})


def open_jobs(engine: Engine, target: Target) -> dict[str, Job]:
    return {job.subject.id: job for job in engine.tracked(target) if job.state.open}


def is_resumed(job: Job) -> bool:
    """Whether a new request takes this open job further.

    It overtakes one that has not started, and is refused while the group is being restored.
    """
    return not job.state.pending and job.state is not JobState.RESTORING


def preview(
    engine: Engine,
    target: Target,
    requests: Sequence[Request],
    groups: Iterable[Group] | None,
    approvals: Mapping[str, Approval] | None = None,
) -> Preview:
    """Read-only. `groups` are the region's, if just listed. `approvals` are a saved plan's."""
    batch, under_way = new_id(), open_jobs(engine, target)
    intents, resumed = [], []
    for request in requests:
        if (job := under_way.get(request.subject_id)) and is_resumed(job):
            _check_same_mode(request, job)
            resumed.append(job)
        else:
            intents.append(Intent(request, batch, (approvals or {}).get(request.subject_id)))
    records = engine.records([job for job in resumed if job.state.forward])
    intents += (intent_of(engine, it.job, it.journal) for it in records)
    forward, journals = [it.job for it in records], journals_by_subject(records)
    wanted = inspection_for([it.request for it in intents], forward, journals, listed=groups)
    snapshot = inspect(engine.aws, engine.config.policy, target, wanted)
    plan = Planner(snapshot, engine.terms(under_way.values())).plan(intents)
    return Preview(plan, snapshot, batch, tuple(resumed))


def _check_same_mode(request: Request, job: Job) -> None:
    asked, running = ((it.mode, it.replace_with, bool(it.move)) for it in (request, job.request))
    if (request.move or job.request.move) and asked != running:
        command = "move" if job.request.move else "delete"
        raise UsageError(
            f"{job.subject} has an open job; run that `{command}` again to resume it, "
            "or `restore` to undo it"
        )
    if request.mode is not Mode.CUT and asked != running:
        raise UsageError(
            f"{job.subject} has an open job in {job.request.mode} mode; "
            "run `delete` without that flag to resume it, or `restore` to undo it"
        )


def start(engine: Engine, seen: Preview) -> list[Job]:
    """Stores started jobs, each with the plan that the person has seen as its approval."""
    plan, now = seen.fresh, engine.now()
    with leased(engine, plan.target) as work:
        others = list(filter(None, (work.open_job_on(it.subject.id) for it in plan.verdicts)))
        for job in others:
            if not job.state.pending:
                raise _overtaken(job)
        # A person's word overtakes a grace period.
        work.save(map(transitions.cancelled, others))
        jobs = (
            transitions.proposed(plan.target, it.request, it.subject, now) for it in plan.verdicts
        )
        started = (
            transitions.started(j, seen.batch, now)
            for j in admission.with_plan(engine.config, jobs, plan)
        )
        return [
            *work.save(transitions.driven_by(job, engine.driver) for job in started),
            *seen.resumed,
        ]


def in_deleted_vpcs(engine: Engine, jobs: Sequence[Job]) -> list[Job]:
    """Of one target's jobs, those whose group has nowhere to come back to."""
    deleted = [job for job in jobs if job.state is JobState.DELETED]
    # This read must not hold an undo up. Without it, AWS refuses to create the group.
    with suppress(AwsError):
        ids = {job.subject.vpc_id for job in deleted}
        gone = vpcs.deleted(Reader(engine.aws, jobs[0].target), ids)
        return [job for job in deleted if job.subject.vpc_id in gone]
    return []


def jobs_to_restore(engine: Engine, jobs: Sequence[Job]) -> list[Job]:
    related = related_jobs(engine, jobs)
    records = with_later_jobs({job.id for job in jobs}, related)
    for record in records:
        if later := to_undo_first(record, related):
            raise UsageError(
                f"a later job on {later.group} builds on the move of {record.group}; "
                f"restore {later.group.id} first"
            )
    return [record.job for record in records]


def preview_restore(engine: Engine, jobs: Sequence[Job]) -> UndoPlan:
    """Read-only."""
    restoring = [transitions.restoring(job, "", engine.now()) for job in jobs]
    return plan_undo(read_history(engine, restoring))


def start_restore(engine: Engine, jobs: Sequence[Job], reason: str = "") -> list[Job]:
    with leased(engine, jobs[0].target, undoing=True) as work:
        jobs, ids = reloaded(engine, jobs), {job.id for job in jobs}
        for job in jobs:
            other = work.open_job_on(job.subject.id) or job
            if other.id not in ids or job.state.put_back or job.state.changed_nothing:
                raise _overtaken(job)
        work.load(jobs)
        now, principal = engine.now(), engine.aws.principal
        restoring = (transitions.restoring(job, principal, now, reason) for job in jobs)
        return work.save(transitions.driven_by(job, engine.driver) for job in restoring)


def _overtaken(job: Job) -> UnblockerError:
    return UnblockerError(f"another process has just worked on {job.subject}; run this again")


def see_through(
    engine: Engine,
    jobs: Sequence[Job],
    *,
    timeout: float,
    on_wait: Callable[[Sequence[Job]], None],
    snapshot: Snapshot | None = None,
) -> list[Job]:
    """Runs passes until the jobs end or the time is up. A rollback is never left halfway.

    The first pass plans from `snapshot`, if there is one.
    """
    ids, target, clock = {job.id for job in jobs}, jobs[0].target, engine.aws.clock
    deadline, failures = clock.monotonic() + timeout, 0
    engine = replace(engine, deadline=deadline + (0 if timeout else ONE_PASS))
    while True:
        patient = any(job.state is JobState.ROLLING_BACK for job in jobs)
        undoing = any(job.state.undoing for job in jobs)
        try:
            with leased(engine, target, undoing, math.inf if patient else engine.deadline) as work:
                reconcile(work, lambda job: job.id in ids, snapshot=snapshot)
            failures = 0
        except LeaseBusy:
            if not engine.stopping.is_set() and (clock.monotonic() < engine.deadline or patient):
                raise
        except (AwsError, LeaseLost) as error:
            failures += 1
            lasting = isinstance(error, AwsError) and not error.transient
            if lasting or failures == MAX_FAILED_PASSES:
                raise
            clock.sleep(2**failures)
        snapshot, jobs = None, reloaded(engine, jobs)
        waiting = [job for job in jobs if job.state.open]
        if not waiting or engine.stopping.is_set():
            return jobs
        patient = any(job.state is JobState.ROLLING_BACK for job in waiting)
        # A pass that gave way to someone's undo leaves its jobs due at once.
        gap = max(min(job.schedule.due for job in waiting) - engine.now(), 0.05)
        wake = clock.monotonic() + min(gap, transitions.LONGEST_GAP)
        if wake > deadline and not patient:
            return jobs
        while (left := wake - clock.monotonic()) > 0 and not engine.stopping.is_set():
            on_wait(waiting)
            clock.sleep(min(left, 0.5))


def hold_back(engine: Engine, jobs: Sequence[Job]) -> None:
    """After Ctrl-C: keeps a daemon on the same store from finishing what the person has stopped."""
    ids = {job.id for job in jobs}
    with suppress(LeaseBusy), leased(engine, jobs[0].target, undoing=True) as work:
        forward = (job for job in work.tracked if job.id in ids and job.state.forward)
        work.save(transitions.driven_by(job, Driver.NOBODY) for job in forward)


def reloaded(engine: Engine, jobs: Sequence[Job]) -> list[Job]:
    return engine.store.by_id(job.id for job in jobs)


@contextmanager
def leased(
    engine: Engine, target: Target, undoing: bool = False, until: float = math.inf
) -> Iterator[Pass]:
    """Waits for the lease. If we are `undoing`, whoever has it is asked to give way."""
    clock, asked = engine.aws.clock, False
    until = min(until, clock.monotonic() + WAIT_FOR_LEASE)
    with ExitStack() as stack:
        try:
            while True:
                try:
                    work = stack.enter_context(engine.leased(target))
                    break
                except LeaseBusy:
                    if clock.monotonic() > until or (engine.stopping.is_set() and not undoing):
                        raise
                    if asked := undoing:
                        ask_for_precedence(engine.store, target, engine.now())
                    clock.sleep(0.25)
        finally:
            if asked:
                end_precedence(engine.store, target)
        yield work
