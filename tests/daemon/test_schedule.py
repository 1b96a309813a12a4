"""The daemon over time, on the sandbox's clock: back-off, shared sweeps and the probes."""

import signal

import pytest

from sg_unblocker.daemon.once import run_once
from sg_unblocker.daemon.replicas import CHECK_IN_EVERY, GONE_AFTER
from sg_unblocker.daemon.service import Service
from sg_unblocker.model.clock import DAY, HOUR
from sg_unblocker.model.errors import StoreError
from sg_unblocker.triggers import feeds
from tests.daemon.simulation import HERE, metric
from tests.support import DELETE, PROTECT, fail_to_delete

INTERVAL = 60


@pytest.fixture(autouse=True)
def _no_trail(tool):
    tool.policy(triggers={"stalled": {"enabled": False}})


def locked(*_):
    raise StoreError("it is locked")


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


def test_a_daemon_that_has_never_swept_does_not_log_that_it_is_sweeping(aws, simulation):
    aws.deny_region("us-east-1")
    service = simulation.start()
    simulation.run(6 * INTERVAL)

    assert service.unhealthy()
    assert not simulation.events("sweeping")


def test_a_clock_that_was_a_day_ahead_for_one_sweep_holds_nothing_up(aws, net, tool, simulation):
    tool.policy(triggers={"tag": {"grace": "5m"}}, policy={"limits": {"groups_per_hour": 3}})
    announced, refused = net.group("web", DELETE), net.group("db", DELETE | PROTECT)
    service = simulation.start()
    aws.clock.jump(DAY)
    simulation.run(INTERVAL - 1)
    aws.clock.jump(-DAY)
    net.tag(refused, dict.fromkeys(PROTECT))
    later = net.group("later", DELETE)

    simulation.run(3 * INTERVAL)
    assert net.exists(announced)
    simulation.run(4 * INTERVAL)

    assert not any(map(net.exists, (announced, refused, later)))
    assert service.unready() == ""


def test_a_job_that_a_restart_finds_halfway_is_retried_although_the_first_visit_fails(
    aws, net, tool, simulation
):
    tool.policy(triggers={"tag": {"soak": "1h"}})
    instance = net.instance([group := net.group("web", DELETE)])
    tool.sweep()
    net.tag(group, dict.fromkeys(DELETE))
    aws.deny_region("us-east-1")
    simulation.start()
    simulation.run(15 * INTERVAL)

    aws.clear_faults()
    simulation.run(30)

    assert net.groups_of(instance) == {group}


def test_sweeps_go_on_as_soon_as_the_store_is_back(aws, simulation):
    service = simulation.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(service.engine.store, "acquire", locked)
        simulation.run(15 * INTERVAL)
    assert service.unhealthy()

    simulation.run(INTERVAL)

    assert service.unready() == ""


@pytest.mark.parametrize("how", ["is killed", "stops sweeping"])
def test_replicas_share_the_targets_and_take_over_from_one_that(aws, tool, simulation, how):
    accounts = [f"1000000000{number}" for number in range(10, 34)]
    tool.policy(targets={"accounts": accounts}, daemon={"interval": "5m"})
    first, second = simulation.start(), simulation.start()
    simulation.run(CHECK_IN_EVERY)
    aws.clear_calls()
    simulation.run(300)
    assert sorted(call.account for call in sweeps(aws)) == accounts
    assert all(any(map(it.replicas.is_ours, it.scheduler.targets)) for it in (first, second))
    theirs = {it.account for it in first.scheduler.targets if first.replicas.is_ours(it)}
    aws.clear_calls()

    if how == "is killed":
        simulation.services.remove(first)
        simulation.run(GONE_AFTER + 2 * CHECK_IN_EVERY)
    else:
        for target in first.scheduler.targets:
            first.timers.remove_job(f"sweep {target}")
        simulation.run(3 * 300 + GONE_AFTER + 2 * CHECK_IN_EVERY)

    assert {call.account for call in sweeps(aws)} >= theirs


def test_a_dry_run_replica_takes_no_sweep_from_one_that_acts(simulation):
    acting = simulation.start()
    for _ in range(8):
        simulation.start(dry_run=True)
    simulation.run(CHECK_IN_EVERY)

    assert acting.replicas.is_ours(HERE)


def test_a_group_that_stays_refused_costs_little_and_is_tried_at_once_when_it_changes(
    aws, net, simulation
):
    group = net.group("web", DELETE | PROTECT)
    for number in range(20):
        net.launch_template(f"template-{number}", [net.default_group])
    simulation.start()
    simulation.run(HOUR - 1)

    assert len(aws.calls) - 60 <= 60
    assert len(simulation.events("refused")) == 1

    net.tag(group, dict.fromkeys(PROTECT))
    simulation.run(INTERVAL)
    assert not net.exists(group)


def test_a_group_is_tried_within_the_hour_once_another_resource_stops_refusing_it(
    net, tool, simulation
):
    tool.policy(daemon={"interval": "5m"})
    instance = net.instance([group := net.group("web", DELETE)], PROTECT)
    simulation.start()
    simulation.run(30 * INTERVAL)
    net.tag(instance, dict.fromkeys(PROTECT))

    simulation.run(HOUR)

    assert not net.exists(group)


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
