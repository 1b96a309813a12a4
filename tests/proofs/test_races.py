"""Someone else acts while a job is under way."""

import re

import pytest

from sg_unblocker.model import transitions
from sg_unblocker.model.network import Target
from sg_unblocker.sandbox import services
from sg_unblocker.state.sqlite import SqliteStore
from tests.proofs.world import quick
from tests.support import DELETE, PROTECT, Tool, actions, after, placeholders, revoke


def test_an_eni_edited_between_plan_and_apply_keeps_that_edit(aws, net, tool):
    group, dropped, added = net.group("web"), net.group("dropped"), net.group("added")
    instance = net.instance([group, dropped])
    after(aws, "CreateTags", lambda: net.set_groups(instance, [group, added]))

    assert tool.delete(group).code == 0
    assert net.groups_of(instance) == {added}


def test_a_function_edited_after_our_read_is_not_overwritten(aws, net, tool):
    quick(aws)
    group, dropped, added = net.group("web"), net.group("dropped"), net.group("added")
    net.function("thumbs", [group, dropped])
    edits = iter([[group, added]])

    def edit_first(call):
        if call.action == "UpdateFunctionConfiguration" and (groups := next(edits, None)):
            net.set_groups("thumbs", groups)

    aws.before_call(edit_first)

    assert tool.delete(group).code == 0
    assert net.groups_of("thumbs") == {added}


def test_a_rule_pointed_at_another_group_meanwhile_is_not_revoked(aws, net, tool):
    old, new, db = net.group("old"), net.group("new"), net.group("db")
    rule = net.allow(db, old, 5432)
    change = {"IpProtocol": "tcp", "FromPort": 5432, "ToPort": 5432, "ReferencedGroupId": new}
    changes = [{"SecurityGroupRuleId": rule, "SecurityGroupRule": change}]
    repoint = aws.client("ec2").modify_security_group_rules
    after(aws, "CreateTags", lambda: repoint(GroupId=db, SecurityGroupRules=changes))

    assert tool.delete(old).code == 0
    assert net.exists(rule)


@pytest.mark.parametrize("flags", [[], ["--keep-traffic"]])
@pytest.mark.parametrize("tag", [PROTECT, {"sg-unblocker:store:rival": "batch"}])
def test_a_group_protected_or_marked_by_another_store_as_we_mark_it_is_not_edited(
    aws, net, tool, tag, flags
):
    group = net.group("web")
    net.allow(net.default_group, group)
    net.instance([group])
    after(aws, "CreateTags", lambda: net.tag(group, tag))

    assert tool.delete(group, *flags).code == 1
    assert net.tags_of(group) == tag and not placeholders(net)
    # The placeholder is made while the tags are read back, and is all that there is to take back.
    others = [call for call in aws.writes if not call.action.endswith(("Tags", "SecurityGroup"))]
    assert {call.action for call in others} == {"RevokeSecurityGroupEgress"}
    assert not any(net.exists(call["GroupId"]) for call in others)


@pytest.mark.parametrize("flags", [[], ["--keep-traffic"]])
def test_no_placeholder_is_made_for_a_group_that_cannot_be_marked(aws, net, tool, flags):
    group = net.group("web")
    net.instance([group])
    aws.deny("CreateTags")

    assert (tool.delete(group, *flags).code, actions(aws)) == (1, [])


def test_a_mark_that_someone_keeps_removing_ends_in_the_timeout(aws, net, tool):
    tool.policy(policy={"timeout": "30s"})
    group = net.group("web")
    net.instance([group, net.default_group])
    after(aws, "CreateTags", lambda: net.tag(group, dict.fromkeys(net.tags_of(group))), times=99)

    assert tool.delete(group, "--timeout", "5m").code == 1
    assert set(actions(aws)) == {"CreateTags", "DeleteTags"}


def test_a_throttled_try_does_not_make_someone_elses_rule_ours(aws, net, tool):
    old, new, db = net.group("old"), net.group("new"), net.group("db")
    net.allow(db, old, 22)
    after(aws, "CreateTags", lambda: net.allow(db, new, 22))
    aws.throttle("AuthorizeSecurityGroupIngress", times=1)

    assert (tool.delete(old, "--replace-with", new).code, tool.restore(old).code) == (0, 0)
    assert new in [rule.permission.peer for rule in net.rules_of(db)]


