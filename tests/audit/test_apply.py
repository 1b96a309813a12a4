"""From `audit --save` or `plan --save`, through a review, to `apply`."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from sg_unblocker.sandbox import ACCOUNT
from tests.audit import estate
from tests.support import PROTECT, actions, after, placeholders

ACCOUNTS = (ACCOUNT, "222222222222", "333333333333")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "plan.json"


@pytest.fixture
def nets(aws, tool):
    tool.policy(targets={"accounts": list(ACCOUNTS)})
    return [aws.network(account) for account in ACCOUNTS]


def saved(file):
    return {entry["name"]: entry for entry in json.loads(file.read_text())["groups"]}


def apply(tool, file, *arguments):
    result = tool("apply", file, "--format", "json", *arguments)
    return result.code, {group["name"]: group["result"] for group in result.json["groups"]}


def test_what_has_changed_since_the_review_is_named_and_the_rest_is_deleted(aws, nets, tool, file):
    changed = [net.group(name) for net, name in zip(nets, ("live", "ruled", "gone"), strict=True)]
    rest = [(net, net.group(f"old-{n}")) for net in nets for n in range(2)]
    assert tool("audit", "--verdict", "unused", "--save", file).code == 0
    instance = nets[0].instance(changed[0])
    nets[1].allow(changed[1], "10.0.0.0/8", 22)
    aws.client("ec2", account=ACCOUNTS[2]).delete_security_group(GroupId=changed[2])
    later = nets[0].group("not-in-the-plan")
    flows = aws.flows()

    result = tool("apply", file, "--reason", "CHG-1234")

    assert result.code == 3
    assert [set(net.groups()) - {"default"} for net in nets] == [
        {"live", "not-in-the-plan"},
        {"ruled"},
        set(),
    ]
    assert (aws.flows(), nets[0].tags_of(changed[0]), nets[0].exists(later)) == (flows, {}, True)
    assert re.search(rf"Refused in .*\n{changed[0]} \(live\)\n.*{instance}", result.out)
    assert f"{changed[1]} (ruled)\n  the rule tcp/22 from 10.0.0.0/8 in" in result.out
    assert re.search(rf"Already gone in .*\n{changed[2]} \(gone\)", result.out)
    assert result.out.startswith(f"Receipt for {file}: CHG-1234")
    assert result.out.endswith("9 groups approved: 6 deleted, 1 already gone, 2 refused.\n")

    for command in re.findall("^  sg-unblocker (restore .*)", result.out, re.M):
        assert tool(*shlex.split(command), "--yes").code == 0
    assert all({"old-0", "old-1"} <= net.groups().keys() for net, _ in rest)


@pytest.mark.parametrize(
    "change",
    [
        lambda aws, net, group: net.allow(net.default_group, group),
        lambda aws, net, group: net.allow(group, group),
        lambda aws, net, group: net.eni(group),
        lambda aws, net, group: net.eni(group, "cni"),
        lambda aws, net, group: net.associate(group, aws.network()),
        lambda aws, net, group: net.launch_template("new", group),
        lambda aws, net, group: net.tag(group, PROTECT),
    ],
    ids=["named", "names-itself", "detached", "leftover", "association", "latent", "protected"],
)
def test_any_new_use_is_refused_although_it_costs_no_traffic(aws, net, tool, file, change):
    group = net.group("old")
    tool("plan", group, "--ignore-latent", "--save", file)
    change(aws, net, group)

    assert apply(tool, file) == (3, {"old": "refused"})
    assert not aws.writes


def test_a_rule_that_comes_after_the_first_write_rolls_the_job_back(aws, net, tool, file):
    group, other = net.group("old"), net.group("other")
    net.allow(other, group)
    tool("plan", group, "--save", file)
    after(aws, "RevokeSecurityGroupIngress", lambda: net.allow(other, group, 22))

    assert apply(tool, file) == (1, {"old": "failed"})
    assert {r.permission.from_port for r in net.rules_of(other)} >= {22, 443}


def test_less_than_was_approved_is_covered(aws, net, tool, file):
    group = net.group("old")
    net.allow(group, "10.0.0.0/8", 22)
    instance = net.instance(group)
    tool("plan", group, "--save", file)
    net.set_groups(instance, net.default_group)

    assert apply(tool, file) == (0, {"old": "deleted"})


def test_an_audit_saves_only_harmless_groups_unless_a_verdict_asks(aws, net, tool, file):
    estate.build(net)

    result = tool("audit", "--save", file)
    assert saved(file).keys() == {"old-bastion", "blue", "green", "old-nodes"}
    assert "Left out 5 groups" in result.err
    assert not aws.writes

    flows = aws.flows()
    assert apply(tool, file, "--dry-run") == (0, dict.fromkeys(saved(file), "ready"))
    assert (aws.writes, tool.jobs()) == ([], [])
    assert apply(tool, file) == (0, dict.fromkeys(saved(file), "deleted"))
    assert aws.flows() == flows

    result = tool("audit", "--verdict", "live", "--verdict", "protected", "--save", file)
    assert saved(file).keys() == {"web", "database"}
    assert "Deleting 2 of them cuts live traffic" in result.err
    assert apply(tool, file) == (0, {"web": "deleted", "database": "deleted"})


def test_what_is_lost_only_if_two_groups_both_go_is_in_the_file(net, tool, file):
    twins = [net.group(name, egress=False) for name in ("a", "b")]
    for group in twins:
        net.allow(group, "10.0.0.0/8", 22)
    net.instance(twins)

    tool("audit", "--verdict", "live", "--save", file)

    assert saved(file)["a"]["approved"]["lose_traffic"] == [f"tcp/22 from 10.0.0.0/8 in {twins[0]}"]
    assert apply(tool, file) == (0, {"a": "deleted", "b": "deleted"})


@pytest.mark.parametrize("mode", [("--keep-traffic",), ("--replace-with", "new")])
def test_the_rules_that_jobs_copy_for_each_other_are_not_new(aws, net, tool, file, mode):
    app, db, new = map(net.group, ("app", "db", "new"))
    for group, peer in (db, app), (app, db), (app, app), (new, new):
        net.allow(group, peer)
    net.instance(app), net.endpoint(db), net.function("resize", app)
    tool("plan", app, db, *mode, "--save", file)

    assert apply(tool, file) == (0, {"app": "deleted", "db": "deleted"})
    assert len(placeholders(net)) == (2 if mode == ("--keep-traffic",) else 0)


@pytest.mark.parametrize("when", ["at once", "after planning"])
def test_an_account_that_fails_stops_no_other(aws, nets, tool, file, when):
    for number, net in enumerate(nets):
        net.group(f"old-{number}")
    tool("audit", "--save", file)
    listings = []

    def denied(call):
        if (call.account, call.action) != (ACCOUNTS[1], "DescribeSecurityGroups"):
            return False
        listings.append(call)
        return when == "at once" or len(listings) > 1

    aws.deny(denied)
    result = tool("apply", file)

    assert result.code == 1
    assert [len(net.groups()) for net in nets] == [1, 2, 1]
    assert "DescribeSecurityGroups" in result.out

    aws.clear_faults()
    assert apply(tool, file) == (0, {f"old-{number}": "deleted" for number in range(3)})


def test_an_interrupted_apply_resumes_and_its_receipt_covers_both_runs(aws, net, tool, file):
    net.function("resize", net.group("slow"))
    tool("plan", "slow", net.group("quick"), "--save", file)

    assert apply(tool, file, "--timeout", "1s") == (4, {"quick": "deleted", "slow": "waiting"})
    assert apply(tool, file) == (0, {"quick": "deleted", "slow": "deleted"})
    assert actions(aws).count("UpdateFunctionConfiguration") == 1
    assert len(tool.jobs()) == 2


def test_someone_elses_open_job_is_not_finished(aws, net, tool, file):
    group = net.group("old")
    tool("audit", "--save", file)
    net.function("resize", group)
    assert tool.delete(group, "--timeout", "1s").code == 4
    aws.clock.sleep(3600)
    aws.clear_calls()

    assert apply(tool, file) == (3, {"old": "refused"})
    assert not aws.writes


def test_a_refused_plan_leaves_nothing_to_apply(net, tool, file):
    tool("plan", net.group("old"), "--save", file)

    assert tool("plan", "old", net.group("payments", PROTECT), "--save", file).code == 3
    assert apply(tool, file) == (0, {})


def test_the_manual_names_every_field(aws, net, tool, file):
    estate.build(net)
    tool("plan", "--vpc", net.vpc_id, "old-nodes", "web", "--save", file)
    entries = saved(file).values()
    receipt = tool("apply", file, "--format", "json").json

    fields = {*receipt, *receipt["totals"], *receipt["groups"][0]}
    fields |= {key for entry in entries for key in (*entry, *entry["approved"])}

    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "saved-plans.md").read_text() + (docs / "commands.md").read_text()
    assert fields <= set(re.findall("`([^`\n]+)`", manual))


def test_each_account_that_fails_halfway_is_named(aws, nets, tool, file):
    for net in nets:
        net.group("old")
    tool("audit", "--save", file)
    listings = Counter()

    def denied(call):
        listings[call.account] += call.action == "DescribeSecurityGroups"
        return call.account != ACCOUNTS[0] and listings[call.account] > 2

    aws.deny(denied)
    result = tool("apply", file)

    assert result.code == 1
    assert [f"{account}/us-east-1: " in result.text for account in ACCOUNTS] == [False, True, True]
