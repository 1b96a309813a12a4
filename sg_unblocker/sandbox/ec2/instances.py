"""Instances. Their addresses and groups are read from their ENIs, so the two always agree."""

from functools import partial

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2 import interfaces, lookup
from sg_unblocker.sandbox.ec2.records import Eni, Instance, Subnet
from sg_unblocker.sandbox.ec2.tags import requested_tags, tag_list
from sg_unblocker.sandbox.listing import TAG_FILTERS, describe
from sg_unblocker.sandbox.world import Region, handles

_STATE_CODES = {"running": 16, "shutting-down": 32, "terminated": 48, "stopped": 80}
_ATTRIBUTES = {
    "DisableApiStop": False,
    "DisableApiTermination": False,
    "InstanceInitiatedShutdownBehavior": "stop",
    "UserData": None,
}


def enis(region: Region, instance_id: str) -> list[Eni]:
    """The primary one first. A terminated instance has none."""
    attached = region[Eni].linked(instance_id)
    return sorted(attached, key=lambda eni: eni.attachment.device_index if eni.attachment else 0)


def terminate(region: Region, instance: Instance, delay: float) -> None:
    def finish() -> None:
        region.update(instance, state="terminated")
        for eni in enis(region, instance.id):
            if eni.attachment and eni.attachment.delete_on_termination:
                region.remove(eni)
            else:
                interfaces.detach(region, eni)

    if instance.state != "terminated":
        region.update(instance, state="shutting-down")
        region.world.later(delay, finish)


def _state(name: str) -> Json:
    return {"Name": name, "Code": _STATE_CODES[name]}


def _render(region: Region, instance: Instance) -> Json:
    attached = enis(region, instance.id)
    subnet = region[Subnet].get(instance.subnet_id)
    rendered = {
        "InstanceId": instance.id,
        "ImageId": instance.image,
        "InstanceType": instance.type,
        "State": _state(instance.state),
        "LaunchTime": instance.launched,
        "Placement": {"AvailabilityZone": subnet and subnet.zone, "Tenancy": "default"},
        "Monitoring": {"State": "disabled"},
        "RootDeviceType": "instance-store",
        "BlockDeviceMappings": [],
        "NetworkInterfaces": [interfaces.render_common(region, eni) for eni in attached],
        "SecurityGroups": lookup.group_list(region, attached[0].groups if attached else ()),
        "Operator": {"Managed": bool(instance.operator), "Principal": instance.operator},
        "Tags": tag_list(instance) or None,
    }
    if attached:
        shared = ("VpcId", "SubnetId", "PrivateIpAddress", "SourceDestCheck")
        primary = interfaces.render_common(region, attached[0])
        rendered |= {key: primary[key] for key in shared}
    return rendered


def _reservation(region: Region, *instances: Instance) -> Json:
    return {
        "ReservationId": f"r{instances[0].id[1:]}",
        "OwnerId": region.account,
        "Groups": [],
        "Instances": [_render(region, instance) for instance in instances],
    }


@handles("ec2", "DescribeInstances")
def describe_instances(region: Region, call: Call) -> Json:
    def groups(instance: Instance) -> set[str]:
        return {group for eni in enis(region, instance.id) for group in eni.groups}

    return describe(
        region,
        call,
        Instance,
        key="Reservations",
        ids="InstanceIds",
        render=partial(_reservation, region),
        filters={
            **TAG_FILTERS,
            "instance-id": lambda instance: instance.id,
            "instance-state-name": lambda instance: instance.state,
            "instance.group-id": groups,
            "network-interface.group-id": groups,
            "subnet-id": lambda instance: [eni.subnet_id for eni in enis(region, instance.id)],
            "vpc-id": lambda instance: [eni.vpc_id for eni in enis(region, instance.id)],
        },
        indexed=("instance-id",),
        visible=lambda instance: not instance.operator or call.get("IncludeManagedResources"),
    )


