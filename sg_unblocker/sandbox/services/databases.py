"""RDS, its proxies, and the Database Migration Service."""

from typing import ClassVar

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.shapes import SHAPES, Shape
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.network import Network
from sg_unblocker.sandbox.services.handlers import (
    MARKER,
    describes,
    lists_tags,
    modifies,
    standalone,
)
from sg_unblocker.sandbox.services.resources import Resource, new, service_eni
from sg_unblocker.sandbox.world import Region, handles

_DMS_ENI = Shape("DMSNetworkInterface", requester_id="AROA5SANDBOX:dms", attached_to="210987654321")


class DbInstance(Resource, kind="rds-instance"):
    missing, missing_status = "DBInstanceNotFound", 404
    arn_form = ("rds", "db:{name}")
    shape, zones = SHAPES["rds"], 1
    defaults: ClassVar[Json] = {"Engine": "postgres", "DBInstanceClass": "db.m7g.large"}
    wrong_state = "InvalidDBInstanceState"

    def render(self, region: Region) -> Json:
        # A member shows its cluster's groups, unless it is still catching up with them.
        owner = region[DbCluster][self.parent] if self.parent and not self.previous else self
        return self.settings | {
            "DBInstanceIdentifier": self.id,
            "DBInstanceArn": self.arn,
            "DBInstanceStatus": owner.status,
            "DBClusterIdentifier": self.parent,
            "DBSubnetGroup": {"VpcId": self.vpc_id},
            "VpcSecurityGroups": owner.memberships("VpcSecurityGroupId"),
            "DeletionProtection": self.protected,
            "PendingModifiedValues": self.queued,
            "TagList": tag_list(self),
        }


class DbCluster(Resource, kind="rds-cluster"):
    """With two members, unless its `DBClusterMembers` setting is empty.

    DocumentDB and Neptune do not promise tags in a listing.
    """

    missing, missing_status = "DBClusterNotFoundFault", 404
    arn_form = ("rds", "cluster:{name}")
    shape = SHAPES["rds"]
    defaults: ClassVar[Json] = {"Engine": "aurora-postgresql"}
    wrong_state = "InvalidDBClusterStateFault"

    def build(self, net: Network) -> None:
        if self.settings.get("DBClusterMembers") == []:
            return
        super().build(net)
        for number in (1, 2):
            new(net, DbInstance, f"{self.name}-{number}", parent=self.id, settings=self.settings)

    def render(self, region: Region) -> Json:
        members = (each.id for each in region[DbInstance] if each.parent == self.id)
        return self.settings | {
            "DBClusterMembers": [{"DBInstanceIdentifier": member} for member in members],
            "DBClusterIdentifier": self.id,
            "DBClusterArn": self.arn,
            "Status": self.status,
            "VpcSecurityGroups": self.memberships("VpcSecurityGroupId"),
            "DeletionProtection": self.protected,
            "PendingModifiedValues": self.queued,
            "TagList": [] if self.settings["Engine"] in ("docdb", "neptune") else tag_list(self),
        }


class Proxy(Resource, kind="rds-proxy"):
    missing, missing_status = "DBProxyNotFoundFault", 404
    arn_form = ("rds", "db-proxy:prx-{hex}")
    shape = service_eni("Network interface for DBProxy {name}", "amazon-rds")
    wrong_state = "InvalidDBProxyStateFault"

    def render(self, region: Region) -> Json:
        return self.settings | _proxy_fields(self) | {"DBProxyArn": self.arn}


class ProxyEndpoint(Resource, kind="rds-proxy-endpoint"):
    """An extra endpoint of the proxy that `parent` names."""

    arn_form = ("rds", "db-proxy-endpoint:prx-endpoint-{hex}")


def _proxy_fields(resource: Resource) -> Json:
    return {
        "DBProxyName": resource.parent or resource.name,
        "Status": resource.status,
        "VpcId": resource.vpc_id,
        "VpcSubnetIds": resource.subnet_ids,
        "VpcSecurityGroupIds": sorted(resource.groups),
    }


