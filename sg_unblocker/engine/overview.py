"""Questions about the jobs of every target at once."""

from sg_unblocker.engine.context import Engine
from sg_unblocker.model.clock import DAY
from sg_unblocker.model.job import Job
from sg_unblocker.model.steps import Swap

KEEP_UNCHANGED = 30 * DAY


def cutting_traffic(engine: Engine) -> list[Job]:
    """The open jobs that have taken a group off a live holder, so that it has lost traffic."""
    found: list[Job] = []
    for target in sorted(engine.store.open_targets()):
        jobs = [job for job in engine.tracked(target) if job.state.forward or job.state.undoing]
        losing = [job for job in jobs if job.plan.approval.lost]
        found += (it.job for it in engine.records(losing) if it.journal.forward(Swap))
    return found


def forget_old_jobs(engine: Engine, *, only_dry_runs: bool) -> int:
    """Whatever `restore` could need stays, unless the policy sets a limit."""
    now, limit = engine.now(), engine.config.state.keep_jobs

    def expired(job: Job) -> bool:
        if job.state.open or (only_dry_runs and not job.dry_run):
            return False
        age = now - job.updated
        # If its tag is still there, the next sweep only says the same again.
        if job.state.changed_nothing:
            return age > KEEP_UNCHANGED
        # A job that turned back is what keeps its tag from starting another.
        if job.tracked:
            return False
        if job.started is None:
            return age > KEEP_UNCHANGED
        return limit is not None and age > limit

    return engine.store.forget(now - min(KEEP_UNCHANGED, limit or KEEP_UNCHANGED), expired)
