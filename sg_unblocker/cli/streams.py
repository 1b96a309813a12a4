"""stdout and stderr that never raise, so that no job stops because its output cannot be written."""

import io
import os
import sys
from typing import Any, TextIO


class _Descriptor(io.FileIO):
    """Remembers the error that lost some output."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return len(data)


def make_tolerant() -> None:
    sys.stdout, sys.stderr = _tolerant(sys.stdout), _tolerant(sys.stderr)


def stdout_error() -> OSError | None:
    """Why some of stdout was not written."""
    sys.stdout.flush()
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return raw.error if isinstance(raw, _Descriptor) else None


def _tolerant(stream: TextIO | None) -> TextIO:
    # Python gives None for a descriptor that was closed. Writes to a read-only one fail alike.
    number = stream.fileno() if stream else os.open(os.devnull, os.O_RDONLY)
    return io.TextIOWrapper(
        io.BufferedWriter(_Descriptor(number, "w", closefd=False)),
        encoding=stream.encoding if stream else "utf-8",
        # Trees and names may hold characters that the encoding lacks.
        errors="replace",
        line_buffering=True,
    )
