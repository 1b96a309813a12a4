"""`status` on a large journal, in each store."""

import copy
import time
from base64 import b64encode
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from unittest import mock

from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.models.table import Table

from bench.harness import Bench, bench, check
from sg_unblocker.model.clock import DAY
from sg_unblocker.model.ids import new_id
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Entry, EntryStatus
from sg_unblocker.model.network import Group, Target, default_egress
from sg_unblocker.model.request import Request
from sg_unblocker.model.steps import Phase, Revoke
from sg_unblocker.sandbox import ACCOUNT, REGION
from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.sqlite import SqliteStore
from sg_unblocker.state.store import Store
from tests.state.helpers import create_table

JOBS, ROWS_PER_JOB = 5000, 20

# Each with a text, and how often its output must have that.
QUESTIONS = {
    "": ("deleted", 100),
    "g7": ("revoke", ROWS_PER_JOB),
    "--resource i-7": ("revoke", ROWS_PER_JOB),
    f"--region {REGION}": ("deleted", 100),
    "--format json": ('"revoke"', 100 * ROWS_PER_JOB),
    "--format csv --limit 0": ("deleted", JOBS),
}


def status() -> None:
    with bench() as b:
        with closing(SqliteStore(b.folder / "state.db")) as store:
            _fill(store)
        _ask(b, "SQLite")
    with bench() as b, quick_queries():
        create_table(b.aws.client("dynamodb"), "jobs")
        _fill(DynamoStore(_Backdoor(dynamodb_backends[ACCOUNT][REGION].tables["jobs"]), "jobs"))
        b.policy(state={"dynamodb_table": "jobs"})
        _ask(b, "DynamoDB")


def many_jobs() -> None:
    """100,000 refusals in two regions, which are old enough to expire."""
    with bench() as b:
        then = time.time() - 31 * DAY
        with closing(SqliteStore(b.folder / "state.db")) as store:
            for region in REGION, "eu-west-1":
                target = Target(ACCOUNT, region)
                groups = (Group(f"sg-{n:017x}", f"g{n}", "vpc-1", ACCOUNT) for n in range(50_000))
                store.save(
                    *(
                        Job(new_id(), target, Request(it.id), it, JobState.REFUSED, then, then)
                        for it in groups
                    )
                )
        timing = b.ours("status", "--region", REGION).show("100,000 jobs: status --region")
        check(timing.output.count("refused") == 100, "the limit did not hold")
        b.ours("run", "--once").show("run --once, which expires them")
        check(not b.ours("status").output, "some jobs are left")


def _fill(store: Store) -> None:
    target, now = Target(ACCOUNT, REGION), time.time()
    for number in range(JOBS):
        group = Group(f"sg-{number:017x}", f"g{number}", "vpc-0123456789abcdef0", ACCOUNT)
        job = Job(
            new_id(), target, Request(group.id), group, JobState.DELETED, now, now, started=now
        )
        store.save(job)
        store.link({job.id: [f"i-{number}"]})
        step = Revoke(phase=Phase.REVOKE, subjects=(group.id,), rule=default_egress(group.id)[0])
        entry = Entry("", target, (job.id,), now, step, EntryStatus.DONE)
        for _ in range(ROWS_PER_JOB):
            store.record(replace(entry, id=new_id()))


def _ask(b: Bench, store: str) -> None:
    for arguments, (text, times) in QUESTIONS.items():
        timing = b.ours("status", *arguments.split()).show(f"{store}: {arguments}")
        check(timing.output.count(text) == times, f"{text} is not there {times} times")


def quick_queries() -> AbstractContextManager[object]:
    return mock.patch.object(Table, "query", _query_one_partition)


def _query_one_partition(table: Table, hash_key: Any, *args: Any, **options: Any) -> Any:
    """moto sorts the whole table for each query. DynamoDB reads one partition."""
    partition = copy.copy(table)
    partition.items = {hash_key: table.items.get(hash_key, {})}
    return _QUERY(partition, hash_key, *args, **options)


_QUERY = Table.query


class _Backdoor:
    """A client that puts straight into moto's table. Its API would take hours for so many rows."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.meta = SimpleNamespace(region_name=REGION)

    def get_item(self, **_request: Any) -> dict[str, Any]:
        """Only ever asked for the store's own item, while that is the only one."""
        items = self._table.all_items()
        return {"Item": items[0].to_json()["Attributes"]} if items else {}

    def put_item(self, **request: Any) -> None:
        item = request["Item"]
        if "body" in item:
            item["body"] = {"B": b64encode(item["body"]["B"]).decode()}
        self._table.put_item(item)

    def batch_write_item(self, **request: Any) -> dict[str, Any]:
        for write in request["RequestItems"][self._table.name]:
            self.put_item(**write["PutRequest"])
        return {}

    def transact_write_items(self, **request: Any) -> None:
        for write in request["TransactItems"]:
            if "Put" in write:
                self.put_item(**write["Put"])
