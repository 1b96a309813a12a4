"""The daemon's ticks, driven by hand: back-off, shared sweeps and the probes."""

import signal
from contextlib import ExitStack

import pytest
import structlog

from sg_unblocker.cli.connect import connected
from sg_unblocker.cli.options import Where
from sg_unblocker.daemon.once import run_once
from sg_unblocker.daemon.service import Daemon
from sg_unblocker.model.errors import StoreError
from tests.support import DELETE, fail_to_delete

INTERVAL = 60


@pytest.fixture
def start(tool):
    """Starts a replica, and returns it with its one station."""
    tool.policy(triggers={"stalled": {"enabled": False}})
    with ExitStack() as stack:
        structlog.reset_defaults()

        def replica():
            engine = stack.enter_context(connected(Where(tool.config)))
            daemon = Daemon(engine, engine.config.targets, dry_run=False)
            daemon.find_targets()
            return daemon, *daemon.stations.values()

        yield replica


def sweeps(aws):
    return sum(call.action == "DescribeSecurityGroups" for call in aws.calls)


def test_a_denied_region_is_tried_ever_more_rarely_until_it_recovers(aws, start):
    daemon, station = start()
    aws.deny_region("us-east-1")
    began = aws.clock.now()
    for _ in range(32):
        station.sweep_if_ours()
        aws.clock.advance(INTERVAL)

    tried = [(call.time - began) / INTERVAL for call in aws.calls if call.service == "ec2"]
    assert tried == [0, 1, 2, 5, 12, 27]
    assert daemon.unready() == "no target can be read"

    aws.clear_faults()
    aws.clock.advance(30 * INTERVAL)
    station.sweep_if_ours()
    assert daemon.unready() == ""


def test_replicas_sweep_at_their_start_and_then_once_an_interval_between_them(aws, start):
    stations = [start()[1], start()[1]]

    for _ in range(3):
        for station in stations:
            station.sweep_if_ours()
        aws.clock.advance(INTERVAL)

    assert sweeps(aws) == 2 + 1 + 1


def test_a_replica_that_never_wins_a_sweep_is_ready_again_once_the_store_is(aws, start):
    def locked(*_):
        raise StoreError("it is locked")

    (_, winner), (daemon, station) = start(), start()
    station.sweep_if_ours()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(daemon.engine.store, "first_time", locked)
        station.sweep_if_ours()
    assert daemon.unready() == "the store cannot be used"

    aws.clock.advance(INTERVAL)
    winner.sweep_if_ours()
    station.sweep_if_ours()
    assert daemon.unready() == ""


def test_a_sweep_that_finds_the_lease_taken_reads_nothing_and_is_made_up_for(aws, net, start):
    group = net.group("web", DELETE)
    daemon, station = start()
    with daemon.engine.leased(station.visitor.target):
        station.sweep_if_ours()
    assert (sweeps(aws), station.error, station.due) == (0, None, aws.clock.now() + 1)

    station.visit()
    assert not net.exists(group)


def test_an_open_job_does_not_rest_with_the_sweeps_of_a_failing_target(aws, net, start):
    net.endpoint([net.group("ssm", DELETE)])
    _, station = start()
    station.sweep_if_ours()
    aws.deny_region("us-east-1")

    for _ in range(4):
        aws.clock.advance(station.due - aws.clock.now())
        station.visit()

    assert station.error
    assert station.due == aws.clock.now() + 15


def test_health_fails_when_sweeps_stop(aws, start):
    daemon, station = start()
    aws.clock.advance(301)
    assert daemon.unhealthy() == "no sweep has ended for 5m1s"

    station.sweep_if_ours()
    assert daemon.unhealthy() == ""


def test_throttles_are_counted(aws, start):
    daemon, station = start()
    aws.throttle("DescribeSecurityGroups", times=2)

    station.sweep_if_ours()

    assert daemon.herald.metrics.registry.get_sample_value("sg_unblocker_throttles_total") == 2


def test_retries_cost_no_second_look_but_a_caller_who_consents_gets_one(aws, net, tool, start):
    tool.policy(triggers={"stalled": {"enabled": True, "stalled_for": 0}})
    group = net.group("old")
    net.allow(net.default_group, group)
    _, station = start()

    def hears_of(**attempts):
        fail_to_delete(aws, group, gap=1, **attempts)
        station.visitor.poll()
        aws.clear_calls()
        station.visit()

    hears_of(agent="elbv2.k8s.aws/v2.8.1")
    hears_of(agent="elbv2.k8s.aws/v2.8.1")
    assert not aws.calls

    hears_of()
    assert not net.exists(group)


@pytest.mark.parametrize("run", [Daemon.run, run_once])
def test_a_signal_that_lands_on_a_worker_thread_is_still_handled(aws, tool, start, run):
    tool.policy(targets={"regions": ["us-east-1", "eu-west-1"]})
    daemon, *_ = start()
    stopping, handled = daemon.engine.stopping, []

    @aws.before_call
    def signal_this_thread(call):
        if call.service == "ec2":
            signal.raise_signal(signal.SIGUSR1)
            handled.append(stopping.wait(60))
            stopping.set()

    before = signal.signal(signal.SIGUSR1, lambda *_: stopping.set())
    try:
        run(daemon)
    finally:
        signal.signal(signal.SIGUSR1, before)

    assert set(handled) == {True}
