"""A VPC, and what keeps it or one of its subnets from being deleted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sg_unblocker.model.holder import FailedScan, Holder
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.tags import Tags

SUBNET = r"subnet-([0-9a-f]{17}|[0-9a-f]{8})"

GROUP_KIND = "security-group"


@dataclass(frozen=True)
class Vpc:
    id: str
    tags: Tags = field(default_factory=dict)
    subnets: Mapping[str, Tags] = field(default_factory=dict)  # The tags of each, by its id.


@dataclass(frozen=True)
class Endpoint:
    id: str
    vpc_id: str
    service: str
    state: str
    subnet_ids: tuple[str, ...]
    groups: tuple[str, ...]
    enis: tuple[str, ...]
    requester_managed: bool
    tags: Tags

    @property
    def made_by_guardduty(self) -> bool:
        """Those who install the agent themselves make an endpoint of this service, with no tag."""
        tagged = self.tags.get("GuardDutyManaged") == "true"
        return tagged and self.service.endswith(".guardduty-data")

    @property
    def going(self) -> bool:
        return self.state == "deleting"


@dataclass(frozen=True)
class Candidate:
    """An ENI or an endpoint, as the subject of a job. The state of its `holder` is the verdict:

    LEFTOVER  It is dead.
    READY     It is only detached, so deleting it takes --detached-enis.
    FIXED     Something uses it, as its `reason` says.
    """

    holder: Holder
    subnet_ids: tuple[str, ...]


@dataclass(frozen=True)
class Blocker:
    """One resource that has to go before a subnet or VPC can."""

    kind: str
    id: str
    name: str = ""
    enis: tuple[str, ...] = ()
    public_ips: tuple[str, ...] = ()
    owner: str = ""  # Whatever made it, as far as its tags say. Otherwise its account.
    command: str = ""  # Removes it, if one command does.
    advice: str = ""  # What to do if none does, or what to know before running it.
    going: bool = False  # It should go by itself.

    @property
    def must_go(self) -> bool:
        """False for the parts of the VPC itself, which whoever deletes it is about to delete."""
        return bool(self.enis) or self.kind == GROUP_KIND

    def __str__(self) -> str:
        return f"{self.kind} {self.id}" + (f" ({self.name})" if self.name else "")


@dataclass(frozen=True)
class Survey:
    """What is in one subnet or VPC."""

    target: Target
    id: str
    vpc: Vpc
    blockers: tuple[Blocker, ...]
    candidates: tuple[Candidate, ...]
    groups: tuple[Group, ...]  # All of the VPC's, but the default one.
    endpoints: tuple[Endpoint, ...]  # All of the VPC's.
    failed: tuple[FailedScan, ...] = ()

    @property
    def whole_vpc(self) -> bool:
        return self.id == self.vpc.id
