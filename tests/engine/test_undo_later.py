"""An undo in a world that has moved on since the job."""

import pytest

from sg_unblocker.sandbox import services
from tests.proofs.world import by_name, quick
from tests.support import DELETE, after, placeholders, revoke

(TAG,) = DELETE


@pytest.fixture
def web(aws, net):
    """A group on an instance, which a database's group admits."""
    quick(aws)
    web, db = net.group("web"), net.group("db")
    net.allow(web, "0.0.0.0/0", 22)
    net.allow(db, web, 5432)
    net.instance([web])
    net.instance([db])
    return web


@pytest.mark.parametrize("newcomer", ["instance", "published version"])
def test_what_stays_on_the_mirror_keeps_its_traffic(aws, net, tool, web, newcomer):
    net.function("api", [web])
    tool.delete(web, "--keep-traffic")
    (mirror,) = placeholders(net)
    if newcomer == "instance":
        net.instance([mirror])
    else:
        net.publish("api", "prod")
    flows = aws.flows()

    assert tool.restore(web).code == 0
    assert tool.jobs()[0]["placeholders"] == [mirror]
    assert aws.flows() == flows


def test_a_rollback_too_spares_what_has_joined_the_mirror(aws, net, tool, web):
    joined = []
    after(aws, "RevokeSecurityGroupIngress", lambda: joined.append(net.instance(placeholders(net))))
    aws.deny("DeleteSecurityGroup")

    assert tool.delete(web, "--keep-traffic").code == 1
    assert tool.jobs()[0]["state"] == "rolled-back"
    assert any(
        flow.source in joined and flow.port == 5432 and flow.destination.startswith("i-")
        for flow in aws.flows()
    )


@pytest.mark.parametrize("closed", ["in the mirror", "naming the mirror"])
def test_what_someone_has_closed_since_stays_closed_and_is_listed(aws, net, tool, web, closed):
    tool.delete(web, "--keep-traffic")
    (mirror,) = placeholders(net)
    group, port = (mirror, 22) if closed == "in the mirror" else (net.groups()["db"], 5432)
    revoke(aws, net, group, port)
    flows = aws.flows()

    assert tool.restore(web).code == 0
    assert aws.flows() == flows
    assert [f"tcp/{port}" in item for item in tool.jobs()[0]["not_put_back"]] == [True]


@pytest.mark.parametrize("deleted", [True, False])
def test_what_someone_has_opened_on_the_mirror_carries_over(aws, net, tool, web, deleted):
    if not deleted:
        aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    tool.delete(web, "--keep-traffic", "--timeout", "5s")
    aws.clear_faults()
    net.allow(*placeholders(net), "0.0.0.0/0", 443)
    flows = aws.flows()

    assert tool.restore(web).code == 0
    assert aws.flows() == flows
    assert not placeholders(net)


def test_a_replacement_goes_only_when_the_last_job_that_needs_it_is_undone(aws, net, tool):
    one, two, new, db = (net.group(name) for name in ("one", "two", "new", "db"))
    for group in (one, two):
        net.allow(db, group, 5432)
        net.instance([group])
    for group in (two, new):
        net.allow(group, "0.0.0.0/0")
    net.instance([one, two])
    net.instance([db])
    state, flows = aws.state(), aws.flows()
    for group in (one, two):
        assert tool.delete(group, "--replace-with", new).code == 0

    assert tool.restore(one).code == 0
    assert aws.flows() >= flows
    assert tool.restore(two).code == 0
    assert by_name(aws.state()) == by_name(state)


def test_a_rule_that_cannot_be_revoked_ends_the_undo_at_once_and_spares_the_mirror(
    aws, net, tool, web
):
    tool.delete(web, "--keep-traffic")
    aws.deny("RevokeSecurityGroupIngress")

    assert tool.restore(web, "--timeout", "30s").code == 1
    assert set(tool.jobs()[0]["placeholders"]) == placeholders(net)


def test_a_name_means_its_last_job(net, tool, web):
    for _ in range(2):
        assert tool.delete("web").code == 0
        assert tool.restore("web").code == 0
    assert net.enis_of(net.groups()["web"])


def test_a_rule_that_cannot_go_back_yet_keeps_no_holder_cut_off(aws, net, tool, web):
    tool.policy(triggers={"tag": {"soak": 600}}, policy={"timeout": "20s"})
    (eni,) = net.enis_of(web)
    net.tag(web, DELETE)
    assert tool.sweep().code == 4
    net.tag(web, {TAG: None})
    aws.server_error("AuthorizeSecurityGroupIngress", times=None)

    assert tool.sweep().code == 1
    assert tool.jobs()[0]["state"] == "rollback-incomplete"
    assert net.groups_of(eni) == {web}


def test_an_undo_that_is_resumed_hours_later_still_waits_for_a_busy_holder(aws, net, tool):
    quick(aws)
    group = net.group("orders")
    database = services.create(net, "rds-instance", "orders", [group])
    tool.delete(group)
    services.set_status(net, database, "backing-up")
    assert tool.restore(group, "--timeout", "0").code == 4
    aws.clock.advance(2 * 3600)

    assert tool.restore(group, "--timeout", "5s").code == 4
