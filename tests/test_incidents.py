"""Small models of what people have reported, and of the harm that a blunter tool would do."""

import pytest

from sg_unblocker.sandbox import services
from tests.support import DELETE, actions, fail_to_delete, placeholders

CONTROLLER = "elbv2.k8s.aws/v2.8.1 aws-sdk-go/1.50.8"


@pytest.fixture
def group(net):
    return net.group("unwanted")


def refused(result, aws, *named):
    assert result.code == 3, result.text
    assert not aws.writes
    for text in named:
        assert text in result.out


def named_by_a_live_group(net, group):
    nodes = net.group("nodes")
    net.instance([nodes])
    net.allow(nodes, "10.0.0.0/8", 22)
    return nodes, net.allow(nodes, group)


def test_a_leaked_cni_interface_is_deleted_only_once_its_node_is_gone(aws, net, tool, group):
    other = net.group("other")
    dead, alive = net.instance([other], state="terminated"), net.instance([other])
    leaked, coming = net.eni([group], "cni", node=dead), net.eni([other], "cni", node=alive)

    result = tool.delete(group)

    assert result.code == 0
    assert leaked in result.out
    assert dead in result.out
    assert (net.exists(leaked), net.exists(group), placeholders(net)) == (False, False, set())
    tool.delete(other, "--timeout", "0s")
    assert net.exists(coming)


def test_interfaces_that_outlive_their_instances_are_freed_and_kept(aws, net, tool, group):
    aws.page_size = 2
    enis = [net.eni([group], elastic_ip=number == 0) for number in range(5)]
    net.tag(group, DELETE)

    assert tool.sweep().code == 0
    assert all(net.groups_of(eni) == placeholders(net) for eni in enis)
    assert "DeleteNetworkInterface" not in actions(aws)


def test_interfaces_that_lambda_cannot_clean_up_are_not_waited_for(aws, net, tool, group):
    net.function("gone", [group])
    net.delete_function("gone", role_gone=True)
    aws.clock.advance(aws.delays.lambda_drain)
    fail_to_delete(aws, group)

    assert tool.sweep().code == 0
    assert actions(aws)[1:] == [*["DeleteNetworkInterface"] * 2, "DeleteSecurityGroup"]


def test_a_lambda_interface_is_traced_to_the_function_that_still_uses_it(aws, net, tool, group):
    aws.delays.lambda_drain = 20
    net.function("first", [group])
    net.function("second", [group])
    net.delete_function("first")
    fail_to_delete(aws, group)
    refused(tool.sweep(), aws, "lambda second")

    net.delete_function("second")
    assert tool.sweep().code == 0
    assert actions(aws) == ["CreateTags", "DeleteSecurityGroup"]


def test_an_interface_of_an_unknown_type_is_left_alone_until_it_goes(aws, net, tool, group):
    eni = net.eni([group], "unknown", gone_after=8 * 3600)
    net.tag(group, DELETE)
    refused(tool.sweep(), aws, eni, "not_invented_yet")

    aws.clock.advance(8 * 3600)
    assert tool.sweep().code == 0
    assert [job["state"] for job in tool.jobs()] == ["deleted"]


def test_holders_on_their_way_out_are_only_waited_for(aws, net, tool, group):
    aws.delays.service = 10
    net.instance([group], state="shutting-down")
    services.delete(net, services.create(net, "load-balancer", "gone", [group]))

    assert tool.delete(group).code == 0
    assert actions(aws) == ["CreateTags", "DeleteSecurityGroup"]


def test_a_forgotten_rule_on_running_nodes_is_revoked_alone(aws, net, tool, group):
    nodes, rule = named_by_a_live_group(net, group)
    before, flows = {each.id for each in net.rules_of(nodes)}, aws.flows()
    fail_to_delete(aws, group)

    assert tool.sweep().code == 0
    assert {each.id for each in net.rules_of(nodes)} == before - {rule}
    assert aws.flows() == flows
    assert tool.jobs("--resource", nodes)


def test_a_clusters_groups_are_untouched_until_the_cluster_is_gone(aws, net, tool):
    primary, core = net.group("ElasticMapReduce-master"), net.group("ElasticMapReduce-slave")
    net.allow(primary, core)
    net.allow(core, primary)
    node = net.instance([core], {"aws:elasticmapreduce:job-flow-id": "j-2AXXXXXXGAPLF"})
    refused(tool.delete(primary), aws, "EMR manages it")

    aws.client("ec2").terminate_instances(InstanceIds=[node])
    aws.clock.advance(60)
    assert tool.delete(primary, core).code == 0
    assert set(net.groups()) == {"default"}


