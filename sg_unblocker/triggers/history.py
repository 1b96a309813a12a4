"""Whether a group's last job leaves room for another."""

from dataclasses import replace
from math import inf

from sg_unblocker.engine.admission import propose
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.clock import DAY
from sg_unblocker.model.job import Job, JobState, Request, Trigger
from sg_unblocker.model.network import Group, Target

# Ended jobs that stop counting after a while, so that the next one is new and is announced.
LAPSES_AFTER = {
    # Next month's stall is another incident.
    (Trigger.STALL, JobState.REFUSED): 7 * DAY,
    # Nobody asked for a clean-up, so nobody would re-arm one.
    (Trigger.CLEANUP, JobState.ROLLED_BACK): DAY,
}


def proposal(
    engine: Engine, target: Target, request: Request, group: Group, *, dry_run: bool
) -> Job | None:
    """A new job, a refused one to look at again, or None."""
    jobs = [
        job
        for job in engine.store.jobs(group=group.id)
        if job.target == target
        and engine.now() - job.created < LAPSES_AFTER.get((job.request.trigger, job.state), inf)
    ]
    if any(job.state.open or job.state is JobState.DELETED for job in jobs):
        return None
    # A job that turned back stays ended until a person deletes by hand or tags the group anew.
    by_tag = request.trigger is Trigger.TAG
    if any(job.state.undone and (job.tagged or not by_tag) for job in jobs):
        return None
    last = next((job for job in jobs if job.request.trigger is request.trigger), None)
    if last and (last.tagged or not by_tag):
        if last.state is JobState.REFUSED:
            return replace(last, request=request, started=None)
        if last.state is JobState.DRY_RUN and dry_run:
            return None
    return propose(engine, target, request, group)
