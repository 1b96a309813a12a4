"""From a request to a started job: the announcement, the grace period and the hourly limit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import HOUR
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Job, JobState, Mode, Refusal, Request, Trigger, new_id
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.plan import GroupPlan, Plan
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning import planner
from sg_unblocker.planning.intent import Intent

LIMITED = (Trigger.TAG, Trigger.STALL)
LOOK_AT_LIMIT_EVERY = 60.0


def propose(engine: Engine, target: Target, request: Request, group: Group) -> Job:
    """A job that is not stored yet. A pass announces it, refuses it or drops it."""
    now = engine.now()
    return Job(new_id(), target, request, group, JobState.GRACE, now, now, due=now)


def confirmed(turn: Pass, plan: Plan, batch: str) -> list[Job]:
    """Stores started jobs for a plan that a person has agreed to."""
    engine = turn.engine
    jobs = (propose(engine, plan.target, group.request, group.group) for group in plan.groups)
    announced = _announced(engine, jobs, plan)
    return turn.save((None, _started(engine, job, batch)) for job in announced)


def cancel(turn: Pass, jobs: Iterable[Job]) -> None:
    """For jobs that have written nothing. If the tag is still there, it counts as new."""
    turn.save(
        (job, replace(job, state=JobState.CANCELLED, tagged=False, detail="")) for job in jobs
    )


def admit(turn: Pass, snapshot: Snapshot, jobs: Sequence[Job], dry_run: bool) -> list[Job]:
    """Moves on proposals and jobs whose grace is over. Returns those that start now."""
    engine = turn.engine
    # The next sweep announces these again, if the policy still wants them.
    outdated = [job for job in jobs if _outdated(engine, job)]
    if outdated:
        cancel(turn, outdated)
        jobs = [job for job in jobs if not _outdated(engine, job)]
    if not jobs:
        return []
    now, batch = engine.now(), new_id()
    plan = planner.plan(snapshot, [Intent(job.request, batch) for job in jobs], engine.terms)
    started = engine.store.started(snapshot.target, now - HOUR)
    room = engine.config.policy.limits.groups_per_hour
    room -= sum(job.request.trigger in LIMITED for job in started)

    changes = []
    for old, job in zip(jobs, _announced(engine, jobs, plan), strict=True):
        trigger = job.request.trigger
        served = old.state is JobState.GRACE and old.tagged and _covers(old.consent, job.consent)
        grace = engine.config.triggers.tag.grace if trigger is Trigger.TAG else 0
        if job.refusals:
            job = replace(job, state=JobState.REFUSED, planned=old.planned)
        elif dry_run:
            job = replace(job, state=JobState.DRY_RUN)
        elif grace and not served:
            # It starts again if the tag was gone meanwhile, or if a holder was not announced:
            # that holder's owner has had no chance to object.
            job = replace(job, state=JobState.GRACE, not_before=now + grace, due=now + grace)
        elif trigger in LIMITED and room <= 0:
            job = _held_back(engine, job)
        else:
            room -= trigger in LIMITED
            job = _started(engine, job, batch)
        changes.append((old if old.announced else None, job))
    return [job for job in turn.save(changes) if job.state is JobState.WORKING]


def _outdated(engine: Engine, job: Job) -> bool:
    """Whether the policy has changed its mind during the job's grace period."""
    traffic = engine.config.triggers.tag.traffic
    return job.request.trigger is Trigger.TAG and job.request.mode != traffic


def _covers(agreed: frozenset[str] | None, needed: frozenset[str] | None) -> bool:
    return agreed is not None and agreed >= (needed or frozenset())


def _announced(engine: Engine, jobs: Iterable[Job], plan: Plan) -> list[Job]:
    verdicts = {verdict.group.id: verdict for verdict in plan.groups}
    steps = index(plan.steps, lambda step: step.groups)

    def announce(job: Job, verdict: GroupPlan) -> Job:
        planned = (phrases.describe(step, plan.names) for step in steps.get(job.group.id, ()))
        return replace(
            job,
            group=verdict.group,
            tagged=engine.config.triggers.tag.asks_for(verdict.group),
            policy_hash=engine.config.hash,
            consent=verdict.consent,
            planned=tuple(planned),
            kinds=frozenset(holder.kind for holder in verdict.holders),
            cuts_live_traffic=job.request.mode is Mode.CUT and bool(verdict.live_holders),
            refusals=verdict.refusals,
            detail="",
        )

    return [announce(job, verdicts[job.group.id]) for job in jobs]


def _started(engine: Engine, job: Job, batch: str) -> Job:
    now = engine.now()
    return replace(
        job, state=JobState.WORKING, batch=batch, started=now, progressed=now, due=now, looks=0
    )


def _held_back(engine: Engine, job: Job) -> Job:
    reason = f"policy.limits.groups_per_hour is {engine.config.policy.limits.groups_per_hour}"
    if job.request.trigger is Trigger.TAG:
        return replace(
            job,
            state=JobState.GRACE,
            not_before=job.not_before or engine.now(),
            due=engine.now() + LOOK_AT_LIMIT_EVERY,
            detail=f"held back: {reason}",
        )
    # A stall is evidence only while it lasts, so it does not queue.
    refusal = Refusal("the hourly limit", reason, "wait, or raise the limit")
    return replace(job, state=JobState.REFUSED, refusals=(refusal,))
