"""The daemon as it is deployed: a process of its own, over HTTP, in real time."""

import socket
import subprocess
import threading
from collections import Counter

import pytest

from sg_unblocker.daemon.replicas import REPLICAS
from sg_unblocker.engine.execute import THREADS_PER_PHASE
from tests.daemon.process import Running
from tests.state.helpers import create_table
from tests.support import DELETE, actions, fail_to_delete, placeholders, until

SWAP = "ModifyNetworkInterfaceAttribute"


def check_ins(aws):
    return [c for c in aws.calls if c.action == "PutItem" and REPLICAS in str(c["Item"]["pk"])]


def test_the_main_job(live):
    aws, net = live.aws, live.aws.network()
    live.policy(
        daemon={"interval": 1, "listen": "127.0.0.1:0"},
        triggers={"tag": {"grace": 1, "soak": 1}},
    )
    aws.delays.lambda_drain = 3600
    group, db, ssh = net.group("app", DELETE), net.group("db"), net.group("ssh")
    net.allow(group, db)
    net.allow(db, group)
    net.allow(db, group, egress=True)
    net.allow(net.default_group, group)
    instance = net.instance([group, ssh])
    second, detached = net.eni([group, ssh], instance=instance), net.eni([group, db])
    endpoint = net.endpoint([group])
    net.function("thumbs", [group, ssh])
    lambda_enis = net.enis_of("thumbs")

    daemon = Running(live)
    daemon.awaited("draining")
    (placeholder,) = placeholders(net)
    assert net.groups_of(endpoint) == {placeholder}
    assert net.groups_of(instance) == net.groups_of(second) == net.groups_of("thumbs") == {ssh}
    assert net.groups_of(detached) == {db}
    assert net.exists(group)

    with net.world.locked():
        for eni in lambda_enis:
            net.store.remove(net.store.find(eni))
    daemon.awaited("deleted")
    assert not net.exists(group)
    net.set_groups(endpoint, [ssh])
    daemon.awaited("deleted", 2)
    assert set(net.groups()) == {"default", "db", "ssh"}

    assert daemon.get("/healthz") == daemon.get("/readyz") == (200, "ok\n")
    assert daemon.get("/")[0] == 404
    metrics = daemon.get("/metrics")[1]
    assert 'sg_unblocker_jobs_total{outcome="deleted",trigger="tag"} 1.0' in metrics
    assert "sg_unblocker_unblock_seconds_count 2.0" in metrics
    assert "sg_unblocker_last_good_sweep_timestamp_seconds{" in metrics
    assert "sg_unblocker_placeholders_in_use{" in metrics
    daemon.stop()

    states = [event["event"] for event in daemon.log if event.get("trigger") == "tag"]
    assert states[:3] + states[-1:] == ["grace", "working", "draining", "deleted"]
    assert {event["level"] for event in daemon.log} == {"info"}
    assert Counter(actions(aws)) >= Counter(
        ModifyNetworkInterfaceAttribute=3, RevokeSecurityGroupIngress=2, RevokeSecurityGroupEgress=1
    )
    assert [c.error for c in aws.writes if c.action == "DeleteSecurityGroup"] == [None, None]


def test_an_event_starts_work_without_a_tick_and_sigterm_lets_only_that_write_finish(live):
    aws, net = live.aws, live.aws.network()
    url = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
    aws.forward_events(url)
    live.policy(
        daemon={"interval": "1h", "listen": "127.0.0.1:0"},
        triggers={"stalled": {"queue_url": url, "stalled_for": 0}},
    )
    group = net.group("old")
    net.allow(net.default_group, group)
    revoking, go_on = threading.Event(), threading.Event()
    aws.before_call(lambda c: c.action.startswith("Revoke") and (revoking.set(), go_on.wait(60)))
    daemon = Running(live)
    until(lambda: "last_good_sweep_timestamp_seconds{" in daemon.get("/metrics")[1])

    fail_to_delete(aws, group, gap=0)
    until(revoking.is_set)
    daemon.process.terminate()
    until(lambda: daemon.get("/readyz") == (503, "stopping\n"))
    go_on.set()

    assert daemon.process.wait(60) == 0
    assert daemon.log[-1]["level"] == "info"  # A stop that had to be forced is a warning.
    assert actions(aws) == ["CreateTags", "RevokeSecurityGroupIngress"]
    assert [entry["status"] for entry in live.jobs()[0]["journal"]] == ["done", "done"]
    assert live.sweep().code == 0
    assert not net.exists(group)


