"""Answers that leave something out, have an odd field, or say more than was asked."""

import pytest

from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import HolderState
from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.world import HANDLERS
from tests.holders.examples import example
from tests.support import actions

OWNER = "210987654321"
OF_SERVICES = [kind for kind in KINDS if kind != "network-interface"]
ONLY_NAMED = ["rds-proxy-endpoint", "redshift-endpoint", "dms-serverless", "dms-instance-profile"]


@pytest.fixture
def rewrite(monkeypatch):
    """Passes each structure in the sandbox's answers through a function that may change it."""

    def walked(value, change):
        if isinstance(value, list):
            return [walked(each, change) for each in value]
        if isinstance(value, dict):
            return change({key: walked(each, change) for key, each in value.items()})
        return value

    def install(change, wanted=lambda action: True):
        for key, handler in list(HANDLERS.items()):
            if wanted(key[1]):
                answer = lambda *call, real=handler: walked(real(*call), change)  # noqa: E731
                monkeypatch.setitem(HANDLERS, key, answer)

    return install


def without(field, where=""):
    return lambda it: {k: v for k, v in it.items() if k != field or where not in repr(it)}


def no_groups(structure):
    def lists_groups(key):
        return key == "Groups" or "securitygroup" in key.lower()

    return {k: [] if lists_groups(k) and isinstance(v, list) else v for k, v in structure.items()}


@pytest.mark.parametrize("kind", [*OF_SERVICES, *ONLY_NAMED])
def test_an_attached_eni_is_live_although_its_service_lists_no_groups(
    aws, net, look, tool, web, rewrite, kind
):
    example(net, kind, [web])
    net.allow(web, caller := net.group("caller"))
    net.instance(caller)
    rewrite(
        no_groups, lambda it: "NetworkInterface" not in it and "DescribeSecurityGroup" not in it
    )

    holders = look.holders(web)

    # The endpoint in front of a serverless resource refuses the job, which is as safe.
    assert holders and all(it.unexplained or it.kind == "managed-endpoint" for it in holders)
    assert all(holder.live for holder in holders)
    tool.delete(web, caller, "--timeout", "1s")
    assert net.exists(web)
    assert [call for call in aws.writes if web in repr(call.params)] == []


def test_a_domains_spare_eni_is_no_leftover_although_it_lists_no_groups(net, look, web, rewrite):
    services.create(net, "opensearch", "logs", web)
    spare = net.eni(web, description="ES logs", requester_id="amazon-elasticsearch")
    rewrite(no_groups, lambda action: action == "DescribeDomains")
    assert spare in look.holder(web).enis


def test_in_a_shared_vpc_only_its_owner_sees_every_rule(aws, net, tool, web):
    net.store.update(net.store.find(net.default_group), owner=OWNER)
    ours = aws.network().group("ours")

    plan = tool.plan(web, ours)

    assert [scan["source"] for scan in plan["unchecked"]] == ["shared-vpc"]
    assert {it["id"]: it["verdict"] for it in plan["groups"]} == {web: "refused", ours: "proceed"}
    assert (tool.delete(web).code, aws.writes) == (3, [])
    doctor = tool("doctor")
    assert doctor.code == 0 and "shared-vpc" in doctor.out
    assert tool.delete(web, "--allow-unchecked").code == 0
    assert not net.exists(web)


def test_a_participant_that_cannot_see_the_default_group_is_still_one(net, tool, web):
    net.store.remove(net.store.find(net.default_group))
    assert [scan["source"] for scan in tool.plan(web)["unchecked"]] == ["shared-vpc"]


