"""What `restore` tells the person who undoes a rename."""

import re

import pytest

from tests.proofs.world import quick


@pytest.fixture
def ids(aws, net):
    quick(aws)
    old, db = net.group("old"), net.group("db")
    net.allow(old, "192.0.2.0/24", 22)
    net.allow(db, old, 5432)
    net.instance([old])
    return lambda name: {
        "group": (group := net.groups()[name]),
        **{it.permission.from_port: it.id for g in (group, db) for it in net.rules_of(g)},
    }


def followed(state, result):
    pairs = dict(re.findall(r"readopt (sg\S+) (sg\S+)", result.out))
    return {address: pairs.get(id, id) for address, id in state.items()}


@pytest.mark.parametrize("deleted", [False, True])
def test_the_readopt_lines_lead_terraforms_state_there_and_back(tool, ids, deleted):
    state = followed(ids("old"), tool.move("old", "new"))
    assert state == ids("new")
    if deleted:
        assert tool.delete("old").code == 0
        first = tool.restore("old")
        assert "was moved before it was deleted. To undo that: sg-unblocker restore" in first.err
        state = followed(state, first)

    result = tool.restore("old")

    assert followed(state, result) == ids("old")
    assert ("is back already" in result.out) == deleted
    assert "(new), which the move created, is deleted" in result.out
    assert "To undo that" not in result.text


def test_restoring_the_new_name_says_which_group_to_name(aws, tool, ids):
    old = ids("old")["group"]
    tool.move("old", "new")
    aws.clear_calls()

    result = tool.restore("new")

    assert (result.code, aws.writes) == (2, [])
    assert f"name the group that was moved: {old} (old)" in result.err
