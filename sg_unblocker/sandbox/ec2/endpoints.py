"""VPC endpoints. A change of groups shows on the endpoint at once, and on its ENIs later."""

from collections.abc import Collection, Iterable
from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import interfaces, lookup
from sg_unblocker.sandbox.ec2.records import Endpoint, Eni, Vpc
from sg_unblocker.sandbox.ec2.shapes import SHAPES
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, describe
from sg_unblocker.sandbox.world import Region, handles

_CHANGES = {"AddSecurityGroupIds", "RemoveSecurityGroupIds", "RemoveSubnetIds"}


def create(region: Region, endpoint: Endpoint) -> Endpoint:
    for subnet_id in endpoint.subnet_ids:
        shape = SHAPES["endpoint"]
        id = endpoint.id
        interfaces.create(region, subnet_id, endpoint.groups, shape, id, resource=id)
    return region.put(endpoint)


def _render(region: Region, endpoint: Endpoint) -> Json:
    return {
        "VpcEndpointId": endpoint.id,
        "VpcEndpointType": endpoint.type,
        "VpcId": endpoint.vpc_id,
        "ServiceName": endpoint.service,
        "State": endpoint.state,
        "OwnerId": region.account,
        "RequesterManaged": endpoint.requester_managed,
        "SubnetIds": endpoint.subnet_ids,
        "RouteTableIds": [],
        "Groups": lookup.group_list(region, endpoint.groups),
        "NetworkInterfaceIds": sorted(eni.id for eni in region[Eni].linked(endpoint.id)),
        "Tags": tag_list(endpoint),
    }


def _editable(region: Region, id: str) -> Endpoint:
    endpoint = region[Endpoint][id]
    if endpoint.requester_managed:
        message = f"Operation is not allowed for requester-managed VPC endpoint {id}."
        raise AwsError("InvalidParameter", message)
    return endpoint


@handles("ec2", "CreateVpcEndpoint")
def create_endpoint(region: Region, call: Call) -> Json:
    vpc = region[Vpc][call["VpcId"]]
    kind = call.get("VpcEndpointType", "Gateway")
    groups: Iterable[str] = ()
    if kind == "Interface":
        groups = call.get("SecurityGroupIds") or [lookup.default_group(region, vpc.id)]
    endpoint = Endpoint(
        id=region.world.new_id("vpce"),
        vpc_id=vpc.id,
        subnet_ids=tuple(call.get("SubnetIds", ())),
        service=call["ServiceName"],
        type=kind,
        groups=frozenset(groups),
        tags=requested_tags(call, "vpc-endpoint"),
    )
    return {"VpcEndpoint": _render(region, create(region, endpoint))}


@handles("ec2", "DescribeVpcEndpoints")
def describe_endpoints(region: Region, call: Call) -> Json:
    return describe(
        region,
        call,
        Endpoint,
        key="VpcEndpoints",
        ids="VpcEndpointIds",
        render=partial(_render, region),
        filters={
            **TAG_FILTERS,
            "service-name": lambda endpoint: endpoint.service,
            "vpc-endpoint-id": lambda endpoint: endpoint.id,
            "vpc-endpoint-state": lambda endpoint: endpoint.state,
            "vpc-endpoint-type": lambda endpoint: endpoint.type,
            "vpc-id": lambda endpoint: endpoint.vpc_id,
        },
    )


@handles("ec2", "ModifyVpcEndpoint")
def modify_endpoint(region: Region, call: Call) -> Json:
    endpoint = _editable(region, call["VpcEndpointId"])
    added, removed = call.get("AddSecurityGroupIds", ()), call.get("RemoveSecurityGroupIds", ())
    if others := call.params.keys() - {"VpcEndpointId", "DryRun"} - _CHANGES:
        raise AwsError("UnsupportedOperation", f"The sandbox cannot change {sorted(others)}")
    wanted = endpoint.groups.union(added).difference(removed)
    if not wanted:
        message = "An interface endpoint must have at least one security group."
        raise AwsError("InvalidParameter", message)
    try:
        groups = lookup.attachable(region, endpoint.vpc_id, wanted)
    except AwsError as error:
        if error.code != "InvalidGroup.NotFound":
            raise
        raise AwsError("InvalidSecurityGroupId.NotFound", error.message) from None
    leaving = call.get("RemoveSubnetIds", ())
    subnet_ids = tuple(id for id in endpoint.subnet_ids if id not in leaving)
    _release(region, endpoint, leaving)
    region.update(endpoint, groups=groups, subnet_ids=subnet_ids)
    interfaces.follow(region, endpoint.id, groups, region.world.delays.endpoint)
    return {"Return": True}


@handles("ec2", "DeleteVpcEndpoints")
def delete_endpoints(region: Region, call: Call) -> Json:
    """What it cannot delete is an item of the answer, not an error."""
    unsuccessful = []
    for id in call["VpcEndpointIds"]:
        try:
            endpoint = _editable(region, id)
        except AwsError as error:
            code = error.code.replace("EndpointId.", "Endpoint.")
            unsuccessful.append(
                {"ResourceId": id, "Error": {"Code": code, "Message": error.message}}
            )
        else:
            region.remove(endpoint)
            _release(region, endpoint, endpoint.subnet_ids)
    return {"Unsuccessful": unsuccessful}


def _release(region: Region, endpoint: Endpoint, subnet_ids: Collection[str]) -> None:
    def remove_enis() -> None:
        for eni in region[Eni].linked(endpoint.id):
            if eni.subnet_id in subnet_ids:
                region.remove(eni)

    if subnet_ids:
        region.world.later(region.world.delays.endpoint, remove_enis)
