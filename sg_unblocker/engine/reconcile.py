"""One pass over one account and region. Resuming after a crash is the same as going on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from sg_unblocker.engine.admission import admit
from sg_unblocker.engine.advance import advance, deleted, intent_of, waited
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.inspect import inspect
from sg_unblocker.engine.restore import VANISHED, undo, undoing
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.job import Job, JobState, Mode, Request, Trigger
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Wait
from sg_unblocker.planning import planner
from sg_unblocker.planning.schedule import next_steps

STARTED = (JobState.WORKING, JobState.DRAINING)

# A snapshot that the caller has just planned from is used again while it is this young.
FRESH = 3.0

# From this many looks without progress on, the next is unlikely to find work.
QUIET_LOOKS = 2


def look_at(
    engine: Engine,
    target: Target,
    requests: Sequence[Request],
    *,
    edited: Iterable[Holder] = (),
    groups: Iterable[Group] | None = None,
    thorough: bool = True,
) -> Snapshot:
    """What the planner needs for these requests. Only a thorough look may lead to a write."""
    ids = {group for request in requests for group in (request.group_id, request.replace_with)}
    quotas = any(request.mode is not Mode.CUT for request in requests)
    return inspect(
        engine.aws,
        target,
        ids - {""},
        edited=edited,
        latent=thorough,
        rule_ids=thorough,
        quotas=quotas,
        groups=groups,
    )


def unsettled_holders(jobs: Sequence[Job], journals: Mapping[str, Journal]) -> list[Holder]:
    """Those whose edit takes effect later, and may yet fail."""
    working = (journals[job.group.id] for job in jobs if job.state is JobState.WORKING)
    return [s.holder for journal in working for s in journal.swaps.values() if s.holder.settles_in]


def reconcile(
    turn: Pass,
    mine: Callable[[Job], bool],
    *,
    proposals: Sequence[Job] = (),
    dry_run: bool = False,
    seen: Snapshot | None = None,
) -> None:
    """Moves on the proposals, and those of the target's open jobs that are `mine`."""
    engine = turn.engine

    def open_jobs() -> list[Job]:
        return [job for job in engine.store.tracked(turn.target) if job.state.open and mine(job)]

    def undo_if_due(jobs: list[Job]) -> None:
        if not dry_run and any(job.due <= engine.now() for job in jobs):
            undo(turn, jobs)

    # Putting traffic back comes before anything else.
    jobs = open_jobs()
    undo_if_due([job for job in jobs if job.state.undoing])

    ripe = [j for j in jobs if j.state is JobState.GRACE and (dry_run or j.due <= engine.now())]
    started = [job for job in jobs if job.state in STARTED and not dry_run]
    if not any(job.due <= engine.now() for job in started):
        started = []
    elif not (proposals or ripe) and _still_waiting(turn, started):
        return
    if proposals or ripe or started:
        _go_forward(turn, [*proposals, *ripe], started, dry_run, seen)
        ids = {job.id for job in (*proposals, *ripe, *started)}
        undo_if_due([job for job in open_jobs() if job.state.undoing and job.id in ids])


def _still_waiting(turn: Pass, jobs: Sequence[Job]) -> bool:
    """A cheaper look, for long waits."""
    engine = turn.engine
    working = [job for job in jobs if job.state is JobState.WORKING]
    if any(job.looks < QUIET_LOOKS for job in working):
        return False
    journals = engine.journals(working)
    requests, edited = [job.request for job in jobs], unsettled_holders(working, journals)
    snapshot = look_at(engine, turn.target, requests, edited=edited, thorough=False)
    intents = [intent_of(engine, job, journals.get(job.group.id, Journal())) for job in jobs]
    ahead = next_steps(planner.plan(snapshot, intents, engine.terms).steps)
    changes = []
    for job in jobs:
        wait = ahead.get(job.group.id)
        if not isinstance(wait, Wait) or _withdrawn(engine, job, snapshot):
            return False
        later = waited(engine, job, wait, progressed=False)
        if later.state is not job.state or engine.timed_out(later):
            return False
        changes.append((job, later))
    turn.save(changes)
    return True


def _go_forward(
    turn: Pass, waiting: list[Job], started: list[Job], dry_run: bool, seen: Snapshot | None
) -> None:
    engine = turn.engine
    journals = engine.journals(started)
    untouched = not any(journal.wrote for journal in journals.values())
    if seen and untouched and engine.now() - seen.taken_at < FRESH:
        snapshot = seen
    else:
        requests = [job.request for job in (*waiting, *started)]
        edited = unsettled_holders(started, journals)
        snapshot = look_at(engine, turn.target, requests, edited=edited)

    waiting = _still_wanted(turn, snapshot, waiting, journals)
    started = _still_wanted(turn, snapshot, started, journals)
    for job in admit(turn, snapshot, waiting, dry_run):
        started.append(job)
        journals[job.group.id] = Journal()
    if started:
        advance(turn, snapshot, started, journals)


def _still_wanted(
    turn: Pass, snapshot: Snapshot, jobs: Sequence[Job], journals: Mapping[str, Journal]
) -> list[Job]:
    """Ends the jobs whose group or tag has gone, and returns the others."""
    engine = turn.engine
    wanted, changes = [], []
    for job in jobs:
        journal = journals.get(job.group.id, Journal())
        if job.group.id not in snapshot.groups:
            ended = deleted(job, journal, VANISHED)
        elif not _withdrawn(engine, job, snapshot):
            wanted.append(job)
            continue
        elif journal.wrote:
            ended = undoing(engine, job, "its tag was removed, or no longer counts")
        else:
            ended = replace(job, state=JobState.CANCELLED, tagged=False, detail="")
        # A proposal was never announced, and a refused job has ended already.
        if job.announced and job.state.open:
            changes.append((job, ended))
    turn.save(changes)
    return wanted


def _withdrawn(engine: Engine, job: Job, snapshot: Snapshot) -> bool:
    trigger = engine.config.triggers.tag
    stands = trigger.enabled and trigger.asks_for(snapshot.groups[job.group.id])
    return job.request.trigger is Trigger.TAG and not stands
