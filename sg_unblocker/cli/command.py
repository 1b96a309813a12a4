"""What every command has: the shared options, a log, and errors that become one line."""

import sys
from collections import Counter
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

import typer
from typer.core import TyperCommand

from sg_unblocker.cli import options, streams
from sg_unblocker.cli.exits import Exit
from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.report.safe import printable

Work = Callable[..., int]

# A command that takes one of these gets, in its place, the options that it is made from.
BUNDLES: dict[str, Callable[..., object]] = {
    "selection": options.Selection,
    "where": options.Where.given,
}
DEBUG = Parameter("debug", Parameter.KEYWORD_ONLY, default=False, annotation=options.Debug)


class _NoRepeats(TyperCommand):
    """Typer keeps only the last value of an option that is given twice."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} is given {times} times, and takes one value")
        return super().parse_args(ctx, args)


def command(
    app: typer.Typer, *, changes_things: bool = False, runs_another: bool = False
) -> Callable[[Work], Work]:
    """`changes_things`: the exit code is about those changes, even if the output was lost.

    `runs_another`: the options that follow its first argument are that program's.
    """

    def register(work: Work) -> Work:
        own = dict(signature(work).parameters)
        bundles = [name for name in BUNDLES if own.pop(name, None)]

        @wraps(work)
        def run(debug: bool, **given: Any) -> None:
            raise typer.Exit(_run(work, given, bundles, debug, changes_things))

        selection, where = (_options(name) if name in bundles else [] for name in BUNDLES)
        every = (*selection, *own.values(), *where, DEBUG)
        shown = Signature([it.replace(kind=it.KEYWORD_ONLY) for it in every])
        run.__signature__ = shown  # type: ignore[attr-defined]
        run.__annotations__ = {name: it.annotation for name, it in shown.parameters.items()}
        settings = {"allow_interspersed_args": not runs_another}
        app.command(cls=_NoRepeats, context_settings=settings)(run)
        return work

    return register


def _options(bundle: str) -> list[Parameter]:
    return list(signature(BUNDLES[bundle]).parameters.values())


def _run(
    work: Work, given: dict[str, Any], bundles: list[str], debug: bool, changes_things: bool
) -> int:
    from sg_unblocker.cli.logs import logging_to_stderr  # Not needed for `--help`.

    try:
        for name in bundles:
            given[name] = BUNDLES[name](*(given.pop(it.name) for it in _options(name)))
        with logging_to_stderr(debug=debug):
            code = work(**given)
    except UnblockerError as error:
        _complain(str(error))
        code = Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR
    if lost := streams.stdout_error():
        # A reader that has seen enough, such as `head`, needs no telling.
        if not isinstance(lost, BrokenPipeError):
            _complain(f"cannot write the output: {lost.strerror}")
        return code if changes_things else Exit.ERROR
    return code


def _complain(message: str) -> None:
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
