"""The main job through `delete`, and the cases that Terraform's users report."""

import pytest

from sg_unblocker.aws import ec2
from tests.support import actions, placeholders


def test_a_group_on_a_running_instance_gives_way_to_an_empty_placeholder(aws, net, tool):
    group = net.group("web")
    net.allow(group, "0.0.0.0/0", 443)
    instance = net.instance([group])

    result = tool.delete("web")

    assert result.code == 0, result.text
    assert not net.exists(group)
    (placeholder,) = placeholders(net)
    assert net.groups_of(instance) == {placeholder}
    assert net.rules_of(placeholder) == []
    assert not aws.flows()
    assert placeholder in result.out


def test_the_group_comes_off_every_eni_of_an_instance(net, tool):
    group, other = net.group("web"), net.group("other")
    instance = net.instance([group, other])
    second = net.eni([group, other], instance=instance)

    assert tool.delete(group).code == 0
    assert net.groups_of(instance) == net.groups_of(second) == {other}


def test_one_of_five_groups_leaves_the_other_four_and_needs_no_placeholder(aws, net, tool):
    to_delete, *others = (net.group(f"g{number}") for number in range(5))
    instance = net.instance([to_delete, *others])

    assert tool.delete(to_delete).code == 0
    assert net.groups_of(instance) == set(others)
    assert actions(aws) == ["CreateTags", "ModifyNetworkInterfaceAttribute", "DeleteSecurityGroup"]


def test_an_endpoints_only_group_is_swapped_in_one_call_to_the_endpoint(aws, net, tool):
    group = net.group("ssm")
    endpoint = net.endpoint([group])

    result = tool.delete(group)

    assert result.code == 0
    assert "every client of this service" in result.out
    assert net.groups_of(endpoint) == placeholders(net)
    assert actions(aws).count("ModifyVpcEndpoint") == 1
    assert "ModifyNetworkInterfaceAttribute" not in actions(aws)


@pytest.mark.parametrize("egress", [False, True])
def test_a_rule_in_the_default_group_is_revoked_and_its_neighbours_stay(aws, net, tool, egress):
    group, other = net.group("old"), net.group("other")
    before_any = net.rules_of(net.default_group)
    rule = net.allow(net.default_group, group, 443, egress=egress)
    kept = {
        net.allow(net.default_group, peer, 443, egress=egress) for peer in (other, "10.0.0.0/8")
    }

    assert tool.delete(group).code == 0
    assert not net.exists(group)
    assert {r.id for r in net.rules_of(net.default_group)} == kept | {r.id for r in before_any}
    (revoke,) = (call for call in aws.writes if call.action.startswith("Revoke"))
    assert revoke["SecurityGroupRuleIds"] == [rule]


def test_two_groups_that_name_each_other_both_go(net, tool):
    one, other = net.group("one"), net.group("other")
    net.allow(one, other)
    net.allow(other, one)
    net.allow(one, one)

    assert tool.delete(one, other).code == 0
    assert set(net.groups()) == {"default"}


def test_enis_left_by_a_launch_template_lose_the_group_and_are_not_deleted(aws, net, tool):
    aws.page_size = 5
    group = net.group("nodes")
    enis = [net.eni([group]) for _ in range(12)] + [net.eni([group], elastic_ip=True)]

    result = tool.delete(group)

    assert result.code == 0
    assert all(net.groups_of(eni) == placeholders(net) for eni in enis)
    assert "remains" in result.out


def test_lambda_enis_that_linger_are_waited_for_without_a_write(aws, net, tool):
    group = net.group("fn")
    net.function("gone", [group])
    net.delete_function("gone")

    early = tool.delete(group, "--timeout", "5m")
    assert early.code == 4
    assert "typically 20m" in early.err
    assert not aws.writes

    assert tool.delete(group).code == 0
    assert actions(aws) == ["CreateTags", "DeleteSecurityGroup"]
    assert len(tool.jobs()) == 1


def test_lambda_enis_that_lambda_cannot_remove_are_deleted(aws, net, tool):
    group = net.group("fn")
    net.function("gone", [group])
    enis = net.enis_of(group)
    net.delete_function("gone", role_gone=True)
    aws.clock.advance(aws.delays.lambda_drain)

    assert tool.delete(group).code == 0
    assert len(enis) == 2
    assert not any(map(net.exists, [group, *enis]))


