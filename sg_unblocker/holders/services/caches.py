"""ElastiCache, MemoryDB and DAX. As with RDS, `ApplyImmediately` is never sent."""

from collections.abc import Sequence
from dataclasses import replace

from sg_unblocker.aws.ec2 import tags_of
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.hints import described, ordinary
from sg_unblocker.holders.kind import never
from sg_unblocker.holders.resource import Edit, Listing, Lookup, Resource, editable, tags_by_arn
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Eni

MEMBERSHIPS = "SecurityGroups[].[SecurityGroupId, Status]"
CLUSTERS = Listing("elasticache", "DescribeCacheClusters", "CacheClusters", "CacheClusterId")
REPLICATION_GROUPS = Listing(
    "elasticache", "DescribeReplicationGroups", "ReplicationGroups", "ReplicationGroupId"
)
TAGS = tags_by_arn("elasticache", "ListTagsForResource", "ResourceName")
TAG_ACTIONS = ("elasticache:ListTagsForResource",)

of_elasticache = described("ElastiCache")


def _standalone(clusters: list[Json]) -> list[Json]:
    return [cluster for cluster in clusters if not cluster.get("ReplicationGroupId")]


def _joined(groups: list[Json], clusters: list[Json]) -> list[Json]:
    """A replication group shows its security groups only on its members."""
    members = index(clusters, lambda cluster: [cluster.get("ReplicationGroupId", "")])
    joined = []
    for group in groups:
        own = members.get(group.get("ReplicationGroupId"), [])
        entries = {
            entry.get("SecurityGroupId"): entry
            for member in own
            for entry in member.get("SecurityGroups", ())
        }
        statuses = (group.get("Status"), *(member.get("CacheClusterStatus") for member in own))
        # One member that is being removed does not mean that the group is.
        busy = any(status != "available" for status in statuses[1:])
        status = "modifying" if busy and statuses[0] == "available" else statuses[0]
        joined.append({**group, "Status": status, "SecurityGroups": list(entries.values())})
    return joined


def _replication_groups(reader: Reader, enis: Sequence[Eni]) -> list[Json]:
    return _joined(REPLICATION_GROUPS.every(reader, enis), CLUSTERS.every(reader, enis))


def _replication_group(reader: Reader, group_id: str) -> list[Json]:
    return _joined(REPLICATION_GROUPS.one(reader, group_id), CLUSTERS.every(reader, ()))


CLUSTER = editable(
    Resource(
        kind="elasticache-cluster",
        source=Lookup(
            lambda reader, enis: _standalone(CLUSTERS.every(reader, enis)),
            CLUSTERS.one,
            CLUSTERS.actions,
        ),
        claims=of_elasticache,
        details=TAGS,
        detail_actions=TAG_ACTIONS,
        id="CacheClusterId",
        groups=MEMBERSHIPS,
        status="CacheClusterStatus",
        arn="ARN",
    ),
    Edit("elasticache", "ModifyCacheCluster", "CacheClusterId", "SecurityGroupIds"),
    covers="ElastiCache clusters outside a replication group",
    busy=("InvalidCacheClusterState",),
    write_actions=("elasticache:ModifyCacheCluster",),
)

REPLICATION_GROUP = editable(
    Resource(
        kind="elasticache-replication-group",
        source=Lookup(
            _replication_groups, _replication_group, REPLICATION_GROUPS.actions + CLUSTERS.actions
        ),
        claims=of_elasticache,
        details=TAGS,
        detail_actions=TAG_ACTIONS,
        id="ReplicationGroupId",
        groups=MEMBERSHIPS,
        status="Status",
        arn="ARN",
    ),
    Edit("elasticache", "ModifyReplicationGroup", "ReplicationGroupId", "SecurityGroupIds"),
    covers="ElastiCache replication groups",
    busy=("InvalidReplicationGroupState", "InvalidCacheClusterState"),
    write_actions=("elasticache:ModifyReplicationGroup",),
)

SERVERLESS = editable(
    Resource(
        kind="elasticache-serverless",
        source=Listing(
            "elasticache", "DescribeServerlessCaches", "ServerlessCaches", "ServerlessCacheName"
        ),
        claims=never,
        suspects=of_elasticache,
        endpoint_service=".elasticache.serverless.",
        details=TAGS,
        detail_actions=TAG_ACTIONS,
        id="ServerlessCacheName",
        groups="SecurityGroupIds",
        status="Status",
        arn="ARN",
    ),
    Edit("elasticache", "ModifyServerlessCache", "ServerlessCacheName", "SecurityGroupIds"),
    covers="ElastiCache serverless caches",
    busy=("InvalidServerlessCacheStateFault",),
    write_actions=("elasticache:ModifyServerlessCache", "ec2:DescribeSecurityGroups"),
)


def _of_memorydb(eni: Eni) -> bool:
    return not ordinary(eni) and "memorydb" in eni.requester_id


def _maybe_of_memorydb(eni: Eni) -> bool:
    unsaid = not eni.description or "memorydb" in eni.description.lower()
    return eni.requester_managed and eni.type == "interface" and unsaid


MEMORYDB = editable(
    Resource(
        kind="memorydb",
        source=Listing("memorydb", "DescribeClusters", "Clusters", "ClusterName"),
        claims=_of_memorydb,
        # What its ENIs look like is not documented.
        resembles=of_elasticache,
        suspects=_maybe_of_memorydb,
        details=tags_by_arn("memorydb", "ListTags", "ResourceArn"),
        detail_actions=("memorydb:ListTags",),
        id="Name",
        groups=MEMBERSHIPS,
        status="Status",
        arn="ARN",
    ),
    Edit("memorydb", "UpdateCluster", "ClusterName", "SecurityGroupIds"),
    covers="MemoryDB clusters",
    busy=("InvalidClusterStateFault", "InvalidNodeStateFault"),
    write_actions=("memorydb:UpdateCluster",),
)


def _dax_tags(reader: Reader, holder: Holder, item: Json) -> Holder:
    tags = reader.every("dax", "ListTags", "Tags", ResourceName=item["ClusterArn"])
    return replace(holder, tags=tags_of(tags))


DAX = editable(
    Resource(
        kind="dax",
        source=Listing("dax", "DescribeClusters", "Clusters", "ClusterNames[]"),
        claims=described("DAX"),
        details=_dax_tags,
        detail_actions=("dax:ListTags",),
        id="ClusterName",
        groups="SecurityGroups[].[SecurityGroupIdentifier, Status]",
        status="Status",
        arn="ClusterArn",
    ),
    Edit("dax", "UpdateCluster", "ClusterName", "SecurityGroupIds"),
    covers="DynamoDB Accelerator clusters",
    busy=("InvalidClusterStateFault",),
    write_actions=("dax:UpdateCluster",),
)
