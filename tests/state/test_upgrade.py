"""Stores that a release wrote with its own commands: they open whole, resume and restore."""

import base64
import gzip
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from botocore import xform_name

from sg_unblocker.aws.batching import chunks
from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.network import PeerKind
from sg_unblocker.model.steps import Authorize
from sg_unblocker.state import sqlite_file
from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.sqlite import SqliteStore
from sg_unblocker.state.store import created_link
from tests.state.estate import GROUPS, build
from tests.state.helpers import TABLE, create_table

OPEN = ("soaking", "grace", "draining", "half-cut", "half-kept", "half-restored")
on_sqlite = pytest.mark.parametrize("old", ["sqlite"], indirect=True)


def fixture(kind):
    path = Path(__file__).parent / "fixtures" / f"v1.used.{kind}.json.gz"
    return json.loads(gzip.decompress(path.read_bytes()))


def load_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def load_items(client, items):
    for item in items:
        if "body" in item:
            item["body"]["B"] = base64.b64decode(item["body"]["B"])
    for some in chunks(items, 25):
        client.batch_write_item(RequestItems={TABLE: [{"PutRequest": {"Item": it}} for it in some]})


@pytest.fixture(params=["sqlite", "dynamodb"])
def old(request, aws, tool):
    """The sandbox and the store as the release left them."""
    saved, new_id = fixture(request.param), aws.world.new_id
    ids = {prefix: iter(made) for prefix, made in saved["ids"].items()}
    aws.world.new_id = lambda prefix: next(ids.get(prefix, iter(())), None) or new_id(prefix)
    aws.clock.jump(saved["began"] - aws.clock.now())
    net = aws.network()
    estate = build(net)
    estate.net, estate.flows, estate.status = net, aws.flows(), saved["status"]
    for moment, service, action, params in saved["writes"]:
        aws.clock.advance(moment - aws.clock.now())
        params.pop("RevisionId", None)
        getattr(aws.client(service), xform_name(action))(**params)
    aws.clock.advance(saved["ended"] - aws.clock.now() + 61)
    # Later ids are the sandbox's own, from a part of its series that the release did not reach.
    aws.world.new_id = new_id
    for _ in range(10_000):
        new_id("sg")

    if request.param == "sqlite":
        load_sql(tool.folder / "state.db", saved["store"])
    else:
        create_table(aws.client("dynamodb"), TABLE)
        load_items(aws.client("dynamodb"), saved["store"])
        tool.policy(state={"sqlite": None, "dynamodb_table": TABLE})
    tool.policy(triggers={"tag": {"grace": "15m", "soak": "15m"}})
    return estate


def states(tool):
    return {job["group_name"]: job["state"] for job in reversed(tool.jobs())}


def assert_as_it_began(aws, tool, old):
    aws.clock.advance(aws.delays.lambda_drain + 60)
    tool.sweep()  # For the placeholder that the function's ENIs have now let go of.
    groups = old.net.groups()
    assert aws.flows() == old.flows
    assert groups.keys() == {"default", *old.groups}
    for name, holders in old.holders.items():
        assert all(old.net.groups_of(holder) == {groups[name]} for holder in holders)
        assert not any(":store:" in key for key in old.net.tags_of(groups[name]))


def test_status_shows_what_the_release_showed(tool, old):
    def outline(job):
        journal = [(entry["at"], entry["status"], entry["undo"]) for entry in job["journal"]]
        same = job.keys() - {"journal", "summary", "restore_command"} & old.status[0].keys()
        refusals = [(it["holder"], it["reason"], it["next_step"]) for it in job["refusals"]]
        return {key: job[key] for key in same} | {"journal": journal, "refusals": refusals}

    assert list(map(outline, tool.jobs())) == list(map(outline, old.status))
    assert [job["group_name"] for job in tool.jobs("--resource", "thumbs")] == ["draining"]


