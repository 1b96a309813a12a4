"""When failed deletes are a stall, and what a stall consents to."""

import pytest

from sg_unblocker.model.errors import StoreError
from sg_unblocker.state.sqlite import SqliteStore
from tests.support import DELETE, TERRAFORM, fail_to_delete, placeholders
from tests.triggers.records import envelope, record

CI = "arn:aws:iam::*:role/ci"
CONTROLLER = "elbv2.k8s.aws/v2.8.1"


@pytest.fixture
def stuck(net):
    """A group that only a rule holds."""
    group = net.group("old")
    net.allow(net.default_group, group)
    return group


@pytest.fixture
def serving(net):
    group = net.group("web")
    net.allow(group, "0.0.0.0/0")
    net.instance([group])
    return group


class Queue:
    def __init__(self, aws):
        self._sqs = aws.client("sqs")
        self.url = self._sqs.create_queue(QueueName="events")["QueueUrl"]

    def send(self, *bodies):
        for body in bodies:
            self._sqs.send_message(QueueUrl=self.url, MessageBody=body)

    def unacknowledged(self):
        found = self._sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])
        names = ("ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible")
        return sum(int(found["Attributes"][name]) for name in names)


@pytest.fixture
def queue(aws, tool):
    queue = Queue(aws)
    tool.policy(triggers={"stalled": {"queue_url": queue.url}})
    return queue


@pytest.mark.parametrize("agent", [TERRAFORM, "Pulumi/3.0", "cloudformation.amazonaws.com"])
def test_a_deployment_tools_stall_without_a_live_holder_is_cleared(aws, net, tool, stuck, agent):
    tool.policy(triggers={"tag": {"grace": "15m", "soak": "10m"}})
    net.eni([stuck])
    fail_to_delete(aws, stuck, agent=agent)

    assert tool.sweep().code == 0
    assert not net.exists(stuck)
    (job,) = tool.jobs()
    assert (job["trigger"], "role/ci" in job["asked_by"]) == ("stall", True)


@pytest.mark.parametrize(
    ("times", "gap"),
    [(1, 60), (5, 5), (2, 1201)],
    ids=["one attempt", "not for long enough", "long ago"],
)
def test_failed_deletes_that_are_no_stall_start_nothing(aws, tool, stuck, times, gap):
    fail_to_delete(aws, stuck, times=times, gap=gap)

    assert (tool.sweep().code, tool.sweep().code) == (0, 0)
    assert not tool.jobs()


def test_attempts_too_far_apart_are_not_one_stall(aws, tool, stuck):
    fail_to_delete(aws, stuck, times=1, gap=1100)
    tool.sweep()
    aws.clock.advance(200)
    fail_to_delete(aws, stuck, times=1, gap=40)

    tool.sweep()

    assert not tool.jobs()


def test_records_that_cloudtrail_shows_late_still_count(aws, net, tool, stuck):
    aws.delays.cloudtrail = 600
    fail_to_delete(aws, stuck)
    tool.sweep()
    assert net.exists(stuck)

    aws.clock.advance(600)
    tool.sweep()
    assert not net.exists(stuck)


def test_our_own_failed_deletes_are_no_stall(aws, net, tool, stuck):
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    tool.delete(stuck, "--timeout", "40s")
    assert len(aws.trail) > 2

    tool.sweep()

    store = SqliteStore(tool.folder / "state.db")
    (job,) = store.jobs()
    assert store.attempts(job.target, 0) == []
    store.close()


def test_a_disabled_trigger_does_not_even_look(aws, tool, stuck):
    tool.policy(triggers={"stalled": {"enabled": False}})
    fail_to_delete(aws, stuck)

    assert tool.sweep().code == 0
    assert "cloudtrail" not in {call.service for call in aws.calls}
    assert not tool.jobs()


def test_tags_are_still_served_when_cloudtrail_is_denied(aws, net, tool):
    aws.deny("cloudtrail:*")
    group = net.group("web", DELETE)

    result = tool.sweep()

    assert result.code == 1
    assert "cloudtrail:LookupEvents" in result.events("cloudtrail-failed")[0]["error"]
    assert not net.exists(group)


@pytest.mark.parametrize(
    ("settings", "attempts", "key"),
    [
        ({}, {"agent": CONTROLLER}, "callers"),
        ({}, {"agent": "aws-cli/2.27.0"}, "callers"),
        ({"callers": ["pulumi"]}, {}, "callers"),
        ({"principals": [CI]}, {"role": "intern"}, "principals"),
    ],
)
def test_any_other_callers_stall_is_only_reported(aws, tool, stuck, settings, attempts, key):
    tool.policy(triggers={"stalled": settings})
    fail_to_delete(aws, stuck, **attempts)

    result = tool.sweep()

    assert result.code == 3
    assert f"triggers.stalled.{key}" in result.out
    assert not aws.writes


