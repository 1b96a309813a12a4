"""The promises, and the guards behind them. Each test fails if its guard is taken out."""

import sqlite3
from contextlib import closing

import pytest

from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.network import Target
from sg_unblocker.state.sqlite import SqliteStore
from tests.proofs.world import MODES, Tangle, quick
from tests.support import PROTECT, actions, placeholders


def _function_version(net, group):
    net.function("api", [group])
    return net.publish("api", alias="prod")


def _protected_namer(net, group):
    namer = net.group("vault", PROTECT)
    net.allow(namer, group)
    return namer


def _foreign_namer(net, group):
    namer = net.group("guest", owner="999999999999")
    net.allow(namer, group)
    return namer


OBSTACLES = {
    "protected instance": lambda net, group: net.instance([group], PROTECT),
    "protected namer": _protected_namer,
    "foreign namer": _foreign_namer,
    "foreign ENI": lambda net, group: net.eni([group], owner="999999999999"),
    "unknown ENI": lambda net, group: net.eni([group], type="quantum_link", in_use=True),
    "hidden managed ENI": lambda net, group: net.instance([group], operator="eks.amazonaws.com"),
    "published version": _function_version,
    "launch template": lambda net, group: net.launch_template("workers", [group]),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_one_obstacle_refuses_the_whole_job_and_is_named_with_a_way_out(aws, net, tool, obstacle):
    group, innocent = net.group("web"), net.group("innocent")
    net.instance([group])
    net.allow(net.default_group, group)
    blocker = OBSTACLES[obstacle](net, group)

    result = tool.delete(group, innocent)

    assert result.code == 3
    assert not aws.writes
    assert f"Refused: {group}" in result.out
    (refusal,) = tool.plan(group)["groups"][0]["refusals"]
    assert refusal["reason"] and refusal["next_step"]
    names = (
        (blocker, *net.enis_of(blocker), "workers") if blocker[:2] in ("i-", "lt") else [blocker]
    )
    assert any(name in refusal["holder"] for name in names)


@pytest.mark.parametrize(
    "policy",
    [
        {"protect": {"groups": ["w*"]}},
        {"protect": {"tags": {"env": "prod"}}},
        {"include": {"tags": {"env": "dev"}}},
        {"include": {"vpcs": ["vpc-0123456789abcdef0"]}},
        {"leftover_enis": "keep"},
    ],
)
def test_the_policy_file_binds_a_person_too(aws, net, tool, policy):
    tool.policy(policy=policy)
    group = net.group("web", {"env": "prod"})
    net.eni([group], "cni", in_use=False)

    result = tool.delete(group)

    assert (result.code, aws.writes) == (3, [])
    assert f"policy.{next(iter(policy))}" in result.out


def test_the_default_group_is_refused_before_anything_is_detached(aws, net, tool):
    net.instance([net.default_group])

    assert (tool.delete(net.default_group).code, aws.writes) == (3, [])


@pytest.mark.parametrize("cluster_lives, code", [(True, 3), (False, 0)])
def test_a_services_own_group_is_refused_while_the_service_uses_it(net, tool, cluster_lives, code):
    group = net.group("eks-cluster-sg-prod-123")
    if cluster_lives:
        net.instance([group])

    assert tool.delete(group).code == code
    assert net.exists(group) == cluster_lives


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("action", ["UpdateFunctionConfiguration", "RevokeSecurityGroupIngress"])
def test_a_step_that_fails_rolls_everything_back(aws, tool, mode, action):
    tangle = Tangle(aws, mode)
    tangle.guard()
    tangle.to_delete.pop()
    # Of the revokes, only that of one old rule: the rollback has to revoke our own.
    rule = tangle.net.rules_of(tangle.net.groups()["db"])[0].id
    aws.deny(
        lambda call: call.action == action and rule in call.get("SecurityGroupRuleIds", [rule])
    )

    result = tangle.delete(tool)

    assert result.code == 1
    assert action in result.out
    assert tool.jobs()[0]["state"] == "rolled-back"
    tangle.assert_as_before(tool)


def test_a_lambda_update_that_fails_later_rolls_back_before_any_rule_is_revoked(aws, tool):
    tangle = Tangle(aws, "keep")
    tangle.guard()
    tangle.net.fail_update("thumbs")

    result = tool.delete(tangle.to_delete[0], "--keep-traffic")

    assert result.code == 1
    assert "its update failed" in result.out
    tangle.assert_as_before(tool)


def test_what_a_rollback_cannot_put_back_is_reported_item_by_item(aws, net, tool):
    group, other = net.group("web"), net.group("other")
    stuck, freed = (net.enis_of(net.instance([group, other]))[0] for _ in range(2))
    aws.deny("DeleteSecurityGroup")
    aws.deny(lambda call: call.get("NetworkInterfaceId") == stuck and group in call["Groups"])

    assert tool.delete(group).code == 1
    (job,) = tool.jobs()
    assert job["state"] == "rollback-incomplete"
    assert [stuck in item for item in job["not_put_back"]] == [True]
    assert net.groups_of(freed) == {group, other}


def test_a_wait_that_never_ends_rolls_back_at_the_timeout(aws, net, tool):
    tool.policy(policy={"timeout": "1m"})
    group = net.group("web")
    net.instance([group])
    before = aws.state()
    aws.fail(lambda call: call.write and call.get("GroupId") == group, "DependencyViolation", None)

    result = tool.delete(group, "--timeout", "1h")

    assert result.code == 1
    assert "after 1m" in result.out
    assert aws.state() == before


def test_the_placeholder_has_no_rule_at_the_moment_it_is_attached(aws, tool):
    net = aws.network(ipv6=True)
    quick(aws)
    group = net.group("web")
    net.function("thumbs", [group], ipv6=True)
    seen = []

    def look(call):
        if call.action == "UpdateFunctionConfiguration":
            (attached,) = call["VpcConfig"]["SecurityGroupIds"]
            seen.append((attached != net.default_group, net.rules_of(attached)))

    aws.before_call(look)

    assert tool.delete(group).code == 0
    assert seen == [(True, [])]


def test_nothing_but_the_group_changes(aws, tool):
    tangle = Tangle(aws, "cut")
    app = tangle.to_delete[0]

    assert tool.delete(app).code == 0

    def without_app(record):
        rules = [rule for rule in record.get("rules", ()) if rule["peer"] != app]
        return record | {"rules": rules, "groups": set(record.get("groups", ())) - {app}}

    expected = {id: without_app(record) for id, record in tangle.state.items() if id != app}
    assert {id: without_app(record) for id, record in aws.state().items()} == expected


def test_the_irreversible_steps_come_last(aws, net, tool):
    group, other = net.group("nodes"), net.group("other")
    net.eni([group], "cni", in_use=False)
    net.instance([group, other])
    net.allow(other, group)

    assert tool.delete(group).code == 0
    assert actions(aws)[-2:] == ["DeleteNetworkInterface", "DeleteSecurityGroup"]


@pytest.mark.parametrize(
    "action, waivable",
    [
        ("DescribeLaunchTemplateVersions", True),
        ("DescribeSecurityGroupVpcAssociations", True),
        ("DescribeInstances", False),
        ("DescribeVpcEndpoints", False),
    ],
)
def test_a_failed_scan_refuses_and_only_some_can_be_waived(aws, net, tool, action, waivable):
    quick(aws)
    group = net.group("web")
    net.instance([group])
    net.endpoint([group])
    aws.deny(action)

    result = tool.delete(group)
    assert (result.code, aws.writes) == (3, [])
    assert f"ec2:{action}" in result.out

    assert tool.delete(group, "--allow-unchecked").code == (0 if waivable else 3)
    assert net.exists(group) != waivable


@pytest.mark.parametrize("mode", MODES)
def test_a_plan_and_a_dry_run_write_nothing(aws, tool, mode):
    tangle = Tangle(aws, mode)

    for command in (["plan"], ["delete", "--dry-run", "--yes"]):
        result = tool(*command, *tangle.to_delete, *tangle.flags)
        assert result.code == 0 and "Steps" in result.out
    assert not aws.writes
    assert not tool.jobs()


def test_the_clients_that_inspect_reject_writes(aws, net):
    reader = Reader(Aws(), Target(net.account, net.region))

    with pytest.raises(PermissionError):
        reader.get("ec2", "DeleteSecurityGroup", GroupId=net.group("web"))
    assert not aws.writes


def test_each_write_is_in_the_journal_before_it_is_sent(aws, tool):
    tangle = Tangle(aws, "keep")
    pending = []

    def look(call):
        if call.write:
            with closing(SqliteStore(tool.folder / "state.db")) as store:
                journals = store.journals(job.id for job in store.jobs()).values()
            pending.append(any(e.status == "pending" for journal in journals for e in journal))

    aws.before_call(look)

    assert tangle.delete(tool).code == 0
    assert len(pending) == len(aws.writes) and all(pending)


@pytest.mark.parametrize("records", [0, 2, 6])
def test_a_store_that_fails_stops_the_writes(aws, net, tool, monkeypatch, records):
    group = net.group("web")
    net.instance([group])
    record, allowed, writes_by_then = SqliteStore.record, iter(range(records)), []

    def failing(store, entry):
        if next(allowed, None) is None:
            writes_by_then.append(len(aws.writes))
            raise StoreError("the disk is full")
        record(store, entry)

    monkeypatch.setattr(SqliteStore, "record", failing)

    result = tool.delete(group)

    assert result.code == 1 and "the disk is full" in result.err
    assert len(aws.writes) == writes_by_then[0]


def test_a_corrupt_store_is_neither_used_nor_replaced(aws, net, tool):
    path = tool.folder / "state.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE recipes (name)")
    content = path.read_bytes()

    assert (tool.delete(net.group("web")).code, aws.writes) == (1, [])
    assert path.read_bytes() == content


def test_delete_takes_an_unused_placeholder_like_any_group_but_not_one_in_use(aws, net, tool):
    group, other = net.group("web", {"team": "a"}), net.group("other")
    instance = net.instance([group])
    tool.delete(group)
    (placeholder,) = placeholders(net)
    assert all(key.startswith("sg-unblocker:") for key in net.tags_of(placeholder))

    assert tool.delete(placeholder).code == 3
    net.set_groups(instance, [other])
    assert tool.delete(placeholder).code == 0
    assert not placeholders(net)


def test_a_placeholder_cannot_be_deleted_while_its_job_is_open(aws, net, tool):
    group = net.group("web")
    net.instance([group])
    aws.fail("ModifyNetworkInterfaceAttribute", "InternalError", None, status=500)
    assert tool.delete(group, "--timeout", "0").code == 4

    result = tool.delete(*placeholders(net))

    assert result.code == 3 and "it needs this placeholder" in result.out
