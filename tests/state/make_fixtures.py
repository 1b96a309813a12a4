"""Has a release write the stores that tests/state/test_upgrade.py opens.

    git worktree add ../release COMMIT
    python tests/state/make_fixtures.py ../release

The release runs its own commands on its own sandbox. Beside each store, the fixture keeps every
write and every id, so that a test can bring today's sandbox to the same state.
"""

import base64
import gzip
import itertools
import json
import sqlite3
import sys
import tempfile
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import pytest

# Ids sort by the time at which they were made, so these must be older than any run of the tests.
BEGAN = 1_735_689_600
DELETE = {"sg-unblocker:delete": "true"}
SWAP = "ModifyNetworkInterfaceAttribute"


class Killed(BaseException):
    pass


def use(aws, tool, groups, tag):
    def killed_after_one_swap(*command):
        swaps, armed = itertools.count(), [True]

        @aws.before_call
        def kill(call):
            if armed and call.action == SWAP and next(swaps):
                raise Killed

        with suppress(Killed):
            tool(*command, "--yes")
        armed.clear()

    tool.delete("restored")
    tool.delete("deleted")
    tool.restore("restored")
    tool.delete("kept", "--keep-traffic")
    tool.delete("replaced", "--replace-with", "new")
    aws.deny(lambda call: call.write and call.get("GroupId") == groups["db"], times=1)
    tool.delete("rolled-back")
    tool.delete("half-restored")

    tag("dry-run", DELETE)
    tool.sweep("--dry-run")
    tag("dry-run", {"sg-unblocker:delete": "false"})
    tag("refused", DELETE | {"sg-unblocker:protect": "yes"})
    tag("soaking", DELETE)
    tool.policy(triggers={"tag": {"soak": "15m"}})
    tool.sweep()
    tag("grace", DELETE)
    tool.policy(triggers={"tag": {"grace": "15m"}})
    tool.sweep()

    tool.delete("draining", "--timeout", "2m")
    killed_after_one_swap("delete", "half-cut")
    killed_after_one_swap("delete", "half-kept", "--keep-traffic")
    killed_after_one_swap("restore", "half-restored")


def record(kind, folder, patch):
    from estate import build

    from sg_unblocker.sandbox import ManualClock, Sandbox
    from tests.state.helpers import TABLE, create_table
    from tests.support import Tool

    patch.setattr("time.time_ns", itertools.count(BEGAN * 10**9, 1000).__next__)
    with patch.context() as briefly:
        briefly.setattr("time.time", lambda: BEGAN)
        clock = ManualClock()
    with Sandbox(clock) as aws:
        ids, writes, new_id = defaultdict(list), [], aws.world.new_id

        def noted(prefix):
            ids[prefix].append(new_id(prefix))
            return ids[prefix][-1]

        def tag(name, tags):
            listed = [{"Key": key, "Value": value} for key, value in tags.items()]
            params = {"Resources": [groups[name]], "Tags": listed}
            aws.client("ec2").create_tags(**params)
            writes.append((clock.now(), "ec2", "CreateTags", params))

        @aws.after_call
        def note(call):
            if call.write and not call.error and call.service in ("ec2", "lambda"):
                writes.append((call.time, call.service, call.action, call.params))

        patch.setattr(aws.world, "new_id", noted)
        groups, tool = build(aws.network()).groups, Tool(aws, folder, patch)
        if kind == "dynamodb":
            create_table(aws.client("dynamodb"), TABLE)
            tool.policy(state={"sqlite": None, "dynamodb_table": TABLE})
        use(aws, tool, groups, tag)
        return {
            "began": BEGAN,
            "ended": clock.now(),
            "ids": ids,
            "writes": writes,
            "status": tool.jobs(),
            "store": items(aws, TABLE) if kind == "dynamodb" else sql(folder / "state.db"),
        }


def items(aws, table):
    pages = aws.client("dynamodb").get_paginator("scan").paginate(TableName=table)
    return [item for page in pages for item in page["Items"]]


def sql(path):
    with closing(sqlite3.connect(path)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("journal_mode", "application_id", "user_version")
        ]
        return "\n".join([*pragmas, *db.iterdump()])


def main(checkout):
    sys.path.insert(0, checkout)
    from sg_unblocker.state.codec import FORMAT_VERSION

    for kind in "sqlite", "dynamodb":
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            fixture = record(kind, Path(folder), patch)
        text = json.dumps(fixture, default=lambda body: base64.b64encode(body).decode())
        path = Path(__file__).parent / "fixtures" / f"v{FORMAT_VERSION}.used.{kind}.json.gz"
        path.write_bytes(gzip.compress(text.encode(), mtime=0))
        print(path.name, {job["group_name"]: job["state"] for job in fixture["status"]})


if __name__ == "__main__":
    main(*sys.argv[1:])
