"""Launch templates. They name groups without holding them."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.records import LaunchTemplate
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, Paging, describe
from sg_unblocker.sandbox.store import Record
from sg_unblocker.sandbox.world import Region, handles

_ALIASES = {"$Latest", "$Default"}


@dataclass(frozen=True, kw_only=True)
class _Version(Record):
    template: LaunchTemplate
    number: int


def version_of(template: LaunchTemplate, label: str) -> _Version:
    aliases = {"$Latest": len(template.versions), "$Default": template.default}
    number = aliases.get(label, int(label) if label.isdigit() else 0)
    if not 1 <= number <= len(template.versions):
        message = f"Launch template {template.id} has no version {label}"
        raise AwsError("InvalidLaunchTemplateId.VersionNotFound", message)
    return _Version(id=f"{template.id}/{number:06}", template=template, number=number)


def _template(region: Region, call: Call) -> LaunchTemplate:
    if "LaunchTemplateId" in call.params:
        return region[LaunchTemplate][call["LaunchTemplateId"]]
    name = call["LaunchTemplateName"]
    for template in region[LaunchTemplate]:
        if template.name == name:
            return template
    message = f"The launch template '{name}' does not exist"
    raise AwsError("InvalidLaunchTemplateName.NotFoundException", message)


def _inherited(source: Json) -> Json:
    """A new version gets everything from its source but the snapshots."""
    data = deepcopy(source)
    for mapping in data.get("BlockDeviceMappings", ()):
        mapping.get("Ebs", {}).pop("SnapshotId", None)
    return data


def _render(template: LaunchTemplate) -> Json:
    return {
        "LaunchTemplateId": template.id,
        "LaunchTemplateName": template.name,
        "DefaultVersionNumber": template.default,
        "LatestVersionNumber": len(template.versions),
        "Tags": tag_list(template) or None,
        "Operator": {"Managed": True, "Principal": template.operator}
        if template.operator
        else None,
    }


def _render_version(version: _Version) -> Json:
    return {
        "LaunchTemplateId": version.template.id,
        "LaunchTemplateName": version.template.name,
        "VersionNumber": version.number,
        "VersionDescription": version.template.descriptions.get(version.number),
        "DefaultVersion": version.number == version.template.default,
        "LaunchTemplateData": version.template.versions[version.number - 1],
    }


@handles("ec2", "CreateLaunchTemplate")
def create_template(region: Region, call: Call) -> Json:
    name = call["LaunchTemplateName"]
    if any(template.name == name for template in region[LaunchTemplate]):
        message = "Launch template name already in use."
        raise AwsError("InvalidLaunchTemplateName.AlreadyExistsException", message)
    id, tags = region.world.new_id("lt"), requested_tags(call, "launch-template")
    versions, descriptions = (call["LaunchTemplateData"],), {1: call.get("VersionDescription")}
    template = region.put(
        LaunchTemplate(id=id, name=name, versions=versions, descriptions=descriptions, tags=tags)
    )
    return {"LaunchTemplate": _render(template)}


@handles("ec2", "CreateLaunchTemplateVersion")
def create_version(region: Region, call: Call) -> Json:
    template, data = _template(region, call), call["LaunchTemplateData"]
    if template.operator:
        raise AwsError("OperationNotPermitted", f"{template.operator} manages this template")
    token, number = call.get("ClientToken"), len(template.versions) + 1
    if source := call.get("SourceVersion"):
        data = _inherited(template.versions[version_of(template, source).number - 1]) | data
    if token not in template.tokens:
        template = region.update(
            template,
            versions=(*template.versions, data),
            descriptions=template.descriptions | {number: call.get("VersionDescription")},
            tokens=template.tokens | ({token: number} if token else {}),
        )
    version = version_of(template, str(template.tokens.get(token, number)))
    return {"LaunchTemplateVersion": _render_version(version)}


@handles("ec2", "ModifyLaunchTemplate")
def modify_template(region: Region, call: Call) -> Json:
    template = _template(region, call)
    default = version_of(template, call["DefaultVersion"]).number
    return {"LaunchTemplate": _render(region.update(template, default=default))}


@handles("ec2", "DeleteLaunchTemplate")
def delete_template(region: Region, call: Call) -> Json:
    template = _template(region, call)
    region.remove(template)
    return {"LaunchTemplate": _render(template)}


@handles("ec2", "DescribeLaunchTemplates")
def describe_templates(region: Region, call: Call) -> Json:
    names = call.get("LaunchTemplateNames")
    return describe(
        region,
        call,
        LaunchTemplate,
        key="LaunchTemplates",
        ids="LaunchTemplateIds",
        render=_render,
        filters={**TAG_FILTERS, "launch-template-name": lambda template: template.name},
        visible=lambda template: not names or template.name in names,
    )


@handles("ec2", "DescribeLaunchTemplateVersions")
def describe_versions(region: Region, call: Call) -> Json:
    labels = call.get("Versions", [])
    templates: Iterable[LaunchTemplate] = region[LaunchTemplate]
    if call.params.keys() & {"LaunchTemplateId", "LaunchTemplateName"}:
        template = _template(region, call)
        templates = [template]
        labels = labels or [str(n + 1) for n in range(len(template.versions))]
    elif not labels or not _ALIASES.issuperset(labels):
        message = "Without a template id or name, the versions must be $Latest, $Default or both"
        raise AwsError("MissingParameter", message)
    versions = (version_of(template, label) for template in templates for label in labels)
    distinct = {version.id: version for version in versions}.values()
    paging = Paging(least=1, most=200, default=200)
    return paging.page(region, call, "LaunchTemplateVersions", distinct, _render_version)
