"""From a request to a started job: earlier jobs, the limits, the notice and the grace period."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

from sg_unblocker.aws import ec2
from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.reader import Reader
from sg_unblocker.config.schema import Config
from sg_unblocker.engine.context import Pass
from sg_unblocker.model import phrases, transitions
from sg_unblocker.model.clock import CLOCK_SKEW, DAY, HOUR
from sg_unblocker.model.ids import new_id
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Job, JobState, PlanSummary
from sg_unblocker.model.network import Group
from sg_unblocker.model.plan import GroupPlan, Plan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Mode, Request, Subject, Trigger
from sg_unblocker.planning.intent import Intent
from sg_unblocker.planning.planner import Planner

LIMITED = (Trigger.TAG, Trigger.STALL)

# Ended jobs that stop counting after a while, so that the next one is new and is announced.
LAPSES_AFTER = {
    # Next month's stall is another incident.
    (Trigger.STALL, JobState.REFUSED): 7 * DAY,
    # Nobody asked for a clean-up, so nobody would ask for it again.
    (Trigger.CLEANUP, JobState.ROLLED_BACK): DAY,
}

Asked = tuple[Request, Subject]


@dataclass(frozen=True)
class Admitted:
    jobs: list[Job] = field(default_factory=list)
    flood: int = 0  # How many groups were tagged at once, if that is why none of them goes.


def propose(work: Pass, asked: Iterable[Asked]) -> Admitted:
    """New jobs, which are not stored yet, and refused ones that are worth another try."""
    if work.stops.paused:
        return Admitted()
    found = [pair for request, subject in asked if (pair := _proposal(work, request, subject))]
    # One inspection serves them all, and a flood can be told only if they are weighed together.
    jobs = [job for job, _ in found] if any(due for _, due in found) else []
    new = [job for job in jobs if job.request.trigger is Trigger.TAG]
    if flood := _flood(work, [job for job in new if job.state is JobState.PROPOSED]):
        return Admitted([job for job in jobs if job.request.trigger is not Trigger.TAG], flood)
    return Admitted(jobs)


def _proposal(work: Pass, request: Request, subject: Subject) -> tuple[Job, bool] | None:
    """The job, and whether it is due. None if an earlier job leaves no room for another."""
    engine, now = work.engine, work.engine.now()
    if work.open_job_on(subject.id):
        return None
    jobs = [
        job
        for job in engine.store.jobs(group=subject.id)
        if job.target == work.target
        and now - job.created < LAPSES_AFTER.get((job.request.trigger, job.state), inf)
    ]
    # A group that we have deleted may still be listed. One that only seemed gone is there again.
    if any(job.state is JobState.DELETED and not job.vanished for job in jobs):
        return None
    # A job that turned back stays ended until a person deletes by hand or tags the group anew.
    by_tag = request.trigger is Trigger.TAG
    # Running `wrap` again is such a person's word.
    ended = () if request.trigger is Trigger.WRAP else jobs
    if any(job.state.turned_back and (job.tagged or not by_tag) for job in ended):
        return None
    own = (
        job for job in jobs if (job.request.trigger, job.dry_run) == (request.trigger, work.dry_run)
    )
    last = next(own, None)
    if last and (last.tagged or not by_tag):
        if last.state is JobState.DRY_RUN:
            return None
        if last.state is JobState.REFUSED:
            work.load([last])
            last = transitions.on_our_clock(last, now)
            same = (last.request, last.plan.policy_hash) == (request, engine.config.hash)
            same &= _outline(last.subject) == _outline(subject)
            return transitions.asked_again(last, request), not same or last.schedule.due <= now
    return transitions.proposed(work.target, request, subject, now, work.dry_run), True


def is_due(work: Pass, request: Request, *, retry: bool) -> bool:
    """False if the store alone shows that a request has been dealt with for now.

    Without `retry`, only a request that differs from the last one is due.
    """
    engine = work.engine
    jobs = engine.store.jobs(group=request.subject_id)
    last = next((job for job in jobs if job.dry_run == work.dry_run), None)
    if not last or (last.target, last.request) != (work.target, request):
        return True
    last = transitions.on_our_clock(last, engine.now())
    return retry and not last.state.open and last.schedule.due <= engine.now()


def _outline(subject: Subject) -> object:
    rules = subject.rules if isinstance(subject, Group) else ()
    return subject.tags, {rule.key for rule in rules}


def _flood(work: Pass, new: Sequence[Job]) -> int:
    """One line of default tags can tag a whole stack, and may reach its groups over two sweeps."""
    pending = [job for job in work.tracked if job.state.pending and job.tagged]
    count = len(new) + len(pending)
    if not new or count <= work.engine.config.policy.limits.groups_per_hour:
        return 0
    stored = (job for job in (*pending, *new) if job.state is not JobState.PROPOSED)
    work.save(map(transitions.cancelled, stored))
    return count


def note_tags(work: Pass, tagged: Collection[str]) -> None:
    """Takes note of the jobs whose group no longer has the delete tag."""
    engine = work.engine
    lacking = [job for job in work.tracked if job.tagged and job.subject.id not in tagged]
    # Without its tag, a job that has ended lets the next one start. A listing may be stale.
    ended = [job.subject.id for job in lacking if not job.state.open]
    groups = in_parallel(partial(ec2.group, Reader(engine.aws, work.target)), ended)
    still = {group.id for group in groups if group and engine.config.triggers.tag.asks_for(group)}
    work.save(transitions.untagged(j, engine.now()) for j in lacking if j.subject.id not in still)


def admit(
    work: Pass, planner: Planner, jobs: Sequence[Job], under_way: Sequence[Intent]
) -> Admitted:
    """Decides on proposals and on jobs whose grace period is over. Returns those that start."""
    if not jobs or work.stops.paused:
        return Admitted()
    engine, now, batch = work.engine, work.engine.now(), new_id()
    # What a group's holders lose depends on which other groups go.
    others = (replace(intent, approval=None) for intent in under_way)
    plan = planner.plan([*(Intent(job.request, batch) for job in jobs), *others])
    refusals = {verdict.subject.id: verdict.refusals for verdict in plan.verdicts}
    planned = dict(zip((job.id for job in jobs), with_plan(engine.config, jobs, plan), strict=True))

    # Groups that were refused one by one, while a scan failed, can all become free at once.
    free = [
        job for job in jobs if job.request.trigger is Trigger.TAG and not refusals[job.subject.id]
    ]
    if flood := _flood(work, [job for job in free if not job.state.pending]):
        stopped = {job.id for job in free} | {job.id for job in jobs if job.state.pending}
        jobs = [job for job in jobs if job.id not in stopped]

    recent = engine.store.started(work.target, now - HOUR)
    counted = (job for job in recent if (job.started or 0) < now + CLOCK_SKEW)
    room = engine.config.policy.limits.groups_per_hour
    room -= sum(job.request.trigger in LIMITED for job in counted)
    decided = []
    for job in jobs:
        decided.append(_decide(work, job, planned[job.id], refusals[job.subject.id], room, batch))
        room -= decided[-1].state.forward and job.request.trigger in LIMITED
    return Admitted([job for job in work.save(decided) if job.state.forward], flood)


def _decide(
    work: Pass, old: Job, job: Job, refusals: tuple[Refusal, ...], room: int, batch: str
) -> Job:
    """`old` is the job as it was announced, and `job` the same with the plan as it is now."""
    config, now, trigger = work.engine.config, work.engine.now(), job.request.trigger
    if trigger is Trigger.TAG and old.state in (JobState.PROPOSED, JobState.GRACE):
        # CloudTrail lags, so at first it may show nobody, or whoever set the tag before.
        job = transitions.tagged_by(job, work.engine.observer.who_tagged(job) or job.tagged_by)
    if refusals:
        return refuse(work, job, refusals)
    if work.dry_run:
        return transitions.reported(job)
    if trigger is Trigger.TAG and config.triggers.tag.grace:
        served = old.state in (JobState.GRACE, JobState.QUEUED) and old.tagged
        if not served or job.plan.approval.beyond(old.plan.approval):
            return transitions.announcing(job, now)
        job = transitions.planned(
            job, replace(job.plan, approval=old.plan.approval), job.subject, True
        )
    if trigger not in LIMITED or room > 0:
        return transitions.started(job, batch, now)
    limit = config.policy.limits.groups_per_hour
    if trigger is Trigger.TAG:
        return transitions.queued(job, f"held back: policy.limits.groups_per_hour is {limit}", now)
    # A stall is evidence only while it lasts, so it does not queue.
    return refuse(work, job, (refusal(Why.HOURLY_LIMIT, "the hourly limit", limit=limit),))


def refuse(work: Pass, job: Job, refusals: tuple[Refusal, ...]) -> Job:
    # Someone is waiting for a stalled delete, so that is tried at every sweep.
    urgent = job.request.trigger in (Trigger.STALL, Trigger.WRAP) and not job.request.unlisted_in
    longest = 0 if urgent else HOUR
    return transitions.refused(job, refusals, work.engine.now(), longest, work.engine.config.hash)


def announce(work: Pass, jobs: Iterable[Job]) -> None:
    """A grace period is for people to object in, so it starts only once they have been told."""
    engine = work.engine
    due = [j for j in jobs if j.state is JobState.ANNOUNCING and j.schedule.due <= engine.now()]
    if not due:
        return
    delivered = () if work.stops.paused else engine.observer.announce(due)
    work.save(
        transitions.delivered(job, engine.config.triggers.tag.grace, engine.now())
        if job.id in delivered
        else transitions.undelivered(job, engine.now())
        for job in due
    )


def with_plan(config: Config, jobs: Iterable[Job], plan: Plan) -> Iterator[Job]:
    """Each job with its part of the plan, in the form in which it is approved."""
    verdicts = {verdict.subject.id: verdict for verdict in plan.verdicts}
    steps = index(plan.steps, lambda step: step.subjects)
    for job in jobs:
        verdict, subject_id = verdicts[job.subject.id], job.subject.id
        summary = PlanSummary(
            approval=verdict.effect,
            steps=tuple(phrases.describe(step, plan.names) for step in steps.get(subject_id, ())),
            traffic=tuple(phrases.traffic(verdict.traffic, plan.names)),
            broken=tuple(map(str, verdict.latent)),
            kinds=frozenset(holder.kind for holder in verdict.holders),
            cuts_live_traffic=job.request.mode is Mode.CUT and bool(verdict.effect.edited),
            policy_hash=config.hash,
            target_users=verdict.target_users if isinstance(verdict, GroupPlan) else (),
        )
        subject = verdict.subject
        tagged = isinstance(subject, Group) and config.triggers.tag.asks_for(subject)
        yield transitions.planned(job, summary, subject, tagged)
