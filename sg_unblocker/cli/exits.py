"""Exit codes, and the one place where an error becomes a line."""

import sys
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import wraps
from typing import ParamSpec

import typer

from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.report.safe import printable

P = ParamSpec("P")


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    USAGE = 2
    REFUSED = 3
    WAITING = 4


def exit_for(jobs: Iterable[Job]) -> Exit:
    """The worst outcome among jobs that were meant to delete."""
    states = {job.state for job in jobs}
    if any(state.undone for state in states):
        return Exit.ERROR
    if any(state.open for state in states):
        return Exit.WAITING
    return Exit.REFUSED if JobState.REFUSED in states else Exit.DONE


def exits(command: Callable[P, Exit]) -> Callable[P, None]:
    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            code = command(*args, **kwargs)
        except UnblockerError as error:
            print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
            code = Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR
        # Typer ends quietly on a closed pipe; the interpreter's own last flush would not.
        sys.stdout.flush()
        raise typer.Exit(code)

    return run
