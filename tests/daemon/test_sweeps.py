"""`run --once`: dry runs, isolation, pace, cost, and jobs that a person walked away from."""

from itertools import pairwise

import pytest

from sg_unblocker.aws import ec2
from sg_unblocker.sandbox import services
from tests.daemon.simulation import HERE
from tests.support import DELETE, PROTECT, fail_to_delete


def draining(net, name):
    group = net.group(name, DELETE)
    net.function(name, [group])
    net.delete_function(name)
    return group


@pytest.mark.parametrize("how", ["flag", "policy"])
def test_a_dry_run_writes_nothing_and_announces_once(aws, net, tool, how):
    tool.policy(daemon={"dry_run": how == "policy"})
    flags = ["--dry-run"] if how == "flag" else []
    tagged, stalled = net.group("web", DELETE), net.group("old")
    net.instance([tagged])
    net.eni([stalled])
    fail_to_delete(aws, stalled)

    first, second = tool.sweep(*flags), tool.sweep(*flags)

    assert (first.code, second.code) == (0, 0)
    assert len(first.events("dry-run")) == 2
    assert f"planned: delete {tagged}" in first.out
    assert not second.events("dry-run")
    assert [job["state"] for job in tool.jobs()] == ["dry-run", "dry-run"]
    assert not aws.writes


def test_the_default_policy_only_reports(aws, net, tool):
    tool.config.write_text("daemon: {}")
    net.group("web", DELETE)

    assert tool.sweep().events("dry-run")
    assert not aws.writes


def test_a_dry_run_leaves_a_started_job_alone_and_says_so(aws, net, tool):
    tool.policy(triggers={"tag": {"soak": 60}})
    net.instance([net.group("web", DELETE)])
    tool.sweep()
    aws.clear_calls()
    aws.clock.advance(60)

    assert tool.sweep("--dry-run").events("open-jobs-left-alone")
    assert not aws.writes


def test_one_groups_failure_stops_no_other(aws, net, tool):
    fails, goes = net.group("fails", DELETE), net.group("goes", DELETE)
    refused = net.group("refused", DELETE | PROTECT)
    instance = net.instance([fails])
    (eni,) = net.enis_of(instance)
    net.instance([goes])
    aws.deny(lambda call: call.write and call.get("NetworkInterfaceId") == eni)

    assert tool.sweep().code == 1
    assert {job["group_id"]: job["state"] for job in tool.jobs()} == {
        fails: "rolled-back",
        goes: "deleted",
        refused: "refused",
    }
    assert net.groups_of(instance) == {fails}


def test_an_idle_sweep_is_one_read_of_ec2_and_one_of_cloudtrail_for_each_kind_of_delete(
    aws, net, tool
):
    net.instance([net.group("web")])

    assert tool.sweep().code == 0
    reads = sorted(call.action for call in aws.calls if call.service != "sts")
    assert reads == ["DescribeSecurityGroups", *["LookupEvents"] * 3]


def test_looks_back_off_from_one_second_to_fifteen(aws, net, tool):
    aws.delays.lambda_drain = 70
    group = draining(net, "fn")
    # Otherwise the wait for CloudTrail's rate limit shows in the first gap.
    tool.policy(triggers={"stalled": {"enabled": False}})

    assert tool.sweep().code == 0
    looks = sorted({call.time for call in aws.calls if call.action == "DescribeNetworkInterfaces"})
    gaps = [later - earlier for earlier, later in pairwise(looks)]
    assert gaps[:6] == [1, 2, 4, 8, 15, 15]
    assert not net.exists(group)


def test_a_look_at_many_draining_jobs_reads_no_more_than_a_look_at_one(aws, net, tool, monkeypatch):
    monkeypatch.setattr(ec2, "MAX_FILTER_VALUES", 5)

    def reads_per_look(count):
        aws.delays.lambda_drain = 40
        for number in range(count):
            draining(net, f"fn-{count}-{number}")
        aws.clear_calls()
        assert tool.sweep().code == 0
        began = aws.calls[0].time
        return sum(25 < call.time - began < 40 for call in aws.calls)

    assert 0 < reads_per_look(12) == reads_per_look(1) < 10


