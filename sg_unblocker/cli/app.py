"""The program: its commands, grouped by the user's job."""

from typing import Annotated, Any

from typer import Exit as Quit
from typer import Option, Typer
from typer.core import TyperGroup
from typer.main import get_group

from sg_unblocker.cli.arguments import cleanup, daemon, groups, setup, terraform

JOBS = {
    "Leave it to the daemon": daemon.app,
    "Finish a stuck destroy": terraform.app,
    "Delete or rename a group": groups.app,
    "Clean up accounts": cleanup.app,
    "Set up": setup.app,
}
LONGEST_SUMMARY = 64


class _ByJob(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # The AWS CLI takes --region and --profile before its command, so people try that here.
        option = args[0].partition("=")[0] if args else ""
        if name := next((word for word in args if word in self.commands), None):
            theirs = (it for param in self.commands[name].params for it in param.opts)
            if option.startswith("-") and option in theirs:
                ctx.fail(f"put {option} after the command: sg-unblocker {name} {option} ...")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, part in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [
                        (name.ljust(width), command.get_short_help_str(LONGEST_SUMMARY))
                        for name, command in get_group(part).commands.items()
                    ]
                )


app = Typer(
    help="Names what holds an AWS security group, frees it safely, and deletes it.",
    epilog="Exit codes: 0 done, 1 error, 2 bad usage or config, 3 refused, 4 still waiting.",
    cls=_ByJob,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # The boxed help shows each flag as if it took a <bool>.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for _part in JOBS.values():
    app.add_typer(_part)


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
