"""Dies before and after every write, to AWS and to the store, then runs the same command again."""

import itertools
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import pytest

from tests.proofs.dying import die_at
from tests.proofs.world import MODES, Tangle, fresh_world, shards
from tests.support import placeholders

SHARDS = shards(stride=53)


def each_death(tmp_path, mode, shard, prepare, command, judge):
    """Judges a fresh world after each death, and last after a run that outlived its moment."""
    for moment in itertools.count(*shard):
        print("dying at", moment)
        with fresh_world(tmp_path / str(moment)) as (aws, tool):
            tangle = Tangle(aws, mode)
            tangle.guard()
            prepare(tangle, tool)
            outlived = die_at(moment, aws, partial(command, tangle, tool))
            judge(tangle, tool)
        if outlived:
            assert moment > 30
            return


@pytest.mark.parametrize("shard", SHARDS)
@pytest.mark.parametrize("mode", MODES)
def test_a_delete_that_dies_anywhere_is_finished_by_the_next_run(tmp_path, mode, shard):
    def judge(tangle, tool):
        result = tangle.delete(tool)

        assert result.code == 0, result.text
        tangle.assert_deleted()

    each_death(tmp_path, mode, shard, lambda *_: None, Tangle.delete, judge)


@pytest.mark.parametrize("shard", SHARDS)
@pytest.mark.parametrize("mode", MODES)
def test_a_rollback_that_dies_anywhere_is_finished_by_the_next_run(tmp_path, mode, shard):
    def forbid_deletes(tangle, tool):
        tangle.aws.deny(
            lambda c: c.action == "DeleteSecurityGroup" and c["GroupId"] in tangle.to_delete
        )

    def judge(tangle, tool):
        states = {job["group_id"]: job["state"] for job in tool.jobs()}
        if unfinished := [
            group for group in tangle.to_delete if states.get(group) != "rolled-back"
        ]:
            result = tool.delete(*unfinished, *tangle.flags)
            assert result.code == 1, result.text

        assert {job["state"] for job in tool.jobs()} == {"rolled-back"}
        tangle.assert_as_before(tool)

    each_death(tmp_path, mode, shard, forbid_deletes, Tangle.delete, judge)


@pytest.mark.parametrize("shard", SHARDS)
@pytest.mark.parametrize("mode", MODES)
def test_a_restore_that_dies_anywhere_is_finished_by_the_next_run(tmp_path, mode, shard):
    def judge(tangle, tool):
        result = tangle.restore(tool)

        assert result.code == 0, result.text
        tangle.assert_as_before_but_for_ids(tool)

    each_death(tmp_path, mode, shard, Tangle.delete, Tangle.restore, judge)


@pytest.mark.e2e
def test_a_real_kill_between_a_write_and_its_record_is_finished_by_the_next_process(live):
    aws = live.aws
    tangle = Tangle(aws, "keep")
    tangle.guard()
    command = ("delete", "--yes", "--keep-traffic", *tangle.to_delete)
    victims = []

    def kill(call):
        if call.action == "ModifyNetworkInterfaceAttribute" and victims:
            victims.pop().kill()

    aws.after_call(kill)
    first = live.spawn(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    victims.append(first)
    assert first.wait() == -9
    assert "pending" in [entry["status"] for job in live.jobs() for entry in job["journal"]]
    # Spares the wait for its lease to run out, which the test of two replicas sits through.
    with closing(sqlite3.connect(live.folder / "state.db")) as db, db:
        db.execute("UPDATE leases SET until = 0")

    second = live.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    output, _ = second.communicate(timeout=120)
    assert second.returncode == 0, output
    tangle.assert_deleted()
    assert len(placeholders(tangle.net)) == 2