def test_one_run_gives_up_on_an_endless_drain_and_leaves_its_job_open(aws, net, tool):
    tool.policy(policy={"timeout": "30s"})
    group = draining(net, "fn")

    assert tool.sweep().code == 4

    aws.clock.advance(aws.delays.lambda_drain)
    assert tool.sweep().code == 0
    assert not net.exists(group)


def test_a_job_that_a_person_walked_away_from_is_finished_after_a_minute(aws, net, tool):
    group = net.group("ssm")
    net.endpoint([group])
    assert tool.delete(group, "--timeout", "0s").code == 4

    aws.clock.advance(30)
    tool.sweep()
    assert net.exists(group)

    aws.clock.advance(60)
    assert tool.sweep().code == 0
    assert not net.exists(group)


def test_an_abandoned_job_on_a_kind_that_the_daemon_may_not_edit_is_reported(aws, net, tool):
    group = net.group("db")
    services.create(net, "rds-instance", "orders", [group])
    assert tool.delete(group, "--timeout", "0s").code == 4
    aws.clear_calls()
    aws.clock.advance(120)

    (report,) = tool.sweep().events("job-abandoned")

    assert f"sg-unblocker delete {group}" in str(report["details"])
    assert not tool.sweep().events("job-abandoned")
    assert not aws.writes


def test_one_run_does_not_leave_a_job_halfway_over_a_passing_fault(aws, net, tool):
    group = net.group("ssm", DELETE)
    net.endpoint([group])
    aws.after_call(
        lambda call: call.action == "ModifyVpcEndpoint" and aws.deny("DescribeSecurityGroups", 1)
    )

    result = tool.sweep()

    assert (result.code, len(result.events("target-failed"))) == (1, 1)
    assert not net.exists(group)


def test_the_daemon_does_not_take_over_a_job_on_a_detached_eni_that_it_may_not_edit(aws, net, tool):
    tool.policy(daemon={"holders": ["lambda"]})
    group = net.group("web")
    net.eni([group])
    aws.fail("ModifyNetworkInterfaceAttribute", "IncorrectState")
    assert tool.delete(group, "--timeout", "0").code == 4
    aws.clear_calls()
    aws.clock.advance(120)

    assert tool.sweep().events("job-abandoned")
    assert not aws.writes


@pytest.mark.parametrize("change", ["none", "its tag is removed", "its grace period ends"])
def test_a_dry_run_changes_no_job_of_the_daemon_that_acts(aws, net, tool, change):
    tool.policy(triggers={"tag": {"grace": "15m"}})
    group = net.group("web", DELETE)
    net.group("db", DELETE | PROTECT)
    tool.sweep()
    before = tool.jobs()
    if change == "its tag is removed":
        net.tag(group, dict.fromkeys(DELETE))
    aws.clock.advance(40 * 86_400 if change == "its grace period ends" else 60)

    tool.sweep("--dry-run")

    assert [job for job in tool.jobs() if job in before] == before
    assert not aws.writes


@pytest.fixture
def queue(aws, tool):
    url = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
    aws.forward_events(url)
    tool.policy(triggers={"stalled": {"queue_url": url}})
    return url


def test_a_dry_run_leaves_the_queue_to_the_daemon_that_acts(aws, tool, queue):
    assert tool.sweep("--dry-run").code == 0
    assert not [call for call in aws.calls if call.service == "sqs"]


def test_a_dry_runs_job_does_not_make_the_daemon_ignore_a_stall(aws, net, tool, simulation):
    net.allow(net.default_group, group := net.group("old"))
    fail_to_delete(aws, group)
    assert tool.sweep("--dry-run").events("dry-run")

    simulation.start().scheduler.work(HERE)

    assert not net.exists(group)


def test_one_run_sweeps_although_the_queue_never_empties(aws, net, tool, queue):
    group = net.group("web", DELETE)

    @aws.before_call
    def more_junk(call):
        if call.action == "ReceiveMessage":
            aws.clock.advance(0.4)
            aws.client("sqs").send_message(QueueUrl=queue, MessageBody="junk")

    assert tool.sweep().code == 0
    assert not net.exists(group)
    assert sum(call.action == "ReceiveMessage" for call in aws.calls) < 30