def test_attempts_that_give_no_consent_do_not_make_up_the_number(aws, tool, stuck):
    fail_to_delete(aws, stuck, agent=CONTROLLER)
    fail_to_delete(aws, stuck, times=1, gap=40)

    assert tool.sweep().code == 3
    assert not aws.writes


def test_a_live_holder_is_reported_with_the_fix_once_per_incident(aws, tool, serving):
    def reports():
        fail_to_delete(aws, serving, gap=1000)
        fail_to_delete(aws, serving)
        return tool.sweep().events("refused")

    (report,) = reports()
    assert f"delete --keep-traffic {serving}" in str(report["details"])
    assert "create_before_destroy" in str(report["details"])
    assert not reports()

    aws.clock.advance(8 * 24 * 3600)
    assert reports()
    assert not aws.writes


@pytest.mark.parametrize("live", ["keep", "cut"])
def test_a_named_principal_may_be_trusted_with_live_holders(aws, net, tool, serving, live):
    tool.policy(triggers={"stalled": {"live": live, "principals": [CI]}, "tag": {"soak": "10m"}})
    before = aws.flows()
    fail_to_delete(aws, serving)

    assert tool.sweep().code == 0
    assert not net.exists(serving)
    assert placeholders(net)
    assert aws.flows() == (before if live == "keep" else frozenset())


def test_keep_only_reports_a_live_group_that_another_live_group_names(aws, net, tool, serving):
    tool.policy(triggers={"stalled": {"live": "keep", "principals": [CI]}})
    db = net.group("db")
    net.allow(db, serving)
    net.instance([db])
    fail_to_delete(aws, serving)

    result = tool.sweep()

    assert result.code == 3
    assert "then apply again" in result.out
    assert not aws.writes


def test_a_stall_does_not_cut_short_the_grace_of_a_tag(aws, net, tool, stuck):
    tool.policy(triggers={"tag": {"grace": "15m"}})
    net.tag(stuck, DELETE)
    fail_to_delete(aws, stuck)

    assert (tool.sweep().code, tool.sweep().code) == (4, 4)
    assert not aws.writes


def test_a_stall_that_was_rolled_back_is_not_tried_again(aws, net, tool, stuck):
    aws.deny("DeleteSecurityGroup", times=1)
    fail_to_delete(aws, stuck)
    assert tool.sweep().code == 1
    aws.clear_calls()

    fail_to_delete(aws, stuck)
    tool.sweep()

    assert not aws.writes


def test_only_the_real_stall_counts_in_a_queue_full_of_noise(aws, net, tool, queue):
    now = aws.clock.now()
    noise = {
        "repeated": {"eventID": "same"},
        "late": {"at": now - 1300},
        "future": {"at": now + 600},
        "other account": {"recipientAccountId": "210987654321"},
        "other region": {"awsRegion": "eu-west-1"},
    }
    for name, changes in noise.items():
        group = net.group(name)
        queue.send(*(envelope(record(group, **{"at": now - 60} | changes)) for _ in range(2)))
    real = net.group("reordered")
    queue.send("not json", envelope(record(real, now - 5)), envelope(record(real, now - 60)))

    assert tool.sweep().code == 0
    aws.clock.advance(700)
    tool.sweep()

    assert set(net.groups()) == {"default", *noise}
    assert queue.unacknowledged() == 0
    assert {call.service for call in aws.calls}.isdisjoint({"cloudtrail"})


def test_a_message_is_acknowledged_only_once_it_is_stored(aws, net, tool, queue, monkeypatch):
    def full(store, attempt):
        raise StoreError("the disk is full")

    monkeypatch.setattr(SqliteStore, "add_attempt", full)
    queue.send(envelope(record(at=aws.clock.now())))
    group = net.group("web", DELETE)

    result = tool.sweep()

    assert result.code == 1
    assert result.events("queue-failed")
    assert queue.unacknowledged() == 1
    assert not net.exists(group)


def test_a_live_group_that_a_live_group_names_is_only_reported_under_cut_too(aws, net, tool):
    tool.policy(triggers={"stalled": {"live": "cut", "principals": ["arn:aws:iam::*:role/ci"]}})
    web, db = net.group("web"), net.group("db")
    net.allow(db, web, 5432)
    net.instance([web])
    net.instance([db])
    fail_to_delete(aws, web)

    assert (tool.sweep().code, aws.writes) == (3, [])
