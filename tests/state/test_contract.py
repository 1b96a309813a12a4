"""What `Store` promises, checked on both stores."""

import math
from dataclasses import replace

import pytest

from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.job import JobState, Schedule
from sg_unblocker.model.journal import EntryStatus
from sg_unblocker.model.steps import Step
from tests.state.helpers import (
    DAY,
    HERE,
    HOLDER,
    LEASE,
    MIRROR,
    NOW,
    STEPS,
    THERE,
    WEB,
    attempt,
    entry,
    entry_per_step,
    full_job,
    huge_job,
    ids,
    job,
)


def test_everything_comes_back_as_it_went_in_after_reopening(store, reopen):
    assert {type(step) for step in STEPS} == set(Step.__subclasses__())
    jobs = [full_job(), job("job-2", schedule=Schedule(math.inf)), job("job-3", subject=HOLDER)]
    store.save(*jobs)
    for each in reversed(entry_per_step()):
        store.record(each)

    again = reopen()

    assert again.id == store.id
    assert again.by_id(each.id for each in reversed(jobs)) == jobs[::-1]
    assert again.journals(["job-1", "job-2"]) == {"job-1": entry_per_step(), "job-2": []}


def test_a_new_store_is_empty(store):
    store.save()
    store.link({"job-1": []})

    assert store.by_id(["job-1"]) == []
    assert store.jobs() == store.tracked(HERE) == store.started(HERE, 0) == []
    assert store.attempts(HERE, 0) == store.edits(HERE, HOLDER.key, 0) == []
    assert store.journals([]) == {}
    assert store.open_targets() == set()


def test_tracked_jobs_and_open_targets_follow_each_save(store):
    refused = job("job-1", state=JobState.REFUSED, tagged=True)
    store.save(job("job-2"), refused, job("job-3", target=THERE))
    assert ids(store.tracked(HERE)) == ["job-1", "job-2"]
    assert store.open_targets() == {HERE, THERE}

    store.save(job("job-2"), job("job-2", state=JobState.DELETED))
    assert store.tracked(HERE) == [refused]
    assert store.open_targets() == {THERE}

    store.save(job("job-2", state=JobState.RESTORING))
    assert store.open_targets() == {HERE, THERE}


def test_jobs_are_found_newest_first_by_group_resource_and_last_update(store):
    database = job("job-3", group_id=MIRROR, name="db#'; --%")
    store.save(job("job-1", updated=NOW + 9), job("job-2", target=THERE), database)
    store.link({"job-1": ["i-1", "i-1", "eni-1"], database.id: iter(["i-1"])})

    assert ids(store.jobs()) == ["job-3", "job-2", "job-1"]
    assert ids(store.jobs(limit=2)) == ["job-3", "job-2"]
    assert ids(store.jobs(group=WEB)) == ids(store.jobs(group="web")) == ["job-2", "job-1"]
    assert ids(store.jobs(group="db#'; --%")) == ["job-3"]
    assert ids(store.jobs(resource="i-1")) == ["job-3", "job-1"]
    assert ids(store.jobs(resource="i-1", group="web", limit=1)) == ["job-1"]
    assert ids(store.jobs(since=NOW + 9, limit=1)) == ["job-1"]
    assert ids(store.jobs(resource="i-1", since=NOW + 1)) == ["job-1"]
    assert store.jobs(group="we") == store.jobs(resource="") == store.jobs(limit=0) == []


def test_a_filter_by_place_applies_before_the_limit(store):
    store.save(job("job-1", target=THERE), job("job-2", target=THERE), job("job-3"), job("job-4"))
    store.link({"job-1": ["i-1"], "job-3": ["i-1"]})

    assert ids(store.jobs(regions=[THERE.region], limit=1)) == ["job-2"]
    assert ids(store.jobs(resource="i-1", regions=[THERE.region], limit=1)) == ["job-1"]
    assert len(store.jobs(accounts=["1", HERE.account], regions=[HERE.region, THERE.region])) == 4
    assert store.jobs(accounts=["1"]) == []


def test_related_jobs_are_those_on_a_group_or_linked_to_a_resource_each_once(store):
    store.save(job("job-1"), job("job-2", group_id=MIRROR), job("job-3", group_id="sg-3"))
    store.link({"job-1": ["i-1"], "job-2": ["i-1", "i-2"]})

    assert sorted(ids(store.related([WEB], ["i-1", "i-2"]))) == ["job-1", "job-2"]
    assert store.related([], []) == []


def test_forgetting_a_job_keeps_the_entries_that_it_shares(store):
    ended = {"state": JobState.DELETED, "batch": "batch-1", "started": NOW}
    store.save(job("job-1", **ended), job("job-2", **ended), job("job-3", updated=NOW + 9))
    store.link({"job-1": ["i-1"]})
    store.record(entry("own", ["job-1"]))
    store.record(shared := entry("shared", ["job-1", "job-2"]))

    assert store.forget(NOW + 1, lambda it: it.id != "job-2") == 1

    assert ids(store.jobs()) == ["job-3", "job-2"]
    assert store.jobs(resource="i-1") == []
    assert ids(store.started(HERE, 0)) == ["job-2"]
    assert store.journals(["job-1"]) == {"job-1": []}
    assert store.journals(["job-2"]) == {"job-2": [shared]}
    assert store.forget(NOW + 1, lambda it: True) == 1
    assert store.edits(HERE, HOLDER.key, 0) == []


