"""ElastiCache, MemoryDB and DAX. None of them says which VPC a resource is in."""

from typing import ClassVar

from sg_unblocker.sandbox.calls import Json
from sg_unblocker.sandbox.network import Network
from sg_unblocker.sandbox.services.handlers import (
    NEXT_TOKEN,
    describes,
    lists_tags,
    modifies,
    standalone,
)
from sg_unblocker.sandbox.services.resources import Resource, new, service_eni
from sg_unblocker.sandbox.world import Region

_CACHE_ENI = service_eni("ElastiCache {name}", "amazon-elasticache")


class CacheCluster(Resource, kind="elasticache-cluster"):
    missing, missing_status = "CacheClusterNotFound", 404
    arn_form = ("elasticache", "cluster:{name}")
    shape, zones = _CACHE_ENI, 1
    defaults: ClassVar[Json] = {"CacheNodeType": "cache.m7g.large"}
    wrong_state = "InvalidCacheClusterState"

    def render(self, region: Region) -> Json:
        owner = region[ReplicationGroup][self.parent] if self.parent else self
        return self.settings | {
            "CacheClusterId": self.id,
            "ARN": self.arn,
            "CacheClusterStatus": owner.status,
            "ReplicationGroupId": self.parent,
            "SecurityGroups": owner.memberships("SecurityGroupId"),
            "PendingModifiedValues": self.queued,
        }


class ReplicationGroup(Resource, kind="elasticache-replication-group"):
    """Only its two members show its groups."""

    missing, missing_status = "ReplicationGroupNotFoundFault", 404
    arn_form = ("elasticache", "replicationgroup:{name}")
    shape = _CACHE_ENI
    defaults: ClassVar[Json] = {"CacheNodeType": "cache.m7g.large"}
    wrong_state = "InvalidReplicationGroupState"

    @property
    def members(self) -> list[str]:
        return [f"{self.name}-001", f"{self.name}-002"]

    def build(self, net: Network) -> None:
        super().build(net)
        for member in self.members:
            new(net, CacheCluster, member, parent=self.id)

    def render(self, region: Region) -> Json:
        return self.settings | {
            "ReplicationGroupId": self.id,
            "ARN": self.arn,
            "Status": self.status,
            "MemberClusters": self.members,
        }


class ServerlessCache(Resource, kind="elasticache-serverless"):
    missing, missing_status = "ServerlessCacheNotFoundFault", 404
    arn_form = ("elasticache", "serverlesscache:{name}")
    endpoint_service = "com.amazonaws.elasticache.serverless"
    wrong_state = "InvalidServerlessCacheStateFault"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "ServerlessCacheName": self.id,
            "ARN": self.arn,
            "Status": self.status,
            "SubnetIds": self.subnet_ids,
            "SecurityGroupIds": sorted(self.groups),
        }


class MemoryDb(Resource, kind="memorydb"):
    """What its ENIs look like is not documented, so here they do not give it away."""

    missing = "ClusterNotFoundFault"
    arn_form = ("memorydb", "cluster/{name}")
    shape = _CACHE_ENI
    changing = "updating"
    wrong_state, bad_group = "InvalidClusterStateFault", "InvalidParameterValueException"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "Name": self.id,
            "ARN": self.arn,
            "Status": self.status,
            "SecurityGroups": self.memberships("SecurityGroupId"),
        }


class Dax(Resource, kind="dax"):
    missing = "ClusterNotFoundFault"
    arn_form = ("dax", "cache/{name}")
    shape = service_eni("DAX {name}", "{account}")
    wrong_state, bad_group = "InvalidClusterStateFault", "InvalidParameterValueException"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "ClusterName": self.id,
            "ClusterArn": self.arn,
            "Status": self.status,
            "SecurityGroups": self.memberships("SecurityGroupIdentifier"),
        }


_CACHE, _GROUPS = "elasticache", "SecurityGroupIds"
describes(CacheCluster, _CACHE, "DescribeCacheClusters", "CacheClusters", "CacheClusterId")
modifies(CacheCluster, _CACHE, "ModifyCacheCluster", "CacheClusterId", _GROUPS, standalone)
describes(
    ReplicationGroup, _CACHE, "DescribeReplicationGroups", "ReplicationGroups", "ReplicationGroupId"
)
modifies(ReplicationGroup, _CACHE, "ModifyReplicationGroup", "ReplicationGroupId", _GROUPS)
describes(
    ServerlessCache,
    _CACHE,
    "DescribeServerlessCaches",
    "ServerlessCaches",
    "ServerlessCacheName",
    NEXT_TOKEN,
)
modifies(ServerlessCache, _CACHE, "ModifyServerlessCache", "ServerlessCacheName", _GROUPS)
lists_tags(
    [CacheCluster, ReplicationGroup, ServerlessCache],
    _CACHE,
    "ListTagsForResource",
    "ResourceName",
    only_when_ready=True,
)

describes(MemoryDb, "memorydb", "DescribeClusters", "Clusters", "ClusterName", NEXT_TOKEN)
modifies(MemoryDb, "memorydb", "UpdateCluster", "ClusterName", _GROUPS)
lists_tags([MemoryDb], "memorydb", "ListTags", "ResourceArn", only_when_ready=True)

describes(Dax, "dax", "DescribeClusters", "Clusters", "ClusterNames", NEXT_TOKEN)
modifies(Dax, "dax", "UpdateCluster", "ClusterName", _GROUPS)
lists_tags([Dax], "dax", "ListTags", "ResourceName", "Tags", only_when_ready=True)
