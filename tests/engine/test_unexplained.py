"""An attached ENI that no listing explains is live, and is waited for before any write."""

import pytest

from sg_unblocker.holders.table import KINDS
from sg_unblocker.sandbox import gateway, services
from tests.holders.examples import example
from tests.support import DELETE, actions, fail_to_delete

SERVICES = [kind for kind in KINDS if kind != "network-interface"]


@pytest.fixture
def hide_listings(aws, monkeypatch):
    """Each service answers that it has nothing, while EC2 still shows the ENIs."""
    answer, empty = gateway._answer, aws.world.region("999999999999", "us-east-1")

    def forgetful(region, operation, call, behind):
        hidden = call.service != "ec2" or "Endpoints" in call.action
        return answer(empty if hidden else region, operation, call, behind)

    return lambda: monkeypatch.setattr(gateway, "_answer", forgetful)


@pytest.mark.parametrize("kind", SERVICES)
@pytest.mark.parametrize("end", ["has the group", "admits the group"])
def test_no_flow_of_a_resource_that_its_service_does_not_list_is_cut(
    aws, net, tool, hide_listings, kind, end
):
    app, db = net.group("app"), net.group("db")
    net.allow(db, app, 5432)
    hidden, other = (app, db) if end == "has the group" else (db, app)
    example(net, kind, [hidden])
    net.instance([other])
    hide_listings()

    result = tool.delete(app, "--timeout", "0")

    assert result.code in (3, 4) and not aws.writes, result.text
    assert result.code == 3 or "loses tcp/5432" in result.out


def test_a_stall_waits_for_a_lambda_eni_that_no_function_lists(aws, net, tool):
    app, db = net.group("app"), net.group("db")
    net.allow(db, app, 5432)
    net.instance([db])
    net.function("api", [app])
    aws.delays.lambda_drain = 7200
    net.delete_function("api")
    gone_at = aws.clock.now() + 7200
    fail_to_delete(aws, app)

    events = []
    for _ in range(7):
        events += tool.sweep().log
        aws.clock.advance(1200)

    assert [event["event"] for event in events].count("overdue") == 1
    assert aws.writes[0].time >= gone_at and not net.exists(app)


def test_a_dying_load_balancer_ends_in_a_delete_with_nobodys_help(aws, net, tool):
    app, db = net.group("app", DELETE), net.group("db")
    net.allow(db, app, 5432)
    net.instance([db])
    services.delete(net, services.create(net, "load-balancer", "front", [app]))
    gone_at = aws.clock.now() + aws.delays.service

    assert tool.sweep().code == 0

    assert aws.writes[0].time >= gone_at
    assert actions(aws) == ["CreateTags", "RevokeSecurityGroupIngress", "DeleteSecurityGroup"]


def test_the_enis_that_our_own_swap_has_released_hold_up_only_the_delete(aws, net, tool):
    app, db = net.group("app"), net.group("db")
    net.allow(db, app, 5432)
    net.function("api", [app, net.default_group])

    assert tool.delete(app, "--timeout", "5m").code == 4
    assert actions(aws)[-1] == "RevokeSecurityGroupIngress"
    assert tool.jobs()[0]["state"] == "draining"
