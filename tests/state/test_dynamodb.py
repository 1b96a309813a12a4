from contextlib import suppress
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.job import JobState
from sg_unblocker.state import dynamodb_bodies
from sg_unblocker.state.dynamodb import ACTIONS, DynamoStore
from tests.state.helpers import DAY, HERE, HOLDER, LEASE, NOW, TABLE, attempt, entry, full_job, job


@pytest.fixture
def store(dynamodb):
    return DynamoStore(dynamodb, TABLE)


@pytest.fixture
def on_call(dynamodb):
    """Registers a function of the operation's name and its parameters, which it may change."""

    def register(handler):
        dynamodb.meta.events.register(
            "before-parameter-build", lambda model, params, **_: handler(model.name, params)
        )

    return register


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(dynamodb_bodies, "PART_BYTES", 200)


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda _: None))


def items(dynamodb, prefix):
    everything = dynamodb.scan(TableName=TABLE)["Items"]
    return [item for item in everything if item["pk"]["S"].startswith(prefix)]


def fail(code, operation):
    raise ClientError({"Error": {"Code": code}}, operation)


def test_it_needs_exactly_the_listed_actions_and_reads_consistently(store, on_call, small_parts):
    calls = []
    on_call(lambda name, params: calls.append((name, params.copy())))
    store.save(job())
    store.save(full_job())
    store.record(entry())
    store.add_attempt(attempt())
    store.release(LEASE, "a")
    assert store.tracked(HERE) == store.jobs() == store.started(HERE, 0) == [full_job()]
    assert store.journals(["job-1"])["job-1"] == store.edits(HERE, HOLDER.key, 0) == [entry()]
    assert store.open_targets() == {HERE}

    assert {f"dynamodb:{name}" for name, _ in calls if name != "TransactWriteItems"} == set(ACTIONS)
    for name, params in calls:
        if name in ("GetItem", "Query", "BatchGetItem"):
            assert params.get("RequestItems", {TABLE: params})[TABLE]["ConsistentRead"]


def test_every_page_is_read(store, on_call):
    store.save(*(job(f"job-{number}") for number in range(5)))
    on_call(lambda name, params: params.update(Limit=2) if name == "Query" else None)

    assert len(store.tracked(HERE)) == len(store.jobs()) == 5


def test_unprocessed_batch_items_are_sent_again(store, dynamodb, monkeypatch, no_waits):
    write, get, calls = dynamodb.batch_write_item, dynamodb.batch_get_item, []

    def write_one(**request):
        calls.append(request)
        if len(calls) == 1:
            return {"UnprocessedItems": request["RequestItems"]}
        first, *rest = request["RequestItems"][TABLE]
        write(RequestItems={TABLE: [first]})
        return {"UnprocessedItems": {TABLE: rest} if rest else {}}

    def get_one(**request):
        first, *rest = request["RequestItems"][TABLE]["Keys"]
        answer = get(RequestItems={TABLE: {"Keys": [first]}})
        return answer | {"UnprocessedKeys": {TABLE: {"Keys": rest}} if rest else {}}

    monkeypatch.setattr(dynamodb, "batch_write_item", write_one)
    monkeypatch.setattr(dynamodb, "batch_get_item", get_one)
    entries = [entry(name, ["job-1", "job-2"]) for name in "abc"]
    for each in entries:
        store.record(each)

    assert store.journals(["job-2"]) == {"job-2": entries}


def test_a_batch_that_never_advances_is_an_error(store, dynamodb, monkeypatch, no_waits):
    monkeypatch.setattr(
        dynamodb, "batch_write_item", lambda **call: {"UnprocessedItems": call["RequestItems"]}
    )

    with pytest.raises(StoreError, match="capacity"):
        store.record(entry())
    assert items(dynamodb, "entry#") == []


def test_a_cancelled_transaction_is_tried_again(store, on_call, no_waits):
    clashes = ["TransactionCanceledException"] * 2
    on_call(lambda name, _: fail(clashes.pop(), name) if clashes else None)

    store.save(job())

    assert store.jobs() == [job()]


class Killed(BaseException):
    pass


def test_a_crash_at_any_call_leaves_the_old_record_or_the_new(store, on_call, small_parts):
    calls_left = None

    def die(*_):
        nonlocal calls_left
        if calls_left == 0:
            raise Killed
        calls_left = calls_left and calls_left - 1

    on_call(die)
    old, new = job(), job(state=JobState.DELETED, started=NOW)
    shared = entry(job_ids=[f"job-{number}" for number in range(30)])
    store.save(old)
    seen = set()
    for survives in range(20):
        calls_left = survives
        with suppress(Killed):
            store.save(new)
            store.record(shared)
        calls_left = None

        (saved,), journals = store.by_id(["job-1"]), store.journals(["job-0", "job-29"])
        views = (saved, store.tracked(HERE), store.started(HERE, 0))
        assert views in ((old, [old], []), (new, [], [new]))
        assert list(journals.values()) in ([[], []], [[shared], [shared]])
        seen.add((saved == new, bool(journals["job-0"])))
        if journals["job-0"]:
            break

    assert seen == {(False, False), (True, False), (True, True)}


def test_a_repeated_put_whose_answer_was_lost_still_wins(store, dynamodb, monkeypatch):
    put = dynamodb.put_item
    monkeypatch.setattr(dynamodb, "put_item", lambda **call: put(**call) and put(**call))

    assert store.first_time("key", NOW, 60)
    assert store.acquire(LEASE, "a", NOW, 15)


def test_only_attempts_keys_and_replaced_parts_expire(store, dynamodb, small_parts):
    store.save(job())
    replaced = {item["pk"]["S"] for item in items(dynamodb, "parts#")}
    store.save(full_job())
    store.record(entry())
    store.add_attempt(attempt())
    store.first_time("key", NOW, DAY)

    assert replaced
    for item in items(dynamodb, ""):
        key = item["pk"]["S"]
        assert ("expires" in item) == (key in replaced or key.startswith(("attempts#", "seen#")))
        assert "expires" not in item or int(item["expires"]["N"]) >= NOW + DAY


def test_a_newer_format_is_refused(store, dynamodb):
    newer = items(dynamodb, "store")[0] | {"version": {"N": "99"}}
    dynamodb.put_item(TableName=TABLE, Item=newer)

    with pytest.raises(StoreError, match=r"dynamodb:sg-unblocker.*format version 99.*upgrade"):
        DynamoStore(dynamodb, TABLE)
    assert items(dynamodb, "") == [newer]


def test_a_missing_table_is_refused_with_what_it_needs(dynamodb):
    with pytest.raises(StoreError, match=r"dynamodb:missing.*string keys pk and sk"):
        DynamoStore(dynamodb, "missing")


def test_a_denied_call_names_its_action(store, on_call):
    on_call(lambda name, _: fail("AccessDeniedException", name))

    with pytest.raises(StoreError, match="denied dynamodb:Query"):
        store.open_targets()


def test_a_job_that_lacks_a_part_is_named_and_never_skipped(store, dynamodb, small_parts):
    store.save(job())
    part = items(dynamodb, "parts#")[-1]
    dynamodb.delete_item(TableName=TABLE, Key={"pk": part["pk"], "sk": part["sk"]})

    with pytest.raises(StoreError, match=r"job#job-1.* is damaged"):
        store.tracked(HERE)
