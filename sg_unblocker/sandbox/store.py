"""Frozen records in indexed tables, with a history that can be wound back.

The history gives two things at once: a refused call leaves no half-made change, and a stale read
is an ordinary read of an earlier state.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Generic, TypeVar

from sg_unblocker.sandbox.calls import AwsError, Json


@dataclass(frozen=True, kw_only=True)
class Record:
    """Anything that exists in a region. Never mutate a field: use `Store.update`."""

    missing: ClassVar[str] = "ResourceNotFoundException"
    """The error code for an unknown id."""
    missing_status: ClassVar[int] = 400

    id: str
    tags: dict[str, str] = field(default_factory=dict)

    def links(self) -> Iterable[str]:
        """The keys under which `Table.linked` finds this record."""
        return ()

    def dump(self) -> Json | None:
        """This record's entry in `Sandbox.state`, if any. `compare=False` fields stay out."""
        entry = {f.name: getattr(self, f.name) for f in fields(self) if f.compare}
        return entry | {"tags": dict(self.tags)}


@dataclass(frozen=True, kw_only=True)
class Member(Record):
    """A record that names security groups."""

    groups: frozenset[str] = frozenset()

    def links(self) -> Iterable[str]:
        return self.groups


R = TypeVar("R", bound=Record)


class Table(Generic[R]):
    """The records of one kind. Listings are copies, so a loop may change the table."""

    def __init__(self, kind: type[R]) -> None:
        self._kind = kind
        self._rows: dict[str, R] = {}
        self._index: defaultdict[str, dict[str, R]] = defaultdict(dict)

    def __getitem__(self, id: str) -> R:
        if id not in self._rows:
            kind = self._kind
            message = f"The {kind.__name__} '{id}' does not exist"
            raise AwsError(kind.missing, message, kind.missing_status)
        return self._rows[id]

    def __contains__(self, id: str) -> bool:
        return id in self._rows

    def __iter__(self) -> Iterator[R]:
        return iter(list(self._rows.values()))

    def __len__(self) -> int:
        return len(self._rows)

    def get(self, id: str) -> R | None:
        return self._rows.get(id)

    def linked(self, key: str) -> list[R]:
        return list(self._index.get(key, {}).values())

    def swap(self, old: R | None, new: R | None) -> None:
        if old:
            del self._rows[old.id]
            for key in old.links():
                self._index[key].pop(old.id, None)
        if new:
            self._rows[new.id] = new
            for key in new.links():
                self._index[key][new.id] = new


class Store:
    """`store[Kind]` reads; `put`, `update` and `remove` are the only ways to write."""

    def __init__(self) -> None:
        self._tables: dict[type[Record], Table[Any]] = {}
        self._history: list[tuple[Table[Any], Record | None, Record | None]] = []

    def __getitem__(self, kind: type[R]) -> Table[R]:
        if kind not in self._tables:
            self._tables[kind] = Table(kind)
        return self._tables[kind]

    def find(self, id: str) -> Record | None:
        """The record with this id, of whatever kind."""
        return next((table[id] for table in self._tables.values() if id in table), None)

    def records(self) -> list[Record]:
        return [record for table in self._tables.values() for record in table]

    def put(self, record: R) -> R:
        table = self[type(record)]
        self._change(table, table.get(record.id), record)
        return record

    def update(self, record: R, **changes: Any) -> R:
        """Change the record as it is now, which may be newer than the one given."""
        return self.put(replace(self[type(record)][record.id], **changes))

    def remove(self, record: Record) -> None:
        """Does nothing if the record is already gone."""
        table = self[type(record)]
        self._change(table, table.get(record.id), None)

    @property
    def version(self) -> int:
        return len(self._history)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        start = self.version
        try:
            yield
        except AwsError:
            self._undo(start)
            del self._history[start:]
            raise

    @contextmanager
    def as_of(self, version: int) -> Iterator[None]:
        """Show an earlier state, for reading only."""
        self._undo(version)
        try:
            yield
        finally:
            for table, old, new in self._history[version:]:
                table.swap(old, new)

    def _change(self, table: Table[Any], old: Record | None, new: Record | None) -> None:
        table.swap(old, new)
        self._history.append((table, old, new))

    def _undo(self, version: int) -> None:
        for table, old, new in reversed(self._history[version:]):
            table.swap(new, old)