@handles("rds", "DescribeDBProxyEndpoints")
def describe_proxy_endpoints(region: Region, call: Call) -> Json:
    def render(resource: Resource) -> Json:
        default = isinstance(resource, Proxy)
        name = "default" if default else resource.name
        return _proxy_fields(resource) | {"DBProxyEndpointName": name, "IsDefault": default}

    endpoints: list[Resource] = [*region[Proxy], *region[ProxyEndpoint]]
    return MARKER.page(region, call, "DBProxyEndpoints", endpoints, render)


def _modifiable(instance: Resource, sent: Json) -> Json:
    if instance.settings["Engine"].startswith("custom-"):
        raise AwsError("InvalidParameterCombination", "RDS Custom does not support this setting.")
    return standalone(instance, sent)


class ReplicationInstance(Resource, kind="dms"):
    missing = "ResourceNotFoundFault"
    arn_form = ("dms", "rep:{hex}")
    id_form = "{arn}"
    shape, zones = _DMS_ENI, 1
    defaults: ClassVar[Json] = {"ReplicationInstanceClass": "dms.t3.medium", "MultiAZ": False}
    wrong_state, bad_group = "InvalidResourceStateFault", "InvalidParameterValueException"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "ReplicationInstanceIdentifier": self.name,
            "ReplicationInstanceArn": self.arn,
            "ReplicationInstanceStatus": self.status,
            "ReplicationSubnetGroup": {"VpcId": self.vpc_id},
            "VpcSecurityGroups": self.memberships("VpcSecurityGroupId"),
            "PendingModifiedValues": self.queued,
        }


class ReplicationConfig(Resource, kind="dms-serverless"):
    arn_form = ("dms", "replication-config:{hex}")
    id_form = "{arn}"
    shape, zones = _DMS_ENI, 1

    def render(self, region: Region) -> Json:
        return {
            "ReplicationConfigIdentifier": self.name,
            "ReplicationConfigArn": self.arn,
            "ComputeConfig": {"VpcSecurityGroupIds": sorted(self.groups)},
        }


class InstanceProfile(Resource, kind="dms-instance-profile"):
    """With a data migration running."""

    arn_form = ("dms", "instance-profile:{hex}")
    id_form = "{arn}"
    shape, zones = _DMS_ENI, 1

    def render(self, region: Region) -> Json:
        return {
            "InstanceProfileName": self.name,
            "InstanceProfileArn": self.arn,
            "VpcSecurityGroups": sorted(self.groups),
        }


_GROUPS = "VpcSecurityGroupIds"
describes(DbInstance, "rds", "DescribeDBInstances", "DBInstances", "DBInstanceIdentifier")
modifies(DbInstance, "rds", "ModifyDBInstance", "DBInstanceIdentifier", _GROUPS, _modifiable)
describes(DbCluster, "rds", "DescribeDBClusters", "DBClusters", "DBClusterIdentifier")
modifies(DbCluster, "rds", "ModifyDBCluster", "DBClusterIdentifier", _GROUPS)
describes(Proxy, "rds", "DescribeDBProxies", "DBProxies", "DBProxyName")
modifies(Proxy, "rds", "ModifyDBProxy", "DBProxyName", "SecurityGroups")
lists_tags([Proxy, DbInstance, DbCluster], "rds", "ListTagsForResource", "ResourceName")

describes(ReplicationInstance, "dms", "DescribeReplicationInstances", "ReplicationInstances", "")
modifies(ReplicationInstance, "dms", "ModifyReplicationInstance", "ReplicationInstanceArn", _GROUPS)
lists_tags([ReplicationInstance], "dms", "ListTagsForResource", "ResourceArn")
describes(ReplicationConfig, "dms", "DescribeReplicationConfigs", "ReplicationConfigs", "")
describes(InstanceProfile, "dms", "DescribeInstanceProfiles", "InstanceProfiles", "")
