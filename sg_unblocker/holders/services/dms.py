"""Database Migration Service. Instances and serverless replications have the same ENIs."""

from collections.abc import Sequence

from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import paged, unless_gone
from sg_unblocker.holders.hints import on_own_instance
from sg_unblocker.holders.resource import (
    Edit,
    Listing,
    Lookup,
    Resource,
    editable,
    only_named,
    tags_by_arn,
)
from sg_unblocker.model.network import Eni


def claims(eni: Eni) -> bool:
    """DMS makes its ENIs through a role in the account, so they need not be requester-managed."""
    made_by_aws = eni.requester_managed or bool(eni.requester_id)
    return eni.description == "DMSNetworkInterface" and made_by_aws and not on_own_instance(eni)


def _configs(reader: Reader, _enis: Sequence[Eni] | str) -> list[Json]:
    listing = paged(reader, "dms", "DescribeReplicationConfigs", "ReplicationConfigs", "Marker")
    return unless_gone(lambda: list(listing)) or []


INSTANCE = editable(
    Resource(
        kind="dms",
        source=Listing("dms", "DescribeReplicationInstances", "ReplicationInstances"),
        claims=claims,
        details=tags_by_arn("dms", "ListTagsForResource", "ResourceArn"),
        detail_actions=("dms:ListTagsForResource",),
        id="ReplicationInstanceArn",
        groups="VpcSecurityGroups[].[VpcSecurityGroupId, Status]",
        status="ReplicationInstanceStatus",
        name="ReplicationInstanceIdentifier",
        arn="ReplicationInstanceArn",
        vpc="ReplicationSubnetGroup.VpcId",
    ),
    Edit("dms", "ModifyReplicationInstance", "ReplicationInstanceArn", "VpcSecurityGroupIds"),
    covers="DMS replication instances",
    busy=("InvalidResourceStateFault",),
    write_actions=("dms:ModifyReplicationInstance",),
)

SERVERLESS = only_named(
    Resource(
        kind="dms-serverless",
        source=Lookup(_configs, _configs, ("dms:DescribeReplicationConfigs",)),
        claims=claims,
        id="ReplicationConfigArn",
        groups="ComputeConfig.VpcSecurityGroupIds",
        status="'available'",  # A configuration has none.
        name="ReplicationConfigIdentifier",
    ),
    "a serverless replication must be stopped before its groups can change",
    "stop it and change them (aws dms modify-replication-config --replication-config-arn {id})",
)