def _launch(region: Region, call: Call) -> Instance:
    id = region.world.new_id("i")
    simple = {"Groups": call.get("SecurityGroupIds"), **call.params}
    for wanted in call.get("NetworkInterfaces") or [simple]:
        existing = wanted.get("NetworkInterfaceId")
        eni = (
            region[Eni][existing] if existing else interfaces.create_requested(region, call, wanted)
        )
        delete = wanted.get("DeleteOnTermination", not existing)
        interfaces.attach(region, eni, id, wanted.get("DeviceIndex", 0), delete)
    instance = Instance(
        id=id,
        subnet_id=enis(region, id)[0].subnet_id,
        launched=region.world.now(),
        image=call.get("ImageId", Instance.image),
        type=call.get("InstanceType", Instance.type),
        attributes={name: call[name] for name in _ATTRIBUTES if name in call.params},
        tags=requested_tags(call, "instance"),
    )
    return region.put(instance)


@handles("ec2", "RunInstances")
def run_instances(region: Region, call: Call) -> Json:
    if call.get("SecurityGroups"):
        message = "The parameter groupName cannot be used with the parameter subnet"
        raise AwsError("InvalidParameterCombination", message)
    return _reservation(region, *(_launch(region, call) for _ in range(call["MaxCount"])))


@handles("ec2", "TerminateInstances", "StopInstances", "StartInstances")
def change_state(region: Region, call: Call) -> Json:
    key, state = {
        "TerminateInstances": ("TerminatingInstances", "shutting-down"),
        "StopInstances": ("StoppingInstances", "stopped"),
        "StartInstances": ("StartingInstances", "running"),
    }[call.action]
    instances = [region[Instance][id] for id in call["InstanceIds"]]
    for instance in instances:
        if state != "shutting-down":
            _check_alive(instance)
            region.update(instance, state=state)
        elif instance.attributes.get("DisableApiTermination"):
            message = f"The instance '{instance.id}' may not be terminated."
            raise AwsError("OperationNotPermitted", message)
    if state == "shutting-down":
        for instance in instances:
            terminate(region, instance, region.world.delays.termination)
    changes = [
        {"InstanceId": i.id, "PreviousState": _state(i.state), "CurrentState": _state(state)}
        for i in instances
    ]
    return {key: changes}


def _check_alive(instance: Instance) -> None:
    if instance.state in ("shutting-down", "terminated"):
        raise AwsError("IncorrectInstanceState", f"'{instance.id}' is {instance.state}")


@handles("ec2", "DescribeInstanceAttribute")
def describe_attribute(region: Region, call: Call) -> Json:
    instance = region[Instance][call["InstanceId"]]
    name = call["Attribute"][0].upper() + call["Attribute"][1:]
    if name == "GroupSet":
        return {"InstanceId": instance.id, "Groups": _render(region, instance)["SecurityGroups"]}
    if name not in _ATTRIBUTES:
        raise AwsError("InvalidParameterValue", f"The sandbox has no attribute {name}")
    return {"InstanceId": instance.id, name: {"Value": (_ATTRIBUTES | instance.attributes)[name]}}


@handles("ec2", "ModifyInstanceAttribute")
def modify_attribute(region: Region, call: Call) -> Json:
    instance = region[Instance][call["InstanceId"]]
    _check_alive(instance)
    primary, *others = enis(region, instance.id)
    match sorted(call.params.keys() - {"InstanceId", "DryRun"}):
        case ["Groups"] if others:
            message = f"There are multiple interfaces attached to instance '{instance.id}'."
            raise AwsError("InvalidInstanceID", message)
        case ["Groups"]:
            interfaces.set_groups(region, primary, call["Groups"])
        case ["SourceDestCheck"]:
            region.update(primary, source_dest_check=call["SourceDestCheck"]["Value"])
        case [name] if name in _ATTRIBUTES and name != "UserData":
            region.update(instance, attributes=instance.attributes | {name: call[name]["Value"]})
        case _:
            raise AwsError("InvalidParameterCombination", "Specify one attribute the sandbox has.")
    return {}


# Terraform asks for these two before and after a launch. Every image and type exists.


@handles("ec2", "DescribeImages")
def describe_images(region: Region, call: Call) -> Json:
    image = {"State": "available", "RootDeviceType": "instance-store"}
    return {"Images": [{"ImageId": id, **image} for id in call.get("ImageIds", [])]}


@handles("ec2", "DescribeInstanceTypes")
def describe_types(region: Region, call: Call) -> Json:
    names = call.get("InstanceTypes", [])
    types = [{"InstanceType": name, "BurstablePerformanceSupported": False} for name in names]
    return {"InstanceTypes": types}
