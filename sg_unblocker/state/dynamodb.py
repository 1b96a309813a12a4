"""The store that replicas share. docs/store.md lists its items.

Secondary indexes cannot be read consistently, so look-ups go through pointer items of our own.
A pointer only names a candidate: the record that it points to has the last word.
"""

import hashlib
import math
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from typing import Any

from sg_unblocker.aws.batching import chunks
from sg_unblocker.model.job import Attempt, Entry, Job
from sg_unblocker.model.network import Target
from sg_unblocker.state.codec import (
    FORMAT_VERSION,
    KEEP_ATTEMPTS,
    Unusable,
    by_job,
    check_version,
)
from sg_unblocker.state.dynamodb_bodies import compressed, staged, unpack
from sg_unblocker.state.dynamodb_table import (
    MAX_GETS,
    MAX_TRANSACTION,
    THREADS,
    Item,
    Key,
    Table,
    gather,
)

# A transaction has no action of its own: IAM checks each put and delete in it.
ACTIONS = (
    "dynamodb:BatchGetItem",
    "dynamodb:BatchWriteItem",
    "dynamodb:DeleteItem",
    "dynamodb:GetItem",
    "dynamodb:PutItem",
    "dynamodb:Query",
    "dynamodb:UpdateItem",
)

ITEMS_PER_JOB = 6

_STORE = ("store", "store")
_NEW = "attribute_not_exists(pk)"
# With our own name it also passes when botocore repeats a put whose answer was lost.
_FREE = f"{_NEW} OR held_until <= :now OR held_by = :me"


def _job_key(job_id: str) -> Key:
    return f"job#{job_id}", "job"


def _entry_key(entry_id: str) -> Key:
    return f"entry#{entry_id}", "entry"


def _lease_key(target: Target) -> Key:
    return f"lease#{target}", "lease"


def _sortable(moment: float) -> str:
    return f"{max(0, int(moment)):012}"


def _pointers(job: Job) -> dict[Key, Item | None]:
    tracked = {"target": str(job.target), "open": int(job.state.open)}
    pointers: dict[Key, Item | None] = {
        ("jobs", job.id): {"updated": job.updated},
        (f"group#{job.group.id}", job.id): {"updated": job.updated},
        (f"group#{job.group.name}", job.id): {"updated": job.updated},
        ("tracked", f"{job.target}#{job.id}"): tracked if job.tracked else None,
    }
    if job.started is not None:
        pointers[f"started#{job.target}", f"{_sortable(job.started)}#{job.id}"] = {}
    return pointers


def _pointed_at(pointer: Item) -> str:
    return str(pointer["sk"]).rpartition("#")[2]


