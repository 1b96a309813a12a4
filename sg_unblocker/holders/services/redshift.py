"""Redshift, provisioned and serverless, and the extra endpoints of both."""

from sg_unblocker.holders.hints import described, on_endpoint
from sg_unblocker.holders.kind import never
from sg_unblocker.holders.resource import Edit, Listing, Resource, editable, only_named, tags_by_arn
from sg_unblocker.model.network import Eni

MEMBERSHIPS = "VpcSecurityGroups[].[VpcSecurityGroupId, Status]"
OWN_GROUPS = "a Redshift-managed VPC endpoint has groups of its own"

of_redshift = described("RedshiftNetworkInterface")


def _maybe_of_redshift(eni: Eni) -> bool:
    return on_endpoint(eni) or of_redshift(eni)


CLUSTER = editable(
    Resource(
        kind="redshift",
        source=Listing("redshift", "DescribeClusters", "Clusters", "ClusterIdentifier"),
        claims=of_redshift,
        suspects=on_endpoint,
        id="ClusterIdentifier",
        groups=MEMBERSHIPS,
        status="ClusterStatus",
        vpc="VpcId",
        tags="Tags",
        enis="Endpoint.VpcEndpoints[].NetworkInterfaces[].NetworkInterfaceId",
    ),
    Edit("redshift", "ModifyCluster", "ClusterIdentifier", "VpcSecurityGroupIds"),
    covers="Redshift clusters",
    busy=("InvalidClusterState", "DependentServiceRequestThrottlingFault"),
    write_actions=("redshift:ModifyCluster",),
)

WORKGROUP = editable(
    Resource(
        kind="redshift-serverless",
        source=Listing("redshift-serverless", "ListWorkgroups", "workgroups"),
        claims=of_redshift,
        suspects=on_endpoint,
        details=tags_by_arn(
            "redshift-serverless",
            "ListTagsForResource",
            "resourceArn",
            "tags[].{Key: key, Value: value}",
        ),
        detail_actions=("redshift-serverless:ListTagsForResource",),
        id="workgroupName",
        groups="securityGroupIds",
        status="status",
        arn="workgroupArn",
        enis="endpoint.vpcEndpoints[].networkInterfaces[].networkInterfaceId",
    ),
    # It takes one setting to a request, and leaves the others as they are.
    Edit("redshift-serverless", "UpdateWorkgroup", "workgroupName", "securityGroupIds"),
    covers="Redshift Serverless workgroups",
    busy=("ConflictException",),
    write_actions=("redshift-serverless:UpdateWorkgroup",),
)

CLUSTER_ENDPOINT = only_named(
    Resource(
        kind="redshift-endpoint",
        source=Listing("redshift", "DescribeEndpointAccess", "EndpointAccessList"),
        claims=never,
        suspects=_maybe_of_redshift,
        anonymous_enis=False,
        id="EndpointName",
        groups=MEMBERSHIPS,
        status="EndpointStatus",
        name="ClusterIdentifier",
        vpc="VpcEndpoint.VpcId",
        enis="VpcEndpoint.NetworkInterfaces[].NetworkInterfaceId",
    ),
    OWN_GROUPS,
    "change them (aws redshift modify-endpoint-access --endpoint-name {id})",
)

WORKGROUP_ENDPOINT = only_named(
    Resource(
        kind="redshift-serverless-endpoint",
        source=Listing("redshift-serverless", "ListEndpointAccess", "endpoints"),
        claims=never,
        suspects=_maybe_of_redshift,
        anonymous_enis=False,
        id="endpointName",
        groups="vpcSecurityGroups[].[vpcSecurityGroupId, status]",
        status="endpointStatus",
        name="workgroupName",
        arn="endpointArn",
        vpc="vpcEndpoint.vpcId",
        enis="vpcEndpoint.networkInterfaces[].networkInterfaceId",
    ),
    OWN_GROUPS,
    "change them (aws redshift-serverless update-endpoint-access --endpoint-name {id})",
)