def test_the_owner_of_a_shared_vpc_is_stopped_only_by_what_it_sees(net, tool, web, other):
    net.allow(net.group("guest", owner=OWNER), web)

    plan = tool.plan(web, other)

    assert plan["unchecked"] == []
    codes = {it["id"]: [found["code"] for found in it["refusals"]] for it in plan["groups"]}
    assert codes == {web: ["foreign-rule"], other: []}


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("elasticache-cluster", "ARN"),
        ("elasticache-cluster", "CacheClusterId"),
        ("elasticache-replication-group", "ARN"),
        ("elasticache-serverless", "ARN"),
        ("memorydb", "ARN"),
        ("dax", "ClusterArn"),
        ("rds-instance", "DBInstanceIdentifier"),
        ("rds-proxy", "DBProxyArn"),
        ("load-balancer", "LoadBalancerArn"),
        ("classic-load-balancer", "LoadBalancerName"),
        ("opensearch", "ARN"),
        ("dms", "ReplicationInstanceArn"),
    ],
)
def test_one_odd_record_fails_only_its_own_groups(net, tool, web, other, rewrite, kind, field):
    services.create(net, kind, "strange", web)
    services.create(net, kind, "sound", other)
    spare = net.group("spare")
    rewrite(without(field, "strange"))

    audit = tool("audit", "--format", "json").json

    verdicts = {row["id"]: row["verdict"] for row in audit["groups"]}
    assert [verdicts[it] for it in (other, spare)] == ["live", "unused"]
    refusals = {row["id"]: {it["code"] for it in row["refusals"]} for row in audit["groups"]}
    assert "scan-failed" in refusals[web] and not refusals[other]
    assert [gap["source"] for gap in audit["unreadable"]] == [kind]


def test_a_record_that_says_nothing_makes_no_leftover(net, look, web, rewrite):
    services.create(net, "rds-instance", "asleep", web, status="stopped")
    net.eni(web, "rds", in_use=False)
    rewrite(lambda it: {} if "DBInstanceIdentifier" in it else it)

    holders, (failure,) = look.scan(web)

    assert (holders, failure.groups) == ([], (web,))


@pytest.mark.parametrize("field", ["VpcId", "SubnetId", "OwnerId", "Status"])
def test_one_odd_eni_fails_only_its_own_groups(net, look, web, other, rewrite, field):
    net.eni(web, description="strange")
    sound = net.eni(other)
    rewrite(without(field, "strange"), lambda action: action == "DescribeNetworkInterfaces")

    holders, (failure,) = look.scan(web, other)

    assert ([holder.id for holder in holders], failure.groups) == ([sound], (web,))


@pytest.mark.parametrize("field", ["GroupName", "OwnerId"])
def test_one_odd_group_fails_only_itself(net, tool, other, rewrite, field):
    strange = net.group("strange")
    rewrite(without(field, "strange"))
    plan = tool.plan(strange, other)
    verdicts = {it["id"]: it["verdict"] for it in plan["groups"]}
    assert verdicts == {strange: "refused", other: "proceed"}


def test_a_reference_counts_although_its_resource_has_no_id(net, look, web, other, rewrite):
    services.refer(net, "synthetics-canary", "strange", web)
    rewrite(without("Name", "strange"))
    latent, _, failed = look.latent(web, other)
    assert ([each.group_id for each in latent], failed) == ([web], [])


def test_a_resource_that_cannot_be_described_fails_its_source(net, look, web, rewrite):
    services.refer(net, "pipe", "strange", web)
    rewrite(without("Name", "strange"))
    assert [scan.source for scan in look.latent(web)[2]] == ["pipe"]


@pytest.mark.parametrize("status", ["pending", "attaching", "detaching"])
def test_an_eni_that_is_changing_is_busy(net, look, web, rewrite, status):
    net.eni(web)
    rewrite(lambda it: it | {"Status": status} if "NetworkInterfaceId" in it else it)
    holder = look.holder(web)
    assert (holder.kind, holder.state, holder.live) == ("network-interface", HolderState.BUSY, True)


def ignore_filters(aws):
    def hook(call):
        if call.action.startswith("Describe"):
            for name in ("Filters", "VpcEndpointIds", "DBInstanceIdentifier"):
                call.params.pop(name, None)

    aws.before_call(hook)


@pytest.mark.parametrize("kind", ["network-interface", "vpc-endpoint", "rds-instance"])
def test_an_answer_that_ignores_our_filter_changes_nothing_else(aws, net, tool, web, other, kind):
    before = example(net, kind, [other], name="aardvark")
    wanted = example(net, kind, [web, other], name="wanted")
    after = example(net, kind, [net.default_group], name="zebra")
    ignore_filters(aws)

    result = tool.delete(web)

    assert result.code == 0, result.text
    assert len(actions(aws)) == 3
    groups = [net.groups_of(each) for each in (before, wanted, after)]
    assert groups == [{other}, {other}, {net.default_group}]


def test_a_mount_target_is_not_taken_for_another(net, look, web, rewrite):
    services.create(net, "efs-mount-target", "files", web)
    another = {"MountTargetId": "fsmt-0123456789abcdef0"}
    rewrite(lambda it: it | another if "MountTargetId" in it else it)
    assert all(holder.unexplained for holder in look.holders(web))
