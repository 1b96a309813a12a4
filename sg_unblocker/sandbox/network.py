"""Builds a VPC and what is in it, as an outsider."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from sg_unblocker.sandbox.ec2 import (
    associations,
    endpoints,
    gateways,
    instances,
    interfaces,
    lookup,
    permissions,
    rules,
    vpcs,
)
from sg_unblocker.sandbox.ec2 import groups as ec2_groups
from sg_unblocker.sandbox.ec2.peerings import Connection
from sg_unblocker.sandbox.ec2.records import (
    Endpoint,
    Eni,
    Group,
    Instance,
    InternetGateway,
    LaunchTemplate,
    Peering,
    PrefixList,
    Rule,
    Subnet,
    Vpc,
)
from sg_unblocker.sandbox.ec2.shapes import SHAPES, Shape
from sg_unblocker.sandbox.functions import lifecycle
from sg_unblocker.sandbox.functions.lifecycle import Function, Mapping
from sg_unblocker.sandbox.view import View
from sg_unblocker.sandbox.world import Region

P = ParamSpec("P")
T = TypeVar("T")
Groups = str | Iterable[str]
Tags = dict[str, str] | None


def builder(
    build: Callable[Concatenate["Network", P], T],
) -> Callable[Concatenate["Network", P], T]:
    """Run under the world's lock, all or nothing. What AWS would refuse raises AwsError."""

    @wraps(build)
    def locked(net: "Network", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with net.world.locked(), net.store.transaction():
            return build(net, *args, **kwargs)

    return locked


def group_set(groups: Groups) -> frozenset[str]:
    return frozenset([groups] if isinstance(groups, str) else groups)


class Network(View):
    """A VPC with two subnets. Builders return ids; `groups` is one group id or several."""

    def __init__(self, store: Region, vpc_id: str) -> None:
        self.store, self.world = store, store.world
        self.account, self.region = store.account, store.name
        self.vpc_id, self.cidr = vpc_id, store[Vpc][vpc_id].cidr
        self.default_group = lookup.default_group(store, vpc_id)
        self.subnet_ids = [subnet.id for subnet in store[Subnet].linked(vpc_id)]

    @classmethod
    def create(cls, store: Region, ipv6: bool, tags: Tags) -> "Network":
        prefix = f"10.{sum(len(each[Vpc]) for each in store.world.regions.values()) % 256}"
        vpc_id = vpcs.create(store, f"{prefix}.0.0/16", ipv6, dict(tags or {})).id
        for zone, third in ("a", 0), ("b", 128):
            id, cidr = store.world.new_id("subnet"), f"{prefix}.{third}.0/17"
            store.put(Subnet(id=id, vpc_id=vpc_id, cidr=cidr, zone=store.name + zone))
        return cls(store, vpc_id)

    @builder
    def group(
        self,
        name: str,
        tags: Tags = None,
        *,
        description: str | None = None,
        egress: bool = True,
        owner: str | None = None,
        max_rules: int | None = None,
    ) -> str:
        """`egress=False` drops the allow-all outbound rule. `owner` is a shared VPC's guest."""
        group = ec2_groups.create(
            self.store,
            self.vpc_id,
            name,
            description or name,
            tags=dict(tags or {}),
            owner=owner,
            max_rules=max_rules,
        )
        for rule in [] if egress else self.store[Rule].linked(group.id):
            self.store.remove(rule)
        return group.id

    @builder
    def allow(
        self,
        group: str,
        peer: str,
        port: int | tuple[int, int] | None = 443,
        protocol: str = "tcp",
        *,
        egress: bool = False,
        description: str | None = None,
        tags: Tags = None,
    ) -> str:
        """`port` is one port, a range, or None for all; for ICMP, a type or (type, code)."""
        if peer.startswith("pl-") and peer not in self.store[PrefixList]:
            cidr = f"100.64.{len(self.store[PrefixList]) % 256}.0/24"
            self.store.put(PrefixList(id=peer, cidrs=(cidr,), max_entries=1))
        if protocol.startswith("icmp") and not isinstance(port, tuple):
            port = (port if port is not None and port < 256 else -1, -1)
        low, high = (0, 65535) if port is None else (port, port) if isinstance(port, int) else port
        ports = {"IpProtocol": protocol, "FromPort": low, "ToPort": high}
        permission = permissions.permission(egress, ports, peer)
        owner = self.store[Group][group]
        return rules.add(self.store, owner, permission, description, dict(tags or {})).id

    @builder
    def prefix_list(self, *cidrs: str, max_entries: int | None = None) -> str:
        id, size = self.world.new_id("pl"), max_entries or len(cidrs)
        return self.store.put(PrefixList(id=id, cidrs=cidrs, max_entries=size)).id

    @builder
    def instance(
        self,
        groups: Groups,
        tags: Tags = None,
        *,
        state: str = "running",
        protected: bool = False,
        operator: str | None = None,
    ) -> str:
        """`state` may be stopped, shutting-down or terminated. An `operator` hides it."""
        store, subnet_id = self.store, self.subnet_ids[0]
        instance = Instance(
            id=self.world.new_id("i"),
            subnet_id=subnet_id,
            launched=self.world.now(),
            state="stopped" if state == "stopped" else "running",
            operator=operator,
            attributes={"DisableApiTermination": protected},
            tags=dict(tags or {}),
        )
        eni = interfaces.create(store, subnet_id, group_set(groups), operator=operator)
        interfaces.attach(store, eni, store.put(instance).id, 0, delete_on_termination=True)
        if state != instance.state:
            delays = {"shutting-down": self.world.delays.termination, "terminated": 0}
            instances.terminate(store, instance, delays[state])
        return instance.id

    @builder
    def eni(
        self,
        /,
        groups: Groups = (),
        shape: str | Shape = "plain",
        *,
        name: str = "example",
        instance: str | None = None,
        node: str | None = None,
        elastic_ip: bool = False,
        gone_after: float | None = None,
        tags: Tags = None,
        **fields: Any,
    ) -> str:
        """An ENI of one of the `SHAPES`, whose description mentions `name`.

        It is attached to `instance` if one is given. `node` is the instance that a `cni` ENI was
        made for. `fields` override the record's: in_use, description, type, owner, operator...
        """
        store, tags = self.store, dict(tags or {})
        if shape == "cni":
            name = node or instance or self.world.new_id("i")
            tags = {"node.k8s.amazonaws.com/instance_id": name} | tags
        if elastic_ip:
            fields["elastic_ip"] = f"203.0.113.{len(store[Eni]) % 254 + 1}"
        if instance:
            fields["in_use"] = False
        form = SHAPES[shape] if isinstance(shape, str) else shape
        subnet_id = fields.pop("subnet_id", self.subnet_ids[0])
        eni = interfaces.create(
            store, subnet_id, group_set(groups), form, name, tags=tags, **fields
        )
        if instance:
            index = len(instances.enis(store, store[Instance][instance].id))
            interfaces.attach(store, eni, instance, index, delete_on_termination=shape == "cni")
        if gone_after is not None:
            lifecycle.drain(store, eni, gone_after)
        return eni.id

    @builder
    def endpoint(
        self, groups: Groups, tags: Tags = None, *, service: str = "ssm", managed: bool = False
    ) -> str:
        """An interface endpoint with an ENI in each subnet. `managed` is RequesterManaged."""
        endpoint = Endpoint(
            id=self.world.new_id("vpce"),
            vpc_id=self.vpc_id,
            subnet_ids=tuple(self.subnet_ids),
            service=f"com.amazonaws.{self.region}.{service}",
            requester_managed=managed,
            groups=group_set(groups),
            tags=dict(tags or {}),
        )
        return endpoints.create(self.store, endpoint).id

    @builder
    def guardduty(self) -> tuple[str, str]:
        """The endpoint and the group that Runtime Monitoring puts into a VPC."""
        tags = {"GuardDutyManaged": "true"}
        group = self.group(f"GuardDutyManagedSecurityGroup-{self.vpc_id}", tags)
        self.allow(group, self.cidr)
        return self.endpoint(group, tags, service="guardduty-data"), group

    @builder
    def internet_gateway(self) -> str:
        return self.store.put(InternetGateway(id=self.world.new_id("igw"), vpc_id=self.vpc_id)).id

    @builder
    def nat_gateway(self, tags: Tags = None, *, public: bool = True) -> str:
        return gateways.create_nat(self.store, self.subnet_ids[0], public, dict(tags or {})).id

    @builder
    def function(
        self,
        name: str,
        groups: Groups,
        tags: Tags = None,
        *,
        environment: dict[str, str] | None = None,
        ipv6: bool = False,
        idle: bool = False,
        role_gone: bool = False,
    ) -> str:
        """In both subnets. With `role_gone`, the ENIs it lets go of stay `available` for ever."""
        settings = {
            "Role": f"arn:aws:iam::{self.account}:role/{name}",
            "Runtime": "python3.13",
            "Handler": "main.handle",
            "Environment": {"Variables": dict(environment)} if environment else None,
        }
        ids = group_set(groups)
        config = {"SubnetIds": self.subnet_ids if ids else (), "SecurityGroupIds": ids}
        function = Function(id=name, name=name, settings=settings, tags=dict(tags or {}))
        function = lifecycle.placed(self.store, function, config)
        return lifecycle.save(self.store, function, ipv6=ipv6, idle=idle, role_gone=role_gone).id

    @builder
    def publish(self, name: str, alias: str | None = None) -> str:
        """Publish a version of the function, and return `name:number`."""
        function = self.store[Function][name]
        version = lifecycle.publish(self.store, function)
        if alias:
            self.store.update(function, aliases=function.aliases | {alias: version.version})
        return version.id

    @builder
    def delete_function(self, name: str, *, role_gone: bool = False) -> None:
        function = self.store[Function][name]
        role_gone = role_gone or function.role_gone
        lifecycle.delete(self.store, self.store.update(function, role_gone=role_gone))

    @builder
    def fail_update(self, name: str, times: int = 1) -> None:
        """The function's next updates are accepted, and then end as Failed."""
        self.store.update(self.store[Function][name], updates_to_fail=times)

    @builder
    def event_source(self, function: str, groups: Groups, source_arn: str | None = None) -> str:
        """A self-managed Kafka mapping; with `source_arn`, one that does not show its groups."""
        mapping = Mapping(
            id=self.world.new_uuid(),
            function=function,
            subnet_ids=frozenset(self.subnet_ids),
            groups=group_set(groups),
            source_arn=source_arn,
        )
        lifecycle.claim(self.store, self.store.put(mapping).slots(), function)
        return mapping.id

    @builder
    def launch_template(self, name: str, *versions: Groups, default: int = 1) -> str:
        """One version for each set of groups."""
        data = tuple({"SecurityGroupIds": sorted(group_set(groups))} for groups in versions)
        id = self.world.new_id("lt")
        return self.store.put(LaunchTemplate(id=id, name=name, versions=data, default=default)).id

    @builder
    def associate(self, group: str, other: "Network") -> None:
        """Let the other VPC use this VPC's group."""
        associations.create(self.store, group, other.vpc_id, "associated")

    @builder
    def peer(self, other: "Network", *, transit_gateway: bool = False) -> str:
        """From now on, rules on either side may name the other's groups."""
        id = self.world.new_id("tgw" if transit_gateway else "pcx")
        peering = Peering(id=id, accounts={self.vpc_id: self.account, other.vpc_id: other.account})
        for store in () if transit_gateway else {self.store, other.store}:
            store.put(Connection(id=id, requester=self.vpc_id, accepter=other.vpc_id))
        return other.store.put(self.store.put(peering)).id

    @builder
    def unpeer(self, other: "Network", peering: str) -> None:
        """The rules across the peering stay, and turn stale."""
        for store in {self.store, other.store}:
            store.remove(store[Peering][peering])
            for rule in store[Rule]:
                if rule.peering == peering:
                    store.update(rule, peering_deleted=True)

    @builder
    def tag(self, id: str, tags: dict[str, str | None]) -> None:
        """Set tags, `aws:` ones too. A value of None removes the tag."""
        record = self._record(id)
        merged = record.tags | tags
        self.store.update(record, tags={k: v for k, v in merged.items() if v is not None})

    @builder
    def set_groups(self, id: str, groups: Groups) -> None:
        """Change the groups of an ENI, instance, endpoint or function, with no delay."""
        record = self._member(id)
        wanted = lookup.attachable(self.store, self.vpc_id, group_set(groups))
        if isinstance(record, Function):
            lifecycle.save(self.store, record, groups=wanted)
        else:
            for each in [record, *self.store[Eni].linked(record.id)]:
                self.store.update(each, groups=wanted)
