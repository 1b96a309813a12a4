"""Launch templates. A version cannot be edited, so a copy with other groups takes its place.

Each place that picks a version is one holder: `$Latest`, `$Default`, and each Auto Scaling group
that pins a number. A version that has groups on several interfaces makes one holder for each.

Every new version becomes `$Latest`. So after a copy of an older version, the real latest is copied
again. The first copy says in its description which that was, in case we are interrupted between.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from sg_unblocker.aws import ec2
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.errors import understood
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import at_least_one, unless_gone
from sg_unblocker.model.holder import LATEST_VERSION, Holder, HolderState, Rollout
from sg_unblocker.model.tags import Tags

TEMPLATE, ASG = "launch-template", "auto-scaling-group"
DEFAULT_VERSION = "$Default"
# The call that gives each kind of holder another version.
POINTING_CALLS = {
    TEMPLATE: ("ec2", "ModifyLaunchTemplate"),
    ASG: ("autoscaling", "UpdateAutoScalingGroup"),
}

OLDER_COPY = "Copy of version {source} by sg-unblocker. The latest version was {latest}."
WAS_LATEST = re.compile(r"by sg-unblocker\. The latest version was (\d+)\.$")

# These services keep a copy of their own, and would overwrite our edit or ignore it.
OWNER_TAGS = {"eks:nodegroup-name": "EKS", "AWSBatchServiceTag": "AWS Batch"}

ACTIONS = (
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:UpdateAutoScalingGroup",
    "ec2:CreateLaunchTemplateVersion",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:DescribeLaunchTemplates",
    "ec2:ModifyLaunchTemplate",
    # Auto Scaling checks that the caller could launch from the new version.
    "ec2:RunInstances",
    "iam:PassRole",
)


@dataclass(frozen=True)
class Template:
    """Its versions have user data, which may hold secrets, so none of this is ever stored."""

    record: Json
    versions: Mapping[int, Json]
    asgs: Sequence[Json]

    @property
    def id(self) -> str:
        return str(self.record["LaunchTemplateId"])

    @property
    def latest(self) -> int:
        """The number of the version that `$Latest` is meant to be."""
        newest = max(self.versions)
        was = WAS_LATEST.search(self.versions[newest].get("VersionDescription", ""))
        return int(was[1]) if was and int(was[1]) in self.versions else newest

    @property
    def displaced(self) -> bool:
        return self.latest != max(self.versions)

    def holders(self) -> Iterator[Holder]:
        name, default = self.record["LaunchTemplateName"], self.record["DefaultVersionNumber"]
        for label, number in (LATEST_VERSION, self.latest), (DEFAULT_VERSION, default):
            # The edit changes what these asgs launch, so a tag that protects one of them counts.
            following = (asg for asg, _, version in self._users() if version == label)
            theirs = ec2.tags_of([tag for asg in following for tag in asg.get("Tags", ())])
            own = self._holders(TEMPLATE, f"{self.id}/{label}", name, number, label, self.record)
            yield from (replace(holder, tags={**theirs, **holder.tags}) for holder in own)
        for asg, place, version in self._users():
            if version.isdigit() and int(version) in self.versions:
                holder_id, about = (
                    asg["AutoScalingGroupName"] + place,
                    f"{name} version {version}",
                )
                yield from self._holders(ASG, holder_id, about, int(version), place, asg)

    def _users(self) -> Iterator[tuple[Json, str, str]]:
        """Each Auto Scaling group that names the template: where it does, and which version."""
        names = (self.id, self.record["LaunchTemplateName"])
        for asg in self.asgs:
            for place, pin in _pins(asg).items():
                if pin.get("LaunchTemplateId", pin.get("LaunchTemplateName")) in names:
                    yield asg, place, pin.get("Version", DEFAULT_VERSION)

    def _holders(
        self, kind: str, holder_id: str, name: str, number: int, pin: str, owner: Json
    ) -> Iterator[Holder]:
        tags = {**ec2.tags_of(self.record.get("Tags")), **ec2.tags_of(owner.get("Tags"))}
        asg = owner.get("AutoScalingGroupName", "")
        settings = {"template": self.id, "version": number, "latest": self.latest, "pin": pin}
        lists = _group_lists(self.versions[number]["LaunchTemplateData"])
        for interface, groups in lists.items():
            beside = [sorted(it) for place, it in lists.items() if place != interface]
            holder = Holder(
                kind=kind,
                id=holder_id + interface,
                vpc_id="",
                groups=tuple(groups),
                name=name,
                aliases=(self.id, asg or name),
                tags=tags,
                rollout=Rollout.NEW_VERSION,
                settings={**settings, "interface": interface, "asg": asg, "beside": beside},
            )
            if service := _managing_service(self.record, tags) or _managing_service(owner, tags):
                reason, way_out = f"{service} manages it", f"change its groups through {service}"
                holder = replace(holder, state=HolderState.FIXED, reason=reason, way_out=way_out)
            yield holder

    def holder(self, known: Holder) -> Holder | None:
        same = (it for it in self.holders() if it.key == known.key)
        return next((replace(it, vpc_id=known.vpc_id) for it in same), None)

    def versions_like(self, holder: Holder, groups: Sequence[str]) -> list[int]:
        """Those that are the holder's version with these groups, and differ in nothing else."""
        wanted = _comparable(self._data(holder, groups))
        data = {number: it["LaunchTemplateData"] for number, it in self.versions.items()}
        return [number for number in sorted(data) if _comparable(data[number]) == wanted]

    def copy(self, holder: Holder, groups: Sequence[str]) -> Call:
        source = holder.settings["version"]
        description = OLDER_COPY.format(source=source, latest=self.latest)
        latest = holder.settings["pin"] == LATEST_VERSION
        return self._create(source, self._data(holder, groups), None if latest else description)

    def copy_of_latest(self) -> Call:
        return self._create(self.latest, self.versions[self.latest]["LaunchTemplateData"], None)

    def point(self, holder: Holder, number: int) -> Call:
        """The call that makes the default, or an Auto Scaling group's pin, this version."""
        if holder.kind == TEMPLATE:
            params = {"LaunchTemplateId": self.id, "DefaultVersion": str(number)}
            return Call(*POINTING_CALLS[TEMPLATE], params)
        name = holder.settings["asg"]
        asg = deepcopy(next(it for it in self.asgs if it["AutoScalingGroupName"] == name))
        pins = _pins(asg)
        pins[holder.settings["pin"]]["Version"] = str(number)
        # The answer has both the id and the name of each template, and the call takes only one.
        for pin in pins.values():
            if "LaunchTemplateId" in pin:
                pin.pop("LaunchTemplateName", None)
        part = "MixedInstancesPolicy" if holder.settings["pin"] else "LaunchTemplate"
        params = {"AutoScalingGroupName": name, part: asg[part]}
        return Call(*POINTING_CALLS[ASG], params)

    def _data(self, holder: Holder, groups: Sequence[str]) -> Json:
        data: Json = deepcopy(self.versions[holder.settings["version"]]["LaunchTemplateData"])
        _group_lists(data)[holder.settings["interface"]][:] = at_least_one(groups)
        return data

    def _create(self, source: int, data: Json, description: str | None) -> Call:
        # The rest is inherited. Snapshots are not, and a list that is sent replaces the whole list.
        sent = ("SecurityGroupIds", "NetworkInterfaces", "BlockDeviceMappings")
        data = {key: deepcopy(data[key]) for key in sent if data.get(key)}
        for interface in data.get("NetworkInterfaces", ()):
            for address in interface.get("Ipv6Addresses", ()):
                address.pop("IsPrimaryIpv6", None)  # Only answers have this.
        params = {
            "LaunchTemplateId": self.id,
            "SourceVersion": str(source),
            "LaunchTemplateData": data,
        }
        if description := description or self.versions[source].get("VersionDescription"):
            params["VersionDescription"] = description
        return Call("ec2", "CreateLaunchTemplateVersion", params)


