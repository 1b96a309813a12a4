"""Starts the jobs of a saved plan. The planner alone decides what an approval covers."""

from collections.abc import Sequence
from dataclasses import replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.config.schema import Targets
from sg_unblocker.engine import attended
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.targets import find_targets
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.saved_plan import Applied, Ending, SavedGroup

OTHER_TERMS = (
    "an open job is working on it, on terms that this plan does not cover; "
    "finish that job with `delete`, or undo it with `restore`"
)


def check_scope(engine: Engine, scope: Targets, groups: Sequence[SavedGroup]) -> None:
    """A file must not lead to an account that the policy does not."""
    found = find_targets(engine.aws, scope.model_copy(update={"regions": ()}))
    accounts = {*found.unreachable, *(target.account for target in found.targets)}
    # A policy without regions has a default region, and forbids no other.
    regions = {it.target.region for it in groups if scope.regions and "all" not in scope.regions}
    for noun, outside in (
        ("account", {it.target.account for it in groups} - accounts),
        ("region", regions - set(scope.regions)),
    ):
        if outside:
            raise UsageError(
                f"the plan has groups in {noun} {', '.join(sorted(outside))}, outside `targets`; "
                f"check --config, --profile and --{noun}, or remove those entries"
            )


def start(
    engine: Engine, groups: Sequence[SavedGroup], reason: str, *, dry_run: bool
) -> list[Applied]:
    """For the groups of one target. Its failure is a result, so that it stops no other."""
    try:
        return _start(engine, groups, reason, dry_run)
    except UnblockerError as error:
        return [Applied(saved, Ending.FAILED, why=str(error)) for saved in groups]


def _start(
    engine: Engine, groups: Sequence[SavedGroup], reason: str, dry_run: bool
) -> list[Applied]:
    target = groups[0].target
    under_way = attended.open_jobs(engine, target)
    taken = {it.id for it in groups if _on_other_terms(under_way.get(it.id), it)}
    ours = [saved for saved in groups if saved.id not in taken]
    seen = attended.preview(
        engine,
        target,
        [replace(it.request, asked_by=engine.aws.principal, reason=reason) for it in ours],
        ec2.groups(Reader(engine.aws, target)),
        {saved.id: saved.approval for saved in ours},
    )
    refusals = {it.subject.id: it.refusals for it in seen.fresh.verdicts if it.refusals}
    seen = replace(seen, plan=seen.plan.without(refusals))
    started = [*seen.resumed]
    if seen.fresh.verdicts and not dry_run:
        started = attended.start(engine, seen)
    jobs, gone = {job.subject.id: job for job in started}, set(seen.plan.gone)

    def applied(saved: SavedGroup) -> Applied:
        if saved.id in taken:
            return Applied(saved, Ending.REFUSED, why=OTHER_TERMS)
        if saved.id in refusals:
            return Applied(saved, Ending.REFUSED, refusals=refusals[saved.id])
        if saved.id in jobs:
            return with_job(saved, jobs[saved.id])
        return _gone(engine, saved) if saved.id in gone else Applied(saved, Ending.READY)

    return list(map(applied, groups))


def _on_other_terms(job: Job | None, saved: SavedGroup) -> bool:
    """A job that is resumed keeps its own approval, which may be for more than the saved one."""
    if job is None or not attended.is_resumed(job):
        return False
    approval = job.plan.approval
    terms = replace(job.request, asked_by="", reason="")
    return terms != saved.request or not approval.inventory or bool(approval.beyond(saved.approval))


def _gone(engine: Engine, saved: SavedGroup) -> Applied:
    """The receipt of a resumed `apply` also covers what its earlier runs have deleted."""
    jobs = (job for job in engine.store.jobs(group=saved.id) if job.target == saved.target)
    deleted = next((job for job in jobs if job.state is JobState.DELETED), None)
    return with_job(saved, deleted) if deleted else Applied(saved, Ending.GONE)


def with_job(saved: SavedGroup, job: Job) -> Applied:
    if job.state is JobState.DELETED:
        ending = Ending.GONE if job.vanished else Ending.DELETED
    elif job.state.open:
        ending = Ending.WAITING
    else:
        ending = Ending.FAILED if job.state.turned_back else Ending.REFUSED
    return Applied(saved, ending, job, job.refusals)
