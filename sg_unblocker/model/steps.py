"""The steps of a plan. The journal stores them, so their fields are part of its format.

A new kind of step needs its type here, a handler in `engine/handlers/` and its words in `phrases`.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum, auto
from typing import Any, Literal, TypeVar, cast

from sg_unblocker.model.holder import LATEST_VERSION, Holder, Rollout
from sg_unblocker.model.network import Rule, new_group_ref
from sg_unblocker.model.tags import Tags

T = TypeVar("T")


class Phase(StrEnum):
    """A step starts once every earlier phase of each job that it serves is complete."""

    READY = auto()
    TAKE_OVER = auto()
    MARK = auto()
    CREATE = auto()
    ASSOCIATE = auto()
    ASSOCIATED = auto()
    ALLOW = auto()
    VERIFY = auto()
    SWAP_LATEST = auto()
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


class WaitFor(StrEnum):
    CHANGE = auto()  # Something that should pass soon.
    OUR_EDIT = auto()  # A service is applying our change. A rollback would take as long again.
    UNEXPLAINED_ENI = auto()
    DRAIN = auto()
    SOAK = auto()
    RESUME = auto()  # The daemon is paused.

    @property
    def times_out(self) -> bool:
        return self is WaitFor.CHANGE


@dataclass(frozen=True, kw_only=True)
class Step:
    action: str
    phase: Phase
    subjects: tuple[str, ...]  # The ids of the subjects whose jobs it serves.

    @property
    def key(self) -> str:
        """Equal for two steps that do the same, in one plan or in two."""
        raise NotImplementedError

    @property
    def bundle(self) -> Hashable | None:
        """Equal for the steps that can share one call."""
        return None


@dataclass(frozen=True, kw_only=True)
class Wait(Step):
    """Ends the pass for its jobs."""

    action: Literal["wait"] = "wait"
    reason: str
    waits_for: WaitFor = WaitFor.CHANGE
    typical: float = 0
    until: float | None = None  # Set where the end is known.

    @property
    def key(self) -> str:
        return f"wait {self.phase} {self.reason}"


@dataclass(frozen=True, kw_only=True)
class Mark(Step):
    action: Literal["mark"] = "mark"
    tag: str
    batch: str

    @property
    def key(self) -> str:
        return f"mark {self.batch}"


@dataclass(frozen=True, kw_only=True)
class Untag(Step):
    action: Literal["untag"] = "untag"
    group_id: str
    tag: str

    @property
    def key(self) -> str:
        return f"untag {self.group_id} {self.tag}"


@dataclass(frozen=True, kw_only=True)
class CreateGroup(Step):
    """Creates a group, and takes out the allow-all rules that AWS starts it with."""

    action: Literal["create-group"] = "create-group"
    role: Literal["empty", "mirror", "restored", "target"]
    name: str
    description: str
    vpc_id: str
    tags: Tags
    max_rules: int | None = None

    @property
    def ref(self) -> str:
        """Stands for the group's id in the rest of the plan."""
        return new_group_ref(self.vpc_id, self.name)

    @property
    def key(self) -> str:
        return f"create {self.vpc_id} {self.name}"


@dataclass(frozen=True, kw_only=True)
class Associate(Step):
    action: Literal["associate"] = "associate"
    group_id: str
    vpc_id: str

    @property
    def key(self) -> str:
        return f"associate {self.group_id} {self.vpc_id}"


@dataclass(frozen=True, kw_only=True)
class Authorize(Step):
    action: Literal["authorize"] = "authorize"
    rule: Rule
    copy_of: Rule | None = None  # For a rule that stands in for another while a replacement does.
    temporary: bool = False  # It is needed only until every holder has moved.

    @property
    def key(self) -> str:
        return f"authorize {self.rule.key}"

    @property
    def bundle(self) -> Hashable:
        # A call's tags go on all of its rules.
        return self.rule.group_id, self.rule.egress, frozenset(self.rule.tags.items())


