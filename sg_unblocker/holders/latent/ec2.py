"""What launches instances, and rules in other VPCs."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import jmespath

from sg_unblocker.aws.batching import chunks, in_parallel
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import unless_gone
from sg_unblocker.holders.latent.source import Naming, Search, Source
from sg_unblocker.model.holder import PEERED_VPC, Reference

GROUPS_PER_CALL = 200

# Leaves out the user data, which is large and may hold secrets.
VERSIONS = (
    "LaunchTemplateVersions[].{id: LaunchTemplateId, name: LaunchTemplateName,"
    " number: VersionNumber, groups: LaunchTemplateData.[SecurityGroupIds, SecurityGroups,"
    " NetworkInterfaces[].Groups[]][]}"
)
TEMPLATES_IN_USE = (
    "[LaunchTemplate, MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification,"
    " MixedInstancesPolicy.LaunchTemplate.Overrides[].LaunchTemplateSpecification][]"
)


def _versions(reader: Reader, **params: object) -> list[Json]:
    operation = "DescribeLaunchTemplateVersions"
    return reader.every("ec2", operation, VERSIONS, IncludeManagedResources=True, **params)


def _reference(version: Json, fleets: Iterable[str] = ()) -> Naming:
    pinned_by = tuple(Reference("auto-scaling-group", fleet) for fleet in dict.fromkeys(fleets))
    groups, number = version["groups"] or (), str(version["number"])
    return Naming(version["id"], groups, number, version["name"], pinned_by)


def _pins(reader: Reader) -> dict[tuple[str, str, str], list[str]]:
    """The Auto Scaling groups that pin each numbered version, by how they name its template."""
    pins: dict[tuple[str, str, str], list[str]] = {}
    fleets = reader.every(
        "autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroups", IncludeInstances=False
    )
    for fleet in fleets:
        for template in jmespath.search(TEMPLATES_IN_USE, fleet):
            if template.get("Version", "").isdigit():
                by = "LaunchTemplateId" if "LaunchTemplateId" in template else "LaunchTemplateName"
                pin = (by, template[by], template["Version"])
                pins.setdefault(pin, []).append(fleet["AutoScalingGroupName"])
    return pins


def _launch_templates(search: Search) -> Iterator[Naming]:
    reader = search.reader
    with ThreadPoolExecutor(1) as pool:
        pins = pool.submit(_pins, reader)
        current = _versions(reader, Versions=["$Latest", "$Default"])
    yield from map(_reference, current)

    seen = {(version[key], str(version["number"])) for version in current for key in ("id", "name")}
    older = {pin: fleets for pin, fleets in pins.result().items() if pin[1:] not in seen}

    def pinned(pin: tuple[str, str, str]) -> list[Naming]:
        by, template, number = pin
        found = unless_gone(lambda: _versions(reader, Versions=[number], **{by: template})) or []
        return [_reference(one, older[pin]) for one in found]

    for references in in_parallel(pinned, older):
        yield from references


def _launch_configurations(search: Search) -> list[Naming]:
    path = "LaunchConfigurations[?SecurityGroups].[LaunchConfigurationName, SecurityGroups]"
    return [
        Naming(*it)
        for it in search.reader.every("autoscaling", "DescribeLaunchConfigurations", path)
    ]


def _references_to(reader: Reader, group_ids: Sequence[str]) -> list[Json]:
    try:
        answer = reader.get("ec2", "DescribeSecurityGroupReferences", GroupId=list(group_ids))
    except AwsError as error:
        if not error.not_found:
            raise
        # One group that has been deleted meanwhile fails the whole call.
        halves = chunks(group_ids, (len(group_ids) + 1) // 2) if len(group_ids) > 1 else ()
        return [item for half in halves for item in _references_to(reader, half)]
    return list(answer.get("SecurityGroupReferenceSet", ()))


def _peered_vpcs(search: Search) -> Iterator[Naming]:
    reader = search.reader
    # Only a group's owner may ask.
    own = (group.id for group in search.groups if group.owner == reader.target.account)
    for items in in_parallel(lambda ids: _references_to(reader, ids), chunks(own, GROUPS_PER_CALL)):
        for item in items:
            link = item.get("VpcPeeringConnectionId") or item.get("TransitGatewayId")
            vpc_id = item.get("ReferencingVpcId", "a VPC")
            yield Naming(vpc_id, [item["GroupId"]], name=f"through {link}")


LAUNCH_TEMPLATES = Source(
    name="launch-template",
    covers="The latest and default versions, and any that an Auto Scaling group pins",
    references=_launch_templates,
    breaks="launching an instance from it fails",
    way_out="publish a version without the group, make it the default, and move what pins this one",
    actions=("ec2:DescribeLaunchTemplateVersions", "autoscaling:DescribeAutoScalingGroups"),
)

LAUNCH_CONFIGURATIONS = Source(
    name="launch-configuration",
    covers="Auto Scaling launch configurations",
    references=_launch_configurations,
    breaks="scaling out and replacing instances fail",
    way_out="move its Auto Scaling groups to a launch template, and delete it",
    actions=("autoscaling:DescribeLaunchConfigurations",),
)

PEERED_VPCS = Source(
    name=PEERED_VPC,
    covers="Rules in a VPC across a peering connection or a transit gateway",
    references=_peered_vpcs,
    breaks="a rule in that VPC goes stale, and the traffic that it allowed stops",
    way_out="have that VPC's owner remove or repoint the rule",
    actions=("ec2:DescribeSecurityGroupReferences",),
)
