import multiprocessing
import re
import sqlite3
import stat
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import pytest

from sg_unblocker.model.errors import StoreError
from sg_unblocker.state import sqlite_file
from sg_unblocker.state.sqlite import SqliteStore
from tests.state.helpers import DAY, HERE, HOLDER, LEASE, NOW, attempt, entry, job


@pytest.fixture
def store(path):
    with closing(SqliteStore(path)) as opened:
        yield opened


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def refused(path, cause):
    return pytest.raises(StoreError, match=f"{re.escape(str(path))}.*{cause}")


def test_only_its_owner_can_read_it(tmp_path):
    folder = tmp_path / "new" / "folder"
    with closing(SqliteStore(folder / "state.db")) as store:
        store.save(job())

        assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


def test_commits_wait_for_the_disk(store):
    with store._file.reading() as db:
        assert db.execute("PRAGMA synchronous").fetchone() == (2,)


def newer(path):
    SqliteStore(path).close()
    sql(path, "PRAGMA user_version = 99")


def cut_short(path):
    SqliteStore(path).close()
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "format version 99.*upgrade"),
        (cut_short, "malformed.*backup"),
        (lambda path: path.write_text("daemon: {}\n" * 50), "not a database"),
        (lambda path: sql(path, "CREATE TABLE jobs (id)"), "not a store of sg-unblocker"),
    ],
)
def test_a_file_that_is_not_a_usable_store_is_refused_and_left_alone(path, spoil, cause):
    spoil(path)
    before = path.read_bytes()

    with refused(path, cause):
        SqliteStore(path)

    assert path.read_bytes() == before


def test_a_path_that_cannot_be_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for path in tmp_path, tmp_path / "file" / "state.db":
        with refused(path, "cannot be used"):
            SqliteStore(path)


def test_a_locked_store_refuses_writes_until_it_is_free(path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0.01)
    with closing(SqliteStore(path)) as store:
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN EXCLUSIVE")
            with refused(path, "locked"):
                store.record(entry())
            assert store.jobs() == []

        store.save(job())
        assert store.jobs() == [job()]


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 1", "full"), ("query_only = ON", "writable")]
)
def test_a_full_or_read_only_store_refuses_the_whole_write(store, path, pragma, cause):
    store.save(job())
    with store._file.reading() as db:
        db.execute(f"PRAGMA {pragma}")

    with refused(path, cause):
        store.save(job("job-2"), job("job-3", batch="x" * 100_000))

    assert store.jobs() == [job()]


@pytest.mark.parametrize("body", ["'{'", "'null'", "'{}'", "x'ff'"])
def test_a_damaged_job_is_named_and_never_skipped(store, path, body):
    store.save(job())
    sql(path, f"UPDATE jobs SET body = {body}")

    with refused(path, "job job-1 is damaged"):
        store.tracked(HERE)


def test_a_step_without_its_action_is_never_guessed(store, path):
    store.record(entry())
    sql(path, "UPDATE entries SET body = json_remove(body, '$.step.action')")

    with refused(path, "entry entry-1 is damaged"):
        store.journals(["job-1"])


def test_a_store_that_is_deleted_or_replaced_while_open_refuses_writes(store, path):
    path.unlink()
    with refused(path, "No such file"):
        store.record(entry())

    path.touch()
    with refused(path, "replaced"):
        store.record(entry())


def test_old_attempts_and_keys_are_pruned(store, path):
    store.add_attempt(attempt("old", at=NOW - 3 * DAY))
    store.first_time("old", NOW - 60, 60)
    store.add_attempt(attempt("new"))
    store.first_time("new", NOW, 60)

    assert sql(path, "SELECT id FROM attempts UNION ALL SELECT key FROM seen") == [("new",)] * 2


def test_no_look_up_reads_a_whole_table(store):
    statements = []
    with store._file.reading() as db:
        db.set_trace_callback(statements.append)
    store.by_id(["job-1"])
    store.tracked(HERE)
    store.open_targets()
    store.jobs(group="web", limit=1)
    store.jobs(resource="i-1")
    store.jobs(since=NOW)
    store.related(["sg-1"], ["i-1"])
    store.forget(NOW, bool)
    store.flags("pause")
    store.started(HERE, NOW)
    store.journals(["job-1"])
    store.edits(HERE, HOLDER.key, NOW)
    store.add_attempt(attempt())
    store.attempts(HERE, NOW)
    store.first_time("key", NOW, 1)
    db.set_trace_callback(None)

    plans = [row[-1] for each in statements for row in db.execute(f"EXPLAIN QUERY PLAN {each}")]
    scans = [plan for plan in plans if plan.startswith("SCAN")]
    assert len(plans) > 12
    # One reads the ids that were asked for; the other an index of the open jobs only.
    assert [scan for scan in scans if not re.search("json_each|jobs_open", scan)] == []


def write_and_race(store, name):
    for number in range(10):
        store.record(entry(f"{name}-{number}"))
    return store.id, store.first_time("key", NOW, 60), store.acquire(LEASE, name, NOW, 15)


def open_write_and_race(path, name):
    with closing(SqliteStore(path)) as store:
        return write_and_race(store, name)


def assert_one_winner_and_nothing_lost(path, results):
    store_ids, firsts, leases = zip(*results, strict=True)
    assert (len(set(store_ids)), sum(firsts), sum(leases)) == (1, 1, 1)
    with closing(SqliteStore(path)) as store:
        assert len(store.journals(["job-1"])["job-1"]) == 10 * len(store_ids)


def test_threads_share_one_store(store, path):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(write_and_race, [store] * 8, "abcdefgh"))

    assert_one_winner_and_nothing_lost(path, results)


def test_processes_that_start_together_make_one_store(path):
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(open_write_and_race, [path] * 3, "abc"))

    assert_one_winner_and_nothing_lost(path, results)
