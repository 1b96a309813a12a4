"""The delete tag: its values, the grace period, the soak, and changing one's mind."""

import pytest

from tests.support import DELETE, PROTECT, actions, placeholders

(KEY,) = DELETE
GRACE, SOAK = 900, 600


@pytest.fixture
def patient(tool):
    tool.policy(triggers={"tag": {"grace": GRACE}})
    return tool


def states(tool):
    return [job["state"] for job in tool.jobs()]


def test_only_a_clear_yes_deletes_and_an_unclear_value_is_reported_once(net, tool):
    for value in ("true", "TRUE", "Yes", "1", " true "):
        net.group(f"goes {len(net.groups())}", {KEY: value})
    kept = [net.group(f"kept {value}", {KEY: value}) for value in ("false", "No", "0")]
    unclear = [net.group(f"odd {value}", {KEY: value}) for value in ("", "tomorrow", "truee")]

    first, second = tool.sweep(), tool.sweep()

    assert first.code == 0
    assert set(net.groups().values()) == {net.default_group, *kept, *unclear}
    assert sorted(event["group"] for event in first.events("unclear-tag")) == sorted(unclear)
    assert not second.events("unclear-tag")


def test_another_key_replaces_the_default_one(net, tool):
    tool.policy(triggers={"tag": {"key": "unwanted"}})
    ours, theirs = net.group("ours", {"unwanted": "true"}), net.group("theirs", DELETE)

    tool.sweep()

    assert not net.exists(ours)
    assert net.exists(theirs)


def test_a_group_that_another_account_owns_starts_no_job(net, tool):
    net.group("guest", DELETE, owner="210987654321")

    assert tool.sweep().code == 0
    assert not tool.jobs()


def test_grace_is_announced_once_and_outlasts_restarts(aws, net, patient):
    group = net.group("web", DELETE)
    net.instance([group])

    first = patient.sweep()
    aws.clock.advance(GRACE - 1)
    second = patient.sweep()

    assert (first.code, second.code) == (4, 4)
    assert (len(first.events("grace")), len(second.events("grace"))) == (1, 0)
    assert not aws.writes

    aws.clock.advance(1)
    assert patient.sweep().code == 0
    assert not net.exists(group)


def test_removing_the_tag_cancels_and_putting_it_back_restarts_the_grace(aws, net, patient):
    group = net.group("web", DELETE)
    patient.sweep()
    net.tag(group, {KEY: None})
    aws.clock.advance(GRACE - 1)

    assert patient.sweep().code == 0
    net.tag(group, DELETE)
    aws.clock.advance(1)
    assert patient.sweep().code == 4

    assert states(patient) == ["grace", "cancelled"]
    assert not aws.writes


def test_a_tag_turned_to_false_at_the_last_moment_cancels(aws, net, patient):
    group = net.group("web", DELETE)
    patient.sweep()
    aws.clock.advance(GRACE)
    aws.after_call(lambda call: call.get("Filters") and net.tag(group, {KEY: "false"}))

    patient.sweep()

    assert states(patient) == ["cancelled"]
    assert not aws.writes


def test_a_tag_that_comes_back_during_a_sweep_restarts_the_grace(aws, net, patient):
    group = net.group("web", DELETE)
    patient.sweep()
    net.tag(group, {KEY: None})
    aws.clock.advance(10)
    aws.after_call(lambda call: call.action == "DescribeSecurityGroups" and net.tag(group, DELETE))

    assert patient.sweep().events("grace")
    aws.clock.advance(GRACE - 1)
    assert patient.sweep().code == 4
    assert not aws.writes


def test_a_live_holder_that_was_not_announced_gets_a_grace_of_its_own(aws, net, patient):
    group = net.group("web", DELETE)
    patient.sweep()
    net.instance([group])
    aws.clock.advance(GRACE)

    assert patient.sweep().events("grace")
    assert not aws.writes

    aws.clock.advance(GRACE)
    assert patient.sweep().code == 0
    assert not net.exists(group)


def test_time_in_dry_run_does_not_count_as_grace(aws, net, patient):
    net.group("web", DELETE)
    patient.sweep("--dry-run")
    aws.clock.advance(GRACE)

    assert patient.sweep().code == 4
    assert states(patient) == ["grace", "dry-run"]
    assert not aws.writes


def test_turning_the_trigger_off_cancels_what_was_announced(aws, net, patient):
    net.group("web", DELETE)
    patient.sweep()
    patient.policy(triggers={"tag": {"enabled": False}})
    net.group("later", DELETE)
    aws.clock.advance(GRACE)

    assert patient.sweep().code == 0
    assert states(patient) == ["cancelled"]
    assert not aws.writes


