"""Security groups, their rules and the network interfaces that carry them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sg_unblocker.model.tags import PLACEHOLDER, PLACEHOLDER_NAME, STACK, Tags

# What each kind of id looks like.
ACCOUNT = r"[0-9]{12}"
REGION = r"[a-z]{2,4}(-[a-z]+)+-[0-9]+"
VPC = r"vpc-([0-9a-f]{17}|[0-9a-f]{8})"
GROUP_ID = re.compile(r"sg-(?:[0-9a-f]{17}|[0-9a-f]{8})\b")

# How the id of a group that is yet to be created starts.
NEW_GROUP = "new:"

ALL_PROTOCOLS = "-1"
ANY_PORT = -1
# The protocols that have ports, by their numbers.
PROTOCOL_NAMES = {"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}


@dataclass(frozen=True, order=True, slots=True)
class Target:
    """One account in one region: the unit of inspection, leases and limits."""

    account: str
    region: str

    def __str__(self) -> str:
        return f"{self.account}/{self.region}"


class PeerKind(StrEnum):
    CIDR = "cidr"
    CIDR6 = "cidr6"
    PREFIX_LIST = "prefix-list"
    GROUP = "group"


@dataclass(frozen=True, slots=True)
class Rule:
    """One rule with one peer. For ICMP the two ports are the type and the code."""

    group_id: str
    egress: bool
    protocol: str
    from_port: int
    to_port: int
    peer_kind: PeerKind
    peer: str
    peer_account: str = ""
    description: str = ""
    id: str = ""
    tags: Tags = field(default_factory=dict)
    stale: bool = False  # Its peer was in another VPC, and that group or the peering is gone.

    @property
    def access(self) -> tuple[bool, str, int, int, str]:
        """What the rule allows, whichever group it is in."""
        return (self.egress, self.protocol, self.from_port, self.to_port, self.peer)

    @property
    def key(self) -> str:
        """Equal for two rules that AWS would call duplicates."""
        direction = "out" if self.egress else "in"
        ports = f"{self.protocol}:{self.from_port}:{self.to_port}"
        return f"{self.group_id} {direction} {ports} {self.peer}"

    def moved_to(self, group_id: str) -> "Rule":
        return replace(self, group_id=group_id, id="")

    def naming(self, group_id: str) -> "Rule":
        return replace(self, peer=group_id, id="")


def new_group_ref(vpc_id: str, name: str) -> str:
    """Stands for a group's id until the group has been created."""
    return f"{NEW_GROUP}{vpc_id}/{name}"


def default_egress(group_id: str) -> tuple[Rule, Rule]:
    """The allow-all rules that AWS puts in a new group; the second only where IPv6 applies."""
    return (
        Rule(group_id, True, ALL_PROTOCOLS, ANY_PORT, ANY_PORT, PeerKind.CIDR, "0.0.0.0/0"),
        Rule(group_id, True, ALL_PROTOCOLS, ANY_PORT, ANY_PORT, PeerKind.CIDR6, "::/0"),
    )


@dataclass(frozen=True, slots=True)
class Group:
    id: str
    name: str
    vpc_id: str
    owner: str
    description: str = ""
    tags: Tags = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    max_rules: int | None = None  # Its own quota, where that is not the account's.

    @property
    def is_default(self) -> bool:
        return self.name == "default"

    @property
    def is_placeholder(self) -> bool:
        # The tag alone may have been copied, and a placeholder is deleted without being asked for.
        return PLACEHOLDER in self.tags and self.name.startswith(PLACEHOLDER_NAME)

    @property
    def stack(self) -> str:
        """The CloudFormation stack that owns it, if one does. Only AWS can set this tag."""
        return self.tags.get(STACK, "")

    def __str__(self) -> str:
        label = f"{self.tags[PLACEHOLDER]} placeholder" if self.is_placeholder else self.name
        return f"{self.id} ({label})"


@dataclass(frozen=True, slots=True)
class Eni:
    id: str
    vpc_id: str
    subnet_id: str
    owner: str
    groups: tuple[str, ...]
    status: str
    type: str = "interface"
    description: str = ""
    requester_managed: bool = False
    requester_id: str = ""
    operator: str = ""  # The service that manages it, for a hidden managed ENI.
    instance_id: str = ""
    attachment_owner: str = ""
    public_ip: str = ""
    addresses: tuple[str, ...] = ()
    tags: Tags = field(default_factory=dict)

    @property
    def detached(self) -> bool:
        return self.status == "available"

    @property
    def live(self) -> bool:
        """Judged by the ENI alone. Its holder may know better."""
        return not self.detached or bool(self.public_ip)


@dataclass(frozen=True, slots=True)
class Association:
    """Makes a group usable in a VPC other than its own."""

    group_id: str
    vpc_id: str
    state: str

    @property
    def changing(self) -> bool:
        return self.state in ("associating", "disassociating")


@dataclass(frozen=True)
class Reach:
    """What it takes to tell whom a rule by address can mean."""

    peerings: frozenset[frozenset[str]] = frozenset()  # Pairs of VPC ids.
    prefix_lists: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Those that were read.

    def connects(self, one_vpc: str, other_vpc: str) -> bool:
        return one_vpc == other_vpc or frozenset((one_vpc, other_vpc)) in self.peerings

    def expanded(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        """With one rule for each entry, in place of a rule that names a prefix list."""
        for rule in rules:
            if rule.peer not in self.prefix_lists:
                yield rule
            for block in self.prefix_lists.get(rule.peer, ()):
                kind = PeerKind.CIDR6 if ":" in block else PeerKind.CIDR
                yield replace(rule, peer_kind=kind, peer=block)
