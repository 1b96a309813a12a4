"""Credentials that expire in the middle of a job."""

import pytest

from tests.support import actions, after

MEMBER = "111111111111"


@pytest.fixture
def member(aws):
    net = aws.network(MEMBER)
    group = net.group("web")
    return net, group, [net.instance([group, net.default_group]) for _ in range(3)]


def test_a_roles_session_that_ends_early_is_renewed(aws, tool, member):
    net, group, _ = member
    after(aws, "ModifyNetworkInterfaceAttribute", aws.identities.expire_sessions)
    after(aws, "ModifyNetworkInterfaceAttribute", lambda: setattr(aws.identities, "lifetime", 3000))

    assert tool.delete(group, "--account", MEMBER).code == 0
    assert not net.exists(group)
    assert [call.action for call in aws.calls].count("AssumeRole") == 2


@pytest.mark.parametrize("cause", ["expired", "role denied"])
def test_credentials_that_cannot_be_renewed_stop_the_pass_and_fail_no_step(
    aws, tool, member, cause
):
    net, group, _ = member

    def expire():
        if cause == "expired":
            aws.fail(lambda call: call.write, "RequestExpired", times=None)
        else:
            aws.identities.expire_sessions()
            aws.deny("AssumeRole")

    after(aws, "ModifyNetworkInterfaceAttribute", expire)

    result = tool.delete(group, "--account", MEMBER)

    assert result.code == 1 and "Run the same command again" in result.err
    (job,) = tool.jobs()
    assert job["state"] == "working"
    assert "failed" not in [entry["status"] for entry in job["journal"]]
    aws.clear_faults()
    assert tool.delete(group, "--account", MEMBER).code == 0
    assert actions(aws).count("ModifyNetworkInterfaceAttribute") == 3 and not net.exists(group)
