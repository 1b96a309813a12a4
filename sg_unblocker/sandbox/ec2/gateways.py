"""Internet and NAT gateways. Neither has a security group, and both block a VPC's deletion."""

from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import interfaces
from sg_unblocker.sandbox.ec2.records import Eni, InternetGateway, NatGateway, Vpc
from sg_unblocker.sandbox.ec2.shapes import SHAPES
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, describe
from sg_unblocker.sandbox.world import Region, handles


def _render_internet(region: Region, gateway: InternetGateway) -> Json:
    return {
        "InternetGatewayId": gateway.id,
        "OwnerId": region.account,
        "Attachments": [{"VpcId": gateway.vpc_id, "State": "available"}] if gateway.vpc_id else [],
        "Tags": tag_list(gateway),
    }


@handles("ec2", "CreateInternetGateway")
def create_internet_gateway(region: Region, call: Call) -> Json:
    tags = requested_tags(call, "internet-gateway")
    gateway = region.put(InternetGateway(id=region.world.new_id("igw"), tags=tags))
    return {"InternetGateway": _render_internet(region, gateway)}


@handles("ec2", "DescribeInternetGateways")
def describe_internet_gateways(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        InternetGateway,
        key="InternetGateways",
        ids="InternetGatewayIds",
        render=partial(_render_internet, region),
        filters={
            **TAG_FILTERS,
            "attachment.vpc-id": lambda gateway: gateway.vpc_id,
            "internet-gateway-id": lambda gateway: gateway.id,
        },
    )


@handles("ec2", "AttachInternetGateway")
def attach_internet_gateway(region: Region, call: Call) -> Json:
    gateway, vpc = region[InternetGateway][call["InternetGatewayId"]], region[Vpc][call["VpcId"]]
    if gateway.vpc_id or region[InternetGateway].linked(vpc.id):
        raise AwsError("Resource.AlreadyAssociated", f"{gateway.id} or {vpc.id} is attached")
    region.update(gateway, vpc_id=vpc.id)
    return {}


@handles("ec2", "DetachInternetGateway")
def detach_internet_gateway(region: Region, call: Call) -> Json:
    gateway, vpc_id = region[InternetGateway][call["InternetGatewayId"]], call["VpcId"]
    if gateway.vpc_id != vpc_id:
        raise AwsError("Gateway.NotAttached", f"{gateway.id} is not attached to {vpc_id}")
    if any(eni.elastic_ip for eni in region[Eni].linked(vpc_id)):
        raise AwsError(
            "DependencyViolation", f"Network {vpc_id} has some mapped public address(es)."
        )
    region.update(gateway, vpc_id=None)
    return {}


@handles("ec2", "DeleteInternetGateway")
def delete_internet_gateway(region: Region, call: Call) -> Json:
    gateway = region[InternetGateway][call["InternetGatewayId"]]
    if gateway.vpc_id:
        message = f"The internetGateway '{gateway.id}' has dependencies and cannot be deleted."
        raise AwsError("DependencyViolation", message)
    region.remove(gateway)
    return {}


def create_nat(region: Region, subnet_id: str, public: bool, tags: dict[str, str]) -> NatGateway:
    id = region.world.new_id("nat")
    eni = interfaces.create(
        region,
        subnet_id,
        (),
        SHAPES["nat"],
        description=f"Interface for NAT Gateway {id}",
        elastic_ip=f"198.51.100.{len(region[NatGateway]) % 254 + 1}" if public else None,
        resource=id,
    )
    return region.put(
        NatGateway(id=id, vpc_id=eni.vpc_id, subnet_id=subnet_id, public=public, tags=tags)
    )


def _render_nat(region: Region, gateway: NatGateway) -> Json:
    return {
        "NatGatewayId": gateway.id,
        "VpcId": gateway.vpc_id,
        "SubnetId": gateway.subnet_id,
        "State": gateway.state,
        "AvailabilityMode": "zonal",
        "ConnectivityType": "public" if gateway.public else "private",
        "NatGatewayAddresses": [
            {
                "NetworkInterfaceId": eni.id,
                "PrivateIp": eni.address,
                "PublicIp": eni.elastic_ip,
                "IsPrimary": True,
            }
            for eni in region[Eni].linked(gateway.id)
        ],
        "Tags": tag_list(gateway),
    }


@handles("ec2", "CreateNatGateway")
def create_nat_gateway(region: Region, call: Call) -> Json:
    public, tags = call.get("ConnectivityType") != "private", requested_tags(call, "natgateway")
    return {"NatGateway": _render_nat(region, create_nat(region, call["SubnetId"], public, tags))}


@handles("ec2", "DescribeNatGateways")
def describe_nat_gateways(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        NatGateway,
        key="NatGateways",
        ids="NatGatewayIds",
        render=partial(_render_nat, region),
        filters={
            **TAG_FILTERS,
            "nat-gateway-id": lambda gateway: gateway.id,
            "state": lambda gateway: gateway.state,
            "subnet-id": lambda gateway: gateway.subnet_id,
            "vpc-id": lambda gateway: gateway.vpc_id,
        },
    )


@handles("ec2", "DeleteNatGateway")
def delete_nat_gateway(region: Region, call: Call) -> Json:
    gateway = region[NatGateway][call["NatGatewayId"]]

    def finish() -> None:
        region.update(region[NatGateway][gateway.id], state="deleted")
        for eni in region[Eni].linked(gateway.id):
            region.remove(eni)

    if gateway.state == "available":
        region.update(gateway, state="deleting")
        region.world.later(region.world.delays.service, finish)
    return {"NatGatewayId": gateway.id}
