"""`restore`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, optional_seconds, target_of
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.groups import parse_groups, resolve
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.progress import watch
from sg_unblocker.cli.result import Result
from sg_unblocker.engine import attended
from sg_unblocker.engine.context import Engine
from sg_unblocker.model import phrases
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import Group, Target
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.job_words import restore_command
from sg_unblocker.report.lines import BAD
from sg_unblocker.report.plan_json import undo_json
from sg_unblocker.report.plan_text import undo_text


def restore_groups(
    where: Where,
    words: list[str],
    vpc: str | None,
    *,
    since: str | None,
    yes: bool,
    dry_run: bool,
    timeout: str | None,
    reason: str,
    format: str,
) -> Exit:
    patience = optional_seconds("--timeout", timeout)
    age = optional_seconds("--since", since)
    if bool(words) == (age is not None):
        raise UsageError("name at least one GROUP, or pass --since DURATION, but not both")
    if not (yes or dry_run):
        terminal.require_terminal()
    where, words = parse_groups(where, words, vpc)
    with connected(where) as engine:
        result = Result(engine, where, format)
        jobs = _named(result, words, vpc) if age is None else _recent(engine, where, age, vpc)
        if not jobs:
            terminal.say(f"There is nothing left to undo in the store {engine.store.location}.")
            return result.end(Exit.DONE, plans=[])
        planned, plans, failed = {}, [], False
        for target, here in index(jobs, lambda job: [job.target]).items():
            if impossible := attended.in_deleted_vpcs(engine, here):
                failed = True
            for job in impossible:
                it = f"{job.subject} cannot come back: "
                terminal.say((it, BAD), f"{job.subject.vpc_id} has been deleted.")
            if not (here := [job for job in here if job not in impossible]):
                continue
            try:
                planned[target] = attended.jobs_to_restore(engine, here)
                plan = attended.preview_restore(engine, planned[target])
                result.show(undo_text(plan, None if age is None else target))
                plans.append(undo_json(plan, target))
            except UnblockerError as error:
                failed = _go_on_without(target, error, age)
                planned.pop(target, None)
        if dry_run or not planned:
            return result.end(Exit.ERROR if failed else Exit.DONE, plans=plans)
        question = f"Restore {phrases.count(sum(map(len, planned.values())), 'group')}?"
        if not yes and not terminal.agrees(question):
            return result.end(Exit.REFUSED, plans=plans)
        started = []
        for target, here in planned.items():
            try:
                started += attended.start_restore(engine, here, reason)
            except UnblockerError as error:
                failed = _go_on_without(target, error, age)
        jobs = watch(engine, started, patience) if started else []
        code = result.end(_exit_for(jobs, failed), jobs, plans=plans)
        for job in jobs:
            _say_if_moved_before(engine, job, where.config)
        return code


def _say_if_moved_before(engine: Engine, job: Job, config: Path | None) -> None:
    """A group that was moved and then deleted comes back without its holders."""
    if job.state is JobState.RESTORED and job.undo_result.restored_as:
        earlier = (it for it in engine.store.jobs(group=job.subject.id) if it.request.move)
        if undo := next(filter(None, (restore_command(it, config) for it in earlier)), None):
            terminal.say(f"{job.subject} was moved before it was deleted. To undo that: {undo}")


def _exit_for(jobs: Sequence[Job], failed: bool) -> Exit:
    if any(job.state.open for job in jobs):
        return Exit.WAITING
    whole = not failed and all(job.state is JobState.RESTORED for job in jobs)
    return Exit.DONE if whole else Exit.ERROR


def _go_on_without(target: Target, error: UnblockerError, age: float | None) -> bool:
    """With --since, an account that cannot be reached must not keep the others cut off."""
    if age is None:
        raise error
    terminal.say((f"{target} is left as it is: ", BAD), str(error))
    return True


def _changed_a_group(jobs: Sequence[Job]) -> list[Job]:
    return [it for it in jobs if isinstance(it.subject, Group) and not it.state.changed_nothing]


def _named(result: Result, words: Sequence[str], vpc: str | None) -> list[Job]:
    engine, where = result.engine, result.where
    target = target_of(where, engine.aws)
    last = {job.id: job for job in (_last_job(engine, target, word, vpc) for word in words)}
    result.show(outcomes([job for job in last.values() if job.state.put_back], where.config))
    return [job for job in last.values() if not job.state.put_back]


def _last_job(engine: Engine, target: Target, word: str, vpc: str | None) -> Job:
    jobs = _changed_a_group(engine.store.jobs(group=word))
    if not jobs and word.startswith(("eni-", "vpce-")):
        raise UsageError(f"{word} cannot be restored; only groups can")
    here = [job for job in jobs if job.target == target]
    if group := resolve(word, [job.group for job in here], vpc):
        # A group that was restored and then deleted again has had several ids.
        ids = {group.id}
        for job in here:
            if job.undo_result.restored_as in ids:
                ids.add(job.group.id)
        own = [job for job in here if job.group.id in ids]
        return next((job for job in own if not job.state.put_back), own[0])
    hint = f"`status` lists the jobs of the store {engine.store.location}; --config chooses another"
    if elsewhere := next((job.target for job in jobs if job.target != target), None):
        hint = f"there is one with --account {elsewhere.account} --region {elsewhere.region}"
    elif moved := next(_moved_to(engine, target, word), None):
        hint = f"to undo the move to it, name the group that was moved: {moved}"
    raise UsageError(f"no job has changed {word!r} in {vpc or target}; {hint}")


def _moved_to(engine: Engine, target: Target, word: str) -> Iterator[Group]:
    """After a rename, people know the group by its new name. Only recent jobs are searched."""
    jobs = engine.store.jobs(accounts=[target.account], regions=[target.region], limit=100)
    for job in _changed_a_group(jobs):
        move = job.request.move
        if move and word in (move.name, job.request.replace_with) and not job.state.put_back:
            yield job.group


def _recent(engine: Engine, where: Where, age: float, vpc: str | None) -> list[Job]:
    """The daemon's jobs that have cut traffic, newest first. The others broke nothing."""
    jobs = engine.store.jobs(
        since=engine.now() - age, accounts=where.accounts, regions=where.regions
    )
    cuts = (
        job
        for job in _changed_a_group(jobs)
        if job.request.unattended and job.plan.approval.lost
        if job.started is not None and not job.state.put_back and vpc in (None, job.group.vpc_id)
    )
    return list({job.group.id: job for job in reversed(list(cuts))}.values())[::-1]
