"""`move`."""

from collections.abc import Sequence
from dataclasses import dataclass

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.cli import terminal
from sg_unblocker.cli.connect import connected, optional_seconds, target_of
from sg_unblocker.cli.exits import Exit, exit_for
from sg_unblocker.cli.groups import no_such_name, parse_groups, resolve
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.progress import watch
from sg_unblocker.cli.result import Result
from sg_unblocker.engine import attended
from sg_unblocker.engine.attended import Preview
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.network import GROUP_ID, Group, new_group_ref
from sg_unblocker.model.request import Mode, Move, Request
from sg_unblocker.report.move import move_json, move_text


@dataclass(frozen=True)
class MoveOptions:
    to: str
    vpc: str | None
    copy_rules: bool
    redeploy: bool
    description: str | None
    allow_unchecked: bool
    reason: str


def move_group(
    where: Where,
    word: str,
    options: MoveOptions,
    *,
    yes: bool,
    dry_run: bool,
    timeout: str | None,
    format: str,
) -> Exit:
    patience = optional_seconds("--timeout", timeout)
    if not (yes or dry_run):
        terminal.require_terminal()
    where, (word, other) = parse_groups(where, [word, options.to], options.vpc)
    with connected(where) as engine:
        target = target_of(where, engine.aws)
        groups = ec2.groups(Reader(engine.aws, target))
        if not (group := resolve(word, groups, options.vpc)):
            raise no_such_name(word, groups, target, options.vpc)
        request = _request(engine, group, other, groups, options)
        job = attended.open_jobs(engine, target).get(group.id)
        # After a crash, the job may not know the id of the group that it has created.
        if job and job.request.move and job.request.move.name.lower() == other.lower():
            request = job.request
        preview = attended.preview(engine, target, [request], groups)
        for job in preview.resumed:
            goes_on = "finishes that" if job.state.undoing else "resumes it, on its own terms"
            terminal.say(f"{job.subject} has an open job ({job.state.shown}); `move` {goes_on}.")
        result, plan = Result(engine, where, format), move_json(preview.plan)
        if dry_run and format == "json":
            terminal.show_json(plan)
        else:
            result.show(move_text(preview.plan))
        if dry_run:
            return Exit.REFUSED if preview.plan.refused else Exit.DONE
        if code := _reason_to_stop(preview, yes):
            return result.end(code, plan=plan)
        if not (preview.plan.steps or preview.resumed):
            return result.end(Exit.DONE, plan=plan)
        jobs = attended.start(engine, preview)
        # While a person was thinking, anything may have changed.
        unchanged = yes and not preview.resumed
        jobs = watch(engine, jobs, patience, preview.snapshot if unchanged else None)
        return result.end(exit_for(jobs), jobs, plan=plan)


def _request(
    engine: Engine, group: Group, word: str, groups: Sequence[Group], options: MoveOptions
) -> Request:
    by_id = GROUP_ID.fullmatch(word)
    # A name means a group of the same VPC, since each VPC has names of its own.
    other = resolve(word, groups, None if by_id else group.vpc_id)
    if other and options.description not in (None, other.description):
        raise UsageError(f"{other} exists, and AWS cannot change a group's description")
    if other or by_id:
        target = other.id if other else word
        earlier = (job.request for job in engine.store.jobs(group=group.id))
        renames = any(it.move and it.move.renames and it.replace_with == target for it in earlier)
        move = Move(copy_rules=options.copy_rules, redeploy=options.redeploy, renames=renames)
    else:
        target = new_group_ref(group.vpc_id, word)
        description = group.description if options.description is None else options.description
        move = Move(word, description, copy_rules=True, redeploy=options.redeploy, renames=True)
    return Request(
        group.id,
        asked_by=engine.aws.principal,
        mode=Mode.REPLACE,
        replace_with=target,
        allow_unchecked=options.allow_unchecked,
        reason=options.reason,
        move=move,
    )


def _reason_to_stop(preview: Preview, yes: bool) -> Exit | None:
    plan = preview.plan
    if preview.fresh.refused:
        terminal.say("Nothing was changed.")
        return Exit.REFUSED
    if not (plan.steps or preview.resumed):
        return Exit.WAITING if any(verdict.left for verdict in plan.groups) else None
    cuts = ", and cut the traffic listed above" if any(it.lost for it in plan.traffic) else ""
    opens = ", and allow the new traffic" if any(it.gained for it in plan.traffic) else ""
    return None if yes or terminal.agrees(f"Move it{cuts}{opens}?") else Exit.REFUSED
