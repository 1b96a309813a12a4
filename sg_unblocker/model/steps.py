"""The steps of a plan. The journal stores them, so their fields are part of its format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal

from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Rule
from sg_unblocker.model.tags import Tags

# How long after a write AWS may still answer with what was there before it.
STALE_READ_WINDOW = 60.0


class Phase(StrEnum):
    """A step starts once every earlier phase of each group that it serves is complete."""

    READY = auto()
    MARK = auto()
    CREATE = auto()
    ASSOCIATE = auto()
    ASSOCIATED = auto()
    ALLOW = auto()
    VERIFY = auto()
    SWAP = auto()
    SWAPPED = auto()
    SWAP_FUNCTIONS = auto()
    SETTLE = auto()
    REVOKE = auto()
    DRAIN = auto()
    SOAK = auto()
    CLEAR_VPC = auto()
    DISASSOCIATE = auto()
    DISASSOCIATED = auto()
    DELETE_ENI = auto()
    DELETE = auto()
    UNMARK = auto()

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {phase: rank for rank, phase in enumerate(Phase)}


# Starts what stands for the id of a group that a plan has yet to create.
UNBORN = "new:"


@dataclass(frozen=True, kw_only=True)
class _Step:
    phase: Phase
    groups: tuple[str, ...]  # The groups whose jobs it serves.


@dataclass(frozen=True, kw_only=True)
class Wait(_Step):
    """Ends the pass for its groups."""

    action: Literal["wait"] = "wait"
    reason: str
    typical: float = 0
    until: float | None = None  # Set when looking again earlier is pointless.

    @property
    def key(self) -> str:
        return f"wait {self.phase} {self.reason}"


@dataclass(frozen=True, kw_only=True)
class Mark(_Step):
    action: Literal["mark"] = "mark"
    tag: str
    batch: str

    @property
    def key(self) -> str:
        return f"mark {self.batch}"


@dataclass(frozen=True, kw_only=True)
class Untag(_Step):
    action: Literal["untag"] = "untag"
    group_id: str
    tag: str

    @property
    def key(self) -> str:
        return f"untag {self.group_id} {self.tag}"


@dataclass(frozen=True, kw_only=True)
class CreateGroup(_Step):
    """Creates a group, and takes out the allow-all rules that AWS starts it with."""

    action: Literal["create-group"] = "create-group"
    role: Literal["empty", "mirror", "restored"]
    name: str
    description: str
    vpc_id: str
    tags: Tags

    @property
    def ref(self) -> str:
        return f"{UNBORN}{self.vpc_id}/{self.name}"

    @property
    def key(self) -> str:
        return f"create {self.vpc_id} {self.name}"


@dataclass(frozen=True, kw_only=True)
class Associate(_Step):
    action: Literal["associate"] = "associate"
    group_id: str
    vpc_id: str

    @property
    def key(self) -> str:
        return f"associate {self.group_id} {self.vpc_id}"


@dataclass(frozen=True, kw_only=True)
class Authorize(_Step):
    action: Literal["authorize"] = "authorize"
    rule: Rule

    @property
    def key(self) -> str:
        return f"authorize {self.rule.key}"


@dataclass(frozen=True, kw_only=True)
class Verify(_Step):
    """Reads a placeholder back: it must have each required rule, and no unexpected one."""

    action: Literal["verify"] = "verify"
    group_id: str
    required: tuple[Rule, ...] = ()
    tolerated: tuple[Rule, ...] = ()

    @property
    def key(self) -> str:
        return f"verify {self.group_id}"


@dataclass(frozen=True, kw_only=True)
class Swap(_Step):
    """Sets a holder's groups in one call, provided that it still has the ones planned from."""

    action: Literal["swap"] = "swap"
    holder: Holder
    to: tuple[str, ...]
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # By the group that each replaces.

    @property
    def key(self) -> str:
        return f"swap {self.holder.key}"


@dataclass(frozen=True, kw_only=True)
class Revoke(_Step):
    action: Literal["revoke"] = "revoke"
    rule: Rule

    @property
    def key(self) -> str:
        return f"revoke {self.rule.key}"


@dataclass(frozen=True, kw_only=True)
class Disassociate(_Step):
    action: Literal["disassociate"] = "disassociate"
    group_id: str
    vpc_id: str

    @property
    def key(self) -> str:
        return f"disassociate {self.group_id} {self.vpc_id}"


@dataclass(frozen=True, kw_only=True)
class DeleteEni(_Step):
    action: Literal["delete-eni"] = "delete-eni"
    holder: Holder

    @property
    def key(self) -> str:
        return f"delete {self.holder.id}"


@dataclass(frozen=True, kw_only=True)
class DeleteGroup(_Step):
    action: Literal["delete-group"] = "delete-group"
    group_id: str

    @property
    def key(self) -> str:
        return f"delete {self.group_id}"


# Those that take a call each. Several of the others can share one.
LoneStep = (
    Wait
    | Mark
    | Untag
    | CreateGroup
    | Associate
    | Verify
    | Swap
    | Disassociate
    | DeleteEni
    | DeleteGroup
)
Step = LoneStep | Authorize | Revoke
