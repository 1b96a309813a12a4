"""The holders that we name but never edit, told by their ENIs alone.

A wrong match only refuses a job. `named.py` asks the service before it calls an ENI a leftover.
"""

import re
from dataclasses import dataclass, replace

from sg_unblocker.holders.hints import on_own_instance
from sg_unblocker.holders.ownerless import of_eni
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.network import Eni

FROZEN = "its groups are fixed when it is created"
BY_SERVICE = "the service would not know of a change to its ENIs"


@dataclass(frozen=True)
class Signature:
    """Any one of the marks is enough. A description's first capture names the resource."""

    kind: str
    reason: str
    way_out: str
    description: str = ""  # A pattern, searched for.
    type: str = ""
    requester: str = ""  # A part of the requester's id.
    tag: str = ""  # Its value names the resource.

    def resource(self, eni: Eni) -> str | None:
        """What the ENI belongs to, if it bears this signature."""
        if self.tag in eni.tags:
            return eni.tags[self.tag]
        if self.description and (found := re.search(self.description, eni.description)):
            return found[1] if found.lastindex else eni.id
        by_requester = self.requester and self.requester in eni.requester_id
        return eni.id if eni.type == self.type or by_requester else None


EMR = Signature(
    "emr-cluster",
    "a cluster's groups are fixed, and new nodes would get the old ones",
    "terminate the cluster",
    description=r"^AWS ElasticMapReduce",
    tag="aws:elasticmapreduce:job-flow-id",
)

# The first match wins: an ECS task's ENI, for one, may be of the type "branch".
SIGNATURES = (
    Signature(
        "ecs-service",
        "changing its groups replaces every task",
        "give it another group with `sg-unblocker move --redeploy`",
        tag="aws:ecs:serviceName",
    ),
    Signature(
        "ecs-task",
        "a running task's groups cannot be changed",
        "give its service another group with `sg-unblocker move --redeploy`, or stop the task",
        description=r"^arn:[\w-]+:ecs:[\w-]+:\d+:attachment/",
    ),
    Signature(
        "eks-cluster",
        "its control plane takes its groups from the cluster's configuration",
        "change them there (aws eks update-cluster-config), or delete the cluster",
        description=r"^Amazon EKS (?:(\S+)$)?",
    ),
    Signature(
        "eks-pod",
        "the VPC resource controller owns this branch ENI",
        "change the SecurityGroupPolicy and restart the pod",
        description=r"^aws-k8s-branch-eni",
        type="branch",
    ),
    Signature(
        "trunk-eni",
        "EKS or ECS owns this trunk ENI",
        "replace the node with one that has other groups",
        description=r"^aws-k8s-trunk-eni",
        type="trunk",
    ),
    Signature(
        "msk-cluster",
        "new brokers always get the groups that the cluster was created with",
        "move to a new cluster with other groups",
        description=r"Amazon MSK network interface(?: for cluster (\S+?)\.?$)?",
    ),
    Signature(
        "msk-connector",
        FROZEN,
        "replace the MSK Connect connector",
        description=r"AWS Kafka Connect ENI(?: for (\S+) - [0-9a-f-]{36})?",
    ),
    Signature(
        "mq-broker",
        "a change waits for a reboot, and RabbitMQ brokers refuse it",
        "change its groups (aws mq update-broker) and reboot it, or replace it",
        description=r"Amazon MQ network interface for broker (b-[\w-]+)",
    ),
    Signature(
        "resolver-endpoint",
        FROZEN,
        "replace the Route 53 Resolver endpoint",
        description=r"^Route 53 Resolver: (rslvr-[\w-]+)",
    ),
    Signature(
        "api-gateway-vpc-link",
        FROZEN,
        "move its integrations to a new VPC link, and delete this one",
        description=r"^ENI managed by APIGateway",
        type="api_gateway_managed",
    ),
    Signature(
        "app-runner-connector",
        FROZEN,
        "move its services to a new VPC connector, and delete this one",
        type="fargate",
    ),
    Signature(
        "sagemaker",
        "running apps, notebooks and endpoints keep the groups that they started with",
        "change the domain's groups and restart its apps, or replace the notebook or endpoint",
        description=r"managed by SageMaker|SageMaker Notebook Instance",
        requester=":SageMaker",
    ),
    Signature(
        "glue-job",
        "it takes its groups from a Glue connection",
        "change the connection, and let the job end",
        description=r"^Attached to Glue using role",
    ),
    EMR,
    Signature(
        "codebuild-build",
        "it takes its groups from its project",
        "change the project's VPC configuration, and let the build end",
        requester="AWSCodeBuild",
    ),
    Signature(
        "mwaa-environment",
        "changing its groups restarts Airflow",
        "change them in the environment (aws mwaa update-environment)",
        description=r"^(?:Amazon )?MWAA |Amazon Managed Workflows",
        requester="AmazonMWAA",
    ),
    Signature(
        "directory",
        "Directory Service owns its domain controllers' group",
        "delete the directory",
        description=r"^AWS created network interface for directory (d-\w+)",
    ),
    Signature(
        "workspace",
        "a rebuild would bring the group back",
        "change the directory's group and rebuild the WorkSpace",
        description=r"^Created By Amazon Work[Ss]paces",
    ),
    Signature(
        "cloudfront-vpc-origin",
        "CloudFront owns its group",
        "delete the VPC origin",
        type="cloudfront_managed",
    ),
    Signature(
        "quicksight-connection",
        BY_SERVICE,
        "change the VPC connection (aws quicksight update-vpc-connection)",
        description=r"^QuickSight",
        type="quicksight",
    ),
    Signature("comprehend-job", FROZEN, "let the job end, or stop it", requester=":Comprehend"),
    Signature(
        "cloudhsm", "CloudHSM owns its group", "delete the HSM", description=r"^CloudHsm ENI"
    ),
    Signature(
        "codeconnections-host",
        BY_SERVICE,
        "change the host (aws codeconnections update-host)",
        description=r"^AWS CodeStar Connections",
        type="aws_codestar_connections_managed",
    ),
    Signature(
        "datasync-task", FROZEN, "delete the task and its location", description=r"^datasync "
    ),
    Signature(
        "firehose-stream",
        FROZEN,
        "replace the stream",
        description=r"^Amazon Kinesis Firehose - (\S+)",
    ),
    Signature(
        "iot-rule-destination",
        FROZEN,
        "move its rules to a new VPC destination, and delete this one",
        type="iot_rules_managed",
    ),
    Signature(
        "global-accelerator",
        "Global Accelerator owns its group",
        "remove this VPC's endpoints from their accelerators",
        type="global_accelerator_managed",
    ),
    Signature("evs-environment", BY_SERVICE, "delete the EVS environment", type="evs"),
)

