"""Logs on stderr: JSON, unless a person is watching."""

import logging
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TextIO

import structlog
from structlog.dev import ConsoleRenderer
from structlog.typing import EventDict, Processor, WrappedLogger

from sg_unblocker.report.safe import printable

BACKLOG = 10_000
FLUSH_TIMEOUT = 2.0


@contextmanager
def logging_to_stderr(*, debug: bool) -> Iterator[None]:
    writer = _Writer(sys.stderr)
    structlog.configure(
        processors=[structlog.processors.add_log_level, *_renderers()],
        wrapper_class=structlog.make_filtering_bound_logger("debug" if debug else "info"),
        logger_factory=lambda: writer,
    )
    # It warns in plain text whenever a sweep is late.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    try:
        yield
    finally:
        writer.close()


def _renderers() -> list[Processor]:
    if not sys.stderr.isatty():
        return [
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ]
    console = ConsoleRenderer(
        colors=not os.environ.get("NO_COLOR"),
        pad_event_to=12,
        sort_keys=False,
        # The fancier formatters print local variables, which may hold secrets.
        exception_formatter=structlog.dev.plain_traceback,
    )
    return [
        structlog.processors.TimeStamper(fmt="%H:%M:%S", utc=True),
        partial(_for_people, console),
    ]


def _for_people(
    render: ConsoleRenderer, logger: WrappedLogger, method: str, event: EventDict
) -> str:
    """One line for the event, and one more for each detail and for the command to copy."""
    extra = filter(None, (*event.pop("details", ()), event.pop("command", "")))
    fields = {key: printable(it) if isinstance(it, str) else it for key, it in event.items()}
    return "\n    ".join((render(logger, method, fields), *map(printable, extra)))


class _Writer:
    """Writes on a thread of its own, and drops the lines that cannot be written.

    A closed pipe, a full disk or a reader that has stalled must not stop a job halfway.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def msg(self, line: str) -> None:
        if self._lines.qsize() < BACKLOG:
            self._lines.put(line)

    debug = info = warning = error = msg

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(FLUSH_TIMEOUT)

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError, ValueError):
                self._stream.write(line + "\n")
                self._stream.flush()
