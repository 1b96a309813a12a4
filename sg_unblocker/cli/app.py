"""The commands. Each imports its work when it runs, so that `--help` starts at once."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer
from typer import Exit as Quit

from sg_unblocker.cli import options as o
from sg_unblocker.cli.command import command
from sg_unblocker.cli.exits import Exit

app = Typer(
    help="Names what holds an AWS security group, frees it safely, and deletes it.",
    epilog="Exit codes: 0 done, 1 error, 2 bad usage or config, 3 refused, 4 still waiting.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # The boxed help shows each flag as if it took a <bool>.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("sg-unblocker", version("sg-unblocker"))
        raise Quit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@command(app)
def plan(
    where: o.Where,
    groups: o.Groups = None,
    vpc: o.Vpc = None,
    every: o.Every = False,
    keep_traffic: o.KeepTraffic = False,
    replace_with: o.ReplaceWith = None,
    ignore_latent: o.IgnoreLatent = False,
    allow_unchecked: o.AllowUnchecked = False,
    if_exists: o.IfExists = False,
    take_over: o.TakeOver = False,
    format: Annotated[Literal["text", "json"], Option(help="How to print the plan.")] = "text",
    save: o.Save = None,
) -> Exit:
    """Show who holds a group, the steps, and the traffic lost. Changes nothing."""
    from sg_unblocker.cli.delete import show_plan

    selection = o.Selection(
        groups or [],
        vpc,
        every,
        keep_traffic,
        replace_with,
        ignore_latent,
        allow_unchecked,
        if_exists,
        take_over,
    )
    return show_plan(where, selection, format, save)


@command(app, changes_things=True)
def delete(
    where: o.Where,
    groups: o.Groups = None,
    vpc: o.Vpc = None,
    every: o.Every = False,
    keep_traffic: o.KeepTraffic = False,
    replace_with: o.ReplaceWith = None,
    ignore_latent: o.IgnoreLatent = False,
    allow_unchecked: o.AllowUnchecked = False,
    if_exists: o.IfExists = False,
    take_over: o.TakeOver = False,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    timeout: o.Timeout = None,
    reason: o.Reason = "",
    format: o.Format = "text",
) -> Exit:
    """Free a group from all that holds it, and delete it. Shows the plan and asks first."""
    from sg_unblocker.cli.delete import delete_groups, show_plan

    selection = o.Selection(
        groups or [],
        vpc,
        every,
        keep_traffic,
        replace_with,
        ignore_latent,
        allow_unchecked,
        if_exists,
        take_over,
    )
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
    """Rename a group, or merge it into another. No flow is dropped on the way."""
    from sg_unblocker.cli.move import MoveOptions, move_group

    options = MoveOptions(to, vpc, copy_rules, redeploy, description, allow_unchecked, reason)
    return move_group(
        where, group, options, yes=yes, dry_run=dry_run, timeout=timeout, format=format
    )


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
    from sg_unblocker.cli.clear import Options, clear
    from sg_unblocker.model.request import Request

    terms = Request(
        id,
        ignore_latent=ignore_latent,
        allow_unchecked=allow_unchecked,
        detached_enis=detached_enis,
        reason=reason,
    )
    options = Options(
        exclude=exclude or (),
        if_exists=if_exists,
        yes=yes,
        dry_run=dry_run,
        timeout=timeout,
        format=format,
    )
    return clear(where, id, terms, options)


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


@command(app)
def doctor(where: o.Where) -> Exit:
    """Check the policy file, access to AWS, store and queue."""
    from sg_unblocker.cli.doctor import run_doctor

    return run_doctor(where)


@command(app)
def iam_policy(
    read_only: Annotated[
        bool, Option("--read-only", help="Only what plans, audits and dry runs need.")
    ] = False,
    role: Annotated[
        Literal["both", "member", "ops"],
        Option(help="For the role in a target account, for the daemon's own role, or for both."),
    ] = "both",
    commands: Annotated[
        bool, Option("--commands", help="Add what people's commands do and the daemon never does.")
    ] = False,
    move: Annotated[
        bool, Option("--move", help="Add what `move` needs, which includes iam:PassRole.")
    ] = False,
    config: o.ConfigFile = None,
) -> Exit:
    """Print the least IAM policy for this policy file."""
    from sg_unblocker.cli.iam_policy import show_iam_policy

    return show_iam_policy(config, read_only=read_only, role=role, commands=commands, move=move)


@command(app)
def demo(
    serve: Annotated[
        bool, Option("--serve", help="Leave the sandbox up, to try the other commands on.")
    ] = False,
) -> Exit:
    """Watch the daemon untangle a VPC in the built-in sandbox. Needs no AWS account."""
    from sg_unblocker.cli.demo import run_demo

    return run_demo(serve=serve)
