"""Logs on stderr: JSON, unless a person is watching."""

import logging
import os
import sys
from functools import partial

import structlog
from structlog.dev import ConsoleRenderer
from structlog.typing import EventDict, Processor, WrappedLogger

from sg_unblocker.report.safe import printable

log = structlog.get_logger()


def configure_logging() -> None:
    renderers: list[Processor] = [
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    if sys.stderr.isatty():
        console = ConsoleRenderer(
            colors=not os.environ.get("NO_COLOR"),
            pad_event_to=12,
            sort_keys=False,
            # The fancier formatters print local variables, which may hold secrets.
            exception_formatter=structlog.dev.plain_traceback,
        )
        renderers = [
            structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=True),
            partial(_for_people, console),
        ]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            *renderers,
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # It warns in plain text whenever a tick is late.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def _for_people(
    render: ConsoleRenderer, logger: WrappedLogger, method: str, event: EventDict
) -> str:
    """One line for the event, and one more for each detail and for the command to copy."""
    extra = filter(None, (*event.pop("details", ()), event.pop("command", "")))
    fields = {key: printable(it) if isinstance(it, str) else it for key, it in event.items()}
    return "\n    ".join((render(logger, method, fields), *map(printable, extra)))
