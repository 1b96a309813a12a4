"""Logs on stderr: JSON, unless a person is watching."""

import logging
import os
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sg_unblocker.report.safe import printable

log = structlog.get_logger()


def configure_logging() -> None:
    renderers: list[Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    if sys.stderr.isatty():
        console = structlog.dev.ConsoleRenderer(
            colors=not os.environ.get("NO_COLOR"),
            pad_event_to=20,
            sort_keys=False,
            # The fancier formatters print local variables, which may hold secrets.
            exception_formatter=structlog.dev.plain_traceback,
        )
        renderers = [_printable, console]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            *renderers,
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # It warns in plain text whenever a tick is late.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def _printable(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    return {key: printable(it) if isinstance(it, str) else it for key, it in event.items()}