def test_a_rule_that_keeps_coming_back_stops_the_job(aws, net, tool, group):
    nodes, _ = named_by_a_live_group(net, group)
    aws.after_call(lambda call: call.action.startswith("Revoke") and net.allow(nodes, group))

    result = tool.delete(group)

    assert result.code == 1
    assert "someone has put the rule back" in result.out
    assert actions(aws).count("RevokeSecurityGroupIngress") == 1


def test_the_orphaned_nodes_of_a_deleted_cluster_are_named_and_left(aws, net, tool, group):
    nodes = [net.instance([group], {"kubernetes.io/cluster/gone": "owned"}) for _ in range(2)]
    fail_to_delete(aws, group)

    refused(tool.sweep(), aws, *nodes)


def test_guardduty_is_not_cut_off_from_its_endpoint(aws, net, tool):
    group = net.group(f"GuardDutyManagedSecurityGroup-{net.vpc_id}", DELETE)
    endpoint = net.endpoint([group], service="guardduty-data")

    refused(tool.sweep(), aws, "GuardDuty manages it")
    refused(tool.delete(group), aws, endpoint)


def test_an_endpoint_is_changed_only_on_request_and_in_one_call(aws, net, tool, group):
    net.endpoint([group])
    fail_to_delete(aws, group)
    refused(tool.sweep(), aws, "vpc-endpoint")

    net.tag(group, DELETE)
    assert tool.sweep().code == 0
    (edit,) = (call for call in aws.writes if call.action.startswith("Modify"))
    assert edit["RemoveSecurityGroupIds"] == [group]
    assert set(edit["AddSecurityGroupIds"]) == placeholders(net)


def test_an_eks_control_plane_keeps_its_group_although_eks_itself_asks(aws, net, tool, group):
    services.refer(net, "eks-cluster", "prod", [group])
    net.eni([group], "eks", name="prod")
    fail_to_delete(aws, group, agent="eks.amazonaws.com")

    refused(tool.sweep(), aws, "eks-cluster prod", "update-cluster-config")


def test_a_guard_rule_still_protects_a_group_from_a_controller(aws, net, tool, group):
    named_by_a_live_group(net, group)
    fail_to_delete(aws, group, agent="kubernetes/v1.24.0 aws-sdk-go/1.38", times=6, gap=10)

    refused(tool.sweep(), aws, "role/ci (a Kubernetes controller)")


def test_no_number_of_retries_against_a_live_balancer_is_consent(aws, net, tool, group):
    tool.policy(daemon={"holders": "all"})
    services.create(net, "load-balancer", "shop", [group], protected=True)
    notices = []

    for _ in range(3):
        fail_to_delete(aws, group, agent=CONTROLLER, times=20, gap=2)
        result = tool.sweep()
        refused(result, aws, "shop")
        notices += result.events("refused")
        aws.clock.advance(3600)

    assert len(notices) == 1


def test_an_emptied_group_on_a_live_database_is_not_taken_for_unused(aws, net, tool):
    tool.policy(daemon={"holders": "all"})
    group, successor = net.group("old", egress=False), net.group("new")
    cluster = services.create(net, "rds-cluster", "orders", [group])
    fail_to_delete(aws, group)
    refused(tool.sweep(), aws, "rds-cluster orders")

    assert tool.delete(group, "--replace-with", successor).code == 0
    assert net.groups_of(cluster) == {successor}
    assert "ModifyNetworkInterfaceAttribute" not in actions(aws)


def test_a_sweep_for_unused_groups_keeps_its_last_safeguard(aws, net, tool, group):
    named_by_a_live_group(net, group)
    fail_to_delete(aws, group, agent="Boto3/1.34.0 exec-env/AWS_Lambda", role="remediation")

    refused(tool.sweep(), aws, "role/remediation")


def test_references_that_aws_does_not_enforce_block_the_delete(aws, net, tool, group):
    services.refer(net, "codebuild-project", "nightly", [group])
    template = net.launch_template("workers", [group], [net.group("new")], default=2)
    services.auto_scaling_group(net, "at-zero", template, 1)
    net.tag(group, DELETE)

    refused(tool.sweep(), aws, "nightly", template)
    assert tool.delete(group, "--ignore-latent").code == 0


def test_a_shared_rule_stays_while_one_balancer_cannot_be_freed(aws, net, tool, group):
    tool.policy(daemon={"holders": "all"})
    services.create(net, "load-balancer", "blog", [group])
    services.create(net, "load-balancer", "shop", [group], protected=True)
    named_by_a_live_group(net, group)
    net.tag(group, DELETE)

    refused(tool.sweep(), aws, "shop", "deletion protection")
