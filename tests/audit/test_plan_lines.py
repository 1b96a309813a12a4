"""What a plan says first, and last."""

from tests.support import PROTECT


def test_a_refusal_comes_first(net, tool):
    net.group("old")
    group = net.group("payments", PROTECT)

    first, second, *_, last = tool("plan", "old", "payments").out.splitlines()

    assert (first, "it is protected" in second) == (f"Refused: {group} (payments)", True)
    assert last.startswith("1 of 2 groups cannot be deleted")


def test_the_resources_that_lose_traffic_are_counted_at_both_ends(net, tool):
    app, db = net.group("app"), net.group("db")
    net.allow(db, app)
    net.instance(app), net.instance(app), net.instance(db)

    assert tool.plan(app)["resources_cut"] == 3
    assert tool.plan(app, "--keep-traffic")["resources_cut"] == 0
    assert tool("plan", app).out.endswith("which cuts live traffic of 3 resources.\n")
    assert tool("plan", app, "--keep-traffic").out.endswith("can be deleted.\n")
