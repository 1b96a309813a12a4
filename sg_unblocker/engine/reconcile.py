"""One pass over one account and region. Resuming after a crash is the same as going on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sg_unblocker.engine import admission
from sg_unblocker.engine.admission import Asked
from sg_unblocker.engine.advance import PAUSED, advance, intent_of
from sg_unblocker.engine.context import Engine, Pass, journals_by_subject
from sg_unblocker.engine.inspect import Inspection, inspect
from sg_unblocker.engine.stops import Stopped
from sg_unblocker.engine.undo import undo
from sg_unblocker.model import transitions
from sg_unblocker.model.holder import Rollout
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Group
from sg_unblocker.model.request import Request, Trigger
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Swap, Wait
from sg_unblocker.planning.intent import Intent
from sg_unblocker.planning.ordering import next_steps
from sg_unblocker.planning.planner import Planner

# After this many passes without progress, the next is unlikely to find work.
IDLE_PASSES = 2


@dataclass(frozen=True)
class PassResult:
    job_ids: frozenset[str]  # Of the jobs that it took up.
    flood: int = 0


def reconcile(
    work: Pass,
    mine: Callable[[Job], bool],
    asked: Iterable[Asked] = (),
    snapshot: Snapshot | None = None,
) -> PassResult:
    """Takes up new requests, and those of the target's open jobs that are `mine`."""
    engine, flood = work.engine, 0
    taken = (job for job in work.tracked if job.state.open and mine(job))
    ids = {job.id for job in work.save(transitions.driven_by(j, engine.driver) for j in taken)}

    def jobs(wanted: Callable[[Job], bool]) -> list[Job]:
        return [job for job in work.tracked if job.id in ids and wanted(job)]

    def undo_what_is_due() -> None:
        if _any_due(engine, undoing := jobs(lambda job: job.state.undoing)):
            undo(work, undoing)

    with suppress(Stopped):
        undo_what_is_due()  # Putting traffic back comes before anything else.
        proposed = admission.propose(work, asked)
        ids, flood = ids | {job.id for job in proposed.jobs}, proposed.flood
        new = [*proposed.jobs, *jobs(lambda job: _needs_a_decision(engine, job))]
        started = jobs(lambda job: job.state.forward)
        records = engine.records(started if _any_due(engine, started) else [])
        started, journals = [it.job for it in records], journals_by_subject(records)

        if (new or started) and not _nothing_new(work, new, started, journals):
            snapshot = snapshot or _inspect(work, [*new, *started], journals)
            new, started = (_still_wanted(work, snapshot, it, journals) for it in (new, started))
            planner = Planner(snapshot, work.terms)
            under_way = [intent_of(engine, job, journals[job.subject.id]) for job in started]
            admitted = admission.admit(work, planner, new, under_way)
            journals |= {job.subject.id: Journal() for job in admitted.jobs}
            flood = flood or admitted.flood
            advance(work, planner, [*started, *admitted.jobs], journals)
            undo_what_is_due()
        admission.announce(work, jobs(lambda job: job.tagged))
    return PassResult(frozenset(ids), flood)


def inspection_for(
    requests: Sequence[Request],
    started: Sequence[Job],
    journals: Mapping[str, Journal],
    *,
    listed: Iterable[Group] | None = None,
    sources: Iterable[str] | None = None,
) -> Inspection:
    """With `sources`, it is a quick one, which can show that nothing is new but allows no write."""
    swaps = {job.id: journals[job.subject.id].forward(Swap) for job in started}
    working = (pair for job in started if job.state is JobState.WORKING for pair in swaps[job.id])
    named = (it for request in requests for it in (request.subject_id, request.replace_with))
    return Inspection(
        group_ids={it for it in named if it.startswith("sg-")},
        requests=requests,
        sources=None if sources is None else set(sources),
        rule_ids=sources is None,
        # These edits take effect later, and may yet fail.
        edited=[swap.holder for swap, _ in working if swap.holder.rollout is not Rollout.AT_ONCE],
        swaps=[swap for of_job in swaps.values() for swap, _ in of_job],
        listed=listed,
    )


