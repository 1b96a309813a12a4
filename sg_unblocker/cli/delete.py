"""`plan` and `delete`."""

from collections.abc import Iterator
from contextlib import contextmanager

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, seconds, target_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.groups import no_such_name, parse_groups, resolve
from sg_unblocker.cli.options import Selection, Where
from sg_unblocker.cli.progress import watch
from sg_unblocker.engine import attended
from sg_unblocker.engine.attended import Preview
from sg_unblocker.engine.context import Engine
from sg_unblocker.model import phrases, tags
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.job import JobState, Mode, Request, Trigger
from sg_unblocker.model.network import GROUP_ID, Group, Target
from sg_unblocker.model.plan import Plan
from sg_unblocker.report.job_text import outcomes
from sg_unblocker.report.plan_json import plan_json
from sg_unblocker.report.plan_text import plan_text


def show_plan(where: Where, selection: Selection, format: str) -> Exit:
    with _previewed(where, selection) as (_, preview):
        if format == "json":
            terminal.show_json(plan_json(preview.plan))
        else:
            terminal.show(plan_text(preview.plan))
        return Exit.REFUSED if preview.plan.refused else Exit.DONE


def delete_groups(where: Where, selection: Selection, *, yes: bool, timeout: str | None) -> Exit:
    patience = None if timeout is None else seconds("--timeout", timeout)
    if not yes:
        terminal.require_terminal()
    with _previewed(where, selection) as (engine, preview):
        terminal.show(plan_text(preview.plan))
        if preview.fresh.refused:
            terminal.say("Nothing was changed.")
            return Exit.REFUSED
        count = len(preview.fresh.groups) + len(preview.resumed)
        if not count:
            return Exit.DONE
        if not yes and not terminal.agrees(_question(count, preview.plan)):
            return Exit.REFUSED
        jobs = attended.start_delete(engine, preview)
        jobs = watch(engine, jobs, patience, preview.snapshot)
        terminal.show(outcomes(jobs))
        return exit_for(jobs)


def _question(count: int, plan: Plan) -> str:
    """Repeats the stakes, since a long plan scrolls them off the screen."""
    question = f"Delete {phrases.count(count, 'group')}"
    if any(change.lost for change in plan.traffic):
        question += ", and cut the traffic listed above"
    if any(change.gained for change in plan.traffic):
        question += ", and allow the new traffic"
    return f"{question}?"


@contextmanager
def _previewed(where: Where, selection: Selection) -> Iterator[tuple[Engine, Preview]]:
    _check(selection)
    replacements = [] if selection.replace_with is None else [selection.replace_with]
    where, words = parse_groups(where, [*selection.groups, *replacements], selection.vpc)
    with connected(where) as engine:
        target = target_of(where, engine.aws)
        groups = ec2.groups(Reader(engine.aws, target))
        if selection.every:
            ids = _all_in_vpc(engine, target, groups, selection.vpc)
        else:
            named = words[: len(selection.groups)]
            ids = [_id_of(engine, target, groups, word, selection.vpc) for word in named]
        mode, other = Mode.KEEP if selection.keep_traffic else Mode.CUT, ""
        if replacements:
            mode, other = Mode.REPLACE, _id_of(engine, target, groups, words[-1], selection.vpc)
        requests = [
            Request(
                group_id,
                Trigger.CLI,
                engine.aws.principal,
                mode,
                other,
                selection.ignore_latent,
                selection.allow_unchecked,
            )
            for group_id in dict.fromkeys(ids)
            if not (selection.every and group_id == other)
        ]
        preview = attended.preview(engine, target, requests, groups)
        for job in preview.resumed:
            terminal.say(f"{job.group} has an open job ({job.state}), which `delete` resumes.")
        if not requests:
            terminal.say(f"{selection.vpc} has no groups to delete in {target}.")
        yield engine, preview


def _check(selection: Selection) -> None:
    if selection.every and (selection.groups or not selection.vpc):
        raise UsageError("--all goes with --vpc ID, and with no GROUP")
    if not selection.every and not selection.groups:
        raise UsageError("name at least one GROUP, or pass --vpc ID --all")
    if selection.keep_traffic and selection.replace_with is not None:
        raise UsageError("pass either --keep-traffic or --replace-with, not both")


def _id_of(engine: Engine, target: Target, groups: list[Group], word: str, vpc: str | None) -> str:
    if group := resolve(word, groups, vpc):
        return group.id
    if GROUP_ID.fullmatch(word):
        return word
    # A name that we deleted is "already gone". Any other is more likely a slip.
    jobs = (job for job in engine.store.jobs(group=word) if job.target == target)
    ours = [job.group for job in jobs if job.state.open or job.state is JobState.DELETED]
    if group := resolve(word, ours, vpc):
        return group.id
    raise no_such_name(word, groups, target, vpc)


def _all_in_vpc(engine: Engine, target: Target, groups: list[Group], vpc: str | None) -> list[str]:
    under_way = attended.open_jobs(engine, target).values()
    # The placeholders of a job that is being resumed are part of that job.
    batches = {job.batch for job in under_way}
    return [
        group.id
        for group in (*groups, *(job.group for job in under_way))
        if group.vpc_id == vpc
        and not group.is_default
        and group.tags.get(tags.BATCH) not in batches
    ]
