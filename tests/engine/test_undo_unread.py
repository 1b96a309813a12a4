"""An undo during which a service cannot be read."""

import pytest

from tests.proofs.world import quick


@pytest.fixture(autouse=True)
def _quick(aws):
    quick(aws)


def test_a_mirror_whose_holders_cannot_be_read_goes_on_admitting_its_peer(aws, net, tool):
    app, db = net.group("app"), net.group("db")
    net.allow(db, app, 5432)
    client, server = net.instance([app]), net.endpoint([db])
    assert tool.delete(app, db, "--keep-traffic").code == 0
    aws.deny("DescribeVpcEndpoints")

    tool.restore(app, db, "--timeout", "30s")

    assert net.groups_of(client) == {net.groups()["app"]}
    assert aws.allows(client, server, 5432)


@pytest.fixture
def renamed(net, tool):
    old, db = net.group("old"), net.group("db")
    net.allow(db, old, 5432)
    net.instance([old])
    server = net.instance([db])
    assert tool.move("old", "new").code == 0
    return server


def test_the_twins_of_a_move_stay_while_a_newcomer_cannot_be_read(aws, net, tool, renamed):
    newcomer = net.endpoint([net.groups()["new"]])
    aws.deny("DescribeVpcEndpoints")

    assert tool.restore("old", "--timeout", "30s").code == 4

    assert aws.allows(newcomer, renamed, 5432)
    aws.clear_faults()
    assert "relies on them" in tool.restore("old").out
    assert aws.allows(newcomer, renamed, 5432)


def test_a_twin_that_cannot_be_revoked_ends_the_undo_at_once(aws, net, tool, renamed):
    aws.deny("RevokeSecurityGroupIngress")

    assert tool.restore("old", "--timeout", "30s").code == 1

    aws.clear_faults()
    assert tool.restore("old").code == 0
    assert net.groups().keys() == {"default", "old", "db"}
