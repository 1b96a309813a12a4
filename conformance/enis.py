"""How ENIs look, by which their holders are told apart, and how their groups can be changed."""

from functools import partial

import jmespath

from conformance.assumption import ACCEPTED, Broken, Topic, answer, expect
from conformance.scratch import Json, Scratch

TOPIC = Topic("enis")

DEFAULT_QUOTA, HIGHEST_QUOTA = 5, 16


def _looks_like(s: Scratch, eni: str, fields: Json) -> None:
    def read() -> Json:
        described = s.describe_eni(eni)
        return {path: jmespath.search(path, described) for path in fields}

    s.wait.until("the ENI", read, fields)


def _is_refused(s: Scratch, eni: str, code: str) -> None:
    """Any code will do, since sg-unblocker never makes such a call."""
    if code == ACCEPTED:
        raise Broken(f"AWS accepted the call, and the ENI has {sorted(s.groups_of(eni))}")


@TOPIC.assumes("A detached ENI is available, of the type interface, and not requester-managed")
def _detached(s: Scratch) -> None:
    fields = {"Status": "available", "InterfaceType": "interface", "RequesterManaged": False}
    _looks_like(s, s.eni(s.group()), fields | {"Attachment": None, "OwnerId": s.account})


@TOPIC.assumes("A stopped instance's ENI is in use, and names the instance and its account")
def _of_instance(s: Scratch) -> None:
    fields = {
        "Status": "in-use",
        "InterfaceType": "interface",
        "RequesterManaged": False,
        "Attachment.InstanceId": s.instance["InstanceId"],
        "Attachment.InstanceOwnerId": s.account,
        "Attachment.DeviceIndex": 0,
    }
    _looks_like(s, s.instance_eni, fields)


@TOPIC.assumes("An endpoint's ENI is of the type vpc_endpoint, and its description has the id")
def _of_endpoint(s: Scratch) -> None:
    fields = {
        "Status": "in-use",
        "InterfaceType": "vpc_endpoint",
        "RequesterManaged": True,
        "Description": f"VPC Endpoint Interface {s.endpoint}",
        "Attachment.InstanceId": None,
    }
    _looks_like(s, s.endpoint_eni, fields)


@TOPIC.assumes("The group-id filter finds just the ENIs that have a group, among others or alone")
def _filter(s: Scratch) -> None:
    group, other = s.group(), s.group()
    wanted = {s.eni(group), s.eni(other, group)}
    s.eni(other)

    def found() -> set[str]:
        path = "NetworkInterfaces[].NetworkInterfaceId"
        return set(s.find("network_interfaces", path, "group-id", group))

    s.wait.until("the listing", found, wanted)


@TOPIC.assumes("An ENI takes five groups or more, and one call swaps a group at its limit")
def _limit(s: Scratch) -> None:
    groups = [s.group() for _ in range(DEFAULT_QUOTA)]
    eni = s.eni(groups[0])
    modify = partial(answer, s.ec2.modify_network_interface_attribute, NetworkInterfaceId=eni)
    expect("five groups", modify(Groups=groups), ACCEPTED)
    code = ACCEPTED
    while code == ACCEPTED and len(groups) <= HIGHEST_QUOTA:
        groups.append(s.group())
        code = modify(Groups=groups)
    expect("one group too many", code, "SecurityGroupsPerInterfaceLimitExceeded")
    s.set_groups(eni, *groups[1:])


@TOPIC.assumes("An ENI cannot be left without a group")
def _no_group(s: Scratch) -> None:
    eni = s.eni(s.group())
    modify = s.ec2.modify_network_interface_attribute
    _is_refused(s, eni, answer(modify, NetworkInterfaceId=eni, Groups=[]))


@TOPIC.assumes("An endpoint's ENI cannot be changed directly")
def _managed(s: Scratch) -> None:
    eni, modify = s.endpoint_eni, s.ec2.modify_network_interface_attribute
    _is_refused(s, eni, answer(modify, NetworkInterfaceId=eni, Groups=[s.group()]))


@TOPIC.assumes("An endpoint with five groups swaps one in a single call, and its ENI follows")
def _endpoint_swap(s: Scratch) -> None:
    groups = [s.group() for _ in range(DEFAULT_QUOTA + 1)]
    s.set_endpoint_groups(*groups[:-1])
    s.set_endpoint_groups(*groups[1:])


@TOPIC.assumes("Deleting an attached ENI gives InvalidNetworkInterface.InUse")
def _delete_attached(s: Scratch) -> None:
    code = answer(s.ec2.delete_network_interface, NetworkInterfaceId=s.instance_eni)
    expect("the delete", code, "InvalidNetworkInterface.InUse")


@TOPIC.assumes("Deleting a deleted ENI gives InvalidNetworkInterfaceID.NotFound")
def _delete_again(s: Scratch) -> None:
    delete = partial(answer, s.ec2.delete_network_interface, NetworkInterfaceId=s.eni(s.group()))
    expect("the first delete", delete(), ACCEPTED)
    s.wait.until("the second delete", delete, "InvalidNetworkInterfaceID.NotFound")
