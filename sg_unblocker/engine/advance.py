"""Takes started jobs as far towards the delete as one pass can."""

from collections.abc import Iterator, Mapping, Sequence

import structlog

from sg_unblocker.engine.admission import refuse
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.execute import Outcome, execute
from sg_unblocker.model import phrases, transitions
from sg_unblocker.model.clock import duration
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.plan import Plan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Trigger
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Phase, Wait, WaitFor
from sg_unblocker.planning.assumptions import Assumptions
from sg_unblocker.planning.intent import Intent
from sg_unblocker.planning.moving import renamed_ids
from sg_unblocker.planning.ordering import next_steps
from sg_unblocker.planning.planner import Planner

log = structlog.get_logger()

# How long a started job puts up with a scan that fails, before it counts as a refusal.
PATIENCE_WITH_SCANS = 120.0

# Protection and latent references are read once a pass, so no pass writes for longer than this.
LONGEST_PASS = 60.0
# While another job of the target waits for a pass that may undo it.
SHORT_PASS = 4.0

PAUSED = Wait(phase=Phase.READY, subjects=(), reason="for `resume`", waits_for=WaitFor.RESUME)


def intent_of(engine: Engine, job: Job, journal: Journal) -> Intent:
    soaks = job.request.trigger is Trigger.TAG and job.plan.cuts_live_traffic
    soak = engine.config.triggers.tag.soak if soaks else 0
    return Intent(job.request, job.batch, job.plan.approval, journal, soak, job.started or 0)


def advance(
    work: Pass, planner: Planner, jobs: Sequence[Job], journals: Mapping[str, Journal]
) -> None:
    if not jobs:
        return
    engine, snapshot = work.engine, planner.snapshot
    jobs = work.save(transitions.saw(job, snapshot.subject(job.subject.id)) for job in jobs)
    intents = {job.subject.id: intent_of(engine, job, journals[job.subject.id]) for job in jobs}
    refusals: dict[str, tuple[Refusal, ...]] = {}
    left: dict[str, tuple[Refusal, ...]] = {}
    outcomes: dict[str, Outcome] = {}
    later: list[Intent] = []

    # A job that cannot start now must not hold up the steps that it would share with others.
    while True:
        plan = planner.plan(list(intents.values()), later=later)
        refusals |= {verdict.subject.id: verdict.refusals for verdict in plan.verdicts}
        left |= {verdict.subject.id: verdict.left for verdict in plan.groups}
        unready = {
            subject_id: Outcome(wait=step)
            for subject_id, step in next_steps(plan.steps).items()
            if isinstance(step, Wait) and step.phase is Phase.READY
        }
        if not unready:
            break
        outcomes |= unready
        later += map(intents.pop, unready)

    if work.stops.paused:
        outcomes |= {subject_id: Outcome(wait=PAUSED) for subject_id in intents}
    else:
        _link_resources(engine, plan, snapshot, jobs)
        hurried = any(refusals.values()) or any(job.state.undoing for job in work.tracked)
        work.stops.end_within(SHORT_PASS if hurried else LONGEST_PASS)
        assumptions = Assumptions(snapshot, plan.steps, intents.values(), engine.store.id)
        outcomes |= execute(work, plan.steps, jobs, journals, snapshot, assumptions)

    def after(job: Job) -> Job:
        journal = journals[job.subject.id]
        job = transitions.with_created_ids(job, journal)
        if found := refusals[job.subject.id]:
            log.debug("refusals", subject=job.subject.id, why=[it.why.value for it in found])
            return _refused(work, job, journal, found)
        outcome = outcomes.get(job.subject.id, Outcome())
        if job.request.move and not outcome.stopped:
            ids = renamed_ids(snapshot, job.request, journal) if job.request.move.renames else {}
            return transitions.moved(job, left[job.subject.id], ids)
        return _after_steps(work, job, journal, outcome, plan.names)

    work.save(map(after, jobs))


def _after_steps(
    work: Pass, job: Job, journal: Journal, outcome: Outcome, names: phrases.Names
) -> Job:
    now, timeout = work.engine.now(), work.engine.config.policy.timeout
    if outcome.failure:
        step, error = outcome.failure
        why = f"could not {phrases.describe(step, names)}: {error}"
        return transitions.rolling_back(job, why, now)
    if outcome.wait is None:
        return transitions.deleted(job, journal)
    job = transitions.waiting(job, outcome.wait, now, progressed=outcome.progressed)
    if not transitions.timed_out(job, timeout, now):
        return job
    late = refusal(Why.TIMED_OUT, "the job", waiting=outcome.wait.reason, after=duration(timeout))
    return _stopped(work, job, journal, (late,))


def _refused(work: Pass, job: Job, journal: Journal, refusals: tuple[Refusal, ...]) -> Job:
    if all(it.unknown for it in refusals):
        now = work.engine.now()
        job = transitions.unreadable(job, refusals, now)
        patient = job.waiting and now - job.waiting.since < PATIENCE_WITH_SCANS
        # Rolling a drain back would only start another.
        if patient or job.state is JobState.DRAINING:
            return job
    return _stopped(work, job, journal, refusals)


def _stopped(work: Pass, job: Job, journal: Journal, refusals: tuple[Refusal, ...]) -> Job:
    if journal.wrote:
        return transitions.rolling_back(job, "it was stopped halfway", work.engine.now(), refusals)
    if job.request.trigger is Trigger.TAG and all(it.not_approved for it in refusals):
        # The next sweep announces the new plan, and its grace period starts afresh.
        return transitions.cancelled(job)
    return refuse(work, job, refusals)


def _link_resources(engine: Engine, plan: Plan, snapshot: Snapshot, jobs: Sequence[Job]) -> None:
    """Before the writes, so that `status --resource` and an undo find the job whatever happens."""

    def affected(job: Job) -> Iterator[str]:
        if isinstance(job.subject, Holder):
            yield from (job.subject.id, *job.subject.enis)
        group = snapshot.groups.get(job.subject.id)
        referencing = {rule.group_id for rule in snapshot.rules_naming(job.subject.id)}
        yield from (job.request.replace_with, *referencing)
        holders = list(snapshot.holders_of(job.subject.id))
        named = {rule.peer for rule in group.rules} if group and job.plan.traffic else set()
        for eni in (eni for other in referencing | named for eni in snapshot.enis_of(other)):
            yield from (eni.id, eni.instance_id)
            holders += snapshot.holders_by_eni.get(eni.id, ())
        for holder in holders:
            yield from (holder.id, holder.name, *holder.aliases, *holder.enis)

    edits = (s for s in plan.steps if not isinstance(s, Wait) and s.phase is not Phase.DELETE)
    editing = {subject_id for step in edits for subject_id in step.subjects}
    if links := {job.id: {*affected(job)} - {""} for job in jobs if job.subject.id in editing}:
        engine.store.link(links)
