"""Client VPN and Instance Connect endpoints."""

from typing import ClassVar

from sg_unblocker.sandbox.calls import AwsError, Json
from sg_unblocker.sandbox.ec2.shapes import Shape
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.services.handlers import describes, modifies
from sg_unblocker.sandbox.services.resources import Resource, service_eni
from sg_unblocker.sandbox.world import Region


class ClientVpn(Resource, kind="client-vpn"):
    missing = "InvalidClientVpnEndpointId.NotFound"
    arn_form = ("ec2", "client-vpn-endpoint/cvpn-endpoint-{hex}")
    id_form = "cvpn-endpoint-{hex}"
    shape = service_eni("ClientVPN Endpoint resource. EndpointID: {name}", "{account}")
    changing = None
    bad_group = "InvalidGroup.NotFound"

    def eni_name(self) -> str:
        return self.id

    def render(self, region: Region) -> Json:
        return {
            "ClientVpnEndpointId": self.id,
            "Description": self.name,
            "Status": {"Code": self.status},
            "VpcId": self.vpc_id,
            "SecurityGroupIds": sorted(self.groups),
            "Tags": tag_list(self),
        }


class InstanceConnect(Resource, kind="instance-connect-endpoint"):
    missing = "InvalidInstanceConnectEndpointId.NotFound"
    arn_form = ("ec2", "instance-connect-endpoint/eice-{hex}")
    id_form = "eice-{hex}"
    shape: ClassVar[Shape | None] = Shape(
        "EC2 Instance Connect Endpoint", "ec2_instance_connect_endpoint", True, None, "amazon-aws"
    )
    zones = 1
    defaults: ClassVar[Json] = {"PreserveClientIp": False}
    ready, changing = "create-complete", "update-in-progress"
    bad_group = "InvalidGroup.NotFound"

    def render(self, region: Region) -> Json:
        return self.settings | {
            "InstanceConnectEndpointId": self.id,
            "InstanceConnectEndpointArn": self.arn,
            "State": self.status,
            "VpcId": self.vpc_id,
            "SubnetId": self.subnet_ids[0],
            "SecurityGroupIds": sorted(self.groups),
            "NetworkInterfaceIds": [eni.id for eni in self.enis(region)],
            "Tags": tag_list(self),
        }


def _in_its_vpc(vpn: Resource, sent: Json) -> Json:
    if sent.get("VpcId") != vpn.vpc_id:
        raise AwsError("InvalidParameterValue", f"{vpn.id} is associated with {vpn.vpc_id}.")
    return {}


describes(
    ClientVpn,
    "ec2",
    "DescribeClientVpnEndpoints",
    "ClientVpnEndpoints",
    "ClientVpnEndpointIds",
    Paging(),
)
modifies(
    ClientVpn,
    "ec2",
    "ApplySecurityGroupsToClientVpnTargetNetwork",
    "ClientVpnEndpointId",
    "SecurityGroupIds",
    _in_its_vpc,
)
describes(
    InstanceConnect,
    "ec2",
    "DescribeInstanceConnectEndpoints",
    "InstanceConnectEndpoints",
    "InstanceConnectEndpointIds",
    Paging(least=1, most=50),
)
modifies(
    InstanceConnect,
    "ec2",
    "ModifyInstanceConnectEndpoint",
    "InstanceConnectEndpointId",
    "SecurityGroupIds",
    # Whether AWS keeps a setting that is left out is not documented, so here it does not.
    lambda endpoint, sent: endpoint.defaults | sent,
)
