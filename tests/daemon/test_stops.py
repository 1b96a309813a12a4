"""Stop means stop: `pause`, the tag's removal and a waiting undo, between any two writes."""

import shlex
from contextlib import closing

import pytest

from sg_unblocker.engine.execute import THREADS_PER_PHASE
from sg_unblocker.engine.stops import Pause, ask_for_precedence, write_pause
from sg_unblocker.state.sqlite import SqliteStore
from tests.daemon.simulation import HERE, metric
from tests.support import DELETE, actions, after, fail_to_delete

SWAP = "ModifyNetworkInterfaceAttribute"
WRITES = ["CreateTags", SWAP, "RevokeSecurityGroupIngress", "DeleteSecurityGroup"]


@pytest.fixture
def store(tool):
    """As another process has it open."""
    with closing(SqliteStore(tool.folder / "state.db")) as store:
        yield store


def web(net, instances=1, name="web"):
    group = net.group(name, DELETE)
    net.allow(group, "10.9.0.0/16", 443)
    net.allow(net.default_group, group)
    for _ in range(instances):
        net.instance([group, net.default_group])
    return group


def after_nth(aws, action, number, deed):
    calls = iter(range(1, number + 1))
    after(aws, action, lambda: next(calls) == number and deed(), times=number)


@pytest.mark.parametrize("last", WRITES[:-1])
def test_no_write_follows_a_pause_and_resume_finishes_the_job(aws, net, tool, store, last):
    group = web(net)
    after(aws, last, lambda: write_pause(store, Pause(True)))

    assert tool.sweep().code == 4
    aws.clock.advance(2 * 86_400)
    tool.sweep()
    assert actions(aws) == WRITES[: WRITES.index(last) + 1]

    tool("resume")
    aws.clock.advance(15)
    assert tool.sweep().code == 0
    assert actions(aws) == WRITES
    assert not net.exists(group)


@pytest.mark.parametrize("value", [None, "false"])
@pytest.mark.parametrize("last", WRITES[:-1])
def test_only_the_rollback_follows_the_tags_removal(aws, net, tool, last, value):
    group = web(net)
    before, after_removal = aws.flows(), []

    def untag():
        net.tag(group, dict.fromkeys(DELETE, value))
        after_removal.append(aws.flows())

    after(aws, last, untag)
    aws.after_call(lambda _: after_removal and after_removal.append(aws.flows()))

    tool.sweep()

    assert after_removal == sorted(after_removal)
    assert aws.flows() == before
    assert [job["state"] for job in tool.jobs()] == ["rolled-back"]
    assert "DeleteSecurityGroup" not in actions(aws)


@pytest.mark.parametrize("stop", ["pause", "untag"])
def test_a_stop_during_the_last_read_of_a_soaked_job_still_saves_the_group(
    aws, net, tool, store, stop
):
    tool.policy(triggers={"tag": {"soak": 60}})
    group = web(net)
    tool.sweep()
    aws.clock.advance(60)
    inspected = []
    after(aws, "DescribeSecurityGroupReferences", lambda: inspected.append(True))

    @aws.before_call
    def stop_after_the_inspection(call):
        if inspected and call.action == "DescribeSecurityGroups":
            inspected.clear()
            if stop == "pause":
                write_pause(store, Pause(True))
            else:
                net.tag(group, dict.fromkeys(DELETE))

    tool.sweep()

    assert net.exists(group)


@pytest.mark.parametrize("stop", ["pause", "untag", "undo"])
def test_a_large_cut_ends_with_the_writes_that_are_under_way(aws, net, store, simulation, stop):
    group = web(net, instances=40)
    deeds = {
        "pause": lambda: write_pause(store, Pause(True)),
        "untag": lambda: net.tag(group, dict.fromkeys(DELETE)),
        "undo": lambda: ask_for_precedence(store, HERE, aws.clock.now()),
    }

    def stop_and_let_a_second_pass():
        deeds[stop]()
        aws.clock.advance(1)

    after_nth(aws, SWAP, 5, stop_and_let_a_second_pass)
    simulation.start()
    simulation.run(8)

    cuts = [call for call in aws.writes if call.action == SWAP and group not in call["Groups"]]
    assert 5 <= len(cuts) < 5 + THREADS_PER_PHASE


def test_a_timeout_ends_a_large_cut_in_the_middle_of_its_pass(aws, net, tool):
    group = web(net, instances=30)
    after_nth(aws, SWAP, 5, lambda: aws.clock.advance(6))

    assert tool.delete(group, "--timeout", "5s").code == 4
    assert actions(aws).count(SWAP) < 5 + THREADS_PER_PHASE


