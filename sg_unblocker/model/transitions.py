"""Every change to a job. Each function is pure: it takes a job and returns the next one.

docs/architecture.md draws `NEXT` as a diagram.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sg_unblocker.model.clock import CLOCK_SKEW, HOUR, MINUTE
from sg_unblocker.model.ids import new_id
from sg_unblocker.model.job import (
    Driver,
    Job,
    JobState,
    PlanSummary,
    Schedule,
    Undo,
    UndoResult,
    Waiting,
)
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Target
from sg_unblocker.model.refusal import Refusal
from sg_unblocker.model.request import Request, Subject
from sg_unblocker.model.steps import Wait, WaitFor, renamed

S = JobState
_ADMITTED = {S.ANNOUNCING, S.QUEUED, S.WORKING, S.REFUSED, S.DRY_RUN}
_PENDING = {*_ADMITTED, S.GRACE, S.CANCELLED, S.DELETED, S.RESTORING}
_FORWARD = {S.WORKING, S.DRAINING, S.SOAKING, S.DELETED, S.ROLLING_BACK, S.RESTORING}
# These are open only to a job that has written nothing.
_UNWRITTEN = {S.REFUSED, S.CANCELLED}
_MOVED = {S.MOVED, S.PARTLY_MOVED}
NEXT = {
    S.PROPOSED: _ADMITTED,
    S.REFUSED: {*_ADMITTED, S.CANCELLED},
    S.ANNOUNCING: _PENDING,
    S.GRACE: _PENDING,
    S.QUEUED: _PENDING,
    S.WORKING: _FORWARD | _UNWRITTEN | _MOVED,
    S.DRAINING: _FORWARD | _UNWRITTEN | _MOVED,
    S.SOAKING: _FORWARD,
    S.DELETED: {S.RESTORING},
    S.MOVED: {S.RESTORING},
    S.PARTLY_MOVED: {S.RESTORING},
    S.ROLLING_BACK: {S.ROLLING_BACK, S.RESTORING, S.ROLLED_BACK, S.ROLLBACK_INCOMPLETE, S.DELETED},
    S.RESTORING: {S.RESTORING, S.RESTORED, S.ROLLBACK_INCOMPLETE},
    S.ROLLBACK_INCOMPLETE: {S.RESTORING},
}

FIRST_GAP, LONGEST_GAP = 1.0, 15.0  # Between the passes of a job that waits.
QUEUED_GAP = MINUTE
# A refused job is tried again at the next sweep, and then less often.
REFUSED_GAPS = (0, 4 * MINUTE, 16 * MINUTE, HOUR)
# The timeout is for waits that were watched, not for the hours in which nothing was running.
UNWATCHED_AFTER = 10 * MINUTE


def _to(state: JobState, job: Job, **changes: Any) -> Job:
    if state not in NEXT.get(job.state, ()):
        raise ValueError(f"job {job.id} cannot go from {job.state} to {state}")
    changes.setdefault("waiting", None)
    return replace(job, state=state, **changes)


def _at_once(job: Job, now: float) -> Schedule:
    return Schedule(due=now, last_progress=now, driver=job.schedule.driver)


# Before the first write.


def proposed(
    target: Target, request: Request, subject: Subject, now: float, dry_run: bool = False
) -> Job:
    return Job(new_id(), target, request, subject, S.PROPOSED, now, now, dry_run=dry_run)


def asked_again(job: Job, request: Request) -> Job:
    """A refused job, whose trigger still stands."""
    return replace(job, request=request, started=None)


def planned(job: Job, plan: PlanSummary, subject: Subject, tagged: bool) -> Job:
    return replace(job, plan=plan, subject=subject, tagged=tagged, refusals=())


def refused(
    job: Job, refusals: tuple[Refusal, ...], now: float, longest_gap: float, policy_hash: str
) -> Job:
    tries = job.schedule.idle_passes + 1 if job.state is S.REFUSED else 0
    gap = min(REFUSED_GAPS[min(tries, len(REFUSED_GAPS) - 1)], longest_gap)
    plan = replace(job.plan, policy_hash=policy_hash)
    return _to(S.REFUSED, job, plan=plan, refusals=refusals, schedule=Schedule(now + gap, tries))


def reported(job: Job) -> Job:
    """A dry run has found that the job could start."""
    return _to(S.DRY_RUN, job)


def announcing(job: Job, now: float) -> Job:
    waiting = Waiting("for its notice to be delivered, which starts the grace period", now)
    return _to(S.ANNOUNCING, job, waiting=waiting, schedule=_at_once(job, now), started=None)


def undelivered(job: Job, now: float) -> Job:
    return _to(S.ANNOUNCING, job, waiting=job.waiting, schedule=_later(job.schedule, now, MINUTE))


def delivered(job: Job, grace: float, now: float) -> Job:
    waiting = Waiting("out the grace period", now, until=now + grace)
    return _to(S.GRACE, job, waiting=waiting, schedule=Schedule(due=now + grace))


def queued(job: Job, reason: str, now: float) -> Job:
    schedule = Schedule(due=now + QUEUED_GAP)
    return _to(S.QUEUED, job, waiting=Waiting(reason, _since(job, reason, now)), schedule=schedule)


def postponed(job: Job, now: float) -> Job:
    """It could start, but the daemon is paused."""
    return replace(job, schedule=replace(job.schedule, due=now + QUEUED_GAP))


def cancelled(job: Job) -> Job:
    """If the tag is still there, or comes back, it counts as new."""
    return _to(S.CANCELLED, job, tagged=False, refusals=())


def started(job: Job, batch: str, now: float) -> Job:
    return _to(S.WORKING, job, batch=batch, started=now, schedule=_at_once(job, now))


# On the way to the delete.


def saw(job: Job, subject: Subject) -> Job:
    return replace(job, subject=subject, refusals=())


def with_created_ids(job: Job, journal: Journal) -> Job:
    """A job is saved only at the end of a pass, so after a crash its journal knows more."""
    if job.request.replacement_is_new and (target := journal.created("target")):
        ids, seen = {job.request.replace_with: target}, job.plan.approval
        approval = replace(seen, lost=renamed(seen.lost, ids), gained=renamed(seen.gained, ids))
        request = replace(job.request, replace_with=target)
        return replace(job, request=request, plan=replace(job.plan, approval=approval))
    return job if job.state.turned_back else replace(job, mirror=journal.created("mirror"))


def waiting(job: Job, wait: Wait, now: float, *, progressed: bool = False) -> Job:
    schedule = job.schedule
    if progressed:
        schedule = _at_once(job, now)
    elif not wait.waits_for.times_out or now - schedule.due > UNWATCHED_AFTER:
        schedule = replace(schedule, last_progress=now)
    schedule = _later(schedule, now, LONGEST_GAP)
    states = {WaitFor.DRAIN: S.DRAINING, WaitFor.SOAK: S.SOAKING}
    return _to(
        job.state if job.state.undoing else states.get(wait.waits_for, S.WORKING),
        job,
        waiting=Waiting(
            wait.reason,
            _since(job, wait.reason, now),
            wait.typical,
            wait.until,
            wait.waits_for.times_out,
        ),
        schedule=replace(schedule, due=min(schedule.due, wait.until or schedule.due)),
    )


def unreadable(job: Job, refusals: tuple[Refusal, ...], now: float) -> Job:
    """It waits for a scan that failed. That does not end a drain or a soak."""
    reason = "to read again what could not be read"
    return replace(
        job,
        refusals=refusals,
        waiting=Waiting(reason, _since(job, reason, now), times_out=job.state is not S.DRAINING),
        schedule=_later(job.schedule, now, LONGEST_GAP),
    )


def timed_out(job: Job, timeout: float, now: float) -> bool:
    return now - job.schedule.last_progress > timeout


def deleted(job: Job, journal: Journal) -> Job:
    vanished = not any(
        entry.may_have_landed for entry in journal.entries_for(f"delete {job.subject.id}", 0)
    )
    return _to(
        S.DELETED,
        with_created_ids(job, journal),
        placeholders=journal.placeholders,
        vanished=vanished,
    )


def moved(job: Job, left: tuple[Refusal, ...], ids: Mapping[str, str]) -> Job:
    if left:
        return _to(S.PARTLY_MOVED, job, refusals=left)
    return _to(S.MOVED, job, renamed_ids=ids)


# On the way back.


def rolling_back(job: Job, why: str, now: float, refusals: tuple[Refusal, ...] = ()) -> Job:
    undo = Undo(_next_round(job), why)
    return _to(S.ROLLING_BACK, job, undo=undo, refusals=refusals, schedule=_at_once(job, now))


def restoring(job: Job, asked_by: str, now: float, reason: str = "") -> Job:
    if job.state is S.RESTORING:
        return job
    why = job.undo.why if job.undo else ""
    refusals = () if job.state is S.PARTLY_MOVED else job.refusals
    undo = Undo(_next_round(job), why, asked_by, job.undo_result, reason)
    return _to(S.RESTORING, job, undo=undo, refusals=refusals, schedule=_at_once(job, now))


def undone_so_far(job: Job, result: UndoResult) -> Job:
    assert job.undo
    return replace(job, undo=replace(job.undo, result=result))


def undone(job: Job, result: UndoResult, tagged: bool) -> Job:
    done = S.ROLLED_BACK if job.state is S.ROLLING_BACK else S.RESTORED
    return _to(
        S.ROLLBACK_INCOMPLETE if result.incomplete else done,
        undone_so_far(job, result),
        placeholders=result.placeholders,
        mirror=job.mirror if result.incomplete else "",
        tagged=tagged,
    )


def _next_round(job: Job) -> int:
    # From the clock, so that the rounds of jobs that share a step can be compared.
    return max(int(new_id()[:16], 16), job.undo_round + 1)


# In any state.


def untagged(job: Job, now: float) -> Job:
    """A sweep has not seen the tag. The next pass reads the group itself before it cancels."""
    schedule = replace(job.schedule, due=min(job.schedule.due, now))
    return replace(job, tagged=False, schedule=schedule)


def tagged_by(job: Job, principal: str) -> Job:
    return replace(job, tagged_by=principal)


def driven_by(job: Job, driver: Driver) -> Job:
    return replace(job, schedule=replace(job.schedule, driver=driver))


def saved(job: Job, now: float) -> Job:
    return replace(job, updated=now)


def on_our_clock(job: Job, now: float) -> Job:
    """A job that was saved by a clock that was ahead would otherwise wait for that time to come."""
    if (ahead := job.updated - now) <= CLOCK_SKEW:
        return job
    schedule, waiting = job.schedule, job.waiting
    if waiting:
        until = waiting.until and waiting.until - ahead
        waiting = replace(waiting, since=min(waiting.since, now), until=until)
    return replace(
        job,
        created=min(job.created, now),
        updated=now,
        started=job.started and min(job.started, now),
        schedule=replace(schedule, due=schedule.due - ahead, last_progress=now),
        waiting=waiting,
    )


def _later(schedule: Schedule, now: float, longest: float) -> Schedule:
    gap = min(longest, FIRST_GAP * 2 ** min(schedule.idle_passes, 10))
    return replace(schedule, due=now + gap, idle_passes=schedule.idle_passes + 1)


def _since(job: Job, reason: str, now: float) -> float:
    return job.waiting.since if job.waiting and job.waiting.reason == reason else now
