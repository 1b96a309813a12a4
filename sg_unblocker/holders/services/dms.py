"""Database Migration Service. Its ENIs do not say which of its resources they are for."""

from collections.abc import Sequence

from sg_unblocker.aws.errors import iam_action
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import paged, whole
from sg_unblocker.holders.hints import on_own_instance
from sg_unblocker.holders.kind import never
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


def _listing(operation: str, key: str) -> Lookup:
    def every(reader: Reader, _which: Sequence[Eni] | str) -> list[Json]:
        return whole(lambda: paged(reader, "dms", operation, key, "Marker"))

    return Lookup(every, every, (iam_action("dms", operation),))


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
        source=_listing("DescribeReplicationConfigs", "ReplicationConfigs"),
        claims=claims,
        id="ReplicationConfigArn",
        groups="ComputeConfig.VpcSecurityGroupIds",
        status="'available'",  # A configuration has none.
        name="ReplicationConfigIdentifier",
    ),
    "a serverless replication must be stopped before its groups can change",
    "stop it and change them (aws dms modify-replication-config --replication-config-arn {id})",
)

INSTANCE_PROFILE = only_named(
    Resource(
        kind="dms-instance-profile",
        source=_listing("DescribeInstanceProfiles", "InstanceProfiles"),
        claims=never,
        suspects=claims,
        id="InstanceProfileArn",
        groups="VpcSecurityGroups",
        status="'available'",  # A profile has none.
        name="InstanceProfileName",
    ),
    "its data migrations and schema conversions take their groups from it",
    "end them and change it (aws dms modify-instance-profile --instance-profile-identifier {id})",
)