@dataclass(frozen=True, kw_only=True)
class Verify(Step):
    """Reads a placeholder back: it must have each required rule, and no unexpected one."""

    action: Literal["verify"] = "verify"
    group_id: str
    required: tuple[Rule, ...] = ()
    tolerated: tuple[Rule, ...] = ()

    @property
    def key(self) -> str:
        return f"verify {self.group_id}"


@dataclass(frozen=True, kw_only=True)
class Swap(Step):
    """Sets a holder's groups in one call, provided that it still has the ones planned from."""

    action: Literal["swap"] = "swap"
    holder: Holder
    to: tuple[str, ...]
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # By the group that each replaces.

    @property
    def key(self) -> str:
        return f"swap {self.holder.key}"


@dataclass(frozen=True, kw_only=True)
class SwapVersion(Swap):
    """Makes a launch template, or a pin of one, use a version that has other groups."""

    action: Literal["swap-version"] = "swap-version"  # type: ignore[assignment]
    prefer: int = 0  # Of several versions that would do.


@dataclass(frozen=True, kw_only=True)
class CopyLatest(Step):
    """Puts a template's latest version back, if an interrupted swap has left an older one there."""

    action: Literal["copy-latest"] = "copy-latest"
    template_id: str
    interrupted: str  # The id of that swap's journal entry.

    @property
    def key(self) -> str:
        return f"copy-latest {self.interrupted}"


@dataclass(frozen=True, kw_only=True)
class Revoke(Step):
    action: Literal["revoke"] = "revoke"
    rule: Rule

    @property
    def key(self) -> str:
        return f"revoke {self.rule.key}"

    @property
    def bundle(self) -> Hashable:
        return self.rule.group_id, self.rule.egress


@dataclass(frozen=True, kw_only=True)
class Disassociate(Step):
    action: Literal["disassociate"] = "disassociate"
    group_id: str
    vpc_id: str

    @property
    def key(self) -> str:
        return f"disassociate {self.group_id} {self.vpc_id}"


@dataclass(frozen=True, kw_only=True)
class DeleteEni(Step):
    action: Literal["delete-eni"] = "delete-eni"
    holder: Holder

    @property
    def key(self) -> str:
        return f"delete {self.holder.id}"


@dataclass(frozen=True, kw_only=True)
class DeleteEndpoint(Step):
    action: Literal["delete-endpoint"] = "delete-endpoint"
    holder: Holder

    @property
    def key(self) -> str:
        return f"delete {self.holder.id}"


@dataclass(frozen=True, kw_only=True)
class DeleteGroup(Step):
    action: Literal["delete-group"] = "delete-group"
    group_id: str

    @property
    def key(self) -> str:
        return f"delete {self.group_id}"


def wait(
    phase: Phase, subject_id: str, reason: str, typical: float = 0, kind: WaitFor = WaitFor.CHANGE
) -> Wait:
    return Wait(phase=phase, subjects=(subject_id,), reason=reason, typical=typical, waits_for=kind)


def for_its_holder(step: Swap, prefer: int = 0) -> Swap:
    """A swap as the kind of step that its holder needs."""
    if step.holder.rollout is not Rollout.NEW_VERSION:
        return step
    # The default and the pins can then use the new latest version, where they had the old one.
    first = step.holder.settings["pin"] == LATEST_VERSION
    return SwapVersion(
        phase=Phase.SWAP_LATEST if first else step.phase,
        subjects=step.subjects,
        holder=step.holder,
        to=step.to,
        stand_ins=step.stand_ins,
        prefer=prefer,
    )


def renamed(value: T, ids: Mapping[str, str]) -> T:
    """A step, or a part of one, with some ids of groups replaced wherever they stand."""
    result: object = value
    if isinstance(value, str):
        result = ids.get(value, value)
    elif ids and isinstance(value, tuple):
        result = tuple(renamed(item, ids) for item in value)
    elif ids and isinstance(value, Mapping):
        result = {key: renamed(item, ids) for key, item in value.items()}
    elif ids and isinstance(value, Step | Rule):
        parts: dict[str, Any] = {
            it.name: renamed(getattr(value, it.name), ids) for it in fields(value)
        }
        result = replace(value, **parts)
    return cast(T, result)