def test_a_holder_protected_just_before_its_edit_is_not_edited(aws, net, tool):
    group = net.group("web")
    endpoint = net.endpoint([group])
    after(aws, "CreateSecurityGroup", lambda: net.tag(endpoint, PROTECT))

    assert tool.delete(group).code == 1
    assert "ModifyVpcEndpoint" not in actions(aws)


def test_a_new_live_holder_rolls_the_job_back(aws, net, tool):
    group, other = net.group("web"), net.group("other")
    rule_owner = net.group("db")
    net.allow(rule_owner, group)
    known, newcomer = net.instance([group, other]), net.instance([other])
    after(aws, "ModifyNetworkInterfaceAttribute", lambda: net.set_groups(newcomer, [group]))

    result = tool.delete(group)

    assert result.code == 1
    assert newcomer in result.out and "after the plan was agreed" in result.out
    assert net.groups_of(known) == {group, other} and net.groups_of(newcomer) == {group}
    assert group in [rule.permission.peer for rule in net.rules_of(rule_owner)]


def test_a_detached_eni_that_is_attached_meanwhile_is_a_new_live_holder(aws, net, tool):
    group = net.group("web")
    eni, instance = net.eni([group]), net.instance([net.default_group])
    attach = aws.client("ec2").attach_network_interface
    after(
        aws,
        "CreateTags",
        lambda: attach(NetworkInterfaceId=eni, InstanceId=instance, DeviceIndex=1),
    )

    assert tool.delete(group).code == 1
    assert "ModifyNetworkInterfaceAttribute" not in actions(aws)


@pytest.mark.parametrize("what", ["group", "rule"])
def test_what_comes_back_is_left_to_whoever_wants_it(aws, net, tool, what):
    group, other = net.group("web"), net.group("other")
    instance = net.instance([group, other])
    net.allow(other, group)
    before = aws.state()
    if what == "group":
        action, put_back = (
            "ModifyNetworkInterfaceAttribute",
            lambda: net.set_groups(instance, [group, other]),
        )
    else:
        action, put_back = "RevokeSecurityGroupIngress", lambda: net.allow(other, group)
    after(aws, action, put_back)

    result = tool.delete(group)

    assert result.code == 1 and "so it is still wanted" in result.out
    assert actions(aws).count(action) == 1
    assert aws.state() == before


def test_a_group_that_someone_else_deletes_first_is_done(aws, net, tool):
    group, other = net.group("web"), net.group("other")
    instance = net.instance([group, other])
    delete = aws.client("ec2").delete_security_group
    after(aws, "ModifyNetworkInterfaceAttribute", lambda: delete(GroupId=group))

    assert tool.delete(group, "--keep-traffic").code == 0
    assert tool.jobs()[0]["state"] == "deleted"
    assert tool.restore(group).code == 0
    assert net.groups_of(instance) == {net.groups()["web"], other}


@pytest.mark.parametrize("flags", [[], ["--keep-traffic"]])
def test_a_placeholder_on_which_someone_opened_a_rule_is_never_attached(aws, net, tool, flags):
    group = net.group("web")
    net.instance([group])
    before = aws.state()
    after(aws, "CreateSecurityGroup", lambda: net.allow(*placeholders(net), "0.0.0.0/0", 22))

    result = tool.delete(group, *flags)

    assert result.code == 1
    assert "tcp/22 from 0.0.0.0/0" in result.out
    assert "ModifyNetworkInterfaceAttribute" not in actions(aws)
    assert aws.state() == before


def test_an_empty_placeholder_that_a_rule_names_is_not_attached_again(aws, net, tool):
    quick(aws)
    group, db = net.group("web"), net.group("db")
    net.endpoint([group])
    net.function("thumbs", [group])
    after(aws, "ModifyVpcEndpoint", lambda: net.allow(db, *placeholders(net)))

    assert tool.delete(group).code == 1
    assert "UpdateFunctionConfiguration" not in actions(aws)


def test_a_stale_read_never_brings_back_a_group_that_another_job_removed(aws, net, tool):
    first, second, other = net.group("first"), net.group("second"), net.group("other")
    instance = net.instance([first, second, other])
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=1)
    assert tool.delete(first, "--timeout", "0").code == 4
    aws.stale_read("DescribeNetworkInterfaces", times=1, writes=1)
    after(aws, "CreateTags", lambda: aws.stale_read("DescribeNetworkInterfaces", times=1, writes=2))

    assert tool.delete(second).code == 0
    assert net.groups_of(instance) == {other}


