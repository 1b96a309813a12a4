"""One SQLite file: its tables, how it is opened, and its transactions."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from sg_unblocker.state.codec import FORMAT_VERSION, Unusable, check_version, failure

APPLICATION_ID = int.from_bytes(b"SGUB")
BUSY_SECONDS = 10.0

# What takes a file from each format version to the next. A blank file has version 0.
FROM_VERSION_0 = """
CREATE TABLE store (id TEXT NOT NULL);
CREATE TABLE jobs (
    id TEXT PRIMARY KEY, account TEXT NOT NULL, region TEXT NOT NULL,
    group_id TEXT NOT NULL, group_name TEXT NOT NULL, open INTEGER NOT NULL,
    tracked INTEGER NOT NULL, started REAL, updated REAL NOT NULL, body TEXT NOT NULL
);
CREATE INDEX jobs_tracked ON jobs (account, region, id) WHERE tracked;
CREATE INDEX jobs_open ON jobs (account, region) WHERE open;
CREATE INDEX jobs_started ON jobs (account, region, started);
CREATE INDEX jobs_updated ON jobs (updated, id);
CREATE INDEX jobs_group_id ON jobs (group_id);
CREATE INDEX jobs_group_name ON jobs (group_name);
CREATE TABLE links (resource TEXT, job_id TEXT, PRIMARY KEY (resource, job_id)) WITHOUT ROWID;
CREATE TABLE entries (
    id TEXT PRIMARY KEY, target TEXT NOT NULL, holder TEXT, at REAL NOT NULL, body TEXT NOT NULL
);
CREATE INDEX entries_holder ON entries (target, holder, at) WHERE holder IS NOT NULL;
CREATE TABLE journals (job_id TEXT, entry_id TEXT, PRIMARY KEY (job_id, entry_id)) WITHOUT ROWID;
CREATE TABLE attempts (
    id TEXT PRIMARY KEY, target TEXT NOT NULL, at REAL NOT NULL, body TEXT NOT NULL
);
CREATE INDEX attempts_target ON attempts (target, at);
CREATE TABLE seen (key TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX seen_until ON seen (until);
CREATE TABLE leases (target TEXT PRIMARY KEY, owner TEXT NOT NULL, until REAL NOT NULL)
    WITHOUT ROWID
"""
FROM_VERSION_1 = """
CREATE TABLE flags (
    kind TEXT, name TEXT, value TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (kind, name)
) WITHOUT ROWID;
CREATE INDEX links_job ON links (job_id);
CREATE INDEX journals_entry ON journals (entry_id);
INSERT OR IGNORE INTO links
    SELECT 'created:' || json_extract(body, '$.result'), job_id
    FROM entries JOIN journals ON entry_id = id
    WHERE json_valid(body) AND json_extract(body, '$.step.action') = 'create-group';
INSERT OR IGNORE INTO links
    SELECT json_extract(body, '$.step.rule.peer'), job_id
    FROM entries JOIN journals ON entry_id = id
    WHERE json_valid(body) AND json_extract(body, '$.step.action') = 'authorize'
        AND json_extract(body, '$.step.rule.peer_kind') = 'group'
"""
MIGRATIONS = (FROM_VERSION_0, FROM_VERSION_1)

_NOT_OURS = "it is not a store of sg-unblocker; name another file in state.sqlite"
_ADVICE = {
    sqlite3.SQLITE_BUSY: "another program holds it",
    sqlite3.SQLITE_CANTOPEN: "check the path and its permissions",
    sqlite3.SQLITE_CORRUPT: "put back a backup of it",
    sqlite3.SQLITE_FULL: "free some space",
    sqlite3.SQLITE_NOTADB: "put back a backup of it, or name another file in state.sqlite",
    sqlite3.SQLITE_READONLY: "it and its folder must be writable",
}


def _primary_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class SqliteFile:
    """Threads take turns on one connection; processes rely on SQLite's own locks."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._lock = threading.Lock()
        with self.translated():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never open a file that exists: closing it would drop this process's locks on it.
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
            self._db = sqlite3.connect(
                self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self.id = self._prepare()
        except BaseException:
            self._db.close()
            raise

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError, Unusable) as error:
            cause = filter(None, (str(error), _ADVICE.get(_primary_code(error))))
            raise failure(str(self.path), "; ".join(cause)) from error

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.translated(), self._lock:
            yield self._db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on the disk when the block ends."""
        with self.reading() as db, db:
            # SQLite would go on writing to a deleted file, and the journal would die with us.
            if not os.path.samestat(self._opened, self.path.stat()):
                raise Unusable("the file was replaced while it was open")
            db.execute("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        with self.reading() as db:
            db.close()

    def _prepare(self) -> str:
        with self.reading() as db:
            self._opened = self.path.stat()
            db.execute("PRAGMA synchronous = FULL")
            version = self._version()
        if version < FORMAT_VERSION:
            self._migrate()
        with self.reading() as db:
            if not (row := db.execute("SELECT id FROM store").fetchone()):
                raise Unusable("it has lost its id; put back a backup of it")
            return str(row[0])

    def _version(self) -> int:
        """0 if the file is blank. Only reads, so that a stranger's file stays as it is."""
        application, version, tables = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or version or tables):
            return 0
        if application != APPLICATION_ID:
            raise Unusable(_NOT_OURS)
        check_version(version)
        return int(version)

    def _migrate(self) -> None:
        with self.reading() as db:
            # When two processes switch at once, SQLite fails one of them without waiting.
            Retrying(
                retry=retry_if_exception(lambda error: _primary_code(error) == sqlite3.SQLITE_BUSY),
                wait=wait_random(0, 0.05),
                stop=stop_after_delay(BUSY_SECONDS),
                reraise=True,
            )(db.execute, "PRAGMA journal_mode = WAL").fetchall()
        # One transaction, so a migration that is interrupted leaves the file as it was.
        with self.writing() as db:
            version = self._version()
            for statement in ";".join(MIGRATIONS[version:]).split(";"):
                db.execute(statement)
            if not version:
                db.execute("INSERT INTO store VALUES (?)", (secrets.token_hex(6),))
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
