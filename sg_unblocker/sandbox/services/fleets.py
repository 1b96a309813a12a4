"""Auto Scaling groups: the edit of their pins, and the instances that they launch."""

from collections.abc import Iterator
from copy import deepcopy

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.records import LaunchTemplate
from sg_unblocker.sandbox.ec2.templates import version_of
from sg_unblocker.sandbox.network import Network, builder
from sg_unblocker.sandbox.services.referrers import Referrer
from sg_unblocker.sandbox.world import Region, handles


def _pins(settings: Json) -> Iterator[Json]:
    mixed = settings.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    parts = (mixed, *mixed.get("Overrides", ()))
    pins = (
        settings.get("LaunchTemplate"),
        *(it.get("LaunchTemplateSpecification") for it in parts),
    )
    return filter(None, pins)


@builder
def scale_out(net: Network, name: str) -> str:
    """Launches one instance from the first template that the Auto Scaling group names."""
    pin = next(_pins(net.store[Referrer][f"auto-scaling-group/{name}"].settings))
    template = net.store[LaunchTemplate][pin["LaunchTemplateId"]]
    number = version_of(template, pin["Version"]).number
    data = template.versions[number - 1]
    tags = {
        "aws:autoscaling:groupName": name,
        "aws:ec2launchtemplate:id": template.id,
        "aws:ec2launchtemplate:version": str(number),
    }
    return net.instance(
        data.get("SecurityGroupIds") or data["NetworkInterfaces"][0]["Groups"], tags
    )


@handles("autoscaling", "UpdateAutoScalingGroup")
def update_fleet(region: Region, call: Call) -> Json:
    """A policy that is sent replaces the whole policy."""
    sent = deepcopy(call.params)
    fleet = region[Referrer][f"auto-scaling-group/{sent.pop('AutoScalingGroupName')}"]
    for pin in _pins(sent):
        if "LaunchTemplateName" in pin and "LaunchTemplateId" in pin:
            raise AwsError("ValidationError", "Give either the template's id or its name.")
        template = region[LaunchTemplate][pin["LaunchTemplateId"]]
        version_of(template, pin.get("Version", "$Default"))
        pin["LaunchTemplateName"] = template.name
    region.update(fleet, settings=fleet.settings | sent)
    return {}
