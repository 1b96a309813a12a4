"""EC2's groups, rules and ENIs, read into the model's types."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from ipaddress import ip_network
from typing import Any, TypeVar

from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.model.network import (
    ANY_PORT,
    PROTOCOL_NAMES,
    Association,
    Eni,
    Group,
    PeerKind,
    Rule,
)
from sg_unblocker.model.tags import Tags

T = TypeVar("T")

MAX_FILTER_VALUES = 200
PAGE = {"PageSize": 1000}

# Where a permission lists each kind of peer, and the field that holds the peer.
PEER_FIELDS = {
    PeerKind.CIDR: ("IpRanges", "CidrIp"),
    PeerKind.CIDR6: ("Ipv6Ranges", "CidrIpv6"),
    PeerKind.PREFIX_LIST: ("PrefixListIds", "PrefixListId"),
    PeerKind.GROUP: ("UserIdGroupPairs", "GroupId"),
}


def tags_of(items: Iterable[Json] | None) -> dict[str, str]:
    """Reads the `[{"Key": ..., "Value": ...}]` list that most services use."""
    return {item["Key"]: item.get("Value", "") for item in items or () if "Key" in item}


def filtered(
    reader: Reader,
    convert: Callable[[Any], T],
    operation: str,
    path: str,
    name: str,
    values: Iterable[str] | None,
    **params: Any,
) -> list[T]:
    """Describes what matches any of the values, or everything for None.

    Unlike a list of ids, a filter does not fail when one of them is gone.
    """

    def read(filters: Json) -> list[T]:
        return reader.converted(
            convert, "ec2", operation, path, PaginationConfig=PAGE, **filters, **params
        )

    if values is None:
        return read({})
    batches = chunks(sorted(set(values)), MAX_FILTER_VALUES)
    found = in_parallel(read, ({"Filters": [{"Name": name, "Values": some}]} for some in batches))
    return [item for items in found for item in items]


def groups(
    reader: Reader, by: str = "group-id", values: Iterable[str] | None = None
) -> list[Group]:
    """Their rules come without ids and tags; `rules` has those."""
    return filtered(reader, _group, "DescribeSecurityGroups", "SecurityGroups", by, values)


def group(reader: Reader, group_id: str) -> Group | None:
    """By its id, so that AWS itself has to say that there is no such group."""
    try:
        answer = reader.get("ec2", "DescribeSecurityGroups", GroupIds=[group_id])
    except AwsError as error:
        if error.code in ("InvalidGroup.NotFound", "InvalidGroupId.Malformed"):
            return None
        raise
    return next((_group(it) for it in answer["SecurityGroups"] if it["GroupId"] == group_id), None)


def stale_rules(reader: Reader, vpc_id: str) -> list[Rule]:
    """The rules of a VPC that name a deleted group of another, which a listing does not show."""
    found = reader.every(
        "ec2", "DescribeStaleSecurityGroups", "StaleSecurityGroupSet", VpcId=vpc_id
    )
    return [rule for item in found for rule in _unbundled(item, prefix="Stale")]


def rules(reader: Reader, group_ids: Iterable[str]) -> list[Rule]:
    operation = "DescribeSecurityGroupRules"
    return filtered(reader, rule, operation, "SecurityGroupRules", "group-id", group_ids)


def enis(reader: Reader, group_ids: Iterable[str] | None) -> list[Eni]:
    """Those that carry any of the groups, or for None all of the region's."""
    wanted = None if group_ids is None else set(group_ids)
    if wanted is None or len(wanted) <= MAX_FILTER_VALUES:
        return enis_by(reader, "group-id", wanted)
    # So many groups are much of a region, and several filters would each return the same ENIs.
    return [eni for eni in enis(reader, None) if wanted.intersection(eni.groups)]


def eni(reader: Reader, eni_id: str) -> Eni | None:
    found = enis_by(reader, "network-interface-id", [eni_id])
    return next((eni for eni in found if eni.id == eni_id), None)


def enis_by(reader: Reader, by: str, values: Iterable[str] | None) -> list[Eni]:
    operation, path = "DescribeNetworkInterfaces", "NetworkInterfaces"
    found = filtered(reader, _eni, operation, path, by, values, IncludeManagedResources=True)
    # One that changes while the pages are read may be on two of them.
    return list({eni.id: eni for eni in found}.values())


def associations(reader: Reader) -> list[Association]:
    """All of the region's: they are few, and those of a job's mirror matter too."""
    found = reader.converted(
        lambda item: Association(item["GroupId"], item["VpcId"], item["State"]),
        "ec2",
        "DescribeSecurityGroupVpcAssociations",
        "SecurityGroupVpcAssociations",
        PaginationConfig=PAGE,
    )
    return [item for item in found if item.state not in ("disassociated", "association-failed")]


def prefix_list_sizes(reader: Reader, list_ids: Iterable[str]) -> dict[str, int]:
    """How many rules each list counts as. AWS's own lists do not say, and count as one here."""
    return {
        item["PrefixListId"]: item.get("MaxEntries", 1)
        for some in chunks(sorted(set(list_ids)), MAX_FILTER_VALUES)
        for item in reader.every(
            "ec2",
            "DescribeManagedPrefixLists",
            "PrefixLists",
            Filters=[{"Name": "prefix-list-id", "Values": some}],
        )
    }


