"""Answers that a real account gives and a tidy one does not."""

import pytest

from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.calls import AwsError
from sg_unblocker.sandbox.ec2.records import Rule
from tests.proofs.world import by_name
from tests.support import DELETE, actions, after

ELSEWHERE = "sg-0123456789abcdef0"


@pytest.mark.parametrize("command", [["delete", "--yes"], ["plan"]])
def test_an_id_that_is_not_here_is_an_error_unless_something_says_that_it_was(net, tool, command):
    result = tool(*command, ELSEWHERE)
    assert result.code == 2 and f"{net.account}/{net.region} has no group" in result.err
    assert tool(*command, "--vpc", "vpc-0123456789abcdef0", "--all").code == 2

    arn = f"arn:aws:ec2:{net.region}:{net.account}:security-group/{ELSEWHERE}"
    assert tool(*command, arn).code == tool(*command, ELSEWHERE, "--if-exists").code == 0
    assert tool.delete(ours := net.group("web")).code == tool(*command, ours).code == 0


def test_a_group_that_we_deleted_in_another_region_is_not_gone_from_this_one(net, tool):
    assert tool.delete(group := net.group("web")).code == 0

    assert tool.delete(group, "--region", "eu-west-1").code == 2


@pytest.mark.parametrize(
    "tag", ["kubernetes.io/cluster/prod", "karpenter.sh/discovery", "elbv2.k8s.aws/cluster"]
)
def test_a_mirror_is_refused_where_a_controller_finds_the_group_by_its_tag(aws, net, tool, tag):
    used, idle = net.group("used", {tag: "prod"}), net.group("idle", {tag: "prod"})
    net.instance([used])

    result = tool.delete(used, "--keep-traffic")

    assert (result.code, aws.writes) == (3, []) and tag in result.out
    assert tool.delete(idle, "--keep-traffic").code == 0


def test_an_error_that_may_pass_gets_two_minutes_before_the_rollback(aws, net, tool):
    group = net.group("web")
    instance, _ = net.instance([group]), net.function("api", [group])
    message = "The role defined for the function cannot be assumed by Lambda."
    aws.fail("UpdateFunctionConfiguration", "InvalidParameterValueException", None, message=message)
    began = aws.clock.now()

    assert tool.delete(group).code == 1

    assert 120 <= aws.clock.now() - began < 180
    assert net.groups_of(instance) == {group}


def test_the_time_that_a_service_takes_to_apply_our_edit_does_not_count(aws, net, tool):
    aws.delays.service = 7200
    tool.policy(daemon={"holders": "all"})
    group = net.group("search")
    services.create(net, "opensearch", "logs", [group, net.default_group])

    assert tool.delete(group, "--timeout", "0").code == 4
    for _ in range(14):
        aws.clock.advance(590)
        tool.sweep()

    assert not net.exists(group)
    assert actions(aws).count("UpdateDomainConfig") == 1


def test_rules_that_a_refused_call_has_revoked_all_the_same_come_back(aws, net, tool):
    app, db = net.group("app"), net.group("db")
    first, _, _ = (net.allow(db, app, port, tags={"n": "1"}) for port in (1, 2, 3))
    before = aws.state()

    def half_do_it(call):
        if call.action == "RevokeSecurityGroupIngress":
            if first in net.store[Rule]:
                net.store.remove(net.store[Rule][first])
            raise AwsError("InvalidParameterValue", "no")

    aws.before_call(half_do_it)

    assert tool.delete(app).code == 1
    assert aws.state() == before


def test_a_listing_that_lacks_a_new_group_does_not_end_its_job(aws, net, tool):
    tool.policy(triggers={"tag": {"grace": 60}})
    group = net.group("web", DELETE)
    assert tool.sweep().events("grace")
    aws.clock.advance(60)

    def listing(call):
        return call.action == "DescribeSecurityGroups" and not call.get("GroupIds")

    aws.stale_read(listing, times=2, writes=1000)

    tool.sweep()
    assert net.exists(group) == (tool.jobs()[0]["state"] != "deleted")

    aws.clear_faults()
    aws.clock.advance(120)
    tool.sweep()
    assert not net.exists(group)


def test_groups_that_were_tagged_while_a_scan_failed_are_a_flood_once_it_works(aws, net, tool):
    tool.policy(policy={"limits": {"groups_per_hour": 3}})
    aws.deny("DescribeLaunchTemplate*")
    for sweep in range(3):
        for number in range(3):
            net.group(f"g{sweep}{number}", DELETE)
        tool.sweep()
        aws.clock.advance(60)
    aws.clear_faults()

    events = []
    for _ in range(3):
        aws.clock.advance(3600)
        events += tool.sweep().events("too-many-groups")

    assert events and not aws.writes


def test_credentials_that_expire_stop_the_pass_and_fail_no_step(aws, net, tool):
    group = net.group("web")
    net.instance([group]), net.instance([group])
    after(aws, "ModifyNetworkInterfaceAttribute", lambda: aws.fail("ec2:*", "RequestExpired", None))

    assert tool.delete(group).code == 1
    (job,) = tool.jobs()
    assert job["state"] == "working" and "failed" not in {it["status"] for it in job["journal"]}

    aws.clear_faults()
    assert tool.delete(group).code == 0


@pytest.mark.parametrize("account", ["123456789012", "210987654321"])
def test_a_rule_across_a_deleted_peering_is_neither_copied_nor_put_back(aws, net, tool, account):
    group, far = net.group("web"), aws.network(account=account)
    peering = net.peer(far)
    net.allow(group, far.group("remote"), 22)
    net.allow(group, "10.0.0.0/8", 443)
    instance = net.instance([group])
    net.unpeer(far, peering)

    assert tool.delete(group, "--keep-traffic").code == 0
    (mirror,) = net.groups_of(instance)
    assert {rule.permission.from_port for rule in net.rules_of(mirror)} == {443, -1}

    result = tool.restore(group)
    assert result.code == 0 and "peering" in result.out


def test_a_groups_own_rule_quota_goes_to_its_mirror_and_comes_back(aws, net, tool):
    group = net.group("web", max_rules=100)
    for port in range(70):
        net.allow(group, "10.0.0.0/8", port)
    instance = net.instance([group])
    before = by_name(aws.state())

    assert tool.delete(group, "--keep-traffic").code == 0
    assert aws.state()[net.groups_of(instance).pop()]["max_rules"] == 100
    assert tool.restore(group).code == 0
    assert by_name(aws.state()) == before


def test_a_delete_that_was_throttled_is_not_sent_again_once_the_tag_has_gone(aws, net, tool):
    group = net.group("web", DELETE)
    aws.throttle("DeleteSecurityGroup")
    untag = dict.fromkeys(DELETE)
    aws.after_call(lambda call: call.action == "DeleteSecurityGroup" and net.tag(group, untag))

    tool.sweep()

    assert net.exists(group) and net.tags_of(group) == {}


def test_a_stale_listing_of_a_function_that_we_have_edited_is_read_again(aws, net, tool):
    aws.delays.lambda_update, aws.delays.lambda_drain = 0.1, 0.1
    web, other = net.group("web"), net.group("other")
    net.function("thumbnails", [web, other])
    stale = lambda: aws.stale_read("ListFunctions", times=1, writes=1)  # noqa: E731
    after(aws, "UpdateFunctionConfiguration", stale)

    assert tool.delete(web).code == 0

    assert actions(aws).count("UpdateFunctionConfiguration") == 1
