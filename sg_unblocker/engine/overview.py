"""Questions about the jobs of every target at once."""

from sg_unblocker.engine.context import Engine
from sg_unblocker.model.clock import DAY
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.steps import Swap

KEEP_UNCHANGED = 30 * DAY


def cutting_traffic(engine: Engine) -> list[Job]:
    """The open jobs that have taken a group off a live holder, so that it has lost traffic."""
    found: list[Job] = []
    for target in sorted(engine.store.open_targets()):
        jobs = [job for job in engine.tracked(target) if job.state.forward or job.state.undoing]
        losing = [job for job in jobs if job.plan.approval.lost]
        journals = engine.journals(losing)
        found += (job for job in losing if journals[job.subject.id].forward(Swap))
    return found


def forget_old_jobs(engine: Engine, *, only_dry_runs: bool) -> int:
    """Whatever `restore` could need stays, unless the policy sets a limit."""
    store, now, limit = engine.store, engine.now(), engine.config.state.keep_jobs
    ended = [state for state in JobState if not state.open and not only_dry_runs]
    unchanged = [JobState.DRY_RUN, *(state for state in ended if state.changed_nothing)]
    count = store.forget(now - KEEP_UNCHANGED, unchanged)
    return count + (store.forget(now - limit, ended) if limit and ended else 0)