@pytest.mark.parametrize("later, code", [(55, 4), (61, 0)])
def test_a_read_that_lacks_our_last_write_is_believed_only_after_a_minute(
    aws, net, tool, later, code
):
    first, second, other = net.group("first"), net.group("second"), net.group("other")
    instance = net.instance([first, second, other])
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=1)
    assert tool.delete(first, "--timeout", "0").code == 4
    net.set_groups(instance, [first, second, other])
    aws.clock.advance(later)

    assert tool.delete(second, "--timeout", "0").code == code
    assert (second in net.groups_of(instance)) == bool(code)


def test_a_stale_read_does_not_pass_for_a_finished_rollback(aws, net, tool):
    group, other = net.group("web"), net.group("other")
    instance = net.instance([group, other])
    aws.deny("DeleteSecurityGroup")
    stale = lambda: aws.stale_read("DescribeNetworkInterfaces", times=6)  # noqa: E731
    after(aws, "ModifyNetworkInterfaceAttribute", stale)

    assert tool.delete(group).code == 1
    assert net.groups_of(instance) == {group, other}


def test_another_store_refuses_a_marked_group_and_says_how_to_lift_the_mark(
    aws, net, tool, tmp_path, monkeypatch
):
    group = net.group("web")
    net.function("thumbs", [group])
    assert tool.delete(group, "--timeout", "0").code == 4
    laptop = Tool(aws, tmp_path / "laptop", monkeypatch)
    aws.clear_calls()

    result = laptop.delete(group)

    assert (result.code, aws.writes) == (3, [])
    net.tag(group, {re.search(r"delete-tags .* Key=([\w:-]+)", result.out)[1]: None})
    assert laptop("plan", group).code == 0


def test_no_write_is_sent_while_another_process_has_the_lease(aws, net, tool):
    group = net.group("web")
    net.instance([group, net.default_group])
    rival = SqliteStore(tool.folder / "state.db")
    lost_at = []

    def freeze_and_lose_it():
        aws.clock.advance(30)
        assert rival.acquire(str(Target(net.account, net.region)), "rival", aws.clock.now(), 30)
        lost_at.append(aws.clock.now())

    after(aws, "CreateTags", freeze_and_lose_it)

    result = tool.delete(group)

    rival.close()
    assert result.code == 0
    assert all(call.time >= lost_at[0] + 30 for call in aws.writes[1:])


def test_a_process_that_lost_its_lease_does_not_overwrite_a_job(aws, net, tool):
    group, target = net.group("web"), Target(net.account, net.region)
    net.endpoint([group])
    assert tool.delete(group, "--timeout", "0").code == 4
    aws.clock.advance(2)
    rival = SqliteStore(tool.folder / "state.db")
    (job,) = rival.tracked(target)
    frozen = []

    def freeze_while_someone_restores(call):
        if call.action != "DescribeVpcEndpoints" or frozen:
            return
        # The preview reads without the lease; the pass reads with it.
        if not rival.acquire(str(target), "rival", aws.clock.now(), 0):
            frozen.append(call)
            aws.clock.advance(31)
            assert rival.acquire(str(target), "rival", aws.clock.now(), 1)
            rival.save(transitions.restoring(job, "rival", aws.clock.now()))

    aws.after_call(freeze_while_someone_restores)
    tool.delete(group)

    rival.close()
    assert frozen and net.exists(group)


def test_a_mirror_is_not_attached_with_a_rule_that_its_group_has_lost_meanwhile(aws, net, tool):
    group, rogue = net.group("web"), net.group("rogue")
    net.allow(group, rogue, 22)
    server, intruder = net.instance([group]), net.instance([rogue])
    aws.fail("ModifyNetworkInterfaceAttribute", "IncorrectState")
    after(aws, "AuthorizeSecurityGroupIngress", lambda: revoke(aws, net, group, 22))

    assert tool.delete(group, "--keep-traffic").code == 1
    assert not aws.allows(intruder, server, 22)


def test_a_group_that_is_being_deleted_is_no_replacement(aws, net, tool):
    old, to_delete = net.group("old"), net.group("unwanted", DELETE)
    net.instance([old])

    assert (tool.delete(old, "--replace-with", to_delete).code, aws.writes) == (3, [])


def test_a_busy_bystander_is_not_taken_for_a_new_holder(aws, net, tool):
    aws.delays.service, kind = 3, "elasticache-serverless"
    group, other = net.group("web"), net.group("other")
    services.create(net, kind, "ours", [group])
    services.create(net, kind, "bystander", [other], status=services.TYPES[kind].changing)

    assert tool.delete(group).code == 0
    assert not net.exists(group)
