"""Finding groups, and deciding which of them a VPC may use."""

import re
from collections.abc import Iterable

from sg_unblocker.sandbox.calls import AwsError, Json
from sg_unblocker.sandbox.ec2.records import Association, Group, Rule
from sg_unblocker.sandbox.world import Region

_GROUP_ID = re.compile(r"sg-([0-9a-f]{8}|[0-9a-f]{17})")


def group(region: Region, id: str) -> Group:
    if not _GROUP_ID.fullmatch(id):
        raise AwsError("InvalidGroupId.Malformed", f'Invalid id: "{id}" (expecting "sg-...")')
    if id not in region[Group]:
        raise AwsError("InvalidGroup.NotFound", f"The security group '{id}' does not exist")
    return region[Group][id]


def own_group(region: Region, id: str) -> Group:
    """A group that the caller may change: a shared VPC also shows other accounts' groups."""
    found = group(region, id)
    if found.owner != region.account:
        raise AwsError("UnauthorizedOperation", f"{id} belongs to account {found.owner}", 403)
    return found


def group_named(region: Region, vpc_id: str, name: str) -> Group | None:
    return next(iter(region[Group].linked(f"{vpc_id}/{name.lower()}")), None)


def default_group(region: Region, vpc_id: str) -> str:
    return region[Group].linked(f"{vpc_id}/default")[0].id


def rules_naming(region: Region, peer: str) -> list[Rule]:
    return region[Rule].linked(f"peer/{peer}")


def usable_in(region: Region, group: Group, vpc_id: str) -> bool:
    association = region[Association].get(f"{group.id}/{vpc_id}")
    return group.vpc_id == vpc_id or (association is not None and association.state == "associated")


def different_networks() -> AwsError:
    message = "You have specified two resources that belong to different networks."
    return AwsError("InvalidGroup.NotFound", message)


def attachable(region: Region, vpc_id: str, ids: Iterable[str]) -> frozenset[str]:
    """The groups, if an ENI in that VPC may carry them."""
    groups = frozenset(ids)
    if not groups:
        raise AwsError("InvalidParameterValue", "At least one security group is required")
    for id in sorted(groups):
        if not usable_in(region, group(region, id), vpc_id):
            raise different_networks()
    if len(groups) > region.world.quotas.groups_per_eni:
        message = "The maximum number of security groups per interface has been reached."
        raise AwsError("SecurityGroupsPerInterfaceLimitExceeded", message)
    return groups


def group_list(region: Region, ids: Iterable[str]) -> list[Json]:
    found = ((id, region[Group].get(id)) for id in sorted(ids))
    return [{"GroupId": id, "GroupName": group and group.name} for id, group in found]