class DynamoStore:
    """See `Store` for what each method promises."""

    def __init__(self, client: Any, table: str) -> None:
        self._table = Table(client, table)
        with self._table.translated():
            if not (store := self._table.get(_STORE)):
                fresh = {"id": secrets.token_hex(6), "version": FORMAT_VERSION}
                self._table.put_if(_STORE, fresh, _NEW)
                store = self._table.get(_STORE)
            if not store or "id" not in store or not isinstance(store.get("version"), float):
                raise Unusable("it is not a store of sg-unblocker; name another table")
            check_version(int(store["version"]))
        self._id = str(store["id"])

    @property
    def id(self) -> str:
        return self._id

    def save(self, *jobs: Job) -> None:
        """Each job is saved whole, but only 16 fit in one transaction."""
        latest = {job.id: job for job in jobs}.values()
        for batch in chunks(latest, MAX_TRANSACTION // ITEMS_PER_JOB):
            with self._table.translated(), ExitStack() as stack:
                changes: dict[Key, Item | None] = {}
                for job in batch:
                    key = _job_key(job.id)
                    changes[key] = stack.enter_context(staged(self._table, key, job))
                    changes |= _pointers(job)
                self._table.transact(changes)

    def by_id(self, job_ids: Iterable[str]) -> list[Job]:
        with self._table.translated():
            return self._jobs(job_ids)

    def tracked(self, target: Target) -> list[Job]:
        with self._table.translated():
            pointers = self._table.query("tracked", between=(f"{target}#", f"{target}$"))
            return [job for job in self._jobs(map(_pointed_at, pointers)) if job.tracked]

    def open_targets(self) -> set[Target]:
        with self._table.translated():
            pointers = self._table.query("tracked")
            return {Target(*each["target"].split("/")) for each in pointers if each["open"]}

    def jobs(
        self,
        *,
        group: str | None = None,
        resource: str | None = None,
        since: float = 0,
        limit: int | None = None,
    ) -> list[Job]:
        if resource is not None:
            index = f"resource#{resource}"
        else:
            index = "jobs" if group is None else f"group#{group}"

        def matching() -> Iterator[Job]:
            # With `since`, few may match, and small pages would only mean more calls.
            pointers = self._table.query(index, backwards=True, page_size=None if since else limit)
            ids = (_pointed_at(each) for each in pointers if each.get("updated", since) >= since)
            for batch in chunks(ids, limit or MAX_GETS * THREADS):
                for job in self._jobs(batch):
                    if job.updated >= since and group in (None, job.group.id, job.group.name):
                        yield job

        with self._table.translated():
            return list(islice(matching(), limit))

    def link(self, affected: Mapping[str, Iterable[str]]) -> None:
        keys = ((f"resource#{each}", job_id) for job_id in affected for each in affected[job_id])
        with self._table.translated():
            self._table.put_all({key: {} for key in keys})

    def started(self, target: Target, since: float) -> list[Job]:
        with self._table.translated():
            pointers = self._table.query(f"started#{target}", between=(_sortable(since), "~"))
            jobs = self._jobs(sorted(map(_pointed_at, pointers)))
        return [job for job in jobs if job.started is not None and job.started >= since]

    def record(self, entry: Entry) -> None:
        """The pointers go first, so that one put shows the entry to all of its jobs at once."""
        indexes = [f"journal#{job_id}" for job_id in entry.job_ids]
        if entry.holder_key:
            indexes.append(f"edits#{entry.target}#{entry.holder_key}")
        key = _entry_key(entry.id)
        with self._table.translated(), staged(self._table, key, entry) as item:
            self._table.put_all({(index, entry.id): {} for index in indexes})
            self._table.put(key, item)

    def journals(self, job_ids: Iterable[str]) -> dict[str, list[Entry]]:
        wanted = dict.fromkeys(job_ids)
        with self._table.translated():
            pointers = gather(self._table.query, (f"journal#{each}" for each in wanted))
            return by_job(wanted, self._entries(pointers))

    def edits(self, target: Target, holder_key: str, since: float) -> list[Entry]:
        with self._table.translated():
            entries = self._entries(self._table.query(f"edits#{target}#{holder_key}"))
        return [entry for entry in entries if entry.at >= since]

    def add_attempt(self, attempt: Attempt) -> None:
        key = f"attempts#{attempt.target}", f"{_sortable(attempt.at)}#{attempt.event_id}"
        with self._table.translated():
            item = {"body": compressed(attempt), "expires": math.ceil(attempt.at) + KEEP_ATTEMPTS}
            self._table.put_if(key, item, _NEW)

    def attempts(self, target: Target, since: float) -> list[Attempt]:
        with self._table.translated():
            items = self._table.query(f"attempts#{target}", between=(_sortable(since), "~"))
            found = unpack(self._table, Attempt, items)
        distinct: dict[str, Attempt] = {}
        for attempt in sorted(found, key=lambda attempt: attempt.at):
            distinct.setdefault(attempt.event_id, attempt)
        return [attempt for attempt in distinct.values() if attempt.at >= since]

    def first_time(self, key: str, now: float, remember_for: float) -> bool:
        digest = hashlib.sha256(key.encode()).hexdigest()  # A key may be of any length.
        me, until = secrets.token_hex(8), now + remember_for
        item = {"held_by": me, "held_until": until, "expires": math.ceil(until)}
        with self._table.translated():
            return self._table.put_if((f"seen#{digest}", "seen"), item, _FREE, now=now, me=me)

    def acquire(self, target: Target, owner: str, now: float, ttl: float) -> bool:
        lease = {"held_by": owner, "held_until": now + ttl}
        with self._table.translated():
            return self._table.put_if(_lease_key(target), lease, _FREE, now=now, me=owner)

    def renew(self, target: Target, owner: str, now: float, ttl: float) -> bool:
        lease = {"held_by": owner, "held_until": now + ttl}
        with self._table.translated():
            return self._table.put_if(_lease_key(target), lease, "held_by = :me", me=owner)

    def release(self, target: Target, owner: str) -> None:
        with self._table.translated():
            self._table.delete_if(_lease_key(target), "held_by = :me", me=owner)

    def close(self) -> None:
        """The client belongs to the caller."""

    def _jobs(self, job_ids: Iterable[str]) -> list[Job]:
        return unpack(self._table, Job, self._table.get_all(map(_job_key, job_ids)))

    def _entries(self, pointers: Iterable[Item]) -> list[Entry]:
        keys = (_entry_key(_pointed_at(pointer)) for pointer in pointers)
        return unpack(self._table, Entry, self._table.get_all(keys))
