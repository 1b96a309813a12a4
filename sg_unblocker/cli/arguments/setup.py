"""The commands for trying it and setting it up."""

from typing import Annotated, Literal

from typer import Option, Typer

from sg_unblocker.cli import options as o
from sg_unblocker.cli.command import command
from sg_unblocker.cli.exits import Exit

app = Typer()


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
