"""Network interfaces: the only thing through which a resource holds a group."""

import ipaddress
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import lookup
from sg_unblocker.sandbox.ec2.records import Attachment, Eni, Instance, Subnet, Vpc
from sg_unblocker.sandbox.ec2.shapes import SHAPES, Shape
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, Filters, describe
from sg_unblocker.sandbox.world import Region, handles

_RESERVED_ADDRESSES = 4
_network = lru_cache(maxsize=1024)(ipaddress.ip_network)


class _AddressesTaken(Counter[str]):
    """For each subnet. An address is never handed out twice."""


def create(
    region: Region,
    subnet_id: str,
    groups: Iterable[str],
    shape: Shape = SHAPES["plain"],
    name: str = "example",
    **fields: Any,
) -> Eni:
    """An ENI of that shape. `fields` set or override those of the record."""
    world, subnet = region.world, region[Subnet][subnet_id]
    id = world.new_id("eni")
    carried = lookup.attachable(region, subnet.vpc_id, groups) if shape.has_groups else frozenset()
    words = {"name": name, "account": region.account, "region": region.name, "hex": id[-16:]}
    if "{uuid}" in shape.description:
        words["uuid"] = world.new_uuid()
    attachment = None
    if shape.attached_to and fields.get("in_use", shape.in_use):
        attachment = Attachment(
            id=world.new_id("ela-attach" if shape.attached_to == "amazon-aws" else "eni-attach"),
            owner=shape.attached_to.format_map(words),
            time=world.now(),
        )
    defaults = {
        "owner": region.account,
        "description": shape.description.format_map(words),
        "type": shape.type,
        "requester_managed": shape.requester_managed,
        "requester_id": shape.requester_id and shape.requester_id.format_map(words),
        "in_use": shape.in_use,
        "attachment": attachment,
        **_next_addresses(region, subnet),
    }
    return region.put(
        Eni(id=id, vpc_id=subnet.vpc_id, subnet_id=subnet.id, groups=carried, **defaults | fields)
    )


def _next_addresses(region: Region, subnet: Subnet) -> Json:
    taken = region.world.part(_AddressesTaken)
    network, offset = _network(subnet.cidr), _RESERVED_ADDRESSES + taken[subnet.id]
    if offset >= network.num_addresses - 1:
        raise AwsError("InsufficientFreeAddressesInSubnet", f"{subnet.id} has no free address")
    taken[subnet.id] += 1
    address, ipv6_cidr = network[offset], region[Vpc][subnet.vpc_id].ipv6_cidr
    ipv6_address = ipv6_cidr and str(_network(ipv6_cidr)[int(address)])
    return {"address": str(address), "ipv6_address": ipv6_address}


def attach(
    region: Region, eni: Eni, instance_id: str, index: int, delete_on_termination: bool = False
) -> Attachment:
    if eni.in_use:
        raise _in_use(eni)
    if any(index == _attachment(other).device_index for other in region[Eni].linked(instance_id)):
        message = f"Instance '{instance_id}' already has an interface attached at index '{index}'."
        raise AwsError("InvalidParameterValue", message)
    attachment = Attachment(
        id=region.world.new_id("eni-attach"),
        owner=region.account,
        time=region.world.now(),
        instance_id=instance_id,
        device_index=index,
        delete_on_termination=delete_on_termination,
    )
    region.update(eni, in_use=True, attachment=attachment)
    return attachment


def detach(region: Region, eni: Eni) -> None:
    region.update(eni, in_use=False, attachment=None, resource=None)


def follow(region: Region, resource_id: str, groups: frozenset[str], delay: float) -> None:
    """After the delay, the ENIs of that resource carry these groups."""

    def change() -> None:
        for eni in region[Eni].linked(resource_id):
            region.update(eni, groups=groups)

    region.world.later(delay, change)


def set_groups(region: Region, eni: Eni, groups: Iterable[str]) -> None:
    _check_editable(region, eni)
    region.update(eni, groups=lookup.attachable(region, eni.vpc_id, groups))


