"""`plan` and `delete`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.cli import terminal
from sg_unblocker.cli.clear import say_if_blocked
from sg_unblocker.cli.connect import connected, optional_seconds, target_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.groups import ARN, no_such_name, parse_groups, resolve
from sg_unblocker.cli.options import Selection, Where
from sg_unblocker.cli.progress import watch
from sg_unblocker.cli.result import Result
from sg_unblocker.cli.saving import saving
from sg_unblocker.engine import attended
from sg_unblocker.engine.attended import Preview
from sg_unblocker.engine.context import Engine
from sg_unblocker.model import phrases, tags
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.job import JobState
from sg_unblocker.model.network import GROUP_ID, Group, Target
from sg_unblocker.model.request import Mode, Request, Trigger
from sg_unblocker.planning.saving import saved_groups
from sg_unblocker.report.plan_json import plan_json
from sg_unblocker.report.plan_text import plan_text
from sg_unblocker.state.store import created_link


def show_plan(where: Where, selection: Selection, format: str, save: Path | None = None) -> Exit:
    with saving(save, where) as saved, _previewed(where, selection) as (_, preview):
        if format == "json":
            terminal.show_json(plan_json(preview.plan))
        else:
            terminal.show(plan_text(preview.plan))
        # Like `delete`, it takes all of the groups that were named, or none.
        if preview.plan.refused:
            return Exit.REFUSED
        saved += saved_groups(preview.snapshot, preview.plan) if save else ()
        return Exit.DONE


def delete_groups(
    where: Where, selection: Selection, *, yes: bool, timeout: str | None, reason: str, format: str
) -> Exit:
    patience = optional_seconds("--timeout", timeout)
    if not yes:
        terminal.require_terminal()
    with _previewed(where, selection, reason) as (engine, preview):
        result, plan = Result(engine, where, format), plan_json(preview.plan)
        result.show(plan_text(preview.plan))
        if preview.fresh.refused:
            terminal.say("Nothing was changed.")
            return result.end(Exit.REFUSED, plan=plan)
        count = len(preview.fresh.groups) + len(preview.resumed)
        if not count:
            if selection.every and selection.vpc:
                say_if_blocked(engine, preview.plan.target, selection.vpc, ())
            return result.end(Exit.DONE, plan=plan)
        if not yes and not terminal.agrees(_question(count, preview)):
            return result.end(Exit.REFUSED, plan=plan)
        jobs = attended.start(engine, preview)
        # While a person was thinking, anything may have changed.
        unchanged = yes and not preview.resumed
        jobs = watch(engine, jobs, patience, preview.snapshot if unchanged else None)
        code = result.end(exit_for(jobs), jobs, plan=plan)
        if selection.every and selection.vpc:
            say_if_blocked(engine, preview.plan.target, selection.vpc, jobs)
        return code


def _question(count: int, preview: Preview) -> str:
    """Repeats the stakes, since a long plan scrolls them off the screen."""
    plan, back = preview.plan, sum(job.state.undoing for job in preview.resumed)
    if back == count:
        return f"Finish rolling back {phrases.count(back, 'group')}?"
    question = f"Delete {phrases.count(count - back, 'group')}"
    if any(change.lost for change in plan.traffic):
        question += ", and cut the traffic listed above"
    if any(change.gained for change in plan.traffic):
        question += ", and allow the new traffic"
    return f"{question}?"


@contextmanager
def _previewed(
    where: Where, selection: Selection, reason: str = ""
) -> Iterator[tuple[Engine, Preview]]:
    _check(selection)
    replacements = [] if selection.replace_with is None else [selection.replace_with]
    named = selection.groups or []
    where, words = parse_groups(where, [*named, *replacements], selection.vpc)
    with connected(where) as engine:
        target = target_of(where, engine.aws)
        groups = ec2.groups(Reader(engine.aws, target))
        if selection.every:
            ids = _all_in_vpc(engine, target, groups, selection)
        else:
            found = (_id_of(engine, target, groups, it, selection) for it in words[: len(named)])
            ids = list(filter(None, found))
        mode, other = Mode.KEEP if selection.keep_traffic else Mode.CUT, ""
        if replacements:
            mode, other = Mode.REPLACE, _replacement(target, groups, words[-1], selection.vpc)
        requests = [
            Request(
                group_id,
                Trigger.CLI,
                engine.aws.principal,
                mode,
                other,
                selection.ignore_latent,
                selection.allow_unchecked,
                take_over=selection.take_over,
                reason=reason,
            )
            for group_id in dict.fromkeys(ids)
            if not (selection.every and group_id == other)
        ]
        preview = attended.preview(engine, target, requests, groups)
        _check_gone(engine, preview, selection)
        for job in preview.resumed:
            goes_on = "finishes that, and deletes nothing" if job.state.undoing else "resumes it"
            terminal.say(f"{job.subject} has an open job ({job.state.shown}); `delete` {goes_on}.")
        if selection.every and not requests:
            terminal.say(f"{selection.vpc} has no groups to delete in {target}.")
        yield engine, preview


def _check(selection: Selection) -> None:
    if selection.every and (selection.groups or not selection.vpc):
        raise UsageError("--all goes with --vpc ID, and with no GROUP")
    if not selection.every and not selection.groups:
        raise UsageError("name at least one GROUP, or pass --vpc ID --all")
    if selection.keep_traffic and selection.replace_with is not None:
        raise UsageError("pass either --keep-traffic or --replace-with, not both")


def _id_of(
    engine: Engine, target: Target, groups: list[Group], word: str, selection: Selection
) -> str | None:
    if group := resolve(word, groups, selection.vpc) or resolve(
        word, _ours(engine, target, word), selection.vpc
    ):
        return group.id
    if GROUP_ID.fullmatch(word):
        return word
    if not selection.if_exists:
        raise no_such_name(word, groups, target, selection.vpc)
    terminal.say(f"{word!r} is already gone: {target} has no such group.")
    return None


def _replacement(target: Target, groups: list[Group], word: str, vpc: str | None) -> str:
    if group := resolve(word, groups, vpc):
        return group.id
    if GROUP_ID.fullmatch(word):
        return word
    raise no_such_name(word, groups, target, vpc)


def _ours(engine: Engine, target: Target, word: str) -> list[Group]:
    """The groups of this id or name that this store has deleted, or has an open job on."""
    jobs = (job for job in engine.store.jobs(group=word) if job.target == target)
    known = (job.subject for job in jobs if job.state.open or job.state is JobState.DELETED)
    return [subject for subject in known if isinstance(subject, Group)]


def _check_gone(engine: Engine, preview: Preview, selection: Selection) -> None:
    """An id that is not here is more likely in another account or region than gone."""
    target = preview.plan.target
    placed = {arn["id"] for word in selection.groups or () if (arn := ARN.fullmatch(word.strip()))}
    for group_id in () if selection.if_exists else preview.plan.gone:
        known = _ours(engine, target, group_id) or engine.store.related(
            [], [created_link(group_id)]
        )
        if group_id not in placed and not known:
            raise UsageError(
                f"{target} has no group {group_id}; check --region, --profile and --account, "
                "or pass --if-exists if it may be gone already"
            )


def _all_in_vpc(
    engine: Engine, target: Target, groups: list[Group], selection: Selection
) -> list[str]:
    vpc, under_way = selection.vpc, attended.open_jobs(engine, target).values()
    # A VPC keeps its default group to the end.
    if not selection.if_exists and all(group.vpc_id != vpc for group in groups):
        raise UsageError(
            f"{target} has no VPC {vpc}; check --region, --profile and --account, "
            "or pass --if-exists if it may be gone already"
        )
    resumed = [job.subject for job in under_way if isinstance(job.subject, Group)]
    # The placeholders of a job that is being resumed are part of that job.
    batches = {job.batch for job in under_way}
    return [
        group.id
        for group in (*groups, *resumed)
        if group.vpc_id == vpc
        and not group.is_default
        and group.tags.get(tags.BATCH) not in batches
    ]
