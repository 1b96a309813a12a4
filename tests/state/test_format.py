"""A store of format version 1 must open whole in every release."""

import base64
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.sqlite import SqliteStore
from tests.state.helpers import HERE, LEASE, MIRROR, NOW, STEPS, TABLE, attempt, ids, job


def fixture(name):
    return (Path(__file__).parent / "fixtures" / name).read_text(encoding="utf-8")


@pytest.fixture(params=["sqlite", "dynamodb"])
def old(request, path):
    if request.param == "sqlite":
        with closing(sqlite3.connect(path)) as db:
            db.executescript(fixture("v1.sql"))
        store = SqliteStore(path)
    else:
        client = request.getfixturevalue("dynamodb")
        for item in map(json.loads, fixture("v1.dynamodb.jsonl").splitlines()):
            if "body" in item:
                item["body"]["B"] = base64.b64decode(item["body"]["B"])
            client.put_item(TableName=TABLE, Item=item)
        store = DynamoStore(client, TABLE)
    with closing(store):
        yield store


def test_version_1_opens_whole(old):
    records = old.jobs()

    assert [(it.subject.name, it.state, it.mirror) for it in records] == [
        ("web", "working", MIRROR)
    ]
    assert [it.step for it in old.journals(["job-1"])["job-1"]] == [
        step for step in STEPS if step.action not in ("delete-endpoint", "copy-latest")
    ]
    assert old.attempts(HERE, NOW) == [attempt()]
    assert old.tracked(HERE) == old.started(HERE, NOW) == records[:1]
    assert old.jobs(group="web") == old.jobs(resource="checkout") == records[:1]
    assert old.open_targets() == {HERE}
    assert ids(old.edits(HERE, "lambda:checkout", NOW)) == ["entry-07"]
    assert not old.first_time("announced", NOW, 60)
    assert not old.acquire(LEASE, "another", NOW, 15)
    old.save(job("job-2"))
    assert ids(old.tracked(HERE)) == ["job-1", "job-2"]