def test_a_port_that_is_taken_is_one_line(tool):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        tool.policy(daemon={"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        result = tool("run")

    assert result.code == 1
    (line,) = result.err.splitlines()
    assert line.endswith("change daemon.listen")


@pytest.mark.e2e
def test_a_replica_finishes_the_jobs_of_one_that_is_killed_and_repeats_no_write(live):
    aws, net = live.aws, live.aws.network()
    create_table(aws.client("dynamodb"), "jobs")
    url = aws.client("sqs").create_queue(QueueName="events")["QueueUrl"]
    aws.forward_events(url)
    live.policy(
        daemon={"interval": 2},
        state={"sqlite": None, "dynamodb_table": "jobs"},
        triggers={"stalled": {"queue_url": url, "stalled_for": 0}},
    )
    tagged, stalled = [net.group("one"), net.group("two")], net.group("stalled")
    instances = [net.instance([group]) for group in tagged]
    net.allow(net.default_group, stalled)
    replicas = [Running(live, name) for name in ("first", "second")]
    for replica in replicas:
        replica.awaited("started")
    killed = []

    @aws.after_call
    def kill_whoever_edits_first(call):
        # The write has landed, and its answer is never read.
        if call.action == "ModifyNetworkInterfaceAttribute" and not killed:
            killed.extend(replica for replica in replicas if replica.made(call))
            killed[0].process.kill()

    with net.world.locked():
        for group in tagged:
            net.tag(group, DELETE)
    until(lambda: killed)
    fail_to_delete(aws, stalled, gap=0)
    (survivor,) = (replica for replica in replicas if replica not in killed)
    survivor.awaited("deleted", 3)
    survivor.stop()

    assert not any(map(net.exists, [*tagged, stalled]))
    assert [net.groups_of(instance) for instance in instances] == [placeholders(net)] * 2
    assert actions(aws).count("CreateSecurityGroup") == 1
    writes = Counter(repr(call) for call in aws.writes if not call.error)
    assert set(writes.values()) == {1}, writes
    assert [job["state"] for job in live.jobs()] == ["deleted"] * 3


@pytest.mark.e2e
def test_a_pause_stops_two_replicas_and_restore_since_undoes_their_cuts(live):
    aws = live.aws
    create_table(aws.client("dynamodb"), "jobs")
    regions = ["us-east-1", "us-west-2", "eu-west-1"]
    live.policy(
        daemon={"interval": 1, "listen": "127.0.0.1:0"},
        state={"sqlite": None, "dynamodb_table": "jobs"},
        targets={"regions": regions},
    )
    nets = [aws.network(region=region) for region in regions]
    groups = {net: net.group("web") for net in nets}
    for net, group in groups.items():
        net.allow(group, "10.9.0.0/16", 443)
        for _ in range(THREADS_PER_PHASE + 4):
            net.instance([group, net.default_group])
    before, held, paused = aws.flows(), [], threading.Event()
    aws.before_call(lambda call: call.action == SWAP and (held.append(call), paused.wait(25)))
    replicas = [Running(live, name) for name in ("first", "second")]
    # Not their `sweeping`, since chance may give one of them all three targets.
    until(lambda: all(any(map(it.made, check_ins(aws))) for it in replicas))
    for net, group in groups.items():
        net.tag(group, DELETE)
    until(lambda: len(held) == len(nets) * THREADS_PER_PHASE)

    assert "2 running daemons" in live("pause").out
    paused.set()
    until(lambda: all("`resume`" in job["summary"] for job in live.jobs()))
    for replica in replicas:
        until(lambda it=replica: "sg_unblocker_paused 1.0" in it.get("/metrics")[1])
    # A replica sets the gauge first, and then asks the store whether it is the one to tell.
    until(lambda: any(replica.events("paused") for replica in replicas))

    assert actions(aws).count(SWAP) == len(nets) * THREADS_PER_PHASE
    assert live.restore("--since", "1h").code == 0
    assert aws.flows() == before
    assert all(net.exists(group) for net, group in groups.items())
    for replica in replicas:
        replica.stop()
    assert sum(len(replica.events("paused")) for replica in replicas) == 1


@pytest.mark.e2e
@pytest.mark.parametrize("deleter", [["run"], ["delete", "big", "--yes"]], ids=" ".join)
def test_a_restore_goes_before_a_long_delete_in_its_region(live, deleter):
    aws, net = live.aws, live.aws.network()
    live.policy(policy={"limits": {"holders_per_group": 1000}})
    instance = net.instance([net.group("prod"), net.default_group])
    live.delete("prod")
    big = net.group("big", DELETE)
    for _ in range(400):
        net.eni([big, net.default_group])
    aws.clear_calls()
    live.spawn(*deleter, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    until(lambda: SWAP in actions(aws))

    assert live.restore("prod").code == 0

    assert net.groups()["prod"] in net.groups_of(instance)
    swaps = actions(aws).count(SWAP)
    assert swaps < 300  # One whole pass would make nearly all of them.
    until(lambda: actions(aws).count(SWAP) > swaps)


@pytest.mark.e2e
def test_a_region_that_hangs_holds_up_neither_another_nor_sigterm(live):
    aws, accounts = live.aws, [str(100_000_000_000 + number) for number in range(60)]
    live.policy(
        daemon={"interval": 2},
        targets={"accounts": accounts, "regions": ["eu-west-1", "us-east-1"]},
        triggers={"stalled": {"enabled": False}},
    )
    over = threading.Event()
    aws.before_call(lambda call: call.region == "eu-west-1" and over.wait(300))
    try:
        daemon = Running(live)
        until(lambda: any(line["failing"] == 60 for line in daemon.awaited("sweeping")))
        sweeps = Counter(call.account for call in aws.calls if call.service == "ec2")
        daemon.stop()
    finally:
        over.set()

    assert min(sweeps[account] for account in accounts) >= 3


@pytest.mark.e2e
def test_a_job_ends_although_the_log_breaks_halfway(live):
    aws, net = live.aws, live.aws.network()
    group = net.group("web", DELETE)
    for _ in range(50):
        net.instance([group])
    started = threading.Event()
    aws.before_call(lambda call: call.action == SWAP and started.wait(25))
    daemon = live.spawn("run", stderr=subprocess.PIPE)
    next(line for line in daemon.stderr if '"step"' in line)

    daemon.stderr.close()
    started.set()

    until(lambda: not net.exists(group))
    daemon.terminate()
    assert daemon.wait(60) == 0
