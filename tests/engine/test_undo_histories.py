"""An undo after other jobs and other people have acted."""

import pytest

from tests.proofs.history import OFFICE, History
from tests.support import Tool, actions

# Each has rules, the groups of each holder, and commands: a delete has a mode, a restore has none.
HISTORIES = {
    "a replacement that was deleted and restored meanwhile": (
        [("a", OFFICE), ("b", OFFICE)],
        [{"a"}],
        [("a", "b"), ("b", "cut"), ("b",), ("a",)],
    ),
    "a twin in a group that was deleted meanwhile": (
        [("c", "a")],
        [{"a"}, {"b"}, {"c"}],
        [("a", "b"), ("c", "cut"), ("a",), ("c",)],
    ),
    "a peer that was deleted twice": (
        [("c", "a")],
        [{"a"}, {"c"}],
        [("a", "cut"), ("c", "cut"), ("a",), ("a", "cut"), ("c",), ("a",)],
    ),
    "a chain of replacements, undone from its start": (
        [("d", "a"), ("b", OFFICE), ("c", OFFICE)],
        [{"a"}, {"b"}, {"d"}],
        [("a", "b"), ("b", "c"), ("a",), ("b",)],
    ),
    "two groups that share a replacement": (
        [("d", "a"), ("d", "b"), ("c", OFFICE)],
        [{"a", "b"}, {"d"}],
        [("a", "c"), ("b", "c"), ("a",), ("b",)],
    ),
    "mirrors at both ends of a rule": (
        [("b", "a"), ("a", "a")],
        [{"a"}, {"a", "b"}],
        [("a", "keep"), ("b", "keep"), ("a",), ("b",)],
    ),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_undoing_everything_is_exact(aws, tool, name):
    rules, members, commands = HISTORIES[name]
    history = History(aws, tool, rules, members)

    for group, *mode in commands:
        jobs = (job for job in tool.jobs() if job["group_name"] == group)
        newest = next((job["group_id"] for job in jobs), None)
        result = history.delete([group], *mode) if mode else history.restore([newest])
        assert result.code == 0, result.text

    assert "not put back" not in result.out
    history.assert_exact()


@pytest.mark.parametrize("moment", range(3, 9))
def test_a_group_whose_restore_was_interrupted_cannot_be_deleted(aws, tool, moment):
    history = History(aws, tool, [("a", OFFICE)], [{"a"}])
    old = history.net.groups()["a"]
    history.delete([old], "cut")
    assert history.restore([old], dies_at=moment) is None
    aws.clear_calls()

    result = tool.delete("a")

    assert (result.code, aws.writes) in [(3, []), (0, [])], result.text
    assert result.code == 0 or "restore" in result.out


def test_a_holder_that_can_no_longer_be_edited_is_listed(aws, net, tool):
    group = net.group("web")
    endpoint, instance = net.endpoint([group]), net.instance([group])
    tool.delete(group)
    net.tag(endpoint, {"GuardDutyManaged": "true"})

    result = tool.restore(group)

    assert result.code == 1 and endpoint in result.out.partition("not put back")[2]
    assert net.groups_of(instance) == {net.groups()["web"]}


def test_a_restore_ends_only_once_the_enis_have_the_group(aws, net, tool):
    one, other = net.group("one"), net.group("other")
    endpoint = net.endpoint([one, other, net.default_group])
    assert tool.delete(one, "--timeout", "0").code == 4
    assert tool.delete(other, "--timeout", "20s").code in (0, 4)

    for name in ("one", "other"):
        assert tool.restore(name).code == 0
        assert all(net.groups()[name] in net.groups_of(eni) for eni in net.enis_of(endpoint))


def test_a_delete_whose_store_is_lost_can_be_taken_over(aws, net, tool, tmp_path, monkeypatch):
    group = net.group("web")
    net.instance([group]), net.function("api", [group])
    first = tool.delete(group, "--timeout", "2m")
    assert first.code == 4 and str(tool.folder / "state.db") in first.err
    runner = Tool(aws, tmp_path / "next-runner", monkeypatch)
    refused = runner.delete(group)
    assert refused.code == 3 and "--take-over" in refused.out

    result = runner.delete(group, "--take-over")

    assert result.code == 0 and "can no longer be undone" in result.out
    assert actions(aws)[-1] == "DeleteSecurityGroup" and not net.exists(group)


def test_a_rule_that_had_to_wait_for_its_peer_comes_back_when_that_keeps_its_id(aws, tool):
    history = History(aws, tool, [("a", "b"), ("c", "b")], [{"a"}, {"b"}, {"c"}])
    ids = history.net.groups()
    history.delete(["a"], "cut")
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    assert tool.delete("b", "--timeout", "20s").code == 4
    aws.clear_faults()

    assert history.restore([ids["a"]]).code == history.restore([ids["b"]]).code == 0
    history.assert_exact()


def test_a_temporary_rule_of_a_finished_move_does_not_come_back_with_the_old_group(aws, tool):
    history = History(aws, tool, [("a", "a")], [{"a"}, {"a"}])
    history.move("a", "e")
    history.revoke(1001)
    history.delete(["a"], "cut")

    history.restore_everything()

    history.assert_exact()


def test_moves_there_and_back_are_undone_from_the_last(aws, tool):
    history = History(aws, tool, [("c", "a"), ("b", OFFICE)], [{"a"}, {"b"}, {"c"}])
    assert history.move("a", "b").code == history.move("b", "a").code == 0
    aws.clear_calls()

    result = history.restore(["a"])

    assert (result.code, aws.writes) == (2, [])
    assert f"restore {history.net.groups()['b']} first" in result.err
    assert history.restore(["b"]).code == history.restore(["a"]).code == 0
    history.assert_exact()


def test_a_rule_that_only_went_along_with_later_moves_ends_with_the_job_that_added_it(aws, tool):
    history = History(aws, tool, [("d", "c")], [{"d"}, {"a"}, {"a", "d"}])
    first = history.net.groups()["c"]
    history.delete(["c"], "a")
    assert history.move("a", "d").code == history.move("d", "a", copy_rules=True).code == 0
    history.delete(["a"], "cut")
    history.restore(["a"])
    history.delete(["a"], "d")

    history.restore([first])

    assert history.flows() == set()


@pytest.mark.parametrize("another_job", [False, True])
def test_a_group_that_someone_takes_off_in_mid_restore_stays_off(aws, tool, another_job):
    history = History(aws, tool, [("a", OFFICE), ("a", "c")], [{"a", "b"}])
    (holder,), b = history.members, history.net.groups()["b"]
    history.delete(["a"], "cut")
    assert tool.restore("a", "--timeout", "0").code == 4
    assert len(history.net.groups_of(holder)) == 2
    if another_job:
        assert history.delete(["c"], "cut").code == 0
    history.net.set_groups(holder, [b])
    aws.clock.sleep(600)

    result = tool.restore("a")

    assert history.net.groups_of(holder) == {b}
    assert "someone has changed its groups again" in result.text


def test_a_rule_that_only_a_mirror_had_for_a_while_gets_its_tags_back(aws, tool):
    history = History(aws, tool, [("c", "b")], [{"c"}, {"a"}, {"b"}])
    ids = history.net.groups()
    history.delete(["c"], "keep")
    history.move("b", "a")
    history.delete(["a"], "b")

    assert [history.restore([ids[name]]).code for name in "cab"] == [0, 0, 0]

    history.assert_exact()


def test_a_group_that_was_just_restored_is_gone_after_a_crash_in_its_delete(aws, tool):
    history = History(aws, tool, [("b", "a")], [{"b"}], gap=1)
    history.delete(["a"], "cut")
    history.restore(["a"])
    assert history.delete(["a"], "cut", dies_at=10) is None
    assert actions(aws)[-1] == "DeleteSecurityGroup"

    assert history.restore(["a"]).code == 0

    history.assert_exact()


REPLACEMENTS = {
    "replaced": ["delete app --replace-with admin"],
    "merged": ["move app --to admin --copy-rules"],
    "renamed": ["move app --to shop"],
    "replaced twice": ["delete app --replace-with admin", "delete admin --replace-with spare"],
    "renamed, then replaced": ["move app --to shop", "delete shop --replace-with spare"],
    "replaced, then mirrored": ["delete app --replace-with admin", "delete admin --keep-traffic"],
    "mirrored, then replaced": [
        "delete app --keep-traffic",
        "delete STAND_IN --replace-with admin",
    ],
}


@pytest.mark.parametrize("story", REPLACEMENTS)
def test_a_holder_that_someone_has_isolated_stays_isolated(aws, net, tool, story):
    app, _, _, isolation = map(net.group, ("app", "admin", "spare", "isolation"))
    net.allow(app, "0.0.0.0/0", 22)
    isolated, untouched = net.instance([app]), net.instance([app])
    tool.moves = True
    for command in REPLACEMENTS[story]:
        (stand_in,) = net.groups_of(isolated)
        assert tool(*command.replace("STAND_IN", stand_in).split(), "--yes").code == 0
    net.set_groups(isolated, [isolation])

    result = tool.restore(app)

    assert result.code == 0 and "someone has taken the replacement off it" in result.out
    assert net.groups_of(isolated) == {isolation}
    assert net.groups_of(untouched) == {net.groups()["app"]}
