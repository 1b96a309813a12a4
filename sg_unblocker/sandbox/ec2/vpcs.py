"""Regions, VPCs, subnets and prefix lists. No region has a default VPC."""

import ipaddress
from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import groups, rules
from sg_unblocker.sandbox.ec2.records import (
    Association,
    Endpoint,
    Eni,
    Group,
    InternetGateway,
    Permission,
    PrefixList,
    Subnet,
    Vpc,
)
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, describe
from sg_unblocker.sandbox.world import Region, handles

_VPC_ATTRIBUTES = ("EnableDnsSupport", "EnableDnsHostnames", "EnableNetworkAddressUsageMetrics")

_ZONES = "abcd"

# Those that need no opt-in.
_REGIONS = (
    *("us-east-1", "us-east-2", "us-west-1", "us-west-2", "ca-central-1", "sa-east-1"),
    *("eu-west-1", "eu-west-2", "eu-west-3", "eu-central-1", "eu-north-1", "ap-south-1"),
    *("ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-southeast-1", "ap-southeast-2"),
)


def create(region: Region, cidr: str, ipv6: bool, tags: dict[str, str]) -> Vpc:
    id = region.world.new_id("vpc")
    ipv6_cidr = str(ipaddress.ip_network(f"2001:db8:{id[-4:]}::/56")) if ipv6 else None
    vpc = region.put(Vpc(id=id, cidr=cidr, ipv6_cidr=ipv6_cidr, tags=tags))
    default = groups.create(region, id, "default", "default VPC security group")
    rules.add(region, default, Permission(False, "-1", -1, -1, default.id))
    return vpc


def _render_vpc(region: Region, vpc: Vpc) -> Json:
    id, associated = f"vpc-cidr-assoc{vpc.id[3:]}", {"State": "associated"}
    ipv4 = {"AssociationId": id, "CidrBlock": vpc.cidr, "CidrBlockState": associated}
    ipv6 = {
        "AssociationId": f"{id[:-1]}6",
        "Ipv6CidrBlock": vpc.ipv6_cidr,
        "Ipv6CidrBlockState": associated,
        "Ipv6Pool": "Amazon",
    }
    return {
        "VpcId": vpc.id,
        "OwnerId": vpc.owner or region.account,
        "State": "available",
        "CidrBlock": vpc.cidr,
        "CidrBlockAssociationSet": [ipv4],
        "Ipv6CidrBlockAssociationSet": [ipv6] if vpc.ipv6_cidr else None,
        "InstanceTenancy": "default",
        "IsDefault": False,
        "Tags": tag_list(vpc) or None,
    }


def _held(id: str) -> AwsError:
    message = f"The {id.partition('-')[0]} '{id}' has dependencies and cannot be deleted."
    return AwsError("DependencyViolation", message)


@handles("ec2", "CreateVpc")
def create_vpc(region: Region, call: Call) -> Json:
    ipv6 = call.get("AmazonProvidedIpv6CidrBlock", False)
    vpc = create(region, call["CidrBlock"], ipv6, requested_tags(call, "vpc"))
    return {"Vpc": _render_vpc(region, vpc)}


@handles("ec2", "DescribeVpcs")
def describe_vpcs(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Vpc,
        key="Vpcs",
        ids="VpcIds",
        render=partial(_render_vpc, region),
        filters={
            **TAG_FILTERS,
            "vpc-id": lambda vpc: vpc.id,
            "cidr": lambda vpc: vpc.cidr,
            "is-default": lambda vpc: False,
            "isDefault": lambda vpc: False,
        },
    )


@handles("ec2", "DescribeVpcAttribute")
def describe_vpc_attribute(region: Region, call: Call) -> Json:
    vpc = region[Vpc][call["VpcId"]]
    asked = [name for name in _VPC_ATTRIBUTES if name.lower() == call["Attribute"].lower()]
    return {"VpcId": vpc.id} | {name: {"Value": vpc.attributes.get(name, False)} for name in asked}


@handles("ec2", "ModifyVpcAttribute")
def modify_vpc_attribute(region: Region, call: Call) -> Json:
    vpc = region[Vpc][call["VpcId"]]
    changes = {name: call[name]["Value"] for name in _VPC_ATTRIBUTES if name in call.params}
    region.update(vpc, attributes=vpc.attributes | changes)
    return {}