def _inspect(
    work: Pass,
    jobs: Sequence[Job],
    journals: Mapping[str, Journal],
    sources: Iterable[str] | None = None,
) -> Snapshot:
    started = [job for job in jobs if job.state.forward]
    wanted = inspection_for([job.request for job in jobs], started, journals, sources=sources)
    engine = work.engine
    return inspect(
        engine.aws, engine.config.policy, work.target, wanted, work.stops.check_forward_read
    )


def _any_due(engine: Engine, jobs: Iterable[Job]) -> bool:
    return any(job.schedule.due <= engine.now() for job in jobs)


def _needs_a_decision(engine: Engine, job: Job) -> bool:
    """Its grace period is over, or its tag seems to be gone."""
    only_to_deliver = job.state is JobState.ANNOUNCING and job.tagged
    return job.state.pending and not only_to_deliver and _any_due(engine, [job])


def _nothing_new(
    work: Pass, new: Sequence[Job], started: Sequence[Job], journals: Mapping[str, Journal]
) -> bool:
    """A cheaper inspection, for jobs that have long been waiting or refused.

    If each is still held up by the same cause, this schedules their next pass.
    """
    engine, now, paused = work.engine, work.engine.now(), work.stops.paused
    busy = (
        j for j in started if j.state is JobState.WORKING and j.schedule.idle_passes < IDLE_PASSES
    )
    if any(job.state is not JobState.REFUSED for job in new) or any(busy):
        return False
    sources = {found.data.get("source", "") for job in new for found in job.refusals}
    if any(job.request.move for job in started):
        return False  # Its holders include templates and services, which only the sources find.
    snapshot = _inspect(work, [*new, *started], journals, sources)
    if any(_no_longer_wanted(engine, job, snapshot) for job in (*new, *started)):
        return False
    intents = [intent_of(engine, job, journals[job.subject.id]) for job in started]
    plan = Planner(snapshot, work.terms).plan([*(Intent(job.request) for job in new), *intents])
    refusals, ahead = {it.subject.id: it.refusals for it in plan.verdicts}, next_steps(plan.steps)
    same = []
    for job in new:
        if _causes(job) != {(it.why, it.subject) for it in refusals[job.subject.id]}:
            return False
        seen = transitions.saw(job, snapshot.subject(job.subject.id))
        same.append(admission.refuse(work, seen, job.refusals))
    for job in started:
        wait = PAUSED if paused and job.subject.id in ahead else ahead.get(job.subject.id)
        if not isinstance(wait, Wait):
            return False
        same.append(later := transitions.waiting(job, wait, now))
        if later.state is not job.state or transitions.timed_out(
            later, engine.config.policy.timeout, now
        ):
            return False
    work.save(same)
    return True


def _causes(job: Job) -> set[tuple[object, str]]:
    return {(it.why, it.subject) for it in job.refusals}


def _still_wanted(
    work: Pass, snapshot: Snapshot, jobs: Sequence[Job], journals: Mapping[str, Journal]
) -> list[Job]:
    """Ends the jobs whose subject or tag has gone, and returns the others."""
    engine, wanted, ended = work.engine, [], []
    for job in jobs:
        journal = journals.get(job.subject.id, Journal())
        if not _no_longer_wanted(engine, job, snapshot):
            wanted.append(job)
        elif not job.state.open:
            continue  # A proposal was never stored, and a refused job has ended already.
        elif not snapshot.has(job.subject.id):
            ended.append(transitions.deleted(job, journal))
        elif journal.wrote:
            why = "its tag was removed, or no longer counts"
            ended.append(transitions.rolling_back(job, why, engine.now()))
        else:
            ended.append(transitions.cancelled(job))
    work.save(ended)
    if work.stops.paused:
        work.save(transitions.postponed(job, engine.now()) for job in wanted if job.state.pending)
    return wanted


def _no_longer_wanted(engine: Engine, job: Job, snapshot: Snapshot) -> bool:
    if not snapshot.has(job.subject.id):
        return True
    if job.request.trigger is not Trigger.TAG:
        return False
    trigger = engine.config.triggers.tag
    # If the policy has changed the mode meanwhile, the next sweep announces the new plan.
    outdated = job.state.pending and job.request.mode != trigger.traffic
    return outdated or not (trigger.enabled and trigger.asks_for(snapshot.groups[job.subject.id]))