def _check_editable(region: Region, eni: Eni) -> None:
    if eni.requester_managed:
        raise AwsError("AuthFailure", "You do not have permission to access the resource.", 401)
    by_aws = eni.attachment is not None and eni.attachment.id.startswith("ela-")
    if by_aws or eni.type == "lambda" or eni.operator or eni.owner != region.account:
        raise AwsError("OperationNotPermitted", f"You are not allowed to manage '{eni.id}'.")


def _in_use(eni: Eni) -> AwsError:
    return AwsError("InvalidNetworkInterface.InUse", f"Interface: [{eni.id}] in use.")


def _attachment(eni: Eni) -> Attachment:
    if eni.attachment is None:
        raise AwsError("InvalidAttachmentID.NotFound", f"'{eni.id}' is not attached")
    return eni.attachment


def render_common(region: Region, eni: Eni) -> Json:
    """The fields that an instance's description of its ENIs has too."""
    public = {"PublicIp": eni.elastic_ip, "IpOwnerId": eni.owner} if eni.elastic_ip else None
    rendered: Json = {
        "NetworkInterfaceId": eni.id,
        "VpcId": eni.vpc_id,
        "SubnetId": eni.subnet_id,
        "OwnerId": eni.owner,
        "Description": eni.description,
        "InterfaceType": eni.type,
        "Status": "in-use" if eni.in_use else "available",
        "Groups": lookup.group_list(region, eni.groups),
        "SourceDestCheck": eni.source_dest_check,
        "PrivateIpAddress": eni.address,
        "PrivateIpAddresses": [{"Primary": True, "PrivateIpAddress": eni.address}],
        "Ipv6Addresses": [{"Ipv6Address": eni.ipv6_address}] if eni.ipv6_address else [],
        "Association": public,
        "Operator": {"Managed": bool(eni.operator), "Principal": eni.operator},
    }
    if attachment := eni.attachment:
        rendered["Attachment"] = {
            "AttachmentId": attachment.id,
            "AttachTime": None if attachment.id.startswith("ela-") else attachment.time,
            "DeleteOnTermination": attachment.delete_on_termination,
            "DeviceIndex": attachment.device_index,
            "Status": "attached",
        }
    return rendered


def _render(region: Region, eni: Eni) -> Json:
    rendered = render_common(region, eni)
    if eni.attachment:
        owner = eni.attachment.owner
        rendered["Attachment"] |= {"InstanceId": eni.instance_id, "InstanceOwnerId": owner}
    if eni.elastic_ip:
        ids = {"AllocationId": f"eipalloc{eni.id[3:]}", "AssociationId": f"eipassoc{eni.id[3:]}"}
        rendered["Association"] |= ids
        rendered["PrivateIpAddresses"][0]["Association"] = rendered["Association"]
    return rendered | {
        "AvailabilityZone": region[Subnet][eni.subnet_id].zone,
        "RequesterManaged": eni.requester_managed,
        "RequesterId": eni.requester_id,
        "TagSet": tag_list(eni),
    }


_FILTERS: Filters[Eni] = {
    **TAG_FILTERS,
    "addresses.private-ip-address": lambda eni: eni.address,
    "attachment.attachment-id": lambda eni: eni.attachment and eni.attachment.id,
    "attachment.instance-id": lambda eni: eni.instance_id,
    "attachment.instance-owner-id": lambda eni: eni.attachment and eni.attachment.owner,
    "description": lambda eni: eni.description,
    "group-id": lambda eni: eni.groups,
    "interface-type": lambda eni: eni.type,
    "ipv6-addresses.ipv6-address": lambda eni: eni.ipv6_address,
    "network-interface-id": lambda eni: eni.id,
    "owner-id": lambda eni: eni.owner,
    "private-ip-address": lambda eni: eni.address,
    "requester-id": lambda eni: eni.requester_id,
    "requester-managed": lambda eni: eni.requester_managed,
    "status": lambda eni: "in-use" if eni.in_use else "available",
    "subnet-id": lambda eni: eni.subnet_id,
    "vpc-id": lambda eni: eni.vpc_id,
}