def test_a_change_to_keep_during_the_grace_cuts_nothing(aws, net, patient):
    group = net.group("web", DELETE)
    net.allow(group, "0.0.0.0/0")
    net.instance([group])
    before = aws.flows()
    patient.sweep()
    patient.policy(triggers={"tag": {"traffic": "keep"}})

    for _ in range(3):
        aws.clock.advance(GRACE)
        patient.sweep()

    assert not net.exists(group)
    assert aws.flows() == before


def test_a_refused_group_is_reported_once_and_gets_a_full_grace_when_it_clears(aws, net, patient):
    group = net.group("web", DELETE | PROTECT)
    assert patient.sweep().events("refused")
    aws.clock.advance(GRACE)
    again = patient.sweep()
    assert (again.code, again.events("refused")) == (3, [])

    net.tag(group, dict.fromkeys(PROTECT))
    assert patient.sweep().code == 4
    assert not aws.writes


def test_a_person_overtakes_the_grace(net, patient):
    group = net.group("web", DELETE)
    patient.sweep()

    assert patient.delete(group).code == 0
    assert states(patient) == ["deleted", "cancelled"]


def test_a_soak_follows_a_cut_of_live_traffic_only(aws, net, tool):
    tool.policy(triggers={"tag": {"soak": SOAK}})
    live, idle = net.group("live", DELETE), net.group("idle", DELETE)
    instance = net.instance([live])
    net.eni([idle])

    assert tool.sweep().code == 4
    aws.clock.advance(SOAK - 30)
    assert tool.sweep().code == 4
    assert net.groups_of(instance) == placeholders(net)
    assert (net.exists(live), net.exists(idle)) == (True, False)

    aws.clock.advance(30)
    assert tool.sweep().code == 0
    assert not net.exists(live)


def test_removing_the_tag_in_the_soak_puts_everything_back(aws, net, tool):
    tool.policy(triggers={"tag": {"soak": SOAK}})
    group = net.group("web")
    net.instance([group])
    net.allow(net.group("db"), group)
    before = aws.state()
    net.tag(group, DELETE)
    tool.sweep()

    net.tag(group, {KEY: None})
    result = tool.sweep()

    assert "its tag was removed" in result.out
    assert aws.state() == before


def test_removing_the_tag_in_a_drain_puts_the_function_back(aws, net, tool):
    group, other = net.group("fn", DELETE), net.group("other")
    net.function("thumbs", [group, other])
    drain_is_on = aws.clock.now() + 60
    aws.before_call(lambda call: call.time > drain_is_on and net.tag(group, {KEY: None}))

    tool.sweep()

    assert states(tool) == ["rolled-back"]
    assert net.groups_of("thumbs") == {group, other}
    assert "DeleteSecurityGroup" not in actions(aws)


def test_a_rolled_back_job_stays_ended_until_the_group_is_tagged_anew(aws, net, tool):
    group = net.group("web", DELETE)
    instance = net.instance([group])
    aws.deny("DeleteSecurityGroup", times=1)
    assert tool.sweep().code == 1
    aws.clear_calls()
    aws.clock.advance(30 * 24 * 3600)

    assert tool.sweep().code == 0
    assert not aws.writes
    assert net.groups_of(instance) == {group}

    net.tag(group, {KEY: None})
    tool.sweep()
    net.tag(group, DELETE)
    tool.sweep()
    assert not net.exists(group)


@pytest.mark.parametrize("soak", [0, SOAK], ids=["after the delete", "in the soak"])
def test_a_restored_group_is_not_cut_again(aws, net, tool, soak):
    tool.policy(triggers={"tag": {"soak": soak}})
    instance = net.instance([net.group("web", DELETE)])
    tool.sweep()
    assert tool.restore("web").code == 0
    aws.clear_calls()
    aws.clock.advance(SOAK)

    assert tool.sweep().code == 0
    assert not aws.writes
    assert net.groups_of(instance) == {net.groups()["web"]}


def test_turning_the_trigger_off_rolls_back_a_job_in_its_soak(aws, net, tool):
    tool.policy(triggers={"tag": {"soak": 600}})
    group = net.group("web", DELETE)
    instance = net.instance([group])
    assert tool.sweep().code == 4
    tool.policy(triggers={"tag": {"enabled": False}})
    aws.clock.advance(601)

    tool.sweep()

    assert net.groups_of(instance) == {group}
