"""The store that replicas share. docs/store.md lists its items.

Secondary indexes cannot be read consistently, so look-ups go through pointer items of our own.
A pointer only names a candidate: the record that it points to has the last word.
"""

import hashlib
import math
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from typing import Any

from sg_unblocker.aws.batching import chunks
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import PeerKind, Target
from sg_unblocker.model.request import Attempt
from sg_unblocker.model.steps import Authorize, CreateGroup
from sg_unblocker.state.codec import (
    FORMAT_VERSION,
    KEEP_ATTEMPTS,
    Unusable,
    by_job,
    check_version,
)
from sg_unblocker.state.dynamodb_bodies import compressed, part_keys, staged, unpack
from sg_unblocker.state.dynamodb_table import (
    MAX_GETS,
    MAX_TRANSACTION,
    THREADS,
    Item,
    Key,
    Table,
    gather,
)
from sg_unblocker.state.store import Flag, created_link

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
_FREE = f"{_NEW} OR held_until <= :now OR held_until > :too_late OR held_by = :me"


def _job_key(job_id: str) -> Key:
    return f"job#{job_id}", "job"


def _entry_key(entry_id: str) -> Key:
    return f"entry#{entry_id}", "entry"


def _lease_key(lease: str) -> Key:
    return f"lease#{lease}", "lease"


def _sortable(moment: float) -> str:
    return f"{max(0, int(moment)):012}"


def _pointers(job: Job) -> dict[Key, Item | None]:
    tracked = {"target": str(job.target), "open": int(job.state.open)}
    # So that a search by these need not fetch every record.
    summary = {"updated": job.updated, "target": str(job.target)}
    pointers: dict[Key, Item | None] = {
        ("jobs", job.id): summary,
        (f"group#{job.subject.id}", job.id): summary,
        (f"group#{job.subject.name}", job.id): summary,
        ("tracked", f"{job.target}#{job.id}"): tracked if job.tracked else None,
    }
    if job.started is not None:
        pointers[f"started#{job.target}", f"{_sortable(job.started)}#{job.id}"] = {}
    return pointers


def _entry_pointers(entry: Entry) -> list[Key]:
    indexes = [f"journal#{job_id}" for job_id in entry.job_ids]
    if entry.holder_key:
        indexes.append(f"edits#{entry.target}#{entry.holder_key}")
    return [(index, entry.id) for index in indexes]


