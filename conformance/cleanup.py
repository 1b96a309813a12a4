"""Removes a run's VPCs with all that is in them, and its launch template.

It goes by what AWS lists, so it also finds what sg-unblocker made and what a lost reply hid. The
run exists to doubt AWS's filters, so each item's own tag or VPC is checked before it is touched.
"""

import time
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from conformance.scratch import TAG, Json, listed, where
from conformance.waiting import SLOW

Call = Callable[[], object]

_GONE = ("terminated", "deleted", "disassociated")


def clean_up(ec2: Any, run_id: str, created: Collection[str], patience: float) -> list[str]:
    """Tries until all is gone or time is up. Returns what is left, and why."""
    left, deleted = set(created), set[str]()
    started = time.monotonic()

    def look() -> None:
        left.update(set(_tagged(ec2, run_id)) - deleted)

    while True:
        errors: list[str] = []
        _try(look, errors)
        # At first, "not found" may only mean that something is too new.
        may_be_gone = time.monotonic() > started + patience
        for id in sorted(left):
            if _remove(ec2, id, may_be_gone, errors):
                deleted.add(id)
        left.difference_update(deleted)
        allowed = patience * (SLOW if left else 1)
        if not (left or errors) or time.monotonic() > started + allowed:
            return [*sorted(left), *dict.fromkeys(errors)]
        time.sleep(patience / 12)


def _try(call: Call, errors: list[str]) -> bool:
    """Most errors mean "not yet": something that is being deleted is still in the way."""
    try:
        call()
    except (BotoCoreError, ClientError, LookupError) as error:
        errors.append(str(error))
        return False
    return True


def _tagged(ec2: Any, run_id: str) -> Iterator[str]:
    for kind, path, key in (
        ("vpcs", "Vpcs", "VpcId"),
        ("launch_templates", "LaunchTemplates", "LaunchTemplateId"),
    ):
        for item in listed(ec2, f"describe_{kind}", path, **where(f"tag:{TAG}", run_id)):
            if {"Key": TAG, "Value": run_id} in item.get("Tags", ()):
                yield item[key]


def _remove(ec2: Any, id: str, may_be_gone: bool, errors: list[str]) -> bool:
    met: list[str] = []
    if id.startswith("lt-"):
        delete = partial(ec2.delete_launch_template, LaunchTemplateId=id)
    else:
        for removals in (_users, _links, _rules, _groups, _subnets):
            _try_each(removals(ec2, id), met)
        delete = partial(ec2.delete_vpc, VpcId=id)
    if _try(partial(_unless_gone, delete) if may_be_gone else delete, met):
        return True
    errors += met
    return False


def _try_each(calls: Iterator[Call], errors: list[str]) -> None:
    # The outer try is for the listings, which run as the iterator advances.
    _try(lambda: [_try(call, errors) for call in calls], errors)


def _unless_gone(delete: Call) -> None:
    try:
        delete()
    except ClientError as error:
        if not error.response["Error"]["Code"].endswith(".NotFound"):
            raise


def _inside(ec2: Any, vpc: str, kind: str, path: str) -> list[Json]:
    found = listed(ec2, f"describe_{kind}", path, **where("vpc-id", vpc))
    return [item for item in found if item.get("VpcId") == vpc]


def _users(ec2: Any, vpc: str) -> Iterator[Call]:
    for instance in _inside(ec2, vpc, "instances", "Reservations[].Instances[]"):
        if instance["State"]["Name"] not in _GONE:
            yield partial(ec2.terminate_instances, InstanceIds=[instance["InstanceId"]])
    for endpoint in _inside(ec2, vpc, "vpc_endpoints", "VpcEndpoints"):
        if endpoint["State"].lower() not in (*_GONE, "deleting"):
            yield partial(ec2.delete_vpc_endpoints, VpcEndpointIds=[endpoint["VpcEndpointId"]])
    for eni in _inside(ec2, vpc, "network_interfaces", "NetworkInterfaces"):
        if eni["Status"] == "available":
            yield partial(
                ec2.delete_network_interface, NetworkInterfaceId=eni["NetworkInterfaceId"]
            )


def _links(ec2: Any, vpc: str) -> Iterator[Call]:
    for each in _inside(
        ec2, vpc, "security_group_vpc_associations", "SecurityGroupVpcAssociations"
    ):
        if each["State"] not in _GONE:
            yield partial(ec2.disassociate_security_group_vpc, GroupId=each["GroupId"], VpcId=vpc)
    requested = where("requester-vpc-info.vpc-id", vpc)
    for each in listed(
        ec2, "describe_vpc_peering_connections", "VpcPeeringConnections", **requested
    ):
        if each["RequesterVpcInfo"]["VpcId"] == vpc and each["Status"]["Code"] not in _GONE:
            id = each["VpcPeeringConnectionId"]
            yield partial(ec2.delete_vpc_peering_connection, VpcPeeringConnectionId=id)


def _rules(ec2: Any, vpc: str) -> Iterator[Call]:
    groups = [group["GroupId"] for group in _inside(ec2, vpc, "security_groups", "SecurityGroups")]
    path = "SecurityGroupRules[?ReferencedGroupInfo]"
    if not groups:
        return
    for rule in listed(ec2, "describe_security_group_rules", path, **where("group-id", *groups)):
        if rule["GroupId"] in groups:
            revoke = getattr(
                ec2, f"revoke_security_group_{'egress' if rule['IsEgress'] else 'ingress'}"
            )
            ids = [rule["SecurityGroupRuleId"]]
            yield partial(revoke, GroupId=rule["GroupId"], SecurityGroupRuleIds=ids)


def _groups(ec2: Any, vpc: str) -> Iterator[Call]:
    for group in _inside(ec2, vpc, "security_groups", "SecurityGroups"):
        if group["GroupName"] != "default":
            yield partial(ec2.delete_security_group, GroupId=group["GroupId"])


def _subnets(ec2: Any, vpc: str) -> Iterator[Call]:
    for subnet in _inside(ec2, vpc, "subnets", "Subnets"):
        yield partial(ec2.delete_subnet, SubnetId=subnet["SubnetId"])