def test_a_job_that_is_taken_up_again_while_it_is_being_forgotten_stays(store):
    store.save(job(state=JobState.DELETED, batch="batch-1"))
    store.record(entry())
    restoring = job(state=JobState.RESTORING, updated=NOW + 9)

    assert store.forget(NOW + 1, lambda _: store.save(restoring) is None) == 0

    assert store.tracked(HERE) == [restoring]
    assert store.journals(["job-1"]) == {"job-1": [entry()]}


def test_flags_are_shared_replaced_and_cleared(store, reopen):
    for kind, name, value in ("a", "x", "old"), ("a", "x", ""), ("a", "y", "1"), ("ab", "z", "2"):
        store.set_flag(kind, name, value, NOW)
    store.clear_flag("a", "y")
    store.clear_flag("a", "never set")

    assert reopen().flags("a") == {"x": ("", NOW)}


def test_what_a_clock_far_ahead_has_taken_is_free_again(store):
    assert store.acquire(LEASE, "a", NOW + DAY, 15)
    assert store.first_time("key", NOW + DAY, 60)

    assert store.acquire(LEASE, "b", NOW, 15)
    assert store.first_time("key", NOW, 60)


def test_a_job_counts_as_started_once_and_at_its_latest_start(store):
    store.save(job("job-1", started=NOW + 5), job("job-2", started=NOW + 5))
    store.save(job("job-1", started=NOW), job("job-2"), job("job-3", started=NOW - 0.1))
    store.save(job("job-4", started=NOW, target=THERE))

    assert ids(store.started(HERE, NOW)) == ["job-1"]
    assert ids(store.started(HERE, -1)) == ["job-1", "job-3"]


def test_more_jobs_than_one_transaction_holds_are_all_saved(store):
    jobs = [job(f"job-{number:02}", started=NOW) for number in range(20)]
    store.save(*jobs)

    assert store.tracked(HERE) == jobs


def test_an_entry_is_replaced_in_the_journal_of_every_job_that_it_serves(store):
    job_ids = [f"job-{number}" for number in range(300)]
    store.record(entry(job_ids=job_ids))
    done = entry(job_ids=job_ids, status=EntryStatus.DONE)
    store.record(done)

    assert store.journals(job_ids[::23]) == {job_id: [done] for job_id in job_ids[::23]}


def test_edits_are_one_holders_entries_across_jobs(store):
    store.record(entry("entry-3", ["job-2"]))
    store.record(entry("entry-2"))
    store.record(entry("entry-1", at=NOW - 1))
    store.record(entry("entry-4", target=THERE))
    store.record(entry("entry-5", step=STEPS[-1]))

    assert ids(store.edits(HERE, HOLDER.key, NOW)) == ["entry-2", "entry-3"]
    assert store.edits(HERE, "lambda:check", 0) == []


def test_a_group_of_1000_rules_and_an_approval_of_20000_holders_fit(store):
    huge = huge_job()
    verify = replace(STEPS[6], required=huge.group.rules, tolerated=huge_job(2).group.rules)
    store.save(huge)
    store.record(entry(step=verify))

    assert store.tracked(HERE) == [huge]
    assert store.journals(["job-1"]) == {"job-1": [entry(step=verify)]}


def test_a_record_that_could_not_be_read_back_fails_the_whole_save(store):
    with pytest.raises(StoreError, match="could not be read back"):
        store.save(job("job-1"), job("job-2", batch=None))

    assert store.jobs() == []


def test_attempts_come_oldest_first_and_each_event_counts_once(store):
    first, second = attempt("event-9", at=NOW - DAY), attempt("event-1")
    for each in second, first, second, replace(second, at=NOW + 5), attempt("e", target=THERE):
        store.add_attempt(each)

    assert store.attempts(HERE, 0) == [first, second]
    assert store.attempts(HERE, NOW) == [second]


def test_first_time_is_true_once_until_the_time_is_up(store, reopen):
    key = "grace " * 1000

    assert store.first_time(key, NOW, 60)
    assert not reopen().first_time(key, NOW + 59, 60)
    assert store.first_time("another", NOW + 59, 60)
    assert store.first_time(key, NOW + 60, 60)
    assert not store.first_time(key, NOW + 61, 60)


def test_a_lease_has_one_owner_until_it_is_released(store, reopen):
    other = reopen()

    assert store.acquire(LEASE, "a", NOW, 15)
    assert store.acquire(LEASE, "a", NOW, 15)
    assert other.acquire(str(THERE), "b", NOW, 15)
    other.release(LEASE, "b")
    assert not other.acquire(LEASE, "b", NOW + 14, 15)
    store.release(LEASE, "a")
    assert other.acquire(LEASE, "b", NOW + 14, 15)


def test_an_expired_lease_can_be_renewed_only_if_nobody_took_it_meanwhile(store):
    store.acquire(LEASE, "a", NOW, 15)

    assert store.renew(LEASE, "a", NOW + 100, 15)
    assert not store.acquire(LEASE, "b", NOW + 114, 15)
    assert store.acquire(LEASE, "b", NOW + 115, 15)
    assert not store.renew(LEASE, "a", NOW + 116, 15)
    store.release(LEASE, "b")
    assert not store.renew(LEASE, "a", NOW + 117, 15)
