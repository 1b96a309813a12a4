"""The daemon removes the placeholders that nothing uses, and only those."""

import pytest

from tests.support import DELETE, actions, fail_to_delete, placeholders

HOUR = 3600


@pytest.fixture
def left(aws, net, tool):
    """An instance, and the empty placeholder that a delete has left on it."""
    instance = net.instance([net.group("web")])
    tool.delete("web")
    aws.clear_calls()
    (placeholder,) = placeholders(net)
    return instance, placeholder


def test_a_placeholder_goes_once_it_is_unused(aws, net, tool, left):
    instance, placeholder = left
    assert tool.sweep().code == 0
    assert not aws.writes

    net.set_groups(instance, [net.group("new")])
    assert tool.sweep().code == 0
    assert not net.exists(placeholder)


def test_a_dry_run_removes_none(aws, net, tool, left):
    net.set_groups(left[0], [net.group("new")])

    assert tool.sweep("--dry-run").events("dry-run")
    assert not aws.writes


def test_one_that_stays_in_use_is_reported_once_with_its_user(aws, tool, left):
    assert not tool.sweep().events("placeholder-in-use")
    aws.clock.advance(2 * HOUR)

    (report,) = tool.sweep().events("placeholder-in-use")
    assert left[0] in str(report["details"])
    assert not tool.sweep().events("placeholder-in-use")


def test_neither_a_tag_nor_a_stall_makes_a_job_of_a_placeholder(aws, net, tool, left):
    net.tag(left[1], DELETE)
    fail_to_delete(aws, left[1])

    assert tool.sweep().code == 0
    assert len(tool.jobs()) == 1
    assert not aws.writes


def test_one_that_an_idle_function_names_stays(aws, net, tool, left):
    instance, placeholder = left
    tool.policy(policy={"latent_references": "warn"})
    net.set_groups(instance, [net.group("new")])
    net.function("nightly", [placeholder], idle=True)

    assert tool.sweep().code == 0
    assert not aws.writes


def test_one_stays_while_its_job_is_open(aws, net, tool):
    tool.policy(triggers={"tag": {"soak": "10m"}})
    instance = net.instance([net.group("web", DELETE)])
    tool.sweep()
    net.set_groups(instance, [net.group("new")])

    assert tool.sweep().code == 4
    assert placeholders(net)
    assert len(tool.jobs()) == 1


def test_mirrors_that_name_each_other_go_as_a_set_once_reads_have_caught_up(aws, net, tool):
    one, other, new = net.group("one"), net.group("other"), net.group("new")
    net.allow(one, other)
    net.allow(other, one)
    instances = [net.instance([one]), net.instance([other])]
    tool.delete("--keep-traffic", one, other)
    for instance in instances:
        net.set_groups(instance, [new])

    tool.sweep()
    assert len(placeholders(net)) == 2

    aws.clock.advance(61)
    assert tool.sweep().code == 0
    assert not placeholders(net)


def test_a_group_with_a_copy_of_the_placeholder_tag_is_not_one(aws, net, tool):
    net.group("precious", {"sg-unblocker:placeholder": "empty"})

    tool.sweep()

    assert not aws.writes


def test_a_clean_up_that_failed_is_tried_again_the_next_day(aws, net, tool, left):
    net.set_groups(left[0], [net.group("new")])
    aws.deny("DeleteSecurityGroup", times=1)
    tool.sweep()
    tool.sweep()
    assert "DeleteSecurityGroup" not in actions(aws)

    aws.clock.advance(25 * HOUR)
    tool.sweep()
    assert not placeholders(net)
