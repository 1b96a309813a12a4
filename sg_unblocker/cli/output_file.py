"""`--output`: a report replaces the last one whole, or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from os import W_OK, access
from pathlib import Path
from typing import TextIO

from sg_unblocker.model.errors import UnblockerError, UsageError
from sg_unblocker.model.ids import new_id


@contextmanager
def replacing(output: Path) -> Iterator[TextIO]:
    """Fails at once if the file cannot be written, and replaces it only with a whole report."""
    with _explained(output, UsageError):
        path = output.resolve()
        if path.exists() and not (path.is_file() and access(path, W_OK)):
            raise UsageError(f"cannot write {output}: it is not a writable file")
        draft = path.with_name(f".audit-{new_id()}.tmp")
        draft.touch(exist_ok=False)
        draft.unlink()
    report = StringIO()
    yield report
    try:
        with _explained(output, UnblockerError):
            draft.touch(exist_ok=False)
            if path.exists():
                shutil.copymode(path, draft)
            draft.write_text(report.getvalue(), encoding="utf-8", newline="")
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(output: Path, kind: type[UnblockerError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {output}: {error.strerror}") from None
