"""Takes started jobs as far towards the delete as one pass can."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.execute import Outcome
from sg_unblocker.engine.restore import undoing
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import duration
from sg_unblocker.model.job import Job, JobState, Refusal, Trigger
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Group, PeerKind
from sg_unblocker.model.plan import Plan
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, DeleteEni, Phase, Revoke, Swap, Wait
from sg_unblocker.planning import planner
from sg_unblocker.planning.intent import Intent
from sg_unblocker.planning.schedule import next_steps

# How long a started job puts up with a scan that fails, before it counts as a refusal.
PATIENCE_WITH_SCANS = 120.0


def intent_of(engine: Engine, job: Job, journal: Journal) -> Intent:
    soaks = job.request.trigger is Trigger.TAG and job.cuts_live_traffic
    soak = engine.config.triggers.tag.soak if soaks else 0
    return Intent(job.request, job.batch, job.consent, journal, soak)


def advance(
    turn: Pass, snapshot: Snapshot, jobs: Sequence[Job], journals: Mapping[str, Journal]
) -> None:
    engine = turn.engine
    doomed = {job.group.id for job in jobs}
    jobs = turn.save((job, _remembering(job, snapshot, doomed)) for job in jobs)
    intents = {job.group.id: intent_of(engine, job, journals[job.group.id]) for job in jobs}
    refusals: dict[str, tuple[Refusal, ...]] = {}
    outcomes: dict[str, Outcome] = {}

    # A group that cannot start now must not hold up the steps that it would share with others.
    while True:
        plan = planner.plan(snapshot, list(intents.values()), engine.terms, paused=outcomes)
        refusals |= {verdict.group.id: verdict.refusals for verdict in plan.groups}
        unready = {
            group_id: Outcome(wait=step)
            for group_id, step in next_steps(plan.steps).items()
            if isinstance(step, Wait) and step.phase is Phase.READY
        }
        if not unready:
            break
        outcomes |= unready
        intents = {g: intent for g, intent in intents.items() if g not in unready}

    _link_resources(engine, plan, snapshot, jobs)
    outcomes |= turn.run(plan.steps, jobs, journals, snapshot)

    def after(job: Job) -> Job:
        journal = journals[job.group.id]
        job = replace(job, mirror=journal.created("mirror"))
        if refusals[job.group.id]:
            return _refused(engine, job, journal, refusals[job.group.id])
        return _moved_on(engine, job, journal, outcomes[job.group.id], plan.names)

    turn.save((job, after(job)) for job in jobs)


def deleted(job: Job, journal: Journal, detail: str = "") -> Job:
    return replace(
        job,
        state=JobState.DELETED,
        detail=detail,
        mirror=journal.created("mirror"),
        placeholders=journal.placeholders,
    )


def waited(engine: Engine, job: Job, wait: Wait, progressed: bool) -> Job:
    later = engine.waiting(job, wait, progressed)
    state = JobState.DRAINING if wait.phase is Phase.DRAIN else JobState.WORKING
    if JobState.DRAINING in (state, job.state):
        # A drain does not count towards the timeout: a rollback would only start another.
        return replace(later, state=state, progressed=max(later.progressed, engine.now()))
    return later


def _moved_on(
    engine: Engine, job: Job, journal: Journal, outcome: Outcome, names: phrases.Names
) -> Job:
    if outcome.failure:
        step, error = outcome.failure
        return undoing(engine, job, f"could not {phrases.describe(step, names)}: {error}")
    if outcome.wait is None:
        return deleted(job, journal)
    job = waited(engine, job, outcome.wait, outcome.progressed)
    if not engine.timed_out(job):
        return job
    reason = f"it was still {job.detail} after {duration(engine.config.policy.timeout)}"
    return _stopped(
        engine, job, journal, (Refusal("the job", reason, "try again once that is over"),)
    )


def _refused(engine: Engine, job: Job, journal: Journal, refusals: tuple[Refusal, ...]) -> Job:
    if all(refusal.unknown for refusal in refusals):
        reason = "to read again what could not be read"
        job = engine.waiting(job, Wait(phase=Phase.READY, groups=(), reason=reason), False)
        patient = engine.now() - job.waiting_since < PATIENCE_WITH_SCANS
        if patient or job.state is JobState.DRAINING:
            return replace(job, refusals=refusals)
    return _stopped(engine, job, journal, refusals)


def _stopped(engine: Engine, job: Job, journal: Journal, refusals: tuple[Refusal, ...]) -> Job:
    job = replace(job, refusals=refusals, detail="")
    if journal.wrote:
        return undoing(engine, job, "it was stopped halfway")
    return replace(job, state=JobState.REFUSED)


def _remembering(job: Job, snapshot: Snapshot, doomed: Collection[str]) -> Job:
    """The job with its group as it is now, less what the jobs of other groups did to it."""
    group: Group = snapshot.groups[job.group.id]
    earlier = {rule.key: rule for rule in job.group.rules}

    def is_placeholder(peer: str) -> bool:
        return peer in snapshot.groups and snapshot.groups[peer].is_placeholder

    rules = {r.key: r for r in group.rules if r.key in earlier or not is_placeholder(r.peer)}
    for key, rule in earlier.items():
        gone = rule.peer_kind is PeerKind.GROUP and rule.peer not in snapshot.groups
        if gone or rule.peer in doomed:
            rules.setdefault(key, rule)
    return replace(job, group=replace(group, rules=tuple(rules.values())), refusals=())


def _link_resources(engine: Engine, plan: Plan, snapshot: Snapshot, jobs: Sequence[Job]) -> None:
    """Before the writes, so that `status --resource` finds the job whatever happens next."""

    def affected(group_id: str) -> Iterator[str]:
        for holder in snapshot.holders_of(group_id):
            yield from (holder.id, holder.name, *holder.aliases, *holder.enis)
        for namer in {rule.group_id for rule in snapshot.rules_naming(group_id)}:
            yield namer
            for eni in snapshot.enis_of(namer):
                yield from (eni.id, eni.instance_id)

    edits = (step for step in plan.steps if isinstance(step, Authorize | Swap | Revoke | DeleteEni))
    editing = {group_id for step in edits for group_id in step.groups}
    links = {
        job.id: {*affected(job.group.id), job.request.replace_with} - {""}
        for job in jobs
        if job.group.id in editing
    }
    if links:
        engine.store.link(links)
