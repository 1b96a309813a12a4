"""Holders that we cannot edit, and name from their ENIs."""

import pytest

from sg_unblocker.holders.named import LISTINGS
from sg_unblocker.holders.signatures import SIGNATURES
from sg_unblocker.model.holder import HolderState
from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.ec2.shapes import Shape
from tests.support import DELETE, actions

AWS = "210987654321"
ECS_TASK = "arn:aws:ecs:us-east-1:123456789012:attachment/0b1d"
MSK = "arn:aws:kafka:us-east-1:123456789012:cluster/events/1a-2"
CONNECTOR = "DO NOT DELETE - AWS Kafka Connect ENI for to-s3 - 8b7c1f0e-0000-4000-8000-000000000000"

# What AWS shows of each ENI, then the kind and the id of its holder if that is not the ENI's.
NAMED = [
    ({"description": ECS_TASK, "tags": {"aws:ecs:serviceName": "api"}}, "ecs-service", "api"),
    ({"description": ECS_TASK, "type": "branch"}, "ecs-task", None),
    ({"description": "Amazon EKS prod"}, "eks-cluster", "prod"),
    ({"description": "aws-k8s-branch-eni", "type": "branch"}, "eks-pod", None),
    ({"type": "trunk"}, "trunk-eni", None),
    (
        {"description": f"DO NOT DELETE - Amazon MSK network interface for cluster {MSK}."},
        "msk-cluster",
        MSK,
    ),
    ({"description": "Amazon MQ network interface for broker b-12-ab"}, "mq-broker", "b-12-ab"),
    ({"description": "Route 53 Resolver: rslvr-in-1:rni-2"}, "resolver-endpoint", "rslvr-in-1"),
    ({"type": "api_gateway_managed"}, "api-gateway-vpc-link", None),
    ({"type": "fargate"}, "app-runner-connector", None),
    ({"description": "[DO NOT DELETE] ENI managed by SageMaker for Studio"}, "sagemaker", None),
    ({"description": "Attached to Glue using role: arn:aws:iam::1:role/x"}, "glue-job", None),
    ({"description": "AWS ElasticMapReduce"}, "emr-cluster", None),
    ({"requester_id": "AROA1:AWSCodeBuild-0b1d"}, "codebuild-build", None),
    ({"requester_id": "AROA1:AmazonMWAA"}, "mwaa-environment", None),
    ({"description": "AWS created network interface for directory d-12"}, "directory", "d-12"),
    ({"description": "Created By Amazon Workspaces for AWS Account ID 1"}, "workspace", None),
    ({"type": "cloudfront_managed"}, "cloudfront-vpc-origin", None),
    ({"description": "QuickSightarn:aws:quicksight:x"}, "quicksight-connection", None),
    ({"requester_id": "AROA1:Comprehend"}, "comprehend-job", None),
    ({"description": "CloudHsm ENI"}, "cloudhsm", None),
    ({"description": "AWS CodeStar Connections host"}, "codeconnections-host", None),
    ({"description": "datasync client for task-1"}, "datasync-task", None),
    ({"description": "Amazon Kinesis Firehose - logs"}, "firehose-stream", "logs"),
    ({"operator": "eks.amazonaws.com"}, "managed-eni", None),
    ({"owner": AWS}, "foreign-eni", None),
    ({"description": CONNECTOR}, "msk-connector", "to-s3"),
    ({"type": "quicksight"}, "quicksight-connection", None),
    ({"type": "aws_codestar_connections_managed"}, "codeconnections-host", None),
    ({"type": "iot_rules_managed"}, "iot-rule-destination", None),
    ({"type": "global_accelerator_managed"}, "global-accelerator", None),
    ({"type": "evs"}, "evs-environment", None),
    ({"type": "not_invented_yet"}, "unknown-eni", None),
    ({}, "unknown-eni", None),
]


def test_every_signature_has_an_example():
    assert {signature.kind for signature in SIGNATURES} <= {kind for _, kind, _ in NAMED}


@pytest.mark.parametrize(("fields", "kind", "resource"), NAMED, ids=[row[1] for row in NAMED])
def test_is_named_with_a_way_out_from_its_eni_alone(aws, net, look, web, fields, kind, resource):
    eni = net.eni(web, Shape(attached_to=AWS), **fields)

    holder = look.holder(web)

    assert (holder.kind, holder.id, holder.enis) == (kind, resource or eni, (eni,))
    assert (holder.state, holder.live) == (HolderState.FIXED, True)
    assert holder.reason and holder.way_out
    assert not holder.reason.endswith(".") and not holder.way_out.endswith(".")
    assert {call.action for call in aws.calls} <= {"DescribeNetworkInterfaces", "GetCallerIdentity"}


