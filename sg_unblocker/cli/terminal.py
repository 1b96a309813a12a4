"""Results go to stdout; questions and remarks go to stderr."""

import json
import sys
from typing import TextIO

from rich.console import Console, RenderableType
from rich.prompt import Confirm

from sg_unblocker.model.errors import UsageError
from sg_unblocker.report.lines import Lines, Part


def show(result: RenderableType) -> None:
    Console().print(result, crop=False)


def show_json(document: object, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    # Indenting takes Python's slow encoder, and only people need it.
    print(json.dumps(document, indent=2 if stream.isatty() else None), file=stream)


def say(*parts: Part, console: Console | None = None) -> None:
    line = Lines()
    line.add(*parts)
    (console or Console(stderr=True)).print(line, crop=False)


def require_terminal() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("there is no terminal to ask on; pass --yes, or --dry-run to only look")


def agrees(question: str) -> bool:
    try:
        agreed = Confirm.ask(f"\n{question}", default=False, console=Console(stderr=True))
    except (EOFError, KeyboardInterrupt):
        agreed = False
    if not agreed:
        say("Nothing was changed.")
    return agreed