@handles("ec2", "DescribeNetworkInterfaces")
def describe_interfaces(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Eni,
        key="NetworkInterfaces",
        ids="NetworkInterfaceIds",
        render=partial(_render, region),
        filters=_FILTERS,
        indexed=("network-interface-id", "attachment.instance-id", "group-id", "vpc-id"),
        visible=lambda eni: not eni.operator or call.get("IncludeManagedResources", False),
    )


@handles("ec2", "DescribeNetworkInterfaceAttribute")
def describe_attribute(region: Region, call: Call) -> Json:
    eni = region[Eni][call["NetworkInterfaceId"]]
    attributes: dict[str, Json] = {
        "attachment": {"Attachment": _render(region, eni).get("Attachment")},
        "description": {"Description": {"Value": eni.description}},
        "groupSet": {"Groups": lookup.group_list(region, eni.groups)},
        "sourceDestCheck": {"SourceDestCheck": {"Value": eni.source_dest_check}},
    }
    return {"NetworkInterfaceId": eni.id, **attributes.get(call["Attribute"], {})}


def create_requested(region: Region, call: Call, wanted: Json) -> Eni:
    """An ENI as CreateNetworkInterface or RunInstances specifies it."""
    subnet = region[Subnet][wanted.get("SubnetId") or call["SubnetId"]]
    groups = wanted.get("Groups") or [lookup.default_group(region, subnet.vpc_id)]
    listed = [each["PrivateIpAddress"] for each in wanted.get("PrivateIpAddresses", [])]
    address = wanted.get("PrivateIpAddress") or next(iter(listed), None)
    return create(
        region,
        subnet.id,
        groups,
        description=wanted.get("Description", ""),
        tags=requested_tags(call, "network-interface"),
        **{"address": address} if address else {},
    )


@handles("ec2", "CreateNetworkInterface")
def create_interface(region: Region, call: Call) -> Json:
    return {"NetworkInterface": _render(region, create_requested(region, call, call.params))}


@handles("ec2", "ModifyNetworkInterfaceAttribute")
def modify_attribute(region: Region, call: Call) -> Json:
    eni = region[Eni][call["NetworkInterfaceId"]]
    _check_editable(region, eni)
    match sorted(call.params.keys() - {"NetworkInterfaceId", "DryRun"}):
        case ["Groups"]:
            set_groups(region, eni, call["Groups"])
        case ["Description"]:
            region.update(eni, description=call["Description"]["Value"])
        case ["SourceDestCheck"]:
            region.update(eni, source_dest_check=call["SourceDestCheck"]["Value"])
        case ["Attachment"]:
            delete = call["Attachment"]["DeleteOnTermination"]
            region.update(eni, attachment=replace(_attachment(eni), delete_on_termination=delete))
        case _:
            raise AwsError("InvalidParameterCombination", "Specify exactly one attribute.")
    return {}


@handles("ec2", "AttachNetworkInterface")
def attach_interface(region: Region, call: Call) -> Json:
    eni, instance = region[Eni][call["NetworkInterfaceId"]], region[Instance][call["InstanceId"]]
    _check_editable(region, eni)
    return {"AttachmentId": attach(region, eni, instance.id, call["DeviceIndex"]).id}


@handles("ec2", "DetachNetworkInterface")
def detach_interface(region: Region, call: Call) -> Json:
    id = call["AttachmentId"]
    if id.startswith("ela-"):
        message = "You are not allowed to manage 'ela-attach' attachments."
        raise AwsError("OperationNotPermitted", message)
    for eni in region[Eni]:
        if eni.attachment and eni.attachment.id == id:
            _check_editable(region, eni)
            if eni.attachment.device_index == 0:
                message = "The network interface at device index 0 cannot be detached."
                raise AwsError("OperationNotPermitted", message)
            detach(region, eni)
            return {}
    raise AwsError("InvalidAttachmentID.NotFound", f"The attachment '{id}' does not exist")


@handles("ec2", "DeleteNetworkInterface")
def delete_interface(region: Region, call: Call) -> Json:
    eni = region[Eni][call["NetworkInterfaceId"]]
    if eni.in_use:
        raise _in_use(eni)
    # What a service has detached and left behind is the account's to delete.
    if eni.operator or eni.owner != region.account:
        _check_editable(region, eni)
    region.remove(eni)
    return {}