def test_a_drain_outlasts_the_timeout_and_is_never_rolled_back(aws, net, tool):
    tool.policy(policy={"timeout": "5m"})
    group, other = net.group("fn"), net.group("other")
    net.function("thumbs", [group, other])

    assert tool.delete(group, "--timeout", "1h").code == 0
    assert net.groups_of("thumbs") == {other}


def test_functions_are_edited_after_every_other_holder_has_settled(aws, net, tool):
    aws.delays.lambda_drain = 10
    group = net.group("app")
    net.function("thumbs", [group])
    net.endpoint([group])
    net.instance([group])
    net.allow(net.group("db"), group)

    assert tool.delete(group).code == 0
    calls = {call.action: call.time for call in aws.writes}
    assert calls["UpdateFunctionConfiguration"] >= calls["ModifyVpcEndpoint"] + aws.delays.endpoint
    updated = calls["UpdateFunctionConfiguration"] + aws.delays.lambda_update
    assert calls["RevokeSecurityGroupIngress"] >= updated


def test_groups_deleted_together_share_one_placeholder_and_one_write_per_holder(aws, net, tool):
    groups = [net.group(f"g{number}") for number in range(3)]
    instances = [net.instance(groups), net.instance(groups[:1]), net.instance(groups[1:])]

    assert tool.delete("--vpc", net.vpc_id, "--all").code == 0
    assert len(placeholders(net)) == 1
    assert all(net.groups_of(instance) == placeholders(net) for instance in instances)
    assert actions(aws).count("ModifyNetworkInterfaceAttribute") == 3
    assert set(net.groups().values()) == {net.default_group, *placeholders(net)}


def test_all_resumes_a_job_without_taking_its_placeholder_for_a_group_to_delete(aws, net, tool):
    net.function("thumbs", [net.group("fn")])

    assert tool.delete("--vpc", net.vpc_id, "--all", "--timeout", "1m").code == 4
    assert tool.delete("--vpc", net.vpc_id, "--all").code == 0
    assert net.groups_of("thumbs") == placeholders(net)
    assert actions(aws).count("CreateSecurityGroup") == 1


def test_an_association_ends_after_its_enis_get_a_placeholder_of_their_own_vpc(aws, net, tool):
    group, far = net.group("shared"), aws.network()
    net.associate(group, far)
    here, there = net.instance([group]), far.instance([group])

    assert tool.delete(group).code == 0
    assert not net.exists(group)
    assert net.groups_of(here) == placeholders(net)
    assert far.groups_of(there) == placeholders(far)


def test_a_second_run_finds_the_group_gone_and_writes_nothing(aws, net, tool):
    group = net.group("web")
    net.instance([group])
    tool.delete("web")
    aws.clear_calls()

    for word in (group, "web"):
        result = tool.delete(word)
        assert result.code == 0
        assert "already gone" in result.out
    assert not aws.writes


def test_a_delete_that_fails_with_no_holder_in_sight_is_tried_again(aws, net, tool):
    group = net.group("web")
    aws.fail("DeleteSecurityGroup", "DependencyViolation", times=2)

    assert tool.delete(group).code == 0
    assert actions(aws) == ["CreateTags", "DeleteSecurityGroup"]


def test_a_self_reference_is_revoked_only_if_the_delete_keeps_failing(aws, net, tool):
    group = net.group("web")
    rule = net.allow(group, group)
    aws.fail(
        lambda call: call.action == "DeleteSecurityGroup" and net.exists(rule),
        "DependencyViolation",
        times=None,
    )

    assert tool.delete(group).code == 0
    assert actions(aws) == ["CreateTags", "RevokeSecurityGroupIngress", "DeleteSecurityGroup"]


def test_more_groups_than_a_filter_takes_are_freed_and_no_others(aws, net, tool, monkeypatch):
    monkeypatch.setattr(ec2, "MAX_FILTER_VALUES", 2)
    groups, other = [net.group(f"g{number}") for number in range(3)], net.group("other")
    member = net.instance([*groups, other])
    net.eni([other], "unknown")

    assert tool.delete(*groups).code == 0
    assert net.groups_of(member) == {other} and not any(map(net.exists, groups))


def test_progress_names_a_placeholder_from_its_first_pass(net, tool):
    group = net.group("web")
    net.instance([group])

    result = tool.delete(group)

    (empty,) = placeholders(net)
    assert f"for {empty} (empty placeholder) on" in result.err
