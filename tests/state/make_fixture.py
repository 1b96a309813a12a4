"""Writes the fixtures of a new format version: `python -m tests.state.make_fixture`.

The fixtures of a version that has been released must never change.
"""

import base64
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import botocore.session
from moto import mock_aws

from sg_unblocker.state import dynamodb_bodies
from sg_unblocker.state.codec import FORMAT_VERSION, encode
from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.sqlite import SqliteStore
from tests.state import helpers

FIXTURES = Path(__file__).parent / "fixtures"


def fill(store):
    store.save(helpers.full_job())
    store.link({helpers.full_job().id: ["checkout"]})
    for entry in helpers.entry_per_step():
        store.record(entry)
    store.add_attempt(helpers.attempt())
    store.first_time("announced", helpers.NOW, 60)
    store.acquire(helpers.LEASE, "owner", helpers.NOW, 15)


def sqlite_dump():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state.db")
        with closing(SqliteStore(path)) as store, closing(sqlite3.connect(path)) as db:
            fill(store)
            pragmas = [
                f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
                for name in ("journal_mode", "application_id", "user_version")
            ]
            return "\n".join([*pragmas, *db.iterdump(), ""])


@mock_aws
@patch.object(dynamodb_bodies, "PART_BYTES", 500)  # So that some records are in parts.
def dynamodb_items():
    client = botocore.session.Session().create_client("dynamodb", "eu-west-1")
    helpers.create_table(client, helpers.TABLE)
    fill(DynamoStore(client, helpers.TABLE))
    return "".join(
        json.dumps(item, default=lambda body: base64.b64encode(body).decode()) + "\n"
        for item in client.scan(TableName=helpers.TABLE)["Items"]
    )


def records():
    stored = [helpers.full_job(), *helpers.entry_per_step(), helpers.attempt()]
    return "".join(encode(record).decode() + "\n" for record in stored)


if __name__ == "__main__":
    files = {"sql": sqlite_dump, "dynamodb.jsonl": dynamodb_items, "records.jsonl": records}
    for suffix, text in files.items():
        (FIXTURES / f"v{FORMAT_VERSION}.{suffix}").write_text(text(), encoding="utf-8")
