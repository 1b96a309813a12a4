"""The commands that work on groups which a person names."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sg_unblocker.cli import options as o
from sg_unblocker.cli.command import command
from sg_unblocker.cli.exits import Exit

app = Typer()


@command(app)
def plan(
    where: o.Where,
    selection: o.Selection,
    format: Annotated[Literal["text", "json"], Option(help="How to print the plan.")] = "text",
    save: o.Save = None,
) -> Exit:
    """Show who holds a group, the steps, and the traffic lost. Changes nothing."""
    from sg_unblocker.cli.delete import show_plan

    return show_plan(where, selection, format, save)


@command(app, changes_things=True)
def delete(
    where: o.Where,
    selection: o.Selection,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    timeout: o.Timeout = None,
    reason: o.Reason = "",
    format: o.Format = "text",
) -> Exit:
    """Free a group from all that holds it, and delete it. Shows the plan and asks first."""
    from sg_unblocker.cli.delete import delete_groups, show_plan

    if dry_run:
        return show_plan(where, selection, format)
    return delete_groups(where, selection, yes=yes, timeout=timeout, reason=reason, format=format)


@command(app, changes_things=True)
def move(
    where: o.Where,
    group: Annotated[str, Argument(metavar="GROUP", help="Its id, ARN or name.")],
    to: Annotated[
        str,
        Option(metavar="OTHER", help="An existing group, or the name of a copy to be created."),
    ],
    vpc: o.Vpc = None,
    copy_rules: Annotated[
        bool, Option("--copy-rules", help="Add to an existing OTHER the rules that it lacks.")
    ] = False,
    redeploy: Annotated[
        bool, Option("--redeploy", help="Move ECS services too, which replaces their tasks.")
    ] = False,
    description: Annotated[
        str | None, Option(metavar="TEXT", help="For a new OTHER. Default: GROUP's.")
    ] = None,
    allow_unchecked: o.AllowUnchecked = False,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    timeout: o.Timeout = None,
    reason: o.Reason = "",
    format: o.Format = "text",
) -> Exit:
    """Rename a group with no flow dropped, or merge it into another."""
    from sg_unblocker.cli.move import MoveOptions, move_group

    options = MoveOptions(to, vpc, copy_rules, redeploy, description, allow_unchecked, reason)
    return move_group(
        where, group, options, yes=yes, dry_run=dry_run, timeout=timeout, format=format
    )


@command(app, changes_things=True)
def restore(
    where: o.Where,
    groups: o.Groups = None,
    since: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="Undo every job by which the daemon has cut traffic this recently.",
        ),
    ] = None,
    vpc: o.Vpc = None,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    timeout: o.Timeout = None,
    reason: o.Reason = "",
    format: o.Format = "text",
) -> Exit:
    """Undo a group's last job. A deleted group comes back with a new id."""
    from sg_unblocker.cli.restore import restore_groups

    return restore_groups(
        where,
        groups or [],
        vpc,
        since=since,
        yes=yes,
        dry_run=dry_run,
        timeout=timeout,
        reason=reason,
        format=format,
    )
