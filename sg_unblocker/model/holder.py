"""What keeps a group from being deleted, and what would break afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sg_unblocker.model.tags import Tags


class HolderState(StrEnum):
    READY = "ready"  # Its groups can be edited now.
    BUSY = "busy"  # It is being changed, and can be edited after that.
    FIXED = "fixed"  # We cannot edit it: never, or not in its present state.
    LEAVING = "leaving"  # It is being deleted, and its ENIs go with it.
    DRAINING = "draining"  # A Lambda ENI that no function uses any more.
    LEFTOVER = "leftover"  # A detached ENI whose owner is provably gone.


# ENIs that no resource stands behind any more.
SPENT = (HolderState.DRAINING, HolderState.LEFTOVER)


@dataclass(frozen=True, slots=True)
class Holder:
    """A resource whose ENIs carry a group. The journal stores it, so it holds no secrets."""

    kind: str
    id: str  # What its service calls it. For a leftover or draining ENI, the ENI's id.
    vpc_id: str
    groups: tuple[str, ...]  # From the resource's own configuration; its ENIs may lag.
    state: HolderState = HolderState.READY
    live: bool = True
    name: str = ""  # What people call it, if not by its id.
    aliases: tuple[str, ...] = ()  # Other ids that find it in `status`: an instance id, an ARN.
    enis: tuple[str, ...] = ()
    tags: Tags = field(default_factory=dict)
    deletion_protection: bool = False
    reason: str = ""  # Why it is in this state, unless it is ready.
    way_out: str = ""  # What a person can do about a fixed holder.
    caution: str = ""  # What a person should know before it is edited.
    failure: str = ""  # Why its last change failed, where the service says so only later.
    settles_in: float = 0  # Typical seconds until an edit reaches its ENIs; 0 means at once.
    drains_in: float = 0  # Typical seconds that its old ENIs then linger.
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON that an edit must re-send.

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.id}"

    def __str__(self) -> str:
        return f"{self.kind} {self.id}" + (f" ({self.name})" if self.name else "")


@dataclass(frozen=True, slots=True)
class Latent:
    """Names a group without blocking its deletion, and breaks afterwards."""

    source: str
    id: str
    group_id: str
    breaks: str  # What fails after the delete.
    way_out: str

    def __str__(self) -> str:
        return f"{self.source} {self.id}"


# The source of latent references that a mirror cannot carry over.
PEERED_VPC = "peered-vpc"


@dataclass(frozen=True, slots=True)
class FailedScan:
    """Something that could not be read. Unknown is never taken for clear."""

    source: str
    error: str
    groups: tuple[str, ...] = ()  # The groups that it leaves in doubt; empty means all.
    waivable: bool = False  # By --allow-unchecked.

    def concerns(self, group_id: str) -> bool:
        return not self.groups or group_id in self.groups
