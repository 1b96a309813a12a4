"""An undo after later jobs have deleted, replaced or restored its placeholders."""

import pytest

from tests.proofs.history import OFFICE, History
from tests.support import actions, placeholders


def the_placeholder(net):
    (only,) = placeholders(net)
    return only


def test_what_replaced_an_empty_placeholder_comes_off_under_any_id(aws, tool):
    history = History(aws, tool, [("d", OFFICE)], [{"a"}])
    (holder,), net = history.members, history.net
    history.delete(["a"], "cut")
    history.delete([the_placeholder(net)], "d")
    history.delete(["d"], "keep")

    assert history.restore(["a"]).code == 0

    assert net.groups_of(holder) == {net.groups()["a"]}


@pytest.mark.parametrize("mode", ["cut", "keep", "d"])
def test_a_job_on_a_mirror_that_was_restored_is_undone_with_its_group(aws, tool, mode):
    history = History(aws, tool, [("a", OFFICE)], [{"a"}, {"a", "b"}])
    net = history.net
    history.delete(["a"], "keep")
    mirror = the_placeholder(net)
    history.delete([mirror], "b")
    history.restore([mirror])
    assert history.delete([the_placeholder(net)], mode).code == 0

    result = history.restore(["a"])

    assert result.code == 0 and "not put back" not in result.out
    history.assert_exact()


def test_a_placeholder_whose_restore_is_open_is_not_deleted(aws, tool):
    history = History(aws, tool, [], [{"b"}])
    net = history.net
    history.delete(["b"], "cut")
    empty = the_placeholder(net)
    history.delete([empty], "a")
    assert tool.restore(empty, "--timeout", "0").code == 4

    assert history.restore(["b"]).code == history.restore([empty]).code == 0

    history.assert_exact()


def test_nor_is_one_whose_restore_died_after_its_last_write(aws, tool):
    history = History(aws, tool, [], [{"b"}])
    net = history.net
    history.delete(["b"], "cut")
    empty = the_placeholder(net)
    history.delete([empty], "keep")
    assert history.restore([empty], dies_at=17) is None
    assert actions(aws)[-1] == "DeleteTags"

    assert history.restore(["b"]).code == history.restore([empty]).code == 0

    history.assert_exact()
