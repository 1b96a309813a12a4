"""An undo reopens no rule that someone has revoked, and takes no other rule for revoked."""

import pytest

from tests.proofs.history import OFFICE, History
from tests.support import actions


@pytest.mark.parametrize("mode", ["keep", "b"])
def test_a_port_that_someone_has_closed_since_stays_closed(aws, tool, mode):
    history = History(aws, tool, [("c", "a")], [{"a"}, {"c"}])
    history.delete(["a"], mode)
    history.revoke(1001)

    assert "someone has revoked its copy since" in history.restore(["a"]).out
    history.assert_exact()


def test_a_twin_that_an_undone_job_took_out_does_not_count_as_closed(aws, tool):
    history = History(aws, tool, [("b", "c")], [{"b"}])
    ids = history.net.groups()
    history.delete(["c"], "d")
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    assert tool.delete("d", "--timeout", "0").code == 4
    aws.clear_faults()

    assert history.restore([ids["d"], ids["c"]]).code == 0
    history.assert_exact()


@pytest.mark.parametrize("moment", [4, 5])  # Before its id is journalled, and after.
def test_a_rule_that_names_a_half_created_group_does_not_count_as_revoked(aws, tool, moment):
    history = History(aws, tool, [], [{"b"}, {"a"}, {"c"}])
    ids = history.net.groups()
    history.delete(["c"], "keep")
    history.restore(["c"], dies_at=moment)
    assert actions(aws)[-1] == "CreateSecurityGroup"
    history.allow("b", "c")
    history.delete(["b"], "keep")

    assert history.restore([ids["b"]]).code == history.restore([ids["c"]]).code == 0

    history.assert_exact()


def test_a_rule_closed_between_two_mirrors_stays_closed_in_both_restores(aws, tool):
    history = History(aws, tool, [("b", "a")], [{"a"}, {"c"}, {"b"}])
    ids = history.net.groups()

    def in_the_original(call):
        return call.action == "RevokeSecurityGroupIngress" and call.params["GroupId"] == ids["b"]

    # Then the first sign of the rule in the journals is its copy in the mirror.
    aws.throttle(in_the_original, times=4)
    history.delete(["a", "b"], "keep")
    aws.clear_faults()
    history.revoke(1001)

    assert history.restore([ids["b"]]).code == history.restore([ids["a"]]).code == 0

    history.assert_exact()


@pytest.mark.parametrize("moment", [11, 12, 13])  # Around the twin in the journal.
def test_a_twin_that_a_crash_kept_from_a_group_since_deleted_is_not_a_closed_rule(
    aws, tool, moment
):
    history = History(aws, tool, [("d", "b")], [{"b"}, {"a"}])
    ids = history.net.groups()
    history.delete(["b"], "keep", dies_at=moment)
    history.delete(["d"], "cut")
    history.delete(["b"], "keep")

    history.restore([ids["d"]])
    history.restore_everything()

    history.assert_exact()


def test_a_rule_closed_on_a_mirror_after_its_peer_is_back_stays_closed(aws, tool):
    history = History(aws, tool, [("c", "a")], [{"a"}, {"b"}, {"c"}])
    ids = history.net.groups()
    history.delete(["a", "c"], "keep")
    history.restore([ids["a"]])
    history.revoke(1001)

    assert history.restore([ids["c"]]).code == 0

    history.assert_exact()


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("mode", ["keep", "move"])
def test_a_copy_of_a_rule_that_came_to_name_a_mirror_later_is_followed(aws, tool, mode, closed):
    history = History(aws, tool, [], [{"a"}, {"b"}, {"c"}])
    ids = history.net.groups()
    history.delete(["a"], "keep")
    history.allow("c", "a")
    history.delete(["c"], "keep") if mode == "keep" else history.move("c", "e")
    if closed:
        history.revoke(1001)

    assert history.restore([ids["a"]]).code == history.restore([ids["c"]]).code == 0

    history.assert_exact()


def test_a_twin_closed_in_a_group_whose_delete_was_interrupted_stays_closed(aws, tool):
    history = History(aws, tool, [("b", "a")], [{"a"}, {"c"}, {"b"}])
    ids = history.net.groups()
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    assert tool.delete("b", "--timeout", "0").code == 4
    aws.clear_faults()
    history.move("a", "e")
    history.revoke(1001)
    assert history.delete(["b"], "cut").code == 0

    assert history.restore([ids["a"]]).code == history.restore([ids["b"]]).code == 0

    history.assert_exact()


def test_a_rule_that_a_move_copied_comes_back_with_the_target(aws, tool):
    history = History(aws, tool, [("b", OFFICE)], [{"b"}])
    flows = history.flows()
    history.move("b", "c", copy_rules=True)
    history.delete(["c"], "cut")
    history.revoke(1001)  # Only the old group has it, and nothing uses that any more.

    history.restore(["c"])

    assert history.flows() == flows


def test_a_copy_closed_after_the_rename_of_an_unused_group_stays_closed(aws, tool):
    history = History(aws, tool, [("a", OFFICE)], [{"b"}])
    history.move("a", "e")
    history.delete(["a"], "cut")
    history.revoke(1001)

    history.restore_everything()

    history.assert_exact()


def test_a_rule_between_two_replaced_groups_is_not_taken_for_a_closed_twin(aws, tool):
    history = History(aws, tool, [("c", "a")], [{"a"}, {"b"}, {"c"}])
    ids = history.net.groups()
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=None)
    assert tool.delete("a", "c", "--replace-with", "b", "--timeout", "1m").code == 4
    aws.clear_faults()
    assert tool.restore(ids["c"]).code == tool.delete("c").code == 0

    assert tool.restore(ids["c"]).code == tool.restore(ids["a"]).code == 0

    history.assert_exact()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("moved_on", [False, True])
def test_a_twin_does_not_come_back_once_its_original_is_closed(aws, tool, moved_on, mirrored):
    history = History(aws, tool, [("b", "d")], [{"a"}, {"d"}, {"b"}, {"c"}])
    ids = history.net.groups()
    history.delete(["d"], "a", dies_at=10)
    assert actions(aws)[-1] == "AuthorizeSecurityGroupIngress"
    if moved_on:
        history.delete(["a"], "c")
    last = "c" if moved_on else "a"
    history.delete([last], "cut")
    if mirrored:
        history.delete(["b"], "keep")
    history.revoke(1001)

    result = history.restore([ids[last]])

    assert "someone has revoked the rule that it stood in for" in result.out
    history.restore_everything()
    history.assert_exact()
