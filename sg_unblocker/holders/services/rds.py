"""RDS, Aurora, DocumentDB, Neptune and RDS Proxy.

`ApplyImmediately` is never sent: groups change without it, and it would also set off every
change that is queued for the maintenance window.
"""

from collections.abc import Sequence
from dataclasses import replace

import jmespath

from sg_unblocker.aws.ec2 import tags_of
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.hints import described, on_endpoint
from sg_unblocker.holders.resource import (
    Edit,
    Listing,
    Lookup,
    Resource,
    editable,
    fixed,
    only_named,
    tags_by_arn,
)
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni

MEMBERSHIPS = "VpcSecurityGroups[].[VpcSecurityGroupId, Status]"
CHANGING = "[].VpcSecurityGroups[] | [?Status == 'adding' || Status == 'removing']"
READY = ("available", "storage-optimization")
BUSY = ("InvalidDBInstanceState", "InvalidDBClusterStateFault")
TAGS = tags_by_arn("rds", "ListTagsForResource", "ResourceName")
TAG_ACTIONS = ("rds:ListTagsForResource",)
INSTANCES = Listing("rds", "DescribeDBInstances", "DBInstances", "DBInstanceIdentifier")
CLUSTERS = Listing("rds", "DescribeDBClusters", "DBClusters", "DBClusterIdentifier")

of_database = described("RDSNetworkInterface")
of_proxy = described("Network interface for DBProxy ")


def _unless_custom(_reader: Reader, holder: Holder, item: Json) -> Holder:
    if item.get("Engine", "").startswith("custom-") and holder.state is not HolderState.LEAVING:
        return fixed(holder, "RDS Custom does not let its groups be changed", "replace it")
    return holder


def _standalone(reader: Reader, enis: Sequence[Eni]) -> list[Json]:
    """A cluster's members take their groups from the cluster."""
    return [item for item in INSTANCES.every(reader, enis) if not item.get("DBClusterIdentifier")]


def _joined(reader: Reader, clusters: list[Json]) -> list[Json]:
    """A cluster is not done with a change of groups until its members are."""
    members = index(INSTANCES.every(reader, ()), lambda item: [item.get("DBClusterIdentifier", "")])
    joined = []
    for cluster in clusters:
        own = members.get(cluster.get("DBClusterIdentifier"), [])
        lagging = cluster.get("Status") in READY and jmespath.search(CHANGING, own)
        joined.append({**cluster, "Members": own} | ({"Status": "modifying"} if lagging else {}))
    return joined


def _cluster_tags(reader: Reader, holder: Holder, item: Json) -> Holder:
    """An edit reaches every member, so a tag on any of them protects the cluster."""
    # The APIs of these two do not promise tags in a listing.
    if item.get("Engine") in ("docdb", "neptune"):
        holder = TAGS(reader, holder, item)
    of_members = tags_of(jmespath.search("Members[].TagList[]", item))
    return replace(holder, tags={**of_members, **holder.tags})


INSTANCE = editable(
    Resource(
        kind="rds-instance",
        source=Lookup(_standalone, INSTANCES.one, INSTANCES.actions),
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
        source=Lookup(
            lambda reader, enis: _joined(reader, CLUSTERS.every(reader, enis)),
            lambda reader, name: _joined(reader, CLUSTERS.one(reader, name)),
            CLUSTERS.actions + INSTANCES.actions,
        ),
        claims=of_database,
        ready=READY,
        details=_cluster_tags,
        detail_actions=TAG_ACTIONS,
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
        details=TAGS,
        detail_actions=TAG_ACTIONS,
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
