"""Jobs that changed nothing expire. Whatever `restore` could need stays."""

import pytest

from sg_unblocker.model.clock import DAY
from tests.support import DELETE, PROTECT


@pytest.fixture
def history(aws, net, tool):
    """Each group is named after how its job ended. Only `rolled-back` is still tagged."""
    tool.policy(triggers={"tag": {"grace": "15m"}})
    dry = net.group("dry-run", DELETE)
    tool.sweep("--dry-run")
    net.tag(dry, dict.fromkeys(DELETE))
    untagged = net.group("cancelled", DELETE), net.group("refused", DELETE | PROTECT)
    vanished = net.group("vanished", DELETE)
    net.group("rolled-back", DELETE)
    tool.sweep()
    for group in untagged:
        net.tag(group, dict.fromkeys(DELETE))
    aws.client("ec2").delete_security_group(GroupId=vanished)
    aws.clock.advance(900)
    aws.deny("DeleteSecurityGroup", times=1)
    tool.sweep()
    tool.delete(net.group("deleted"))
    aws.clear_calls()


def kept(aws, tool, days, *flags):
    aws.clock.advance(days * DAY)
    tool.sweep(*flags)
    return {job["group_name"] for job in tool.jobs()}


def test_by_default_only_jobs_that_changed_nothing_expire(aws, tool, history):
    assert len(kept(aws, tool, 29)) == 6
    assert len(kept(aws, tool, 2, "--dry-run")) == 6  # It has made one, and expired its own.
    assert kept(aws, tool, 1000) == {"deleted", "rolled-back"}
    assert not aws.writes
    assert tool.restore("deleted").code == 0


def test_a_limit_spares_the_job_that_keeps_a_tag_from_acting_again(aws, tool, history):
    tool.policy(state={"keep_jobs": "7d"})

    assert "deleted" in kept(aws, tool, 6)
    assert "deleted" not in kept(aws, tool, 2)
    assert kept(aws, tool, 1000) == {"rolled-back"}
    assert not aws.writes


def test_an_open_job_never_expires(aws, net, tool):
    tool.policy(state={"keep_jobs": "1d"})
    net.endpoint([net.group("web")])
    assert tool.delete("web", "--timeout", "0").code == 4

    assert kept(aws, tool, 1000, "--region", "eu-west-1") == {"web"}
