"""What the two stores share: the format's version, records as JSON, and how failures read."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, Discriminator, TypeAdapter

from sg_unblocker.model.clock import DAY
from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.request import Attempt
from sg_unblocker.model.steps import Step
from sg_unblocker.state.migrations import MIGRATIONS, upgraded

FORMAT_VERSION = len(MIGRATIONS) + 1
# How a record in the current format starts. Those need no second parse.
_CURRENT = b'{"format":%d,' % FORMAT_VERSION

# A stall may reach back twice `triggers.stalled.max_age`, which is at most a day.
KEEP_ATTEMPTS = 2 * int(DAY)

Record = TypeVar("Record", Job, Entry, Attempt)


class Unusable(Exception):
    """What is wrong with a store. The store adds its name, with `failure`."""


def failure(store: str, cause: object) -> StoreError:
    return StoreError(f"the store {store} cannot be used: {cause}")


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise Unusable(
            f"it has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade sg-unblocker"
        )


_KINDS_OF_STEP = [kind for it in Step.__subclasses__() for kind in (it, *it.__subclasses__())]
_ANY_STEP: Any = Annotated[reduce(or_, _KINDS_OF_STEP), Discriminator("action")]


@dataclass(frozen=True)
class _TaggedEntry(Entry):
    step: _ANY_STEP = field()


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    """Built on first use, since most commands need only some."""
    stored: Any = {"Job": Job, "Entry": _TaggedEntry, "Attempt": Attempt}[name]
    # pydantic takes a config for a union, but not for a bare dataclass.
    return TypeAdapter(stored | None, config=ConfigDict(ser_json_inf_nan="constants"))


def encode(record: Job | Entry | Attempt) -> bytes:
    adapter = _adapter(type(record).__name__)
    stored = _TaggedEntry(**vars(record)) if isinstance(record, Entry) else record
    try:
        body = adapter.dump_json(stored, warnings=False)
        adapter.validate_json(body)  # One unreadable record would stop every later sweep.
    except ValueError as error:
        raise Unusable(f"a record could not be read back, so was not stored: {error}") from error
    return _CURRENT + body[1:]


def decode(kind: type[Record], key: str, body: bytes | str) -> Record:
    try:
        body = body.encode() if isinstance(body, str) else body
        if not body.startswith(_CURRENT):
            record = json.loads(body)
            check_version(record.get("format", 1))
            body = json.dumps(upgraded(kind.__name__.lower(), record))
        return kind(**vars(_adapter(kind.__name__).validate_json(body)))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise damaged(kind, key) from error


def damaged(kind: type, key: str) -> Unusable:
    return Unusable(
        f"its {kind.__name__.lower()} {key} is damaged, or from a newer release; "
        "upgrade sg-unblocker, or put back a backup of the store"
    )


def by_job(job_ids: Iterable[str], entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    journals: dict[str, list[Entry]] = {job_id: [] for job_id in job_ids}
    for entry in sorted(entries, key=lambda entry: entry.id):
        for job_id in journals.keys() & entry.job_ids:
            journals[job_id].append(entry)
    return journals