@handles("ec2", "DeleteVpc")
def delete_vpc(region: Region, call: Call) -> Json:
    vpc = region[Vpc][call["VpcId"]]
    default, *others = sorted(region[Group].linked(vpc.id), key=lambda g: g.name != "default")
    if (
        others
        or region[Subnet].linked(vpc.id)
        or region[InternetGateway].linked(vpc.id)
        or region[Association].linked(vpc.id)
        or any(endpoint.vpc_id == vpc.id for endpoint in region[Endpoint])
    ):
        raise _held(vpc.id)
    groups.remove(region, default)
    region.remove(vpc)
    return {}


def _render_subnet(region: Region, subnet: Subnet) -> Json:
    return {
        "SubnetId": subnet.id,
        "SubnetArn": region.arn("ec2", f"subnet/{subnet.id}"),
        "VpcId": subnet.vpc_id,
        "OwnerId": region.account,
        "State": "available",
        "CidrBlock": subnet.cidr,
        "AvailabilityZone": subnet.zone,
        "MapPublicIpOnLaunch": subnet.public,
        "Tags": tag_list(subnet) or None,
    }


@handles("ec2", "CreateSubnet")
def create_subnet(region: Region, call: Call) -> Json:
    subnet = Subnet(
        id=region.world.new_id("subnet"),
        vpc_id=region[Vpc][call["VpcId"]].id,
        cidr=call["CidrBlock"],
        zone=call.get("AvailabilityZone", f"{region.name}a"),
        tags=requested_tags(call, "subnet"),
    )
    return {"Subnet": _render_subnet(region, region.put(subnet))}


@handles("ec2", "DescribeSubnets")
def describe_subnets(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Subnet,
        key="Subnets",
        ids="SubnetIds",
        render=partial(_render_subnet, region),
        filters={
            **TAG_FILTERS,
            "subnet-id": lambda subnet: subnet.id,
            "vpc-id": lambda subnet: subnet.vpc_id,
            "availability-zone": lambda subnet: subnet.zone,
        },
    )


@handles("ec2", "ModifySubnetAttribute")
def modify_subnet(region: Region, call: Call) -> Json:
    region.update(region[Subnet][call["SubnetId"]], public=call["MapPublicIpOnLaunch"]["Value"])
    return {}


@handles("ec2", "DeleteSubnet")
def delete_subnet(region: Region, call: Call) -> Json:
    subnet = region[Subnet][call["SubnetId"]]
    if region[Eni].linked(subnet.id):
        raise _held(subnet.id)
    region.remove(subnet)
    return {}


@handles("ec2", "DescribeManagedPrefixLists")
def describe_prefix_lists(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        PrefixList,
        key="PrefixLists",
        ids="PrefixListIds",
        render=lambda prefixes: {
            "PrefixListId": prefixes.id,
            "PrefixListArn": region.arn("ec2", f"prefix-list/{prefixes.id}"),
            "PrefixListName": prefixes.id,
            "OwnerId": region.account,
            "AddressFamily": "IPv6" if prefixes.ipv6 else "IPv4",
            "MaxEntries": prefixes.max_entries,
            "State": "create-complete",
            "Tags": tag_list(prefixes),
        },
        filters={
            "owner-id": lambda prefixes: region.account,
            "prefix-list-id": lambda prefixes: prefixes.id,
            "prefix-list-name": lambda prefixes: prefixes.id,
        },
    )


@handles("ec2", "GetManagedPrefixListEntries")
def get_prefix_list_entries(region: Region, call: Call) -> Json:
    return {"Entries": [{"Cidr": cidr} for cidr in region[PrefixList][call["PrefixListId"]].cidrs]}


@handles("ec2", "DescribeRegions")
def describe_regions(region: Region, call: Call) -> Json:
    names = [name for name in _REGIONS if name in call.get("RegionNames", _REGIONS)]
    return {"Regions": [{"RegionName": n, "OptInStatus": "opt-in-not-required"} for n in names]}


@handles("ec2", "DescribeAvailabilityZones")
def describe_zones(region: Region, call: Call) -> Json:
    zone = {"RegionName": region.name, "State": "available"}
    return {"AvailabilityZones": [{"ZoneName": region.name + letter, **zone} for letter in _ZONES]}


@handles("ec2", "DescribeInstanceTypeOfferings")
def describe_offerings(region: Region, call: Call) -> Json:
    """Every zone has every type that is asked about."""
    filters = {each["Name"]: each["Values"] for each in call.get("Filters", [])}
    by_zone = call.get("LocationType") == "availability-zone"
    places = [region.name + letter for letter in _ZONES] if by_zone else [region.name]
    types = filters.get("instance-type", ())
    offerings = [{"InstanceType": name, "Location": place} for name in types for place in places]
    return {"InstanceTypeOfferings": offerings}
