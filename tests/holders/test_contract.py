"""Every editable kind, through the command line: plan, then cut, keep or replace, then undo."""

import pytest

from sg_unblocker.holders.table import KINDS
from tests.holders.examples import example
from tests.support import placeholders


def test_a_plan_names_every_kind_and_writes_nothing(aws, net, tool, web):
    resources = [example(net, kind, [web, net.group(kind)], name=kind) for kind in KINDS]

    result = tool("plan", "--format", "json", web)

    assert (result.code, aws.writes) == (0, [])
    assert [resource for resource in resources if f'"{resource}"' not in result.out] == []


def with_groups(state, groups):
    return state | {"groups": groups}


@pytest.mark.parametrize("mode", ["cut", "keep", "replace"])
@pytest.mark.parametrize("kind", KINDS)
def test_only_the_group_changes_and_the_undo_puts_it_back(aws, net, tool, web, other, kind, mode):
    # Long enough for the pass that makes a change not to see it settle.
    delays = aws.delays
    delays.service = delays.endpoint = delays.lambda_update = delays.lambda_drain = 0.5
    net.allow(web, "10.0.0.0/8")
    net.allow(other, "10.0.0.0/8")
    net.instance(net.group("client"))
    resource = example(net, kind, web, {"team": "a"})
    before, flows = aws.state()[resource], aws.flows()
    options = {"cut": [], "keep": ["--keep-traffic"], "replace": ["--replace-with", other]}[mode]

    def no_flow_changes(call):
        assert mode == "cut" or not call.write or aws.flows() == flows

    aws.after_call(no_flow_changes)
    deleted = tool.delete(web, *options)
    assert deleted.code == 0, deleted.text
    assert resource in deleted.text, "the plan names the holder"
    assert not net.exists(web)
    stand_in = {other} if mode == "replace" else placeholders(net)
    assert aws.state()[resource] == with_groups(before, stand_in)
    assert (aws.flows() < flows) == (mode == "cut")

    restored = tool.restore(web)
    assert restored.code == 0, restored.text
    aws.clock.advance(1)
    assert aws.state()[resource] == with_groups(before, {net.groups()["web"]})
    assert aws.flows() == flows
    assert not any(call.get("ApplyImmediately") for call in aws.writes)
