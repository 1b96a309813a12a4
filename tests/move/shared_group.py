"""A production group that many things share, and a judge of their traffic."""

from sg_unblocker.sandbox import services
from sg_unblocker.sandbox.ec2.records import LaunchTemplate
from sg_unblocker.sandbox.services import tasks

DISKS = [{"DeviceName": "/dev/xvda", "Ebs": {"SnapshotId": "snap-0123", "VolumeSize": 30}}]


def template(aws, name, *versions):
    """Each version is the data that it has besides an image, user data and a snapshot."""
    ec2 = aws.client("ec2")
    for number, own in enumerate(versions, start=1):
        data = {
            "ImageId": f"ami-{number}",
            "UserData": "aHVudGVyMg==",
            "BlockDeviceMappings": DISKS,
        }
        create = ec2.create_launch_template_version if number > 1 else ec2.create_launch_template
        create(
            LaunchTemplateName=name, VersionDescription=f"v{number}", LaunchTemplateData=data | own
        )
    (made,) = ec2.describe_launch_templates(LaunchTemplateNames=[name])["LaunchTemplates"]
    return made["LaunchTemplateId"]


def in_use(aws, net, template_id):
    """The data of the latest and the default version, and of each that a fleet pins."""
    record, found = net.store[LaunchTemplate][template_id], {}
    found["latest"] = record.versions[-1] | {
        "description": record.descriptions[len(record.versions)]
    }
    found["default"] = record.versions[record.default - 1]
    for fleet in aws.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]:
        policy = fleet.get("MixedInstancesPolicy")
        override = policy and policy["LaunchTemplate"]["Overrides"][0]
        pin = override["LaunchTemplateSpecification"] if policy else fleet["LaunchTemplate"]
        if pin["Version"].isdigit():
            version = record.versions[int(pin.pop("Version")) - 1]
            found[fleet["AutoScalingGroupName"]] = {**fleet, **version}
    return found


def with_ids(value, ids):
    if isinstance(value, dict):
        return {key: with_ids(item, ids) for key, item in value.items()}
    if isinstance(value, list):
        return [with_ids(item, ids) for item in value]
    return ids.get(value, value) if isinstance(value, str) else value


class SharedGroup:
    """`app` admits itself and the office, and `db` admits it. Both rules' ports must stay open."""

    def __init__(self, aws, *, published=True):
        self.aws, net = aws, aws.network()
        self.net, self.app, db = net, net.group("app", {"team": "a"}), net.group("db")
        app = self.app
        net.allow(app, app, 7000)
        net.allow(app, "192.0.2.0/24", 443, description="office", tags={"ticket": "7"})
        net.allow(db, app, 5432)
        self.database, self.instance = net.instance([db]), net.instance([app])
        services.create(net, "load-balancer", "front", [app])
        services.create(net, "rds-instance", "orders", [app])
        net.function("api", [app])
        if published:
            net.publish("api", "live")
        self.service = tasks.ecs_service(net, "prod/web", [app])
        interface = {"DeviceIndex": 0, "Groups": [app], "AssociatePublicIpAddress": False}
        versions = {"SecurityGroupIds": [app]}, {"NetworkInterfaces": [interface]}
        self.template = template(aws, "web", versions[0], versions[1], versions[0])
        services.auto_scaling_group(net, "pinned", self.template, 2, override=True)
        services.auto_scaling_group(net, "following", self.template, "$Latest")
        services.fleets.scale_out(net, "pinned")
        aws.after_call(lambda call: call.write and self.assert_traffic())

    def members(self):
        return set(self.aws.hosts()) - {self.database}

    def assert_traffic(self):
        """Tasks and instances come and go, so this asks of whatever is there now."""
        members = self.members()
        wanted = {(one, other, 7000) for one in members for other in members - {one}}
        wanted |= {(it, self.database, 5432) for it in members}
        wanted |= {("192.0.2.255", it, 443) for it in members}
        flows = {(it.source, it.destination, it.port) for it in self.aws.flows()}
        inbound = {flow for flow in flows if flow[1] in self.aws.hosts()}
        assert inbound == wanted
