"""The daemon over time, on the sandbox's clock: back-off, shared sweeps and the probes."""

import signal

import pytest

from sg_unblocker.daemon.once import run_once
from sg_unblocker.daemon.service import Service
from sg_unblocker.model.errors import StoreError
from sg_unblocker.triggers import feeds
from tests.daemon.simulation import HERE, metric
from tests.support import DELETE, fail_to_delete

INTERVAL = 60


@pytest.fixture(autouse=True)
def _no_trail(tool):
    tool.policy(triggers={"stalled": {"enabled": False}})


def sweeps(aws):
    return [call for call in aws.calls if call.action == "DescribeSecurityGroups"]


def test_a_denied_region_is_tried_ever_more_rarely_until_it_recovers(aws, simulation):
    aws.deny_region("us-east-1")
    began, service = aws.clock.now(), simulation.start()
    simulation.run(32 * INTERVAL)

    assert [(call.time - began) / INTERVAL for call in sweeps(aws)] == [0, 1, 2, 5, 12, 27]
    assert service.unready() == "no target can be read"

    aws.clear_faults()
    simulation.run(30 * INTERVAL)
    assert service.unready() == ""


def test_replicas_sweep_once_an_interval_between_them(aws, simulation):
    simulation.start()
    simulation.start()
    simulation.run(INTERVAL - 1)
    aws.clear_calls()

    simulation.run(3 * INTERVAL)

    assert len(sweeps(aws)) == 3


def test_a_replica_with_no_target_of_its_own_is_ready_again_once_the_store_is(simulation):
    def locked(*_):
        raise StoreError("it is locked")

    replicas = [simulation.start(), simulation.start()]
    simulation.run(INTERVAL)
    (idle,) = (it for it in replicas if not it.replicas.is_ours(HERE))
    with pytest.MonkeyPatch.context() as patch:
        for method in "set_flag", "acquire":
            patch.setattr(idle.engine.store, method, locked)
        simulation.run(INTERVAL)
    assert idle.unready() == "the store cannot be used"

    simulation.run(INTERVAL)
    assert idle.unready() == ""


def test_a_sweep_that_finds_the_lease_taken_reads_nothing_and_is_made_up_for(aws, net, simulation):
    group = net.group("web", DELETE)
    service = simulation.start()
    with service.engine.leased(HERE):
        simulation.run(3)
    assert (sweeps(aws), service.unready()) == ([], "")

    simulation.run(2)
    assert not net.exists(group)


def test_an_open_job_does_not_rest_with_the_sweeps_of_a_failing_target(aws, net, simulation):
    net.endpoint([net.group("ssm", DELETE)])
    simulation.start()
    simulation.run(0.5)
    aws.deny_region("us-east-1")
    simulation.run(10 * INTERVAL)
    aws.clear_calls()

    simulation.run(INTERVAL)

    assert len({call.time for call in aws.calls}) >= 4


def test_health_fails_when_sweeps_stop(aws, simulation):
    service = simulation.start()
    aws.clock.advance(301)
    assert service.unhealthy() == "no sweep has succeeded for 5m1s"

    simulation.run(1)
    assert service.unhealthy() == ""


def test_throttles_are_counted(aws, simulation):
    service = simulation.start()
    aws.throttle("DescribeSecurityGroups", times=2)

    simulation.run(1)

    assert metric(service, "throttles_total") == 2


def test_retries_cost_no_second_look_but_a_caller_who_consents_gets_one(aws, net, tool, simulation):
    tool.policy(triggers={"stalled": {"enabled": True, "stalled_for": 0}})
    group = net.group("old")
    net.allow(net.default_group, group)
    service = simulation.start()

    def hears_of(**attempts):
        fail_to_delete(aws, group, gap=1, **attempts)
        feeds.poll_trail(service.engine, HERE)
        aws.clear_calls()
        service.scheduler.work(HERE)

    hears_of(agent="elbv2.k8s.aws/v2.8.1")
    hears_of(agent="elbv2.k8s.aws/v2.8.1")
    assert not aws.calls

    hears_of()
    assert not net.exists(group)


@pytest.mark.parametrize("run", [lambda daemon: Service(daemon).run(), run_once])
def test_a_signal_that_lands_on_a_worker_thread_is_still_handled(aws, tool, simulation, run):
    tool.policy(targets={"regions": ["us-east-1", "eu-west-1"]})
    daemon = simulation.daemon()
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
