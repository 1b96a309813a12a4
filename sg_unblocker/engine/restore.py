"""Takes jobs back: the same pass for a rollback and for `restore`."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.execute import Outcome
from sg_unblocker.engine.inspect import inspect
from sg_unblocker.model import phrases
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.plan import GroupUndo, UndoPlan
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, CreateGroup, DeleteEni, Phase, Revoke, Wait
from sg_unblocker.planning.lineage import Lineage, Undoing
from sg_unblocker.planning.undo import plan_undo

VANISHED = "it was already gone when we looked"


def undoing(engine: Engine, job: Job, why: str, state: JobState = JobState.ROLLING_BACK) -> Job:
    """The job at the start of a new round of undo."""
    now = engine.now()
    return replace(
        job,
        state=state,
        stopped_because=why,
        detail="",
        # From the clock, so that the rounds of jobs that share a step can be compared.
        undo_round=max(time.time_ns(), job.undo_round + 1),
        due=now,
        looks=0,
        progressed=now,
    )


def restoring(engine: Engine, job: Job) -> Job:
    if job.state is JobState.RESTORING:
        return job
    job = undoing(engine, job, job.stopped_because, JobState.RESTORING)
    return replace(job, undo_asked_by=engine.aws.principal)


def look(engine: Engine, jobs: Sequence[Job], journals: Mapping[str, Journal]) -> Lineage:
    """Inspects what the jobs touched, and follows the groups that have gone since."""
    undoings = [Undoing(job, journals[job.group.id]) for job in jobs]
    created = {
        entry.result
        for journal in journals.values()
        for entry in journal
        if isinstance(entry.step, CreateGroup)
    }
    groups = {group for item in undoings for group in (item.group_id, item.stand_in)} | created
    snapshot = inspect(
        engine.aws,
        jobs[0].target,
        groups - {""},
        edited=[swap.holder for journal in journals.values() for swap in journal.swaps.values()],
        # They matter only to whether a placeholder may go.
        latent=any(item.journal.placeholders for item in undoings),
    )
    owed = dict(zip(journals, in_parallel(partial(_owed_to, engine), journals), strict=True))
    named = {group for item in undoings for group in _named(item, owed[item.group_id])}
    fates = _fates(engine, named)
    replacements = {job.request.replace_with for job in jobs} - {""}
    fellows = {other: _replaced_by(engine, other) for other in replacements}
    return Lineage(snapshot, undoings, fates, owed, fellows, engine.config.triggers.tag.key)


def _owed_to(engine: Engine, group_id: str) -> list[Rule]:
    return [rule for job in engine.store.jobs(resource=group_id) for rule in job.owed]


def _replaced_by(engine: Engine, other: str) -> list[Undoing]:
    jobs = [job for job in engine.store.jobs(resource=other) if job.request.replace_with == other]
    entries = engine.store.journals(job.id for job in jobs)
    return [Undoing(job, Journal(entries[job.id])) for job in jobs]


def _named(item: Undoing, owed: Sequence[Rule]) -> Iterator[str]:
    """The groups whose fate matters to this undo."""
    yield item.group_id
    rules = [*item.job.group.rules, *owed]
    rules += (e.step.rule for e in item.journal if isinstance(e.step, Authorize | Revoke))
    for rule in rules:
        if rule.peer_kind is PeerKind.GROUP:
            yield from (rule.group_id, rule.peer)


def _fates(engine: Engine, group_ids: set[str]) -> dict[str, Job]:
    """The job that gave each group a mirror or a new id, and so on for those."""

    def fate(group_id: str) -> Job | None:
        jobs = engine.store.jobs(group=group_id)
        return next((job for job in jobs if job.mirror or job.restored_as), None)

    found: dict[str, Job] = {}
    asked = {""}
    while group_ids := group_ids - asked:
        asked |= group_ids
        found |= {job.group.id: job for job in in_parallel(fate, group_ids) if job}
        group_ids = {other for job in found.values() for other in (job.mirror, job.restored_as)}
    return found


def undo(turn: Pass, jobs: Sequence[Job]) -> None:
    engine = turn.engine
    journals = engine.journals(jobs)
    lineage = look(engine, jobs, journals)
    snapshot = lineage.snapshot

    # If the group went anyway, whoever asked has what they wanted. Only `restore` re-creates it.
    lost = [
        j for j in jobs if j.state is JobState.ROLLING_BACK and j.group.id not in snapshot.groups
    ]
    if lost:
        turn.save((job, replace(job, state=JobState.DELETED, detail=VANISHED)) for job in lost)
        return

    plan = plan_undo(lineage)
    outcomes = turn.run(plan.steps, jobs, journals, snapshot)
    summaries = {summary.group.id: summary for summary in plan.groups}

    def after(job: Job) -> Job:
        group_id = job.group.id
        outcome = outcomes.get(group_id, Outcome())
        if not outcome.stopped:
            return _ended(engine, job, summaries[group_id], journals[group_id], snapshot)
        # The next pass leaves a failed step out, and goes on with what it safely can.
        wait = outcome.wait or Wait(phase=Phase.READY, groups=(), reason="to undo the rest")
        job = engine.waiting(job, wait, outcome.progressed or bool(outcome.failure))
        if not engine.timed_out(job):
            return job
        left = _given_up(summaries[group_id], plan)
        return _ended(engine, job, left, journals[group_id], snapshot)

    turn.save((job, after(job)) for job in jobs)


def _given_up(summary: GroupUndo, plan: UndoPlan) -> GroupUndo:
    steps = (step for step in plan.steps if summary.group.id in step.groups)
    left = (f"timed out before it could {phrases.describe(step, plan.names)}" for step in steps)
    return replace(summary, failed=(*summary.failed, *left))


def _ended(
    engine: Engine, job: Job, summary: GroupUndo, journal: Journal, snapshot: Snapshot
) -> Job:
    rolling_back = job.state is JobState.ROLLING_BACK
    if summary.failed or (rolling_back and journal.forward(DeleteEni)):
        state = JobState.ROLLBACK_INCOMPLETE
    else:
        state = JobState.ROLLED_BACK if rolling_back else JobState.RESTORED
    group = snapshot.groups.get(job.group.id)
    if summary.owed:
        # The link is how the other group's restore finds these rules.
        engine.store.link({job.id: {end for r in summary.owed for end in (r.group_id, r.peer)}})
    return replace(
        job,
        state=state,
        detail="",
        not_put_back=(*summary.failed, *summary.gone),
        owed=summary.owed,
        placeholders=summary.placeholders,
        mirror=journal.created("mirror") if summary.failed else "",
        restored_as=journal.created("restored"),
        tagged=bool(group and engine.config.triggers.tag.asks_for(group)),
    )
