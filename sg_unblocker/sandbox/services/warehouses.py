"""Redshift, Redshift Serverless and OpenSearch."""

from typing import ClassVar

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.network import Network
from sg_unblocker.sandbox.services.handlers import (
    CAMEL_CASE,
    describes,
    lists_tags,
    modifies,
    with_arn,
)
from sg_unblocker.sandbox.services.resources import Resource, change, service_eni
from sg_unblocker.sandbox.world import Region, handles

_SERVERLESS = "redshift-serverless"
_DOMAIN_ENI = service_eni("ES {name}", "amazon-elasticsearch")
_MAX_DOMAINS = 5


class Warehouse(Resource, kind="redshift"):
    missing, missing_status = "ClusterNotFound", 404
    arn_form = ("redshift", "cluster:{name}")
    shape, zones = service_eni("RedshiftNetworkInterface", "amazon-redshift"), 1
    defaults: ClassVar[Json] = {"NodeType": "ra3.large"}
    wrong_state = "InvalidClusterState"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "ClusterIdentifier": self.id,
            "ClusterStatus": self.status,
            "VpcId": self.vpc_id,
            "VpcSecurityGroups": self.memberships("VpcSecurityGroupId"),
            "Tags": tag_list(self),
        }


class WarehouseEndpoint(Resource, kind="redshift-endpoint"):
    missing, missing_status = "EndpointNotFound", 404
    arn_form = ("redshift", "endpoint:{name}")
    ready = "active"

    def render(self, region: Region) -> Json:
        enis = [{"NetworkInterfaceId": eni.id} for eni in self.enis(region)]
        return {
            "EndpointName": self.id,
            "EndpointStatus": self.status,
            "ClusterIdentifier": self.parent,
            "VpcSecurityGroups": self.memberships("VpcSecurityGroupId"),
            "VpcEndpoint": {
                "VpcEndpointId": self.endpoint,
                "VpcId": self.vpc_id,
                "NetworkInterfaces": enis,
            },
        }


def _vpc_endpoint(region: Region, resource: Resource) -> Json:
    enis = [{"networkInterfaceId": eni.id} for eni in resource.enis(region)]
    return {"vpcEndpointId": resource.endpoint, "vpcId": resource.vpc_id, "networkInterfaces": enis}


class Workgroup(Resource, kind="redshift-serverless"):
    arn_form = (_SERVERLESS, "workgroup/{hex}")
    defaults: ClassVar[Json] = {"baseCapacity": 8}
    ready, changing = "AVAILABLE", "MODIFYING"
    wrong_state, bad_group = "ConflictException", "ValidationException"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "workgroupName": self.id,
            "workgroupArn": self.arn,
            "status": self.status,
            "subnetIds": self.subnet_ids,
            "securityGroupIds": sorted(self.groups),
            "endpoint": {"vpcEndpoints": [_vpc_endpoint(region, self)]},
        }


class WorkgroupEndpoint(Resource, kind="redshift-serverless-endpoint"):
    arn_form = (_SERVERLESS, "managedvpcendpoint/{hex}")
    ready = "ACTIVE"

    def render(self, region: Region) -> Json:
        return {
            "endpointName": self.id,
            "endpointArn": self.arn,
            "endpointStatus": self.status,
            "workgroupName": self.parent,
            "vpcSecurityGroups": self.memberships("vpcSecurityGroupId", "status"),
            "vpcEndpoint": _vpc_endpoint(region, self),
        }


def _one_setting(workgroup: Resource, sent: Json) -> Json:
    if sent:
        raise AwsError("ValidationException", "Can't update multiple configurations at once.")
    return sent


@handles(_SERVERLESS, "ListTagsForResource")
def list_workgroup_tags(region: Region, call: Call) -> Json:
    tags = with_arn(region, [Workgroup], call["resourceArn"]).tags
    return {"tags": [{"key": key, "value": value} for key, value in tags.items()]}


class Domain(Resource, kind="opensearch"):
    """It keeps a detached spare ENI for its next deployment. `settings` are its VPCOptions."""

    missing_status = 409
    arn_form = ("es", "domain/{name}")
    shape = _DOMAIN_ENI
    defaults: ClassVar[Json] = {"EgressEnabled": False}
    ready, changing = "Active", "Modifying"
    wrong_state = bad_group = "ValidationException"

    def build(self, net: Network) -> None:
        super().build(net)
        self.add_eni(net.store, self.subnet_ids[0], _DOMAIN_ENI, in_use=False)

    def render(self, region: Region) -> Json:
        network = {"SubnetIds": self.subnet_ids, "SecurityGroupIds": sorted(self.groups)}
        return {
            "DomainId": f"{region.account}/{self.id}",
            "DomainName": self.id,
            "ARN": self.arn,
            "Deleted": self.status == "Deleting",
            "Processing": self.status in ("Creating", "Modifying", "Deleting"),
            "DomainProcessingStatus": self.status,
            "VPCOptions": self.settings | network | {"VPCId": self.vpc_id},
        }


@handles("opensearch", "ListDomainNames")
def list_domains(region: Region, call: Call) -> Json:
    return {"DomainNames": [{"DomainName": domain.id} for domain in region[Domain]]}


@handles("opensearch", "DescribeDomains")
def describe_domains(region: Region, call: Call) -> Json:
    if len(call["DomainNames"]) > _MAX_DOMAINS:
        raise AwsError("ValidationException", f"Provide at most {_MAX_DOMAINS} domain names.")
    domains = filter(None, map(region[Domain].get, call["DomainNames"]))
    return {"DomainStatusList": [domain.render(region) for domain in domains]}


@handles("opensearch", "UpdateDomainConfig")
def update_domain(region: Region, call: Call) -> Json:
    """VPCOptions are replaced as a whole, so what they leave out is reset."""
    domain, options = region[Domain][call["DomainName"]], call["VPCOptions"]
    if not options.get("SubnetIds"):
        raise AwsError("ValidationException", "You must specify at least one subnet.")
    settings = {"EgressEnabled": options.get("EgressEnabled", False)}
    change(region, domain, options.get("SecurityGroupIds", ()), settings)
    region.update(domain, subnet_ids=tuple(options["SubnetIds"]))
    return {"DomainConfig": {}}


describes(Warehouse, "redshift", "DescribeClusters", "Clusters", "ClusterIdentifier")
modifies(Warehouse, "redshift", "ModifyCluster", "ClusterIdentifier", "VpcSecurityGroupIds")
describes(
    WarehouseEndpoint, "redshift", "DescribeEndpointAccess", "EndpointAccessList", "EndpointName"
)
describes(Workgroup, _SERVERLESS, "ListWorkgroups", "workgroups", "", CAMEL_CASE)
modifies(
    Workgroup, _SERVERLESS, "UpdateWorkgroup", "workgroupName", "securityGroupIds", _one_setting
)
describes(WorkgroupEndpoint, _SERVERLESS, "ListEndpointAccess", "endpoints", "", CAMEL_CASE)
lists_tags([Domain], "opensearch", "ListTags", "ARN")
