"""The store for one machine."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from pathlib import Path

from sg_unblocker.aws.batching import chunks
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Attempt
from sg_unblocker.state.codec import KEEP_ATTEMPTS, Record, by_job, decode, encode
from sg_unblocker.state.sqlite_file import SqliteFile
from sg_unblocker.state.store import Flag

# A list, given as one JSON parameter.
ANY = "(SELECT value FROM json_each(?))"
FORGET_AT_ONCE = 1000


class SqliteStore:
    """See `Store` for what each method promises."""

    def __init__(self, path: Path | str) -> None:
        self._file = SqliteFile(Path(path))

    @property
    def id(self) -> str:
        return self._file.id

    @property
    def location(self) -> str:
        return str(self._file.path)

    def save(self, *jobs: Job) -> None:
        with self._file.writing() as db:
            db.executemany(
                "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(_job_row, jobs)
            )

    def by_id(self, job_ids: Iterable[str]) -> list[Job]:
        rows = "jobs JOIN (SELECT key, value FROM json_each(?)) ON id = value ORDER BY key"
        return self._select(Job, rows, json.dumps(list(job_ids)))

    def tracked(self, target: Target) -> list[Job]:
        rows = "jobs WHERE account = ? AND region = ? AND tracked ORDER BY id"
        return self._select(Job, rows, target.account, target.region)

    def open_targets(self) -> set[Target]:
        with self._file.reading() as db:
            rows = db.execute("SELECT DISTINCT account, region FROM jobs WHERE open")
            return {Target(*row) for row in rows}

    def jobs(
        self,
        *,
        group: str | None = None,
        resource: str | None = None,
        since: float = 0,
        accounts: Collection[str] = (),
        regions: Collection[str] = (),
        limit: int | None = None,
    ) -> list[Job]:
        conditions: dict[str, tuple[object, ...]] = {"TRUE": ()}
        if group is not None:
            conditions["(group_id = ? OR group_name = ?)"] = (group, group)
        if resource is not None:
            conditions["id IN (SELECT job_id FROM links WHERE resource = ?)"] = (resource,)
        if since:
            # As a subquery, or SQLite walks every job to save itself the sort.
            conditions["id IN (SELECT id FROM jobs WHERE updated >= ?)"] = (since,)
        for column, wanted in ("account", accounts), ("region", regions):
            if wanted:
                conditions[f"{column} IN {ANY}"] = (json.dumps(list(wanted)),)
        rows = f"jobs WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?"
        return self._select(Job, rows, *chain(*conditions.values()), -1 if limit is None else limit)

    def related(self, group_ids: Iterable[str], resources: Iterable[str]) -> list[Job]:
        linked = f"SELECT job_id FROM links WHERE resource IN {ANY}"
        rows = f"jobs WHERE group_id IN {ANY} OR id IN ({linked})"
        return self._select(Job, rows, json.dumps(list(group_ids)), json.dumps(list(resources)))

    def forget(self, before: float, expired: Callable[[Job], bool]) -> int:
        old, count = "jobs WHERE updated < ?", 0
        with self._file.reading() as db:
            found = [row[0] for row in db.execute(f"SELECT id FROM {old}", (before,))]
        # In parts, so that no other process waits long for the file.
        for some in chunks(found, FORGET_AT_ONCE):
            if not (going := [job.id for job in self.by_id(some) if expired(job)]):
                continue
            with self._file.writing() as db:
                # One of them may have been taken up again since.
                query = f"SELECT id FROM {old} AND id IN {ANY}"
                going = [row[0] for row in db.execute(query, (before, json.dumps(going)))]
                ids = (json.dumps(going),)
                own = f"SELECT entry_id FROM journals WHERE job_id IN {ANY}"
                shared = f"SELECT 1 FROM journals WHERE entry_id = id AND job_id NOT IN {ANY}"
                db.execute(
                    f"DELETE FROM entries WHERE id IN ({own}) AND NOT EXISTS ({shared})", ids * 2
                )
                for table, column in ("journals", "job_id"), ("links", "job_id"), ("jobs", "id"):
                    db.execute(f"DELETE FROM {table} WHERE {column} IN {ANY}", ids)
            count += len(going)
        return count

    def link(self, affected: Mapping[str, Iterable[str]]) -> None:
        rows = [(resource, job_id) for job_id in affected for resource in affected[job_id]]
        with self._file.writing() as db:
            db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?)", rows)

    def started(self, target: Target, since: float) -> list[Job]:
        rows = "jobs WHERE account = ? AND region = ? AND started >= ? ORDER BY id"
        return self._select(Job, rows, target.account, target.region, since)

    def record(self, entry: Entry) -> None:
        with self._file.writing() as db:
            db.execute(
                "REPLACE INTO entries VALUES (?, ?, ?, ?, ?)",
                (entry.id, str(entry.target), entry.holder_key, entry.at, encode(entry).decode()),
            )
            db.executemany(
                "INSERT OR IGNORE INTO journals VALUES (?, ?)",
                [(job_id, entry.id) for job_id in entry.job_ids],
            )

    def journals(self, job_ids: Iterable[str]) -> dict[str, list[Entry]]:
        wanted = list(job_ids)
        rows = f"entries WHERE id IN (SELECT entry_id FROM journals WHERE job_id IN {ANY})"
        return by_job(wanted, self._select(Entry, rows, json.dumps(wanted)))

    def edits(self, target: Target, holder_key: str, since: float) -> list[Entry]:
        rows = "entries WHERE target = ? AND holder = ? AND at >= ? ORDER BY id"
        return self._select(Entry, rows, str(target), holder_key, since)

    def add_attempt(self, attempt: Attempt) -> None:
        target = str(attempt.target)
        # An event dated in the future must not prune the real ones.
        stale = min(attempt.at, time.time()) - KEEP_ATTEMPTS
        with self._file.writing() as db:
            db.execute("DELETE FROM attempts WHERE target = ? AND at < ?", (target, stale))
            db.execute(
                "INSERT OR IGNORE INTO attempts VALUES (?, ?, ?, ?)",
                (attempt.event_id, target, attempt.at, encode(attempt).decode()),
            )

    def attempts(self, target: Target, since: float) -> list[Attempt]:
        rows = "attempts WHERE target = ? AND at >= ? ORDER BY at, id"
        return self._select(Attempt, rows, str(target), since)

    def first_time(self, key: str, now: float, remember_for: float) -> bool:
        with self._file.writing() as db:
            db.execute("DELETE FROM seen WHERE until <= ?", (now,))
            too_late = now + remember_for + CLOCK_SKEW
            db.execute("DELETE FROM seen WHERE key = ? AND until > ?", (key, too_late))
            added = db.execute(
                "INSERT OR IGNORE INTO seen VALUES (?, ?)", (key, now + remember_for)
            )
            return added.rowcount > 0

    def set_flag(self, kind: str, name: str, value: str, now: float) -> None:
        self._changes("REPLACE INTO flags VALUES (?, ?, ?, ?)", (kind, name, value, now))

    def clear_flag(self, kind: str, name: str) -> None:
        self._changes("DELETE FROM flags WHERE kind = ? AND name = ?", (kind, name))

    def flags(self, kind: str) -> dict[str, Flag]:
        with self._file.reading() as db:
            rows = db.execute("SELECT name, value, at FROM flags WHERE kind = ?", (kind,))
            return {name: Flag(value, at) for name, value, at in rows}

    def acquire(self, lease: str, owner: str, now: float, ttl: float) -> bool:
        return self._changes(
            "INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT (target)"
            " DO UPDATE SET owner = excluded.owner, until = excluded.until"
            " WHERE owner = excluded.owner OR until <= ? OR until > ?",
            (lease, owner, now + ttl, now, now + ttl + CLOCK_SKEW),
        )

    def renew(self, lease: str, owner: str, now: float, ttl: float) -> bool:
        return self._changes(
            "UPDATE leases SET until = ? WHERE target = ? AND owner = ?", (now + ttl, lease, owner)
        )

    def release(self, lease: str, owner: str) -> None:
        self._changes("DELETE FROM leases WHERE target = ? AND owner = ?", (lease, owner))

    def close(self) -> None:
        self._file.close()

    def _select(self, kind: type[Record], rows: str, *values: object) -> list[Record]:
        with self._file.reading() as db:
            found = db.execute(f"SELECT id, body FROM {rows}", values).fetchall()
        with self._file.translated():
            return [decode(kind, key, body) for key, body in found]

    def _changes(self, statement: str, values: tuple[object, ...]) -> bool:
        with self._file.writing() as db:
            return db.execute(statement, values).rowcount > 0


def _job_row(job: Job) -> tuple[object, ...]:
    return (
        job.id,
        job.target.account,
        job.target.region,
        job.subject.id,
        job.subject.name,
        job.state.open,
        job.tracked,
        job.started,
        job.updated,
        encode(job).decode(),
    )