def test_a_daemon_that_gave_way_to_an_undo_leaves_the_lease_free(aws, net, tool, store, simulation):
    tool.policy(triggers={"tag": {"soak": 5}})
    group, service, passes = web(net), simulation.start(), []
    simulation.run(0.5)
    acquire = service.engine.store.acquire
    service.engine.store.acquire = lambda *terms: passes.append(1) or acquire(*terms)

    ask_for_precedence(store, HERE, aws.clock.now())
    simulation.run(9)
    assert net.exists(group)
    assert len(passes) <= 9

    # Whoever asked has crashed, and that does not hold the region for good.
    simulation.run(5)
    assert not net.exists(group)


def test_a_pause_starts_nothing_but_people_and_rollbacks_go_on(aws, net, tool):
    tool.policy(triggers={"tag": {"soak": "1h"}})
    soaking, by_hand, stalled = web(net), net.group("by-hand"), net.group("stalled")
    before = aws.flows()
    tool.sweep()
    assert tool("pause").code == 0
    tagged = net.group("tagged", DELETE)
    net.allow(net.default_group, stalled)
    fail_to_delete(aws, stalled)
    net.tag(soaking, dict.fromkeys(DELETE))

    tool.sweep()

    assert aws.flows() == before
    assert tool.delete(by_hand).code == 0
    assert net.exists(tagged)
    assert net.exists(stalled)


def test_a_grace_period_that_ends_during_a_pause_starts_its_job_after_it(aws, net, tool):
    tool.policy(triggers={"tag": {"grace": "15m"}})
    group = web(net)
    tool.sweep()
    tool("pause")
    aws.clock.advance(3600)
    tool.sweep()
    assert not aws.writes

    tool("resume")
    aws.clock.advance(60)
    tool.sweep()
    assert not net.exists(group)


def test_a_pause_shows_in_status_and_the_metric_and_is_announced_once(
    net, tool, published, simulation
):
    tool.policy(triggers={"tag": {"soak": "1h"}})
    group = web(net)
    replicas = [simulation.start(), simulation.start()]
    simulation.run(10)

    assert "2 running daemons" in tool("pause", "--reason", "checkout is down").out
    simulation.run(20)
    assert [metric(it, "paused") for it in replicas] == [1, 1]
    assert "checkout is down" in " ".join(tool("status").err.split())
    assert tool("status", "--format", "json").json["paused"]["by"].startswith("arn:aws:sts:")

    tool("resume")
    simulation.run(20)
    assert [metric(it, "paused") for it in replicas] == [0, 0]
    assert "paused" not in tool("status").err.replace(str(tool.folder), "")
    simulation.close()
    paused, resumed = published()
    assert "checkout is down" in paused
    assert f"Traffic is still cut by the job on {group}" in paused
    assert "was resumed by arn:" in resumed


def test_the_command_that_pause_prints_undoes_the_daemons_recent_cuts_everywhere(aws, net, tool):
    tool.policy(targets={"regions": ["us-east-1", "eu-west-1"]})
    long_ago = web(net, name="long-ago")
    tool.sweep()
    aws.clock.advance(3600)
    net.instance([by_hand := net.group("by-hand"), net.default_group])
    tool.delete(by_hand)
    far = aws.network(region="eu-west-1")
    web(net, name="deleted")
    net.group("idle", DELETE)
    soaking = web(far, name="soaking")
    before = aws.flows()
    tool.sweep("--region", "us-east-1")
    tool.policy(triggers={"tag": {"soak": "1h"}})
    tool.sweep()

    out = tool("pause").out
    assert soaking in out
    assert "Is it the right one?" in out
    result = tool(*shlex.split(out.rpartition("recent cuts: sg-unblocker")[2]), "--yes")

    assert result.code == 0
    assert aws.flows() == before
    assert net.groups().keys() == {"default", "deleted"}
    assert not net.exists(long_ago)
    tool("resume")
    aws.clear_calls()
    tool.sweep()
    assert not aws.writes


def test_a_pause_needs_no_sts(aws, tool):
    aws.deny("sts:*")

    assert tool("pause").code == 0
    assert "The daemon is paused" in tool("status").err


@pytest.mark.parametrize("command", ["pause", "resume"])
def test_a_pause_that_no_daemon_could_see_is_an_error(tool, command):
    assert tool(command, "--account", "111111111111").code == 2
    tool.config.write_text("daemon: {}")

    result = tool(command)

    assert (result.code, result.out) == (2, "")
    assert "SG_UNBLOCKER_DYNAMODB_TABLE" in result.err
