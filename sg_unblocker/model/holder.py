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
    LEAVING = "leaving"  # It is being deleted, or it is an ENI that its service no longer lists.
    DRAINING = "draining"  # A Lambda ENI that no function lists.
    LEFTOVER = "leftover"  # A detached ENI whose owner is provably gone.


class Rollout(StrEnum):
    """How a change of a holder's groups reaches its ENIs."""

    AT_ONCE = "at-once"
    IN_PLACE = "in-place"  # The same ENIs get the new groups, some time after the call.
    NEW_ENIS = "new-enis"  # It moves to other ENIs, and the old ones drain. Lambda does this.
    NEW_VERSION = "new-version"  # Only what is launched from now on gets the new groups.
    REDEPLOY = "redeploy"  # Every task is replaced, and its ENI with it.


LATEST_VERSION = "$Latest"  # Of a launch template.


# Typical seconds until Lambda releases an ENI that nothing uses.
DRAIN_TIME = 20 * 60


@dataclass(frozen=True, slots=True)
class Reference:
    """Names one resource, or one version of it."""

    kind: str
    id: str
    version: str = ""
    name: str = field(default="", compare=False)  # What people call it, if not by its id.

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.id}"

    @property
    def label(self) -> str:
        name = f" ({self.name})" if self.name else ""
        return f"{self.id}{name}" + (f" version {self.version}" if self.version else "")

    def __str__(self) -> str:
        return f"{self.kind} {self.label}"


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
    rollout: Rollout = Rollout.AT_ONCE
    settles_in: float = 0  # Typical seconds that a change takes, or that it takes to go.
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON that an edit must re-send.

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.id}"

    @property
    def reference(self) -> Reference:
        return Reference(self.kind, self.id, name=self.name)

    @property
    def unexplained(self) -> bool:
        """An attached ENI that no listing accounts for. Usually it is about to go, but a listing
        can be incomplete, so it counts as live until it has gone.
        """
        return self.live and self.state in (HolderState.LEAVING, HolderState.DRAINING)

    def __str__(self) -> str:
        return str(self.reference)


@dataclass(frozen=True, slots=True)
class Latent:
    """Names a group without blocking its deletion, and breaks afterwards."""

    resource: Reference  # Its kind is the source that found it.
    group_id: str
    breaks: str  # What fails after the delete.
    way_out: str
    pinned_by: tuple[Reference, ...] = ()  # What holds on to this version of the resource.

    @property
    def source(self) -> str:
        return self.resource.kind

    @property
    def label(self) -> str:
        pins = ", ".join(map(str, self.pinned_by))
        return self.resource.label + (f", pinned by {pins}" if pins else "")

    def __str__(self) -> str:
        return f"{self.source} {self.label}"


# The source of latent references that a mirror cannot carry over.
PEERED_VPC = "peered-vpc"


@dataclass(frozen=True, slots=True)
class FailedScan:
    """Something that could not be read. Unknown is never taken for clear."""

    source: str
    error: str
    groups: tuple[str, ...] = ()  # The groups that it leaves in doubt; empty means all.
    waivable: bool = False  # By --allow-unchecked.
    enis: tuple[str, ...] = ()  # Those whose owner it would have named.
    denied: str = ""  # The IAM action, if a denial is why.

    def concerns(self, group_id: str) -> bool:
        return not self.groups or group_id in self.groups