def _links_since_version_1(journal: Iterable[Entry]) -> Iterator[str]:
    for entry in journal:
        if isinstance(entry.step, CreateGroup):
            yield created_link(entry.result)
        elif isinstance(entry.step, Authorize) and entry.step.rule.peer_kind is PeerKind.GROUP:
            yield entry.step.rule.peer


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
        self._location = f"dynamodb:{table} in {client.meta.region_name}"
        if store["version"] < FORMAT_VERSION:
            self._migrate_from_version_1()

    def _migrate_from_version_1(self) -> None:
        """It only adds links, and sets the version last. If it is interrupted, it runs again."""
        with self._table.translated():
            for some in chunks(self._table.query("jobs"), MAX_GETS * THREADS):
                jobs = self._jobs(map(_pointed_at, some))
                # A job that ended with a delete lists what it created. Only others may not.
                makers = (j.id for j in jobs if j.placeholders or j.undo or j.state.open)
                journals = self.journals(makers)
                self.link({it: _links_since_version_1(journals[it]) for it in journals})
            self._table.put(_STORE, {"id": self._id, "version": FORMAT_VERSION})

    @property
    def id(self) -> str:
        return self._id

    @property
    def location(self) -> str:
        return self._location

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
        accounts: Collection[str] = (),
        regions: Collection[str] = (),
        limit: int | None = None,
    ) -> list[Job]:
        if resource is not None:
            index = f"resource#{resource}"
        else:
            index = "jobs" if group is None else f"group#{group}"

        def wanted(updated: float, target: str | None) -> bool:
            account, _, region = (target or "").partition("/")
            here = account in (accounts or [account]) and region in (regions or [region])
            return updated >= since and (target is None or here)

        def matching() -> Iterator[Job]:
            # With a filter few may match, and small pages would only mean more calls.
            page_size = None if since or accounts or regions else limit
            pointers = self._table.query(index, backwards=True, page_size=page_size)
            likely = (it for it in pointers if wanted(it.get("updated", since), it.get("target")))
            for batch in chunks(map(_pointed_at, likely), limit or MAX_GETS * THREADS):
                for job in self._jobs(batch):
                    named = group in (None, job.subject.id, job.subject.name)
                    if named and wanted(job.updated, str(job.target)):
                        yield job

        with self._table.translated():
            return list(islice(matching(), limit))

    def related(self, group_ids: Iterable[str], resources: Iterable[str]) -> list[Job]:
        indexes = [*(f"group#{it}" for it in group_ids), *(f"resource#{it}" for it in resources)]
        with self._table.translated():
            return self._jobs(map(_pointed_at, gather(self._table.query, indexes)))

    def forget(self, before: float, expired: Callable[[Job], bool]) -> int:
        count = 0
        with self._table.translated():
            old = (_pointed_at(it) for it in self._table.query("jobs") if it["updated"] < before)
            for some in chunks(old, MAX_GETS):
                items = self._table.get_all(map(_job_key, some))
                jobs = zip(unpack(self._table, Job, items), items, strict=True)
                going = [(job, item) for job, item in jobs if job.updated < before and expired(job)]
                count += sum(self._forget(job, item) for job, item in going)
        return count

    def _forget(self, job: Job, item: Item) -> bool:
        """The job goes first, so that nobody can restore it from half a journal."""
        stored = "parts" if "parts" in item else "body"
        # It may have been taken up again since it was read.
        if not self._table.delete_if(_job_key(job.id), f"{stored} = :read", read=item[stored]):
            return False
        keys = [*_pointers(job), *(part_keys(item) if "parts" in item else ())]
        entries = self.journals([job.id])[job.id] if job.batch else []
        kept = {it.id for it in self._jobs({other for e in entries for other in e.job_ids})}
        for entry in entries:
            shared = kept.intersection(entry.job_ids)
            own = [(f"journal#{job.id}", entry.id)]
            keys += own if shared else [_entry_key(entry.id), *_entry_pointers(entry)]
        self._table.delete_all(keys)
        return True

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
        key = _entry_key(entry.id)
        with self._table.translated(), staged(self._table, key, entry) as item:
            self._table.put_all({pointer: {} for pointer in _entry_pointers(entry)})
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
        until = now + remember_for
        return self._take(
            (f"seen#{digest}", "seen"), secrets.token_hex(8), now, until, expires=math.ceil(until)
        )

    def set_flag(self, kind: str, name: str, value: str, now: float) -> None:
        with self._table.translated():
            self._table.put((f"flags#{kind}", name), {"value": value, "at": now})

    def clear_flag(self, kind: str, name: str) -> None:
        with self._table.translated():
            self._table.delete_all([(f"flags#{kind}", name)])

    def flags(self, kind: str) -> dict[str, Flag]:
        with self._table.translated():
            return {
                it["sk"]: Flag(it["value"], it["at"]) for it in self._table.query(f"flags#{kind}")
            }

    def acquire(self, lease: str, owner: str, now: float, ttl: float) -> bool:
        return self._take(_lease_key(lease), owner, now, now + ttl)

    def renew(self, lease: str, owner: str, now: float, ttl: float) -> bool:
        item = {"held_by": owner, "held_until": now + ttl}
        with self._table.translated():
            return self._table.put_if(_lease_key(lease), item, "held_by = :me", me=owner)

    def release(self, lease: str, owner: str) -> None:
        with self._table.translated():
            self._table.delete_if(_lease_key(lease), "held_by = :me", me=owner)

    def _take(self, key: Key, me: str, now: float, until: float, **more: float) -> bool:
        item = {"held_by": me, "held_until": until, **more}
        with self._table.translated():
            return self._table.put_if(key, item, _FREE, now=now, too_late=until + CLOCK_SKEW, me=me)

    def close(self) -> None:
        """The client belongs to the caller."""

    def _jobs(self, job_ids: Iterable[str]) -> list[Job]:
        return unpack(self._table, Job, self._table.get_all(map(_job_key, job_ids)))

    def _entries(self, pointers: Iterable[Item]) -> list[Entry]:
        keys = (_entry_key(_pointed_at(pointer)) for pointer in pointers)
        return unpack(self._table, Entry, self._table.get_all(keys))