def permission(rule: Rule) -> Json:
    """The rule as the `IpPermissions` entry that means it and nothing else."""
    listing, field = PEER_FIELDS[rule.peer_kind]
    peer = {field: rule.peer, "UserId": rule.peer_account, "Description": rule.description}
    entry = {"IpProtocol": rule.protocol, listing: [{k: v for k, v in peer.items() if v}]}
    if rule.protocol in PROTOCOL_NAMES.values():
        return {**entry, "FromPort": rule.from_port, "ToPort": rule.to_port}
    return entry


def tag_specification(resource_type: str, tags: Tags) -> Json:
    """The parameter that tags what a call creates. Nobody but AWS may set `aws:` tags."""
    listed = [{"Key": k, "Value": v} for k, v in tags.items() if not k.startswith("aws:")]
    return (
        {"TagSpecifications": [{"ResourceType": resource_type, "Tags": listed}]} if listed else {}
    )


def _ports(item: Json) -> tuple[str, int, int]:
    given: str = item["IpProtocol"]
    protocol = PROTOCOL_NAMES.get(given, given)
    if protocol not in PROTOCOL_NAMES.values():
        return protocol, ANY_PORT, ANY_PORT
    return protocol, item.get("FromPort", ANY_PORT), item.get("ToPort", ANY_PORT)


@lru_cache(maxsize=4096)
def _canonical(peer: str) -> str:
    """AWS stores a new rule's 10.0.0.5/24 as 10.0.0.0/24, but an old rule may have the former."""
    return str(ip_network(peer, strict=False)) if "/" in peer else peer


def _group(item: Json) -> Group:
    return Group(
        id=item["GroupId"],
        name=item.get("GroupName", ""),
        vpc_id=item.get("VpcId", ""),
        owner=item.get("OwnerId", ""),
        description=item.get("Description", ""),
        tags=tags_of(item.get("Tags")),
        rules=tuple(_unbundled(item)),
        max_rules=item.get("MaxRules"),
    )


def _unbundled(group: Json, prefix: str = "") -> Iterator[Rule]:
    for egress, key in ((False, "IpPermissions"), (True, "IpPermissionsEgress")):
        for bundle in group.get(prefix + key, ()):
            ports = _ports(bundle)
            for kind, (listing, field) in PEER_FIELDS.items():
                for peer in bundle.get(listing, ()):
                    account, description = peer.get("UserId", ""), peer.get("Description", "")
                    peer_id = _canonical(peer.get(field, ""))
                    yield Rule(
                        group["GroupId"],
                        egress,
                        *ports,
                        kind,
                        peer_id,
                        account,
                        description,
                        stale=_stale(peer),
                    )


def rule(item: Json) -> Rule:
    named = item.get("ReferencedGroupInfo", {})
    peers = {
        PeerKind.CIDR: item.get("CidrIpv4"),
        PeerKind.CIDR6: item.get("CidrIpv6"),
        PeerKind.PREFIX_LIST: item.get("PrefixListId"),
    }
    kind = next((kind for kind, peer in peers.items() if peer), PeerKind.GROUP)
    return Rule(
        item["GroupId"],
        item["IsEgress"],
        *_ports(item),
        peer_kind=kind,
        peer=_canonical(peers.get(kind) or named.get("GroupId", "")),
        peer_account=named.get("UserId", ""),
        description=item.get("Description", ""),
        id=item["SecurityGroupRuleId"],
        tags=tags_of(item.get("Tags")),
        stale=_stale(named),
    )


def _stale(peer: Json) -> bool:
    return bool(peer.get("PeeringStatus", "active") != "active")


def _eni(item: Json) -> Eni:
    attachment, operator = item.get("Attachment", {}), item.get("Operator", {})
    private = item.get("PrivateIpAddresses", ())
    public = (address.get("Association", {}).get("PublicIp") for address in (item, *private))
    addresses = (
        item.get("PrivateIpAddress"),
        *(address.get("PrivateIpAddress") for address in private),
        *(address.get("Ipv6Address") for address in item.get("Ipv6Addresses", ())),
        *(prefix.get("Ipv4Prefix") for prefix in item.get("Ipv4Prefixes", ())),
        *(prefix.get("Ipv6Prefix") for prefix in item.get("Ipv6Prefixes", ())),
    )
    return Eni(
        id=item["NetworkInterfaceId"],
        vpc_id=item.get("VpcId", ""),
        subnet_id=item.get("SubnetId", ""),
        owner=item.get("OwnerId", ""),
        groups=tuple(group["GroupId"] for group in item.get("Groups", ())),
        status=item.get("Status", ""),
        type=item.get("InterfaceType", "interface"),
        description=item.get("Description", ""),
        requester_managed=item.get("RequesterManaged", False),
        requester_id=item.get("RequesterId", ""),
        operator=operator.get("Principal", "AWS") if operator.get("Managed") else "",
        instance_id=attachment.get("InstanceId", ""),
        attachment_owner=attachment.get("InstanceOwnerId", ""),
        public_ip=next(filter(None, public), ""),
        addresses=tuple(dict.fromkeys(filter(None, addresses))),
        tags=tags_of(item.get("TagSet")),
    )
