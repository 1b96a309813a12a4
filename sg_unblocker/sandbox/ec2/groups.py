"""Creating, listing and deleting security groups."""

from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import lookup, permissions, rules
from sg_unblocker.sandbox.ec2.records import (
    Association,
    Endpoint,
    Eni,
    Group,
    Peering,
    Permission,
    Rule,
    Vpc,
)
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, Filters, describe
from sg_unblocker.sandbox.world import Region, handles


def create(
    region: Region,
    vpc_id: str,
    name: str,
    description: str,
    *,
    tags: dict[str, str] | None = None,
    owner: str | None = None,
    max_rules: int | None = None,
) -> Group:
    """A new group allows everything out and nothing in."""
    vpc = region[Vpc][vpc_id]
    if lookup.group_named(region, vpc_id, name):
        message = f"The security group '{name}' already exists for VPC '{vpc_id}'"
        raise AwsError("InvalidGroup.Duplicate", message)
    group = Group(
        id=region.world.new_id("sg"),
        vpc_id=vpc_id,
        name=name,
        description=description,
        owner=owner or region.account,
        tags=tags or {},
        max_rules=max_rules,
    )
    region.put(group)
    for everywhere in ["0.0.0.0/0", "::/0"] if vpc.ipv6_cidr else ["0.0.0.0/0"]:
        rules.add(region, group, Permission(True, "-1", -1, -1, everywhere))
    return group


def remove(region: Region, group: Group) -> None:
    for rule in region[Rule].linked(group.id):
        region.remove(rule)
    region.remove(group)


def _arn(region: Region, group: Group) -> str:
    return f"arn:aws:ec2:{region.name}:{group.owner}:security-group/{group.id}"


def _no_default_vpc() -> AwsError:
    return AwsError("VPCIdNotSpecified", "No default VPC for this user")


@handles("ec2", "CreateSecurityGroup")
def create_group(region: Region, call: Call) -> Json:
    name, description = call["GroupName"], call["Description"]
    if "VpcId" not in call.params:
        raise _no_default_vpc()
    if name.lower() == "default" or name.startswith("sg-"):
        raise AwsError("InvalidParameterValue", f"Cannot use reserved security group name: {name}")
    if not all(text and rules.TEXT.fullmatch(text) for text in (name, description)):
        raise AwsError("InvalidParameterValue", "Invalid security group name or description")
    if len(region[Group]) >= region.world.quotas.groups_per_region:
        message = "The maximum number of security groups has been reached."
        raise AwsError("SecurityGroupLimitExceeded", message)
    tags = requested_tags(call, "security-group")
    max_rules = call.get("MaxRules")
    group = create(region, call["VpcId"], name, description, tags=tags, max_rules=max_rules)
    arn = _arn(region, group)
    return {"GroupId": group.id, "SecurityGroupArn": arn, "Tags": tag_list(group) or None}


@handles("ec2", "DeleteSecurityGroup")
def delete_group(region: Region, call: Call) -> Json:
    if "GroupName" in call.params and "GroupId" not in call.params:
        raise _no_default_vpc()
    group = lookup.own_group(region, call["GroupId"])
    if group.name == "default":
        message = f'the specified group: "{group.id}" name: "default" cannot be deleted by a user'
        raise AwsError("CannotDelete", message)
    # A rule across a peering does not hold the group: it goes stale.
    naming = lookup.rules_naming(region, group.id)
    if (
        any(rule.group_id != group.id and not rule.peering for rule in naming)
        or region[Eni].linked(group.id)
        or region[Endpoint].linked(group.id)
        or region[Association].linked(group.id)
    ):
        raise AwsError("DependencyViolation", f"resource {group.id} has a dependent object")
    remove(region, group)
    return {"Return": True, "GroupId": group.id}


def _rules(region: Region, group: Group, egress: bool) -> list[Rule]:
    return [rule for rule in region[Rule].linked(group.id) if rule.permission.egress == egress]


def _render(region: Region, group: Group) -> Json:
    return {
        "GroupId": group.id,
        "GroupName": group.name,
        "Description": group.description,
        "OwnerId": group.owner,
        "VpcId": group.vpc_id,
        "SecurityGroupArn": _arn(region, group),
        "MaxRules": group.max_rules,
        "IpPermissions": permissions.bundled(_rules(region, group, egress=False)),
        "IpPermissionsEgress": permissions.bundled(_rules(region, group, egress=True)),
        "Tags": tag_list(group) or None,
    }


@handles("ec2", "DescribeSecurityGroups")
def describe_groups(region: Region, call: Call) -> Json:
    if call.get("GroupNames"):
        raise _no_default_vpc()
    for id in call.get("GroupIds", []):
        lookup.group(region, id)

    def peers(egress: bool, kind: str, group: Group) -> list[str]:
        allowed = (rule.permission for rule in _rules(region, group, egress))
        return [permission.peer for permission in allowed if permission.peer_kind == kind]

    def naming(peer: str) -> list[Group]:
        return [region[Group][rule.group_id] for rule in lookup.rules_naming(region, peer)]

    peer_filters = {"group-id": "sg", "cidr": "ipv4", "ipv6-cidr": "ipv6", "prefix-list-id": "pl"}
    filters: Filters[Group] = {
        **TAG_FILTERS,
        "group-id": lambda group: group.id,
        "group-name": lambda group: group.name,
        "description": lambda group: group.description,
        "owner-id": lambda group: group.owner,
        "vpc-id": lambda group: group.vpc_id,
        **{
            f"{prefix}ip-permission.{name}": partial(peers, bool(prefix), kind)
            for prefix in ("", "egress.")
            for name, kind in peer_filters.items()
        },
    }
    return describe(
        region,
        call,
        Group,
        key="SecurityGroups",
        ids="GroupIds",
        render=partial(_render, region),
        filters=filters,
        indexed=("group-id", "group-name", "vpc-id"),
        finders={"ip-permission.group-id": naming, "egress.ip-permission.group-id": naming},
    )


@handles("ec2", "DescribeSecurityGroupReferences")
def describe_references(region: Region, call: Call) -> Json:
    references = []
    for group in [lookup.group(region, id) for id in call["GroupId"]]:
        for peering in region[Peering].linked(group.vpc_id):
            [(vpc_id, account)] = [p for p in peering.accounts.items() if p[0] != group.vpc_id]
            naming = lookup.rules_naming(region.world.region(account, region.name), group.id)
            if any(rule.peering == peering.id for rule in naming):
                via = "VpcPeeringConnectionId" if peering.id[:3] == "pcx" else "TransitGatewayId"
                reference = {"GroupId": group.id, "ReferencingVpcId": vpc_id, via: peering.id}
                references.append(reference)
    return {"SecurityGroupReferenceSet": references}


@handles("ec2", "DescribeStaleSecurityGroups")
def describe_stale(region: Region, call: Call) -> Json:
    def stale(group: Group, egress: bool) -> list[Json]:
        def peer_exists(rule: Rule) -> bool:
            theirs = region.world.region(rule.peer_owner or "", region.name)
            return not rule.peering_deleted and rule.permission.peer in theirs[Group]

        across = (rule for rule in _rules(region, group, egress) if rule.peering)
        bundles = permissions.bundled(rule for rule in across if not peer_exists(rule))
        return [{key: value for key, value in it.items() if value != []} for it in bundles]

    found = [
        {
            "GroupId": group.id,
            "StaleIpPermissions": stale(group, False),
            "StaleIpPermissionsEgress": stale(group, True),
        }
        for group in region[Group].linked(call["VpcId"])
        if stale(group, False) or stale(group, True)
    ]
    return {"StaleSecurityGroupSet": found}
