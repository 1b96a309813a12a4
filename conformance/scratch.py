"""The scratch VPCs, and plain boto3 calls that build and read things in them.

Each builder returns once a read shows what it made, so that a check starts from a known state.
"""

import itertools
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError

from conformance.assumption import Broken, Unavailable, expect
from conformance.waiting import Waiter

Json = dict[str, Any]
T = TypeVar("T")

# On everything that a run creates. The value is the run's id.
TAG = "sg-unblocker-conformance"

INSTANCE_TYPE = "t3.micro"
IMAGE = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"


def where(name: str, *values: str) -> Json:
    return {"Filters": [{"Name": name, "Values": list(values)}]}


def listed(ec2: Any, operation: str, path: str, **params: Any) -> list[Json]:
    return list(ec2.get_paginator(operation).paginate(**params).search(path))


def tcp(port: int, *peers: str) -> Json:
    """A permission for groups and CIDRs."""
    return {
        "IpProtocol": "tcp",
        "FromPort": port,
        "ToPort": port,
        "UserIdGroupPairs": [{"GroupId": peer} for peer in peers if peer.startswith("sg-")],
        "IpRanges": [{"CidrIp": peer} for peer in peers if "." in peer],
        "Ipv6Ranges": [{"CidrIpv6": peer} for peer in peers if ":" in peer],
    }


def peer_of(rule: Json) -> str:
    group = rule.get("ReferencedGroupInfo", {}).get("GroupId")
    return str(group or rule.get("CidrIpv4") or rule.get("CidrIpv6"))


def _shared(make: Callable[["Scratch"], T]) -> "cached_property[T]":
    """Made on first use and only once: after a failure, no later check launches another."""

    def get(s: "Scratch") -> T:
        name = make.__name__
        if name not in s.failures:
            try:
                return make(s)
            except (Broken, BotoCoreError, ClientError) as error:
                s.failures[name] = f"could not make the {name.replace('_', ' ')}: {error}"
        raise Unavailable(s.failures[name])

    return cached_property(get)