# These are edited through their service, which takes a description that names the resource.
UNDESCRIBED = tuple(
    Signature(
        kind,
        "its description does not say which one it belongs to",
        f"find the {what} that has the group, and change its groups",
        type=type_,
    )
    for kind, what, type_ in (
        ("load-balancer-eni", "load balancer", "load_balancer"),
        ("nlb-eni", "Network Load Balancer", "network_load_balancer"),
        ("efs-eni", "mount target", "efs"),
    )
)

BY_KIND = {signature.kind: signature for signature in SIGNATURES}


def named(eni: Eni) -> Holder | None:
    """The holder behind an ENI that bears a signature, or that a service operates."""
    if on_own_instance(eni):
        return None
    for signature in SIGNATURES:
        if resource := signature.resource(eni):
            return bearing(signature, resource, eni)
    if eni.operator:
        way_out = f"change the groups, or delete the resource, through {eni.operator}"
        return of_eni("managed-eni", eni, HolderState.FIXED, f"{eni.operator} manages it", way_out)
    return None


def by_type(eni: Eni) -> Holder | None:
    """For an ENI that no service has claimed."""
    return next((bearing(it, eni.id, eni) for it in UNDESCRIBED if it.type == eni.type), None)


def bearing(signature: Signature, resource: str, eni: Eni) -> Holder:
    way_out = signature.way_out
    if eni.detached:
        which = "this ENI" if resource == eni.id else "its detached ENIs"
        way_out += f"; if it is gone already, delete {which}"
    holder = of_eni(signature.kind, eni, HolderState.FIXED, signature.reason, way_out)
    return holder if resource == eni.id else replace(holder, id=resource, name="")