@understood("a launch template")
def template(reader: Reader, template_id: str, asgs: Sequence[str] | None) -> Template | None:
    """With the Auto Scaling groups of these names, or with all."""

    def read() -> Template | None:
        records = reader.every(
            "ec2",
            "DescribeLaunchTemplates",
            "LaunchTemplates",
            LaunchTemplateIds=[template_id],
            IncludeManagedResources=True,
        )
        versions = reader.every(
            "ec2",
            "DescribeLaunchTemplateVersions",
            "LaunchTemplateVersions",
            LaunchTemplateId=template_id,
            IncludeManagedResources=True,
        )
        by_number = {version["VersionNumber"]: version for version in versions}
        return Template(records[0], by_number, _asgs(reader, asgs)) if records else None

    return unless_gone(read)


def find(reader: Reader, template_id: str) -> list[Holder]:
    found = template(reader, template_id, None)
    return list(found.holders()) if found else []


def template_of(reader: Reader, holder: Holder) -> Template | None:
    asg = holder.settings["asg"]
    return template(reader, holder.settings["template"], [asg] if asg else [])


@understood("a launch template")
def read(reader: Reader, known: Holder) -> Holder | None:
    found = template_of(reader, known)
    return found.holder(known) if found else None


def _asgs(reader: Reader, names: Sequence[str] | None) -> list[Json]:
    if names is not None and not names:
        return []
    named = {"AutoScalingGroupNames": names} if names else {}
    operation = "DescribeAutoScalingGroups"
    return reader.every(
        "autoscaling", operation, "AutoScalingGroups", IncludeInstances=False, **named
    )


def _pins(asg: Json) -> dict[str, Json]:
    """Each place where an Auto Scaling group names a template, by the end of its holder's id."""
    mixed = asg.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    places = {"": asg.get("LaunchTemplate"), "/mixed": mixed.get("LaunchTemplateSpecification")}
    for number, override in enumerate(mixed.get("Overrides", ()), start=1):
        places[f"/override-{number}"] = override.get("LaunchTemplateSpecification")
    return {place: pin for place, pin in places.items() if pin}


def _group_lists(data: Json) -> dict[str, list[str]]:
    """A version's own lists of group ids, by the end of their holders' ids."""
    lists = {"": data.get("SecurityGroupIds")}
    for number, interface in enumerate(data.get("NetworkInterfaces", ())):
        lists[f"/interface-{number}"] = interface.get("Groups")
    return {place: groups for place, groups in lists.items() if groups}


def _comparable(data: Json) -> Json:
    data = deepcopy(data)
    for groups in _group_lists(data).values():
        groups.sort()
    return data


def _managing_service(record: Json, tags: Tags) -> str:
    operator = record.get("Operator", {})
    if operator.get("Managed") or operator.get("Principal"):
        return str(operator.get("Principal") or "an AWS service")
    return next((service for key, service in OWNER_TAGS.items() if key in tags), "")
