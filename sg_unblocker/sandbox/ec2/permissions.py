"""Rules in the two forms that the API uses: one by one, and bundled as IpPermissions."""

import ipaddress
from collections.abc import Iterable, Iterator

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.records import Group, Permission, Rule
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.world import Region

_PROTOCOLS = {"all": "-1", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
_WITH_PORTS = ("tcp", "udp", "icmp", "icmpv6")
# For each kind of peer: its list in an IpPermission, its key there, and its key in a single rule.
PEER_FIELDS = {
    "ipv4": ("IpRanges", "CidrIp", "CidrIpv4"),
    "ipv6": ("Ipv6Ranges", "CidrIpv6", "CidrIpv6"),
    "pl": ("PrefixListIds", "PrefixListId", "PrefixListId"),
    "sg": ("UserIdGroupPairs", "GroupId", "ReferencedGroupId"),
}


def permission(egress: bool, ports: Json, peer: str) -> Permission:
    """Check and normalise a peer and the IpProtocol, FromPort and ToPort in `ports`."""
    protocol = ports.get("IpProtocol", "").lower()
    protocol = _PROTOCOLS.get(protocol, protocol)
    low, high = ports.get("FromPort"), ports.get("ToPort")
    if protocol not in _WITH_PORTS:
        if protocol != "-1" and not (protocol.isdigit() and int(protocol) < 256):
            raise AwsError("InvalidParameterValue", f"Invalid value '{protocol}' for IP protocol")
        low = high = -1
    elif protocol == "icmpv6" and low is None:
        low = high = -1
    if low is None or high is None:
        raise AwsError("InvalidParameterValue", f"Must specify both ports with {protocol}")
    if protocol in ("tcp", "udp") and not 0 <= low <= high <= 65535:
        raise AwsError("InvalidParameterValue", f"Invalid port range {low}-{high}")
    if not peer.startswith(("sg-", "pl-")):
        peer = _canonical_cidr(peer)
    return Permission(egress, protocol, low, high, peer)


def _canonical_cidr(text: str) -> str:
    try:
        if "/" in text:
            return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        pass
    raise AwsError("InvalidParameterValue", f"CIDR block {text} is malformed")


def requested(call: Call) -> Iterator[tuple[Permission, Json]]:
    """Each permission that a call names, with its entry (Description, UserId)."""
    egress = call.action.endswith("Egress")
    bundles = call.get("IpPermissions", [])
    if "CidrIp" in call.params:
        bundles = [*bundles, call.params | {"IpRanges": [{"CidrIp": call["CidrIp"]}]}]
    if not bundles:
        raise AwsError("MissingParameter", "The request must contain the parameter IpPermissions")
    for bundle in bundles:
        for kind, (field, key, _) in PEER_FIELDS.items():
            for entry in bundle.get(field, []):
                yield of_kind(kind, permission(egress, bundle, entry.get(key, ""))), entry


def of_kind(kind: str, permission: Permission) -> Permission:
    if permission.peer_kind != kind:
        raise AwsError("InvalidParameterValue", f"'{permission.peer}' is the wrong kind of peer")
    return permission


def bundled(rules: Iterable[Rule]) -> list[Json]:
    """One IpPermission for all the rules that share a protocol and ports."""
    bundles: dict[tuple[str, int, int], Json] = {}
    for rule in sorted(rules, key=lambda rule: rule.id):
        allowed = rule.permission
        ports = (allowed.protocol, allowed.from_port, allowed.to_port)
        if ports not in bundles:
            bundles[ports] = {field: [] for field, _, _ in PEER_FIELDS.values()}
            bundles[ports]["IpProtocol"] = allowed.protocol
            if allowed.protocol in _WITH_PORTS:
                bundles[ports] |= {"FromPort": allowed.from_port, "ToPort": allowed.to_port}
        field, key, _ = PEER_FIELDS[allowed.peer_kind]
        entry = {key: allowed.peer, "Description": rule.description}
        bundles[ports][field].append(entry | _peer_details(rule))
    return list(bundles.values())


def _peer_details(rule: Rule) -> Json:
    details: Json = {"UserId": rule.peer_owner, "VpcId": rule.peer_vpc}
    if rule.peering and rule.peering.startswith("pcx-"):
        details |= {"VpcPeeringConnectionId": rule.peering, "PeeringStatus": "active"}
        if rule.peering_deleted:
            details |= {"PeeringStatus": "deleted", "UserId": None}
    return details


def summary(rule: Rule) -> Json:
    """A rule as the revoke calls report it."""
    allowed = rule.permission
    return {
        "SecurityGroupRuleId": rule.id,
        "GroupId": rule.group_id,
        "IsEgress": allowed.egress,
        "IpProtocol": allowed.protocol,
        "FromPort": allowed.from_port,
        "ToPort": allowed.to_port,
        PEER_FIELDS[allowed.peer_kind][2]: allowed.peer,
        "Description": rule.description,
    }


def render_rule(region: Region, rule: Rule) -> Json:
    rendered = summary(rule)
    if peer := rendered.pop("ReferencedGroupId", None):
        rendered["ReferencedGroupInfo"] = {"GroupId": peer, **_peer_details(rule)}
    return rendered | {
        "GroupOwnerId": region[Group][rule.group_id].owner,
        "Tags": tag_list(rule),
        "SecurityGroupRuleArn": region.arn("ec2", f"security-group-rule/{rule.id}"),
    }
