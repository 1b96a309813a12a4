"""Which connections the rules allow, found by trying every one.

Nothing here is clever, so that it can be trusted to judge code that is.
"""

import ipaddress
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

from sg_unblocker.sandbox.ec2.records import Eni, Instance, Peering, Permission, PrefixList, Rule
from sg_unblocker.sandbox.store import R, Record
from sg_unblocker.sandbox.world import Region, World

INTERNET = "198.18.0.1"
INTERNET_V6 = "3fff::1"

Port = tuple[str, int]


class Flow(NamedTuple):
    """A connection that may be opened. For ICMP the port is the type; without ports it is -1."""

    source: str
    destination: str
    protocol: str
    port: int


@dataclass(frozen=True)
class Interface:
    addresses: tuple[str, ...]
    groups: frozenset[str]


@dataclass(frozen=True)
class Host:
    """One end of a flow. Its name survives a change of groups."""

    name: str
    vpc_id: str
    interfaces: tuple[Interface, ...]

    @property
    def addresses(self) -> frozenset[str]:
        return frozenset(address for each in self.interfaces for address in each.addresses)

    @property
    def groups(self) -> frozenset[str]:
        return frozenset(group for each in self.interfaces for group in each.groups)


@dataclass
class Probes:
    """The ports and outside addresses to try: a few fixed ones, and those of every rule so far.

    Nothing is forgotten, so revoking or copying a rule leaves the probes as they were.
    """

    ports: set[Port] = field(
        default_factory=lambda: {("tcp", 22), ("tcp", 443), ("udp", 53), ("icmp", 8)}
    )
    outside: dict[str, str] = field(
        default_factory=lambda: {INTERNET: INTERNET, INTERNET_V6: INTERNET_V6}
    )
    """Names and their addresses. A prefix list goes by its id, anything else by its address."""

    def notice(self, region: Region, permission: Permission) -> None:
        protocol, peer = permission.protocol, permission.peer
        if protocol != "-1":
            self.ports.add((protocol, permission.from_port))
        if protocol in ("tcp", "udp"):
            self.ports.add((protocol, permission.to_port))
        if permission.peer_kind == "pl":
            self.outside[peer] = _last_address(region[PrefixList][peer].cidrs[0])
        elif permission.peer_kind != "sg" and not peer.endswith("/0"):
            self.outside[_last_address(peer)] = _last_address(peer)


_HOST_MAKERS: dict[type[Record], Callable[[Region, Any], Host | None]] = {}


def hosts_of(
    kind: type[R],
) -> Callable[[Callable[[Region, R], Host | None]], Callable[[Region, R], Host | None]]:
    """Register how a kind of record that has no ENIs of its own appears as a host."""
    return lambda make: _HOST_MAKERS.setdefault(kind, make)


def hosts(world: World) -> dict[str, Host]:
    """Everything that may carry traffic, now or when started."""
    found: list[Host | None] = []
    for region in world.regions.values():
        named = defaultdict(list)
        for eni in region[Eni]:
            if name := _host_name(region, eni):
                addresses = tuple(filter(None, (eni.address, eni.ipv6_address)))
                named[name, eni.vpc_id].append(Interface(addresses, eni.groups))
        found += [Host(name, vpc_id, tuple(each)) for (name, vpc_id), each in named.items()]
        for kind, make in _HOST_MAKERS.items():
            found += [make(region, record) for record in region[kind]]
    return {host.name: host for host in found if host}


def _host_name(region: Region, eni: Eni) -> str | None:
    if eni.type == "lambda" or not eni.groups or not (eni.in_use or eni.elastic_ip):
        return None
    if eni.resource:
        return eni.resource if region.find(eni.resource) else None
    if eni.attachment and (instance := region[Instance].get(eni.instance_id or "")):
        if instance.state == "shutting-down":
            return None
        if eni.attachment.device_index == 0:
            return instance.id
    return eni.id


def _last_address(cidr: str) -> str:
    return str(ipaddress.ip_network(cidr)[-1])


@lru_cache(maxsize=65536)
def _within(address: str, cidr: str) -> bool:
    return ipaddress.ip_address(address) in ipaddress.ip_network(cidr)


def _covers(permission: Permission, protocol: str, port: int) -> bool:
    if permission.protocol not in ("-1", protocol):
        return False
    if permission.protocol in ("tcp", "udp"):
        return permission.from_port <= port <= permission.to_port
    return permission.from_port in (-1, port)


def flows(world: World, ports: set[Port] | None = None) -> Iterator[Flow]:
    probes = world.part(Probes)
    tried = ports or probes.ports
    permissions = defaultdict(list)
    cidrs: dict[str, tuple[str, ...]] = {}
    routed: set[tuple[str, ...]] = set()
    for region in world.regions.values():
        for rule in region[Rule]:
            covered = {port for port in tried if _covers(rule.permission, *port)}
            permissions[rule.group_id, rule.permission.egress].append((rule.permission, covered))
        cidrs |= {prefixes.id: prefixes.cidrs for prefixes in region[PrefixList]}
        for peering in region[Peering]:
            routed.update(product(peering.accounts, repeat=2))

    @cache
    def allowed(
        groups: frozenset[str], egress: bool, address: str, of: frozenset[str]
    ) -> set[Port]:
        """The ports that these groups open to or from an address that is a member `of` others."""
        opened: set[Port] = set()
        for permission, covered in (p for group in groups for p in permissions[group, egress]):
            peer = permission.peer
            ranges = () if permission.peer_kind == "sg" else cidrs.get(peer, (peer,))
            if peer in of or any(_within(address, cidr) for cidr in ranges):
                opened |= covered
        return opened

    inside = [(host, each) for host in hosts(world).values() for each in host.interfaces]
    for (source, out), (target, into) in product(inside, repeat=2):
        vpcs = (source.vpc_id, target.vpc_id)
        if source is not target and (vpcs[0] == vpcs[1] or vpcs in routed):
            # IPv4 comes first, so zip pairs the addresses of one family.
            for sender, receiver in zip(out.addresses, into.addresses, strict=False):
                leaving = allowed(out.groups, True, receiver, into.groups)
                for port in leaving & allowed(into.groups, False, sender, out.groups):
                    yield Flow(source.name, target.name, *port)
    for (host, interface), (name, address) in product(inside, probes.outside.items()):
        for port in allowed(interface.groups, True, address, frozenset()):
            yield Flow(host.name, name, *port)
        for port in allowed(interface.groups, False, address, frozenset()):
            yield Flow(name, host.name, *port)
