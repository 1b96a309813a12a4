"""The commands for a reviewed clean-up of whole accounts."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sg_unblocker.cli import options as o
from sg_unblocker.cli.command import command
from sg_unblocker.cli.exits import Exit

app = Typer()


@command(app)
def audit(
    where: o.Where,
    vpc: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this VPC's groups. May be repeated.")
    ] = None,
    verdict: Annotated[
        list[str] | None,
        Option(
            metavar="WORD",
            help="Only these: unused, rules-or-leftovers, live, latent-only, protected, "
            "not-ours, default or unknown. May be repeated.",
        ),
    ] = None,
    tag: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Only groups with this tag, or KEY. May be repeated."),
    ] = None,
    format: Annotated[
        Literal["table", "json", "csv", "html"] | None,
        Option(help="How to write the report. Default: by the suffix of --output, or table."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write it here, not to stdout.")
    ] = None,
    save: o.Save = None,
) -> Exit:
    """Report on every group, and what deleting it would take. Changes nothing."""
    from sg_unblocker.cli.audit import run_audit

    return run_audit(where, vpc or [], verdict or [], tag or [], format, output, save)


@command(app, changes_things=True)
def apply(
    where: o.Where,
    file: Annotated[
        Path, Argument(metavar="FILE", help="A plan from `plan --save` or `audit --save`.")
    ],
    dry_run: o.DryRun = False,
    timeout: o.Timeout = None,
    reason: o.Reason = "",
    format: o.Format = "text",
    yes: Annotated[
        bool, Option("--yes", "-y", help="Not needed: the file is the approval.")
    ] = False,
) -> Exit:
    """Carry out a saved plan, without asking. Refuses the groups that have changed since."""
    from sg_unblocker.cli.apply import apply_plan

    return apply_plan(where, file, dry_run=dry_run, timeout=timeout, reason=reason, format=format)