def test_the_enis_of_one_named_resource_make_one_holder(net, look, web):
    enis = {net.eni(web, "eks", name="prod") for _ in range(2)}
    assert set(look.holder(web).enis) == enis


def test_a_detached_eni_of_a_service_that_we_cannot_list_is_no_leftover(net, look, web):
    net.eni(web, description="Attached to Glue using role: arn:aws:iam::1:role/x")
    holder = look.holder(web)
    assert (holder.state, holder.live) == (HolderState.FIXED, False)
    assert "delete this ENI" in holder.way_out


@pytest.mark.parametrize("fields", [row[0] for row in NAMED], ids=[row[1] for row in NAMED])
def test_no_detached_eni_is_live(net, look, web, fields):
    net.eni(web, Shape(requester_managed=True, in_use=False), **fields)
    assert not look.holder(web).live


def made_for(net, kind, group):
    """A resource of a kind that we only name, and the description of its ENIs."""
    if kind in services.TYPES:
        resource = services.create(net, kind, "real", group)
        return resource, net.store.find(services.enis_of(net, resource)[0]).description
    description, resource = next((f["description"], r) for f, k, r in NAMED if k == kind)
    return services.refer(net, kind, resource, group), description


@pytest.mark.parametrize("kind", LISTINGS)
def test_a_named_kinds_detached_eni_is_left_over_once_its_resource_is_gone(
    aws, net, look, web, other, kind
):
    resource, description = made_for(net, kind, other)
    eni = net.eni(web, description=description, requester_id=AWS)
    aws.page_size = 1

    holder = look.holder(web)
    assert (holder.kind, holder.state, holder.live) == (kind, HolderState.FIXED, False)

    net.store.remove(net.store.find(resource))
    holder = look.holder(web)
    assert (holder.id, holder.state) == (eni, HolderState.LEFTOVER)

    aws.deny(LISTINGS[kind][1].operation)
    holders, (failure,) = look.scan(web)
    assert (holders, failure.source, failure.groups) == ([], kind, (web,))


@pytest.mark.parametrize(
    "fields",
    [
        {"description": "Amazon EKS spare"},
        {"description": "Amazon EKS of some other sort", "requester_id": AWS},
        {"description": "Amazon EKS gone", "operator": "eks.amazonaws.com"},
        {"description": "Amazon EKS gone", "requester_id": AWS, "elastic_ip": True},
    ],
)
def test_a_name_that_may_not_be_a_clusters_makes_no_leftover(net, look, web, fields):
    net.eni(web, **fields)
    assert look.holder(web).state is HolderState.FIXED


def test_a_resource_with_one_attached_eni_is_live(net, look, web):
    services.refer(net, "eks-cluster", "prod", [])
    for in_use in (False, True, False):
        net.eni(web, "eks", name="prod", in_use=in_use)
    assert look.holder(web).live


def test_a_deleted_brokers_enis_are_deleted_with_the_group(aws, net, tool, web):
    services.delete(net, services.create(net, "mq-broker", "old", web), leak=True)

    assert tool.delete(web).code == 0

    assert actions(aws) == ["CreateTags", *["DeleteNetworkInterface"] * 2, "DeleteSecurityGroup"]


def test_equal_holders_share_their_lines_in_a_plan(net, tool, web):
    enis = [net.eni(web, "branch") for _ in range(3)]
    net.eni(web, "branch", in_use=False)

    out = tool("plan", web).out

    assert out.count(", ".join(sorted(enis)) + " (aws-k8s-branch-eni)  cannot be edited") == 1
    assert out.count("detached, cannot be edited") == 1
    assert out.count("next: ") == 2


@pytest.mark.parametrize("kind", ["runtime", "browser", "interpreter"])
def test_agentcore_refuses_while_it_uses_an_eni(net, look, web, other, kind):
    services.refer(net, f"agentcore-{kind}", "unrelated", other)
    services.refer(net, f"agentcore-{kind}", "helper-0123456789", web)
    net.eni(web, "agentcore")
    holder = look.holder(web)
    assert (holder.id, holder.state) == ("helper-0123456789", HolderState.FIXED)


def test_a_job_waits_out_agentcores_eight_hours_before_any_write(aws, net, tool, web):
    net.eni(web, "agentcore", gone_after=8 * 3600)
    net.tag(web, DELETE)

    for _ in range(2):
        tool.sweep("--timeout", "1s")
        aws.clock.advance(4 * 3600)
        assert actions(aws) == []

    assert tool.sweep().code == 0
    assert actions(aws) == ["CreateTags", "DeleteSecurityGroup"]