class Scratch:
    def __init__(self, ec2: Any, account: str, run_id: str, wait: Waiter) -> None:
        self.ec2, self.account, self.run_id, self.wait = ec2, account, run_id, wait
        self.created: set[str] = set()  # VPCs and launch templates: all else is inside a VPC.
        self.failures: dict[str, str] = {}
        self._numbers = itertools.count(1)

    def tagged(self, *resource_types: str) -> Json:
        tags = [{"Key": TAG, "Value": self.run_id}]
        return {"TagSpecifications": [{"ResourceType": t, "Tags": tags} for t in resource_types]}

    def once_known(self, call: Callable[..., Json], **params: Any) -> Json:
        """Repeats a call for as long as it does not find an id that may be too new."""
        deadline = time.monotonic() + self.wait.patience
        while True:
            try:
                return call(**params)
            except ClientError as error:
                missing = error.response["Error"]["Code"].endswith(".NotFound")
                if not missing or time.monotonic() > deadline:
                    raise
            self.wait.pause()

    @_shared
    def vpc(self) -> str:
        return self._new_vpc(CidrBlock="10.251.0.0/24")

    @_shared
    def other_vpc(self) -> str:
        """It has IPv6."""
        vpc = self._new_vpc(CidrBlock="10.252.0.0/24", AmazonProvidedIpv6CidrBlock=True)
        path = "Vpcs[].Ipv6CidrBlockAssociationSet[].Ipv6CidrBlockState.State"
        self.wait.until("IPv6", lambda: self.find("vpcs", path, "vpc-id", vpc), ["associated"])
        return vpc

    def _new_vpc(self, **params: object) -> str:
        vpc: str = self.ec2.create_vpc(**params, **self.tagged("vpc"))["Vpc"]["VpcId"]
        self.created.add(vpc)
        self.wait.until(
            vpc, lambda: self.find("vpcs", "Vpcs[].State", "vpc-id", vpc), ["available"]
        )
        return vpc

    @_shared
    def subnet(self) -> str:
        zones = listed(
            self.ec2,
            "describe_instance_type_offerings",
            "InstanceTypeOfferings[].Location",
            LocationType="availability-zone",
            **where("instance-type", INSTANCE_TYPE),
        )
        made = self.once_known(
            self.ec2.create_subnet,
            VpcId=self.vpc,
            CidrBlock="10.251.0.0/24",
            AvailabilityZone=min(map(str, zones)),
            **self.tagged("subnet"),
        )
        return str(made["Subnet"]["SubnetId"])

    @_shared
    def base_group(self) -> str:
        """What the instance and the endpoint have when no check has given them other groups."""
        return self.group()

    @_shared
    def instance(self) -> Json:
        """Stopped, since it is there only for its ENI."""
        [made] = self.once_known(
            self.ec2.run_instances,
            ImageId=IMAGE,
            InstanceType=INSTANCE_TYPE,
            MinCount=1,
            MaxCount=1,
            SubnetId=self.subnet,
            SecurityGroupIds=[self.base_group],
            MetadataOptions={"HttpTokens": "required"},
            **self.tagged("instance", "volume", "network-interface"),
        )["Instances"]

        def state() -> list[Any]:
            path = "Reservations[].Instances[].State.Name"
            return self.find("instances", path, "instance-id", made["InstanceId"])

        self.wait.until("the instance", state, ["running"], slow=True)
        self.ec2.stop_instances(InstanceIds=[made["InstanceId"]], Force=True)
        self.wait.until("the instance", state, ["stopped"], slow=True)
        return dict(made)

    @property
    def instance_eni(self) -> str:
        return str(self.instance["NetworkInterfaces"][0]["NetworkInterfaceId"])

    @_shared
    def endpoint(self) -> str:
        made = self.once_known(
            self.ec2.create_vpc_endpoint,
            VpcEndpointType="Interface",
            VpcId=self.vpc,
            ServiceName=f"com.amazonaws.{self.ec2.meta.region_name}.sts",
            SubnetIds=[self.subnet],
            SecurityGroupIds=[self.base_group],
            PrivateDnsEnabled=False,
            **self.tagged("vpc-endpoint"),
        )
        endpoint: str = made["VpcEndpoint"]["VpcEndpointId"]
        self._wait_for_endpoint(endpoint)
        return endpoint

    @property
    def endpoint_eni(self) -> str:
        return str(self._of_endpoint(self.endpoint, "NetworkInterfaceIds[]")[0])

    def set_endpoint_groups(self, *groups: str) -> None:
        """In one call. It returns once the endpoint's ENI has them."""
        present = set(self._of_endpoint(self.endpoint, "Groups[].GroupId"))
        changes = {
            "AddSecurityGroupIds": sorted(set(groups) - present),
            "RemoveSecurityGroupIds": sorted(present - set(groups)),
        }
        params = {name: ids for name, ids in changes.items() if ids}
        self.once_known(self.ec2.modify_vpc_endpoint, VpcEndpointId=self.endpoint, **params)
        eni = self.endpoint_eni
        self.wait.until("the endpoint's ENI", lambda: self.groups_of(eni), set(groups), slow=True)
        self._wait_for_endpoint(self.endpoint)

    def _wait_for_endpoint(self, endpoint: str) -> None:
        def state() -> list[str]:
            return [each.lower() for each in self._of_endpoint(endpoint, "State")]

        self.wait.until("the endpoint", state, ["available"], slow=True)

    def _of_endpoint(self, endpoint: str, path: str) -> list[Any]:
        return self.find("vpc_endpoints", f"VpcEndpoints[].{path}", "vpc-endpoint-id", endpoint)

    def group(self, name: str = "", vpc: str = "") -> str:
        made = self.once_known(
            self.ec2.create_security_group,
            GroupName=name or f"group-{next(self._numbers)}",
            Description="Scratch group of a conformance run",
            VpcId=vpc or self.vpc,
            **self.tagged("security-group"),
        )
        group: str = made["GroupId"]
        self.wait.until("the new group", lambda: group in self.groups("group-id", group), True)
        return group

    def deleted_group(self) -> str:
        group = self.group()
        self.once_known(self.ec2.delete_security_group, GroupId=group)
        return group

    def allow(self, group: str, *permissions: Json, egress: bool = False) -> list[str]:
        """Returns the new rules' ids."""
        call = getattr(self.ec2, f"authorize_security_group_{'egress' if egress else 'ingress'}")
        made = self.once_known(call, GroupId=group, IpPermissions=permissions)
        ids = [rule["SecurityGroupRuleId"] for rule in made["SecurityGroupRules"]]
        self.wait.until("unlisted rules", lambda: set(ids) - self.rules(group).keys(), set())
        return ids

    def revoke(self, group: str, *rule_ids: str, egress: bool = False) -> None:
        call = getattr(self.ec2, f"revoke_security_group_{'egress' if egress else 'ingress'}")
        call(GroupId=group, SecurityGroupRuleIds=rule_ids)
        self.wait.until("revoked rules", lambda: set(rule_ids) & self.rules(group).keys(), set())

    def eni(self, *groups: str) -> str:
        made = self.once_known(
            self.ec2.create_network_interface,
            SubnetId=self.subnet,
            Groups=groups,
            **self.tagged("network-interface"),
        )
        eni: str = made["NetworkInterface"]["NetworkInterfaceId"]
        self.wait.until("the new ENI's groups", lambda: self.groups_of(eni), set(groups))
        return eni

    def set_groups(self, eni: str, *groups: str) -> None:
        modify = self.ec2.modify_network_interface_attribute
        self.once_known(modify, NetworkInterfaceId=eni, Groups=groups)
        self.wait.until("the ENI's groups", lambda: self.groups_of(eni), set(groups))

    def find(self, kind: str, path: str, name: str, *values: str) -> list[Any]:
        """Describes by one filter."""
        return listed(self.ec2, f"describe_{kind}", path, **where(name, *values))

    def groups(self, name: str, *values: str) -> dict[str, Json]:
        found = self.find("security_groups", "SecurityGroups", name, *values)
        return {group["GroupId"]: group for group in found}

    def rules(self, *groups: str) -> dict[str, Json]:
        found = self.find("security_group_rules", "SecurityGroupRules", "group-id", *groups)
        return {rule["SecurityGroupRuleId"]: rule for rule in found}

    def describe_eni(self, eni: str) -> Json:
        found = self.find("network_interfaces", "NetworkInterfaces", "network-interface-id", eni)
        return next((each for each in found if each["NetworkInterfaceId"] == eni), {})

    def groups_of(self, eni: str) -> set[str]:
        return {group["GroupId"] for group in self.describe_eni(eni).get("Groups", ())}

    def default_group(self) -> Json:
        groups = self.groups("vpc-id", self.vpc).values()
        found = [g for g in groups if (g["GroupName"], g["VpcId"]) == ("default", self.vpc)]
        expect("default groups listed", len(found), 1)
        return found[0]
