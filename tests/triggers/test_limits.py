"""The daemon's blast radius."""

from sg_unblocker.sandbox import services
from tests.support import DELETE, fail_to_delete

HOUR = 3600


def tagged(net, count):
    return [net.group(f"g{len(net.groups())}", DELETE) for _ in range(count)]


def test_the_hourly_limit_holds_across_restarts_and_then_lets_the_rest_go(aws, net, tool):
    tool.policy(policy={"limits": {"groups_per_hour": 3}})
    tagged(net, 2)
    assert tool.sweep().code == 0

    later = tagged(net, 2)
    result = tool.sweep()
    assert result.code == 4
    assert "held back: policy.limits.groups_per_hour is 3" in result.out
    assert sum(map(net.exists, later)) == 1

    aws.clock.advance(HOUR + 1)
    assert tool.sweep().code == 0
    assert not any(map(net.exists, later))


def test_the_hourly_limit_never_holds_up_a_started_job_or_counts_a_persons(aws, net, tool):
    tool.policy(policy={"limits": {"groups_per_hour": 1}}, triggers={"tag": {"soak": 60}})
    tool.delete(net.group("by hand"))
    (group,) = tagged(net, 1)
    net.instance([group])
    assert tool.sweep().code == 4

    aws.clock.advance(60)
    assert tool.sweep().code == 0
    assert not net.exists(group)


def test_a_stall_over_the_hourly_limit_is_refused_rather_than_queued(aws, net, tool):
    tool.policy(policy={"limits": {"groups_per_hour": 1}})
    tagged(net, 1)
    tool.sweep()
    group = net.group("stalled")
    net.eni([group])
    fail_to_delete(aws, group)

    assert tool.sweep().code == 3
    assert net.exists(group)


def test_a_flood_of_tags_starts_nothing_and_alerts_once(aws, net, tool):
    tool.policy(policy={"limits": {"groups_per_hour": 3}})
    tagged(net, 4)

    first, second = tool.sweep(), tool.sweep()

    assert (first.code, second.code) == (3, 3)
    assert "4 groups are tagged for deletion at once" in second.out
    assert (len(first.events("too-many-groups")), second.events("too-many-groups")) == (1, [])
    assert not aws.writes
    assert not tool.jobs()


def test_a_flood_is_seen_although_it_arrives_over_two_sweeps(net, tool):
    tool.policy(policy={"limits": {"groups_per_hour": 3}}, triggers={"tag": {"grace": "15m"}})
    tagged(net, 2)
    tool.sweep()
    tagged(net, 2)

    assert tool.sweep().events("too-many-groups")
    assert len(tool.jobs()) == 2


def test_a_group_with_too_many_holders_is_left_to_a_person(aws, net, tool):
    tool.policy(policy={"limits": {"holders_per_group": 2}})
    (group,) = tagged(net, 1)
    net.instance([group])
    net.instance([group])
    net.allow(net.default_group, group)

    result = tool.sweep()

    assert result.code == 3
    assert "holders_per_group is 2" in result.out
    assert not aws.writes
    assert tool.delete(group).code == 0


def test_the_daemon_edits_only_the_kinds_that_it_is_given(aws, net, tool):
    (group,) = tagged(net, 1)
    net.instance([group])
    services.create(net, "rds-instance", "orders", [group])

    result = tool.sweep()
    assert result.code == 3
    assert "daemon.holders does not list rds-instance" in result.out
    assert not aws.writes

    tool.policy(daemon={"holders": "all"})
    assert tool.sweep().code == 0
    assert not net.exists(group)


def test_a_flood_over_two_sweeps_takes_back_the_grace_periods_that_had_begun(aws, net, tool):
    tool.policy(triggers={"tag": {"grace": 900}}, policy={"limits": {"groups_per_hour": 3}})
    for half in "ab":
        for number in range(3):
            net.group(f"{half}{number}", DELETE)
        tool.sweep()
    aws.clock.advance(3600)

    assert tool.sweep().code == 3
    assert not aws.writes
