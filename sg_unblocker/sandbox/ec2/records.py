"""What EC2 stores."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sg_unblocker.sandbox.calls import Json
from sg_unblocker.sandbox.store import Member, Record


@dataclass(frozen=True, kw_only=True)
class Vpc(Record):
    missing = "InvalidVpcID.NotFound"

    cidr: str
    ipv6_cidr: str | None = None
    owner: str | None = None
    """Set if another account shares it with this one."""
    attributes: dict[str, bool] = field(default_factory=lambda: {"EnableDnsSupport": True})


@dataclass(frozen=True, kw_only=True)
class Subnet(Record):
    missing = "InvalidSubnetID.NotFound"

    vpc_id: str
    cidr: str
    zone: str
    public: bool = False

    def links(self) -> Iterable[str]:
        return (self.vpc_id,)


@dataclass(frozen=True, kw_only=True)
class InternetGateway(Record):
    missing = "InvalidInternetGatewayID.NotFound"

    vpc_id: str | None = None

    def links(self) -> Iterable[str]:
        return filter(None, [self.vpc_id])


@dataclass(frozen=True, kw_only=True)
class NatGateway(Record):
    """A deleted one stays listed, as on AWS."""

    missing = "NatGatewayNotFound"

    vpc_id: str
    subnet_id: str
    public: bool
    state: str = "available"


@dataclass(frozen=True, kw_only=True)
class Peering(Record):
    """A peering connection or a transit gateway. Each side's region has its own record."""

    accounts: dict[str, str]
    """The owner of each of the two VPCs."""

    def links(self) -> Iterable[str]:
        return self.accounts.keys()


@dataclass(frozen=True, kw_only=True)
class PrefixList(Record):
    missing = "InvalidPrefixListID.NotFound"

    cidrs: tuple[str, ...]
    max_entries: int

    @property
    def ipv6(self) -> bool:
        return any(":" in cidr for cidr in self.cidrs)


@dataclass(frozen=True, kw_only=True)
class Group(Record):
    missing = "InvalidGroup.NotFound"

    vpc_id: str
    name: str
    description: str
    owner: str
    max_rules: int | None = None

    def links(self) -> Iterable[str]:
        return (self.id, self.vpc_id, self.name, f"{self.vpc_id}/{self.name.lower()}")


@dataclass(frozen=True)
class Permission:
    """What a rule allows. A group cannot have the same one twice."""

    egress: bool
    protocol: str
    from_port: int
    to_port: int
    peer: str
    """A group id, a prefix list id or a CIDR."""

    @property
    def peer_kind(self) -> str:
        if self.peer.startswith(("sg-", "pl-")):
            return self.peer[:2]
        return "ipv6" if ":" in self.peer else "ipv4"


@dataclass(frozen=True, kw_only=True)
class Rule(Record):
    missing = "InvalidSecurityGroupRuleId.NotFound"

    group_id: str
    permission: Permission
    description: str | None = None
    peer_owner: str | None = None
    peer_vpc: str | None = None
    peering: str | None = None
    """Set if the peer is a group across a peering or a transit gateway."""
    peering_deleted: bool = False

    def links(self) -> Iterable[str]:
        return (self.id, self.group_id, f"peer/{self.permission.peer}")

    def dump(self) -> None:
        """Rules are listed under their group, where a re-created rule equals the original."""


@dataclass(frozen=True, kw_only=True)
class Association(Record):
    """Lets another VPC use a group. The id is `group/vpc`."""

    group_id: str
    vpc_id: str
    state: str

    def links(self) -> Iterable[str]:
        return (self.group_id, self.vpc_id)


@dataclass(frozen=True, kw_only=True)
class Attachment:
    id: str
    owner: str
    time: float
    instance_id: str | None = None
    device_index: int = 1
    delete_on_termination: bool = False


@dataclass(frozen=True, kw_only=True)
class Eni(Member):
    missing = "InvalidNetworkInterfaceID.NotFound"

    vpc_id: str
    subnet_id: str
    owner: str
    address: str
    ipv6_address: str | None = None
    description: str = ""
    type: str = "interface"
    requester_managed: bool = False
    requester_id: str | None = None
    in_use: bool = False
    attachment: Attachment | None = None
    elastic_ip: str | None = None
    source_dest_check: bool = True
    operator: str | None = None
    """The service that manages it. Listings hide such an ENI unless asked."""
    resource: str | None = None
    """The id of the endpoint, database or the like whose traffic it carries."""

    @property
    def instance_id(self) -> str | None:
        return self.attachment.instance_id if self.attachment else None

    def links(self) -> Iterable[str]:
        keys = (self.id, self.vpc_id, self.subnet_id, self.resource, self.instance_id)
        return (*self.groups, *filter(None, keys))

    def dump(self) -> Json | None:
        # Lambda makes and removes these by itself; the functions' settings are what matters.
        return None if self.type == "lambda" and self.in_use else super().dump()


@dataclass(frozen=True, kw_only=True)
class Instance(Record):
    """Its groups are those of its primary ENI."""

    missing = "InvalidInstanceID.NotFound"

    subnet_id: str
    launched: float
    state: str = "running"
    image: str = "ami-12345678"
    type: str = "m5.large"
    operator: str | None = None
    attributes: Json = field(default_factory=dict)

    def links(self) -> Iterable[str]:
        return (self.id,)


@dataclass(frozen=True, kw_only=True)
class Endpoint(Member):
    missing = "InvalidVpcEndpointId.NotFound"

    vpc_id: str
    subnet_ids: tuple[str, ...]
    service: str
    type: str = "Interface"
    state: str = "available"
    requester_managed: bool = False


@dataclass(frozen=True, kw_only=True)
class LaunchTemplate(Record):
    missing = "InvalidLaunchTemplateId.NotFound"

    name: str
    versions: tuple[Json, ...]
    default: int = 1
    descriptions: dict[int, str | None] = field(default_factory=dict)  # By the version's number.
    tokens: dict[str, int] = field(default_factory=dict, compare=False)  # The version of each.
    operator: str | None = None
