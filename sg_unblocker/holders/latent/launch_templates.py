"""The versions of launch templates from which instances can still be launched."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import jmespath

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import unless_gone
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.holders.reads import Naming
from sg_unblocker.model.holder import Reference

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


def _reference(version: Json, asgs: Iterable[str] = ()) -> Naming:
    pinned_by = tuple(Reference("auto-scaling-group", asg) for asg in dict.fromkeys(asgs))
    groups, number = version["groups"] or (), str(version["number"])
    return Naming(version["id"], groups, number, version["name"], pinned_by)


def _pins(reader: Reader) -> dict[tuple[str, str, str], list[str]]:
    """The Auto Scaling groups that pin each numbered version, by how they name its template."""
    pins: dict[tuple[str, str, str], list[str]] = {}
    asgs = reader.every(
        "autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroups", IncludeInstances=False
    )
    for asg in asgs:
        for template in jmespath.search(TEMPLATES_IN_USE, asg):
            if template.get("Version", "").isdigit():
                by = "LaunchTemplateId" if "LaunchTemplateId" in template else "LaunchTemplateName"
                pin = (by, template[by], template["Version"])
                pins.setdefault(pin, []).append(asg["AutoScalingGroupName"])
    return pins


def _launch_templates(search: Search) -> Iterator[Naming]:
    reader = search.reader
    with ThreadPoolExecutor(1) as pool:
        pins = pool.submit(_pins, reader)
        current = _versions(reader, Versions=["$Latest", "$Default"])
    yield from map(_reference, current)

    seen = {(version[key], str(version["number"])) for version in current for key in ("id", "name")}
    older = {pin: asgs for pin, asgs in pins.result().items() if pin[1:] not in seen}

    def pinned(pin: tuple[str, str, str]) -> list[Naming]:
        by, template, number = pin
        found = unless_gone(lambda: _versions(reader, Versions=[number], **{by: template})) or []
        return [_reference(one, older[pin]) for one in found]

    for references in in_parallel(pinned, older):
        yield from references


LAUNCH_TEMPLATES = Source(
    name="launch-template",
    covers="The latest and default versions, and any that an Auto Scaling group pins",
    references=_launch_templates,
    breaks="launching an instance from it fails",
    way_out="give it another group with `sg-unblocker move`, or publish a version without this one "
    "and make the default and each pin use that",
    actions=("ec2:DescribeLaunchTemplateVersions", "autoscaling:DescribeAutoScalingGroups"),
)
