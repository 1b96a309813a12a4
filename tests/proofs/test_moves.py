"""A move and its undo meet each crash and each fault. Traffic is judged after every write."""

import itertools

import pytest

from tests.move.shared_group import SharedGroup, in_use, with_ids
from tests.proofs.dying import die_at
from tests.proofs.test_faults import FAULTS, mishaps, nth
from tests.proofs.world import fresh_world, quick, shards


class Moving:
    def __init__(self, aws, tool):
        quick(aws)
        aws.delays.termination = 0.9
        self.aws, self.tool, self.shared = aws, tool, SharedGroup(aws, published=False)
        self.net, self.state = self.shared.net, aws.state()
        self.templates = in_use(aws, self.net, self.shared.template)

    def move(self):
        return self.tool.move("app", "storefront", "--redeploy")

    def restore(self):
        return self.tool.restore("app")

    def assert_all_in(self, name):
        ids, hosts = self.net.groups(), self.aws.hosts()
        assert {hosts[it].groups for it in self.shared.members()} == {frozenset([ids[name]])}
        wanted = with_ids(self.templates, {self.shared.app: ids[name]})
        assert in_use(self.aws, self.net, self.shared.template) == wanted
        assert [r.permission.peer for r in self.net.rules_of(ids["db"])].count(ids[name]) == 1
        assert len(self.net.rules_of(ids["db"])) == 2
        assert self.net.tags_of(ids[name]) == {"team": "a"}
        assert name != "app" or self.aws.state()[ids[name]] == self.state[ids[name]]


# What happens first, what is interrupted, what is run afterwards, and where all should end.
STORIES = {
    "a move is resumed": ([], Moving.move, Moving.move, "storefront"),
    "a move is undone": ([], Moving.move, Moving.restore, "app"),
    "a restore is resumed": ([Moving.move], Moving.restore, Moving.restore, "app"),
}


@pytest.mark.parametrize("shard", shards(stride=61))
@pytest.mark.parametrize("story", STORIES)
def test_after_a_crash(tmp_path, story, shard):
    before, interrupted, then, where = STORIES[story]
    for moment in itertools.count(*shard):
        print("dying at", moment)
        with fresh_world(tmp_path / str(moment)) as (aws, tool):
            world = Moving(aws, tool)
            assert all(command(world).code == 0 for command in before)
            outlived = die_at(moment, aws, lambda world=world: interrupted(world))
            aws.clock.advance(20)
            result = then(world)
            assert result.code == 0 or not aws.writes, result.text
            world.assert_all_in(where)
        if outlived:
            return


@pytest.mark.parametrize("shard", shards(stride=211))
@pytest.mark.parametrize("story", ["a move is resumed", "a restore is resumed"])
def test_after_a_fault(tmp_path, story, shard):
    before, command, _, where = STORIES[story]

    def prepared(aws, tool):
        world = Moving(aws, tool)
        assert all(it(world).code == 0 for it in before)
        aws.clear_calls()
        return world

    with fresh_world(tmp_path / "rehearsal") as (aws, tool):
        assert command(prepared(aws, tool)).code == 0
        chosen = list(mishaps(aws.calls))[shard[0] :: shard[1]]
    for number, (fault, action, turn) in enumerate(chosen):
        print(fault, action, turn)
        with fresh_world(tmp_path / str(number)) as (aws, tool):
            world = prepared(aws, tool)
            FAULTS[fault](aws, nth(action, turn))
            result = command(world)
            aws.clear_faults()
            if "rolled-back" in {job["state"] for job in tool.jobs()}:
                assert fault == "denial", result.text
                world.assert_all_in("app")
                continue
            result = command(world) if result.code else result
            assert result.code == 0, result.text
            world.assert_all_in(where)
