"""VPCs, their subnets and their endpoints, read into the model's types."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from sg_unblocker.aws.ec2 import filtered, tags_of
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.model.vpc import Endpoint, Vpc

ACTIONS = (
    "ec2:DescribeInternetGateways",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcEndpoints",
    "ec2:DescribeVpcs",
)


def listed(reader: Reader, kind: str, by: str, values: Iterable[str]) -> list[Json]:
    """For a `kind` such as "Subnets", which names both the call and its answer."""
    return filtered(reader, dict, f"Describe{kind}", kind, by, values)


def vpcs(reader: Reader, vpc_ids: Iterable[str]) -> dict[str, Vpc]:
    wanted = set(vpc_ids)
    with ThreadPoolExecutor(1) as pool:
        subnets = pool.submit(listed, reader, "Subnets", "vpc-id", wanted)
        found = listed(reader, "Vpcs", "vpc-id", wanted)

    def vpc(item: Json) -> Vpc:
        own = (it for it in subnets.result() if it["VpcId"] == item["VpcId"])
        tags = {it["SubnetId"]: tags_of(it.get("Tags")) for it in own}
        return Vpc(item["VpcId"], tags_of(item.get("Tags")), tags)

    return {item["VpcId"]: vpc(item) for item in found}


def vpc_id_of(reader: Reader, resource_id: str) -> str | None:
    """The VPC of a subnet, or the one that an internet gateway is attached to."""
    if resource_id.startswith("igw-"):
        gateways = listed(reader, "InternetGateways", "internet-gateway-id", [resource_id])
        found = [attachment for it in gateways for attachment in it.get("Attachments", ())]
    else:
        found = listed(reader, "Subnets", "subnet-id", [resource_id])
    return next((it["VpcId"] for it in found), None)


def endpoints(reader: Reader, by: str, values: Iterable[str]) -> list[Endpoint]:
    found = map(_endpoint, listed(reader, "VpcEndpoints", by, values))
    return [endpoint for endpoint in found if endpoint.state != "deleted"]


def _endpoint(item: Json) -> Endpoint:
    return Endpoint(
        id=item["VpcEndpointId"],
        vpc_id=item["VpcId"],
        service=item.get("ServiceName", ""),
        state=item.get("State", "").lower(),
        subnet_ids=tuple(item.get("SubnetIds", ())),
        groups=tuple(group["GroupId"] for group in item.get("Groups", ())),
        enis=tuple(item.get("NetworkInterfaceIds", ())),
        requester_managed=item.get("RequesterManaged", False),
        tags=tags_of(item.get("Tags")),
    )


def deleted(reader: Reader, vpc_ids: set[str]) -> set[str]:
    return vpc_ids - {vpc["VpcId"] for vpc in listed(reader, "Vpcs", "vpc-id", vpc_ids)}
