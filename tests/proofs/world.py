"""A tangled VPC, and a watchman that judges every write made to it."""

from contextlib import contextmanager

import pytest

from sg_unblocker.sandbox import ManualClock, Sandbox
from tests.support import Tool, placeholders

MODES = ("cut", "keep", "replace")


def shards(stride):
    """Each is a first case and a step. `make test` takes a sample; `make proofs` takes them all."""
    marks = pytest.mark.exhaustive
    every = [pytest.param((n, 4), id=f"part {n + 1} of 4", marks=marks) for n in range(4)]
    return [pytest.param((stride // 2, stride), id="sample"), *every]


@contextmanager
def fresh_world(folder):
    with Sandbox(ManualClock()) as aws, pytest.MonkeyPatch.context() as patch:
        yield aws, Tool(aws, folder, patch)


class Tangle:
    """Two groups to delete that name each other, on a full ENI, an endpoint and a function."""

    def __init__(self, aws, mode):
        quick(aws)
        self.aws, self.mode = aws, mode
        net = self.net = aws.network()
        app, db = net.group("app", {"team": "a"}), net.group("db", egress=False)
        others = [net.group(f"other{number}", egress=False) for number in range(4)]
        self.to_delete = [app, db]
        net.allow(db, app, 5432, description="queries", tags={"why": "sql"})
        net.allow(app, db, 8080)
        net.allow(net.default_group, app, 9100)
        net.allow(net.default_group, app, 9101)
        net.instance([app, *others])
        net.instance([net.default_group])
        net.endpoint([db])
        net.function("thumbs", [app, others[0]], environment={"TOKEN": "hunter2"})
        self.flags = {"cut": [], "keep": ["--keep-traffic"]}.get(mode)
        if mode == "replace":
            successor = net.group("successor")
            net.allow(successor, "192.168.0.0/16", 22)
            self.flags = ["--replace-with", successor]
        self.state, self.flows = aws.state(), aws.flows()

    def delete(self, tool):
        return tool.delete(*self.to_delete, *self.flags)

    def restore(self, tool):
        return tool.restore(*self.to_delete)

    def guard(self):
        """Under --replace-with, the gains are what was asked for."""
        if self.mode != "replace":
            watch(self.aws, self.flows, keep=self.mode == "keep")

    def assert_deleted(self):
        assert not any(map(self.net.exists, self.to_delete))
        assert all(self.net.enis_of(group) for group in placeholders(self.net))

    def assert_as_before(self, tool):
        tidy(tool, self.net)
        assert self.aws.state() == self.state

    def assert_as_before_but_for_ids(self, tool):
        assert self.aws.flows() == self.flows
        tidy(tool, self.net)
        assert by_name(self.aws.state()) == by_name(self.state)


def quick(aws):
    """Every wait still happens, but takes only one more pass."""
    for delay in ("lambda_update", "lambda_drain", "endpoint", "association", "service"):
        setattr(aws.delays, delay, 0.9)


def watch(aws, before, *, keep):
    def judge(call):
        if call.write and not call.error:
            now = aws.flows()
            assert now <= before, f"{call} widened access: {now - before}"
            assert not keep or now >= before, f"{call} lost traffic: {before - now}"

    aws.after_call(judge)


def tidy(tool, net):
    """Has the daemon remove the placeholders that an undo said it left, as Lambda drained."""
    if placeholders(net):
        assert placeholders(net) <= {id for job in tool.jobs() for id in job["placeholders"]}
        tool.aws.clock.advance(61)
        result = tool.sweep()
        assert result.code == 0, result.text


def by_name(state):
    """The state with each group's id replaced by its name."""
    names = {id: record["name"] for id, record in state.items() if "rules" in record}

    def rename(value):
        if isinstance(value, dict):
            return {rename(key): rename(item) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return sorted(map(rename, value), key=repr)
        return names.get(value, value) if isinstance(value, str) else value

    return rename(state)
