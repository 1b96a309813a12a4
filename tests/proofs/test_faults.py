"""Makes each call of a tangled job go wrong, in each way that AWS can."""

import itertools
from collections import Counter

import pytest

from tests.proofs.world import MODES, Tangle, fresh_world, shards

SHARDS = shards(stride=97)  # Prime, so that the sample has every kind of fault.

# botocore tries four times, so anything less would never reach our code.
FAULTS = {
    "throttle": lambda aws, match: aws.throttle(match, times=4),
    "500": lambda aws, match: aws.server_error(match, times=4),
    "denial": lambda aws, match: aws.deny(match, times=1),
    "timeout that landed": lambda aws, match: aws.time_out(match, times=4),
    "stale read": lambda aws, match: aws.stale_read(match, times=1, writes=3),
}


def mishaps(calls):
    """Each fault that each call can have. A call is known by its action and its turn."""
    turns = Counter()
    for call in sorted(calls, key=lambda call: (call.service, call.action)):
        action = (call.service, call.action)
        turns[action] += 1
        impossible = "stale read" if call.write else "timeout that landed"
        yield from ((fault, action, turns[action]) for fault in FAULTS if fault != impossible)


def nth(action, turn):
    """Matches that call and its retries."""
    turns, chosen = itertools.count(1), []

    def match(call):
        if (call.service, call.action) != action:
            return False
        if not chosen and next(turns) == turn:
            chosen.append(call.params)
        return chosen == [call.params]

    return match


def each_mishap(tmp_path, mode, shard, prepare, command, judge):
    with fresh_world(tmp_path / "rehearsal") as (aws, tool):
        tangle = Tangle(aws, mode)
        prepare(tangle, tool)
        aws.clear_calls()
        assert command(tangle, tool).code == 0
        chosen = list(mishaps(aws.calls))[shard[0] :: shard[1]]
    assert chosen
    for number, (fault, action, turn) in enumerate(chosen):
        print(fault, action, turn)
        with fresh_world(tmp_path / str(number)) as (aws, tool):
            tangle = Tangle(aws, mode)
            tangle.guard()
            prepare(tangle, tool)
            aws.clear_calls()
            FAULTS[fault](aws, nth(action, turn))
            result = command(tangle, tool)
            aws.clear_faults()
            judge(fault, tangle, tool, result)


@pytest.mark.parametrize("shard", SHARDS)
@pytest.mark.parametrize("mode", MODES)
def test_no_fault_during_a_delete_breaks_a_promise(tmp_path, mode, shard):
    def judge(fault, tangle, tool, result):
        if result.code == 3:
            assert not tangle.aws.writes, result.text
        states = {job["state"] for job in tool.jobs()}
        if result.code and not states & {"rolled-back", "rolling-back"}:
            result = tangle.delete(tool)
        if result.code == 0:
            tangle.assert_deleted()
            return
        # Only a denial is reason enough to turn back, and then only for the groups that it hit.
        assert fault == "denial", result.text
        assert {job["state"] for job in tool.jobs()} <= {"rolled-back", "deleted"}, result.text
        assert tangle.restore(tool).code == 0
        tangle.assert_as_before_but_for_ids(tool)

    each_mishap(tmp_path, mode, shard, lambda *_: None, Tangle.delete, judge)


@pytest.mark.parametrize("shard", SHARDS)
def test_no_fault_during_a_restore_breaks_a_promise(tmp_path, shard):
    def judge(fault, tangle, tool, result):
        result = tangle.restore(tool) if result.code else result

        assert result.code == 0, result.text
        tangle.assert_as_before_but_for_ids(tool)

    each_mishap(tmp_path, "keep", shard, Tangle.delete, Tangle.restore, judge)