@pytest.mark.parametrize(
    "old", ["sqlite", pytest.param("dynamodb", marks=pytest.mark.e2e)], indirect=True
)
def test_open_jobs_resume_and_every_deleted_group_can_be_restored(aws, tool, old):
    for _ in range(2):
        tool.sweep()
        aws.clock.advance(1200)
    ended = dict.fromkeys(OPEN, "deleted") | {"half-restored": "restored"}
    assert states(tool).items() >= ended.items()
    left = old.net.groups().keys() & set(GROUPS)
    assert left == {"restored", "half-restored", "rolled-back", "refused", "dry-run"}
    assert {it.source for it in aws.flows() - old.flows} <= set(old.holders["replaced"])
    for holder in old.holders["half-kept"]:
        assert aws.allows(holder, old.database, 5000 + GROUPS.index("half-kept"))

    result = tool.restore(*set(GROUPS) - left)
    assert result.code == 0, result.text
    assert_as_it_began(aws, tool, old)


@on_sqlite
def test_open_jobs_can_be_undone_instead_and_their_groups_keep_their_ids(aws, tool, old):
    result = tool.restore(*OPEN, "deleted", "kept", "replaced")

    assert result.code == 0, result.text
    assert_as_it_began(aws, tool, old)
    assert all(old.net.exists(old.groups[name]) for name in OPEN[:-1])


@on_sqlite
def test_a_grace_period_starts_again_and_a_soak_keeps_its_end(aws, tool, old):
    tool.policy(policy={"timeout": "1s"})
    began = aws.clock.now()
    result = tool.sweep()

    (notice,) = result.events("grace")
    assert "Lost: tcp/" in str(notice["details"])
    assert not result.events("refused")
    # The release began both of them three minutes ago.
    for minutes, soaking in (11, "working"), (13, "deleted"):
        aws.clock.advance(began + minutes * 60 - aws.clock.now())
        tool.sweep()
        assert (states(tool)["grace"], states(tool)["soaking"]) == ("grace", soaking)


CHANGES = {
    "a rule that names it": lambda old, group: old.net.allow(old.groups["db"], group, 22),
    "a rule of its own": lambda old, group: old.net.allow(group, "10.8.0.0/16", 22),
    "a holder": lambda old, group: old.net.instance([group]),
}


@on_sqlite
@pytest.mark.parametrize("change", CHANGES)
def test_an_old_approval_does_not_cover_what_came_after_it(aws, tool, old, change):
    group = old.groups["half-cut"]
    CHANGES[change](old, group)
    before = aws.flows()

    assert tool.delete(group).code == 1

    assert states(tool)["half-cut"] == "rolled-back"
    assert aws.flows() > before
    assert all(old.net.groups_of(holder) == {group} for holder in old.holders["half-cut"])


def test_a_file_whose_migration_is_interrupted_stays_as_it_was(path, monkeypatch):
    def dump():
        with closing(sqlite3.connect(path)) as db:
            return [*db.execute("PRAGMA user_version"), *db.iterdump()]

    saved = fixture("sqlite")
    load_sql(path, saved["store"])
    before, statements = dump(), sqlite_file.FROM_VERSION_1.split(";")

    for done in range(1, len(statements) + 1):
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(sqlite_file, "MIGRATIONS", ("", ";".join([*statements[:done], "CRASH"])))
            SqliteStore(path)
        assert dump() == before

    with closing(SqliteStore(path)) as store:
        assert_migrated(store, saved)


def test_a_table_whose_migration_is_interrupted_finishes_it_next_time(dynamodb):
    class Killed(BaseException):
        pass

    def die_after_a_write(model, **_):
        if model.name in deaths:
            deaths.remove(model.name)
            raise Killed

    saved, deaths = fixture("dynamodb"), ["BatchWriteItem", "PutItem"]
    load_items(dynamodb, saved["store"])
    dynamodb.meta.events.register("after-call", die_after_a_write)

    while deaths:
        with suppress(Killed):
            DynamoStore(dynamodb, TABLE)

    assert_migrated(DynamoStore(dynamodb, TABLE), saved)


def assert_migrated(store, saved):
    journals = store.journals(job.id for job in store.jobs())
    sizes = {job["id"]: len(job["journal"]) for job in saved["status"]}
    assert {job_id: len(journal) for job_id, journal in journals.items()} == sizes
    for job_id, journal in journals.items():
        added = (entry.step.rule for entry in journal if isinstance(entry.step, Authorize))
        for peer in {rule.peer for rule in added if rule.peer_kind is PeerKind.GROUP}:
            assert job_id in {it.id for it in store.related([], [peer])}
    for job in saved["status"]:
        if job["successor"]:
            assert [it.id for it in store.related([], [created_link(job["successor"])])] == [
                job["id"]
            ]
