"""Every other command, on a small input and a large one."""

import json
import time
from contextlib import closing
from dataclasses import replace

from bench.estates import estate, ring
from bench.harness import Bench, bench, check
from sg_unblocker.model.job import Entry, EntryStatus, Job, JobState, Request, new_id
from sg_unblocker.model.network import Group, Target, default_egress
from sg_unblocker.model.steps import Phase, Revoke
from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.sqlite import SqliteStore
from sg_unblocker.state.store import Store
from tests.state.helpers import create_table

ROWS_PER_JOB = 20


def modes() -> None:
    for size in (3, 60):
        for mode in ("cut", "keep", "replace"):
            with bench() as b:
                net = b.aws.network()
                groups, _ = ring(net, size)
                other = net.group("other")
                flags = {
                    "cut": [],
                    "keep": ["--keep-traffic"],
                    "replace": ["--replace-with", other],
                }
                b.ours("delete", "--yes", *groups, *flags[mode]).show(
                    f"delete {size} groups, {mode}"
                )
                # As if the undo came a little later: otherwise it starts with empty buckets.
                time.sleep(min(size / 2, 20))
                b.ours("restore", "--yes", *groups).show(f"restore {size} groups, {mode}")
                check(len(net.groups()) == size + 2, "the groups are not back")


def status() -> None:
    with bench() as b:
        with closing(SqliteStore(b.folder / "state.db")) as store:
            _fill(store, 100_000)
        _time_status(b, "SQLite, 100,000 rows")
    # moto takes time in proportion to the whole table for each query and transaction.
    with bench() as b:
        client = b.aws.client("dynamodb")
        create_table(client, "jobs")
        _fill(DynamoStore(client, "jobs"), 2000)
        b.policy(state={"dynamodb_table": "jobs"})
        _time_status(b, "DynamoDB, 2,000 rows")


def _fill(store: Store, rows: int) -> None:
    target, now = Target("123456789012", "us-east-1"), time.time()
    for number in range(rows // ROWS_PER_JOB):
        group = Group(f"sg-{number:017x}", f"g{number}", "vpc-0123456789abcdef0", target.account)
        job = Job(
            new_id(), target, Request(group.id), group, JobState.DELETED, now, now, started=now
        )
        store.save(job)
        store.link({job.id: [f"i-{number}"]})
        step = Revoke(phase=Phase.REVOKE, groups=(group.id,), rule=default_egress(group.id)[0])
        entry = Entry("", target, (job.id,), now, step, EntryStatus.DONE)
        for _ in range(ROWS_PER_JOB):
            store.record(replace(entry, id=new_id()))


def _time_status(b: Bench, label: str) -> None:
    for arguments in ("", "g7", "--resource i-7", "--format json", "--format csv --limit 0"):
        b.ours("status", *arguments.split()).show(f"{label}: {arguments}")


def formats() -> None:
    for groups in (100, 2000):
        with bench() as b:
            estate(b.aws.network(), groups, groups * 2, seed=2)
            for format in ("table", "json", "csv", "html"):
                b.ours("audit", "--format", format).show(f"audit {groups} groups, {format}")


def check_plan() -> None:
    for resources in (100, 50_000):
        with bench() as b:
            net = b.aws.network()
            groups, _ = ring(net, 20)
            changes = [_change("aws_security_group", group, "delete", {}) for group in groups]
            padding = {f"setting_{number}": "x" * 30 for number in range(20)}
            changes += (
                _change("aws_s3_object", f"o{n}", "update", padding) for n in range(resources)
            )
            plan = {"format_version": "1.2", "planned_values": {}, "resource_changes": changes}
            size = (b.folder / "plan.json").write_text(json.dumps(plan)) / 1e6
            b.ours("check-plan", "plan.json", expect=3).show(f"check-plan, {size:.1f} MB")


def _change(type: str, id: str, action: str, values: dict[str, str]) -> dict[str, object]:
    before = {"id": id, **values}
    return {
        "address": f'{type}.this["{id}"]',
        "mode": "managed",
        "type": type,
        "name": "this",
        "change": {
            "actions": [action],
            "before": before,
            "after": None if action == "delete" else before,
        },
    }


def start_up() -> None:
    with bench() as b:
        b.ours("--help").show("--help")
        b.ours("iam-policy").show("iam-policy")
        b.ours("doctor").show("doctor")
