"""RDS, Aurora, DocumentDB, Neptune and RDS Proxy.

`ApplyImmediately` is never sent: groups change without it, and it would also set off every
change that is queued for the maintenance window.
"""

from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.hints import described, on_endpoint
from sg_unblocker.holders.resource import (
    Edit,
    Listing,
    Resource,
    editable,
    fixed,
    only_named,
    tags_by_arn,
)
from sg_unblocker.model.holder import Holder, HolderState

MEMBERSHIPS = "VpcSecurityGroups[].[VpcSecurityGroupId, Status]"
READY = ("available", "storage-optimization")
BUSY = ("InvalidDBInstanceState", "InvalidDBClusterStateFault")

of_database = described("RDSNetworkInterface")
of_proxy = described("Network interface for DBProxy ")


def _unless_custom(_reader: Reader, holder: Holder, item: Json) -> Holder:
    if item.get("Engine", "").startswith("custom-") and holder.state is not HolderState.LEAVING:
        return fixed(holder, "RDS Custom does not let its groups be changed", "replace it")
    return holder


INSTANCE = editable(
    Resource(
        kind="rds-instance",
        # A cluster's members take their groups from the cluster.
        source=Listing(
            "rds",
            "DescribeDBInstances",
            "DBInstances[?!DBClusterIdentifier]",
            "DBInstanceIdentifier",
        ),
        claims=of_database,
        ready=READY,
        details=_unless_custom,
        id="DBInstanceIdentifier",
        groups=MEMBERSHIPS,
        status="DBInstanceStatus",
        arn="DBInstanceArn",
        vpc="DBSubnetGroup.VpcId",
        tags="TagList",
        deletion_protection="DeletionProtection",
    ),
    Edit("rds", "ModifyDBInstance", "DBInstanceIdentifier", "VpcSecurityGroupIds"),
    covers="RDS instances outside a cluster",
    busy=BUSY,
    write_actions=("rds:ModifyDBInstance",),
)

CLUSTER = editable(
    Resource(
        kind="rds-cluster",
        source=Listing("rds", "DescribeDBClusters", "DBClusters", "DBClusterIdentifier"),
        claims=of_database,
        ready=READY,
        id="DBClusterIdentifier",
        groups=MEMBERSHIPS,
        status="Status",
        arn="DBClusterArn",
        tags="TagList",
        deletion_protection="DeletionProtection",
    ),
    Edit("rds", "ModifyDBCluster", "DBClusterIdentifier", "VpcSecurityGroupIds"),
    covers="Aurora, Multi-AZ, DocumentDB and Neptune clusters",
    busy=BUSY,
    write_actions=("rds:ModifyDBCluster", "rds:ModifyDBInstance"),
)

PROXY = editable(
    Resource(
        kind="rds-proxy",
        source=Listing("rds", "DescribeDBProxies", "DBProxies", "DBProxyName"),
        claims=of_proxy,
        suspects=on_endpoint,
        details=tags_by_arn("rds", "ListTagsForResource", "ResourceName"),
        detail_actions=("rds:ListTagsForResource",),
        id="DBProxyName",
        groups="VpcSecurityGroupIds",
        status="Status",
        arn="DBProxyArn",
        vpc="VpcId",
        enis="[join('', ['Network interface for DBProxy ', DBProxyName])]",
    ),
    Edit("rds", "ModifyDBProxy", "DBProxyName", "SecurityGroups"),
    covers="RDS proxies",
    busy=("InvalidDBProxyStateFault",),
    write_actions=("rds:ModifyDBProxy",),
)

PROXY_ENDPOINT = only_named(
    Resource(
        kind="rds-proxy-endpoint",
        source=Listing("rds", "DescribeDBProxyEndpoints", "DBProxyEndpoints[?!IsDefault]"),
        claims=of_proxy,
        suspects=on_endpoint,
        id="DBProxyEndpointName",
        groups="VpcSecurityGroupIds",
        status="Status",
        name="DBProxyName",
        arn="DBProxyEndpointArn",
        vpc="VpcId",
    ),
    "an extra endpoint has groups of its own, apart from its proxy's",
    "change them (aws rds modify-db-proxy-endpoint --db-proxy-endpoint-name {id})",
)
