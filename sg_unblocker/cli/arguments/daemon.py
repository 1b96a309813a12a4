"""The commands that run the daemon, watch it and stop it."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sg_unblocker.cli import options as o
from sg_unblocker.cli.command import command
from sg_unblocker.cli.exits import Exit

app = Typer()


@command(app, changes_things=True)
def run(
    where: o.Where,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Change nothing, whatever the policy file says.")
    ] = False,
    once: Annotated[
        bool, Option("--once", help="Sweep once, see that work through, and exit.")
    ] = False,
    format: o.Format = "text",
) -> Exit:
    """Run the daemon. It only reports until the policy file sets daemon.dry_run to false."""
    from sg_unblocker.cli.run import run_daemon

    return run_daemon(where, dry_run=dry_run, once=once, format=format)


@command(app)
def status(
    where: o.Where,
    group: Annotated[
        str | None, Argument(metavar="GROUP", help="Show this group's jobs, with their journals.")
    ] = None,
    resource: Annotated[
        str | None,
        Option(metavar="ID", help="Show the jobs that affected this instance, ENI or the like."),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DURATION", help="Only jobs active this recently, such as 2h.")
    ] = None,
    limit: Annotated[
        int, Option(min=0, metavar="N", help="The most jobs to show; 0 for all.")
    ] = 100,
    format: Annotated[
        Literal["table", "json", "csv"], Option(help="How to print the jobs.")
    ] = "table",
) -> Exit:
    """List jobs: who asked, what was done, and how to undo it. Newest first."""
    from sg_unblocker.cli.status import show_status

    return show_status(where, group, resource, since, limit, format)


@command(app, changes_things=True)
def pause(
    where: o.Where,
    reason: Annotated[str, Option(metavar="TEXT", help="Shown in `status` and the notice.")] = "",
    format: o.Format = "text",
) -> Exit:
    """Stop every daemon on this store from going forward. Undos and commands still run."""
    from sg_unblocker.cli.pause import pause_daemon

    return pause_daemon(where, reason, format)


@command(app, changes_things=True)
def resume(
    where: o.Where,
    reason: Annotated[str, Option(metavar="TEXT", help="Shown in the notice.")] = "",
    format: o.Format = "text",
) -> Exit:
    """Let the daemons go on after `pause`."""
    from sg_unblocker.cli.pause import resume_daemon

    return resume_daemon(where, reason, format)
