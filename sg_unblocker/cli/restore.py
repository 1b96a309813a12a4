"""`restore`."""

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, seconds, target_of
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.groups import parse_groups, resolve
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.progress import watch
from sg_unblocker.engine import attended
from sg_unblocker.engine.context import Engine
from sg_unblocker.model import phrases
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import Target
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.plan_text import undo_text

CHANGED_NOTHING = (JobState.REFUSED, JobState.CANCELLED, JobState.DRY_RUN)
PUT_BACK = (JobState.RESTORED, JobState.ROLLED_BACK)


def restore_groups(
    where: Where,
    words: list[str],
    vpc: str | None,
    *,
    yes: bool,
    dry_run: bool,
    timeout: str | None,
) -> Exit:
    patience = None if timeout is None else seconds("--timeout", timeout)
    if not (yes or dry_run):
        terminal.require_terminal()
    where, words = parse_groups(where, words, vpc)
    with connected(where) as engine:
        target = target_of(where, engine.aws)
        last = {job.id: job for job in (_last_job(engine, target, word, vpc) for word in words)}
        jobs = [job for job in last.values() if job.state not in PUT_BACK]
        terminal.show(outcomes([job for job in last.values() if job.state in PUT_BACK]))
        if not jobs:
            terminal.say("There is nothing left to undo.")
            return Exit.DONE
        terminal.show(undo_text(attended.preview_restore(engine, jobs)))
        if dry_run:
            return Exit.DONE
        if not yes and not terminal.agrees(f"Restore {phrases.count(len(jobs), 'group')}?"):
            return Exit.REFUSED
        jobs = attended.start_restore(engine, jobs)
        jobs = watch(engine, jobs, patience)
        terminal.show(outcomes(jobs))
        if any(job.state.open for job in jobs):
            return Exit.WAITING
        return Exit.DONE if all(job.state is JobState.RESTORED for job in jobs) else Exit.ERROR


def _last_job(engine: Engine, target: Target, word: str, vpc: str | None) -> Job:
    jobs = [job for job in engine.store.jobs(group=word) if job.state not in CHANGED_NOTHING]
    here = [job for job in jobs if job.target == target]
    if group := resolve(word, [job.group for job in here], vpc):
        return next(job for job in here if job.group.id == group.id)
    hint = "`status` lists the jobs, and --config chooses the store"
    if elsewhere := next((job.target for job in jobs if job.target != target), None):
        hint = f"there is one with --account {elsewhere.account} --region {elsewhere.region}"
    raise UsageError(f"no job has changed {word!r} in {vpc or target}; {hint}")
