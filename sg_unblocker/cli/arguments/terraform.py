"""The commands for a Terraform run that hangs, or would."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from sg_unblocker.cli import options as o
from sg_unblocker.cli.command import command
from sg_unblocker.cli.exits import Exit

app = Typer()


@command(app, changes_things=True, runs_another=True)
def wrap(
    where: o.Where,
    program: Annotated[
        list[str],
        Argument(metavar="-- COMMAND...", help="Such as: terraform destroy", show_default=False),
    ],
    live: Annotated[
        Literal["report", "keep", "replace", "cut"],
        Option(
            help="If a stalled group has live holders: only name them, swap in a mirror, swap in "
            "the group that replaces it, or cut their traffic."
        ),
    ] = "report",
    after: Annotated[
        str, Option(metavar="DURATION", help="A delete that has run this long is a stall.")
    ] = "3s",
    detached_enis: o.DetachedEnis = False,
    ignore_latent: o.IgnoreLatent = False,
    allow_unchecked: o.AllowUnchecked = False,
    reason: o.Reason = "",
) -> int:
    """Run Terraform, and end its hangs. Also for OpenTofu and Terragrunt."""
    from sg_unblocker.cli.wrap import wrap
    from sg_unblocker.model.request import Request, Trigger

    terms = Request(
        "",
        Trigger.WRAP,
        ignore_latent=ignore_latent,
        allow_unchecked=allow_unchecked,
        detached_enis=detached_enis,
        reason=reason,
    )
    return wrap(where, program, terms, live, after)


@command(app, changes_things=True)
def clear(
    where: o.Where,
    id: Annotated[str, Argument(metavar="VPC|SUBNET", help="Its id.", show_default=False)],
    exclude: Annotated[
        list[str] | None, Option(metavar="GROUP", help="Keep this group. May be repeated.")
    ] = None,
    detached_enis: o.DetachedEnis = False,
    ignore_latent: o.IgnoreLatent = False,
    allow_unchecked: o.AllowUnchecked = False,
    if_exists: Annotated[
        bool, Option("--if-exists", help="Take one that is not in this account and region as gone.")
    ] = False,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    timeout: o.Timeout = None,
    reason: o.Reason = "",
    format: o.Format = "text",
) -> Exit:
    """Remove what is dead from a VPC or subnet. Names all that still blocks its deletion."""
    from sg_unblocker.cli.clear import ClearOptions, clear
    from sg_unblocker.model.request import Request

    terms = Request(
        id,
        ignore_latent=ignore_latent,
        allow_unchecked=allow_unchecked,
        detached_enis=detached_enis,
        reason=reason,
    )
    options = ClearOptions(
        exclude=exclude or (),
        if_exists=if_exists,
        yes=yes,
        dry_run=dry_run,
        timeout=timeout,
        format=format,
    )
    return clear(where, id, terms, options)


@command(app)
def check_plan(
    where: o.Where,
    file: Annotated[
        str,
        Argument(metavar="FILE", help="The output of `terraform show -json PLAN`, or - for stdin."),
    ],
    format: Annotated[Literal["text", "json"], Option(help="How to print the findings.")] = "text",
) -> Exit:
    """Say what in a Terraform or OpenTofu plan will hang or fail."""
    from sg_unblocker.cli.check_plan import check_plan_file

    return check_plan_file(where, file, format)
