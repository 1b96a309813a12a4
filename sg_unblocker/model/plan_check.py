"""What `check-plan` finds. A plan's values are secrets, so only addresses and ids get this far."""

from dataclasses import dataclass
from enum import StrEnum


class Effect(StrEnum):
    HANGS = "hangs"
    FAILS = "fails"
    REPLACES = "replaces"  # The apply succeeds, but destroys something for no reason.
    UNKNOWN = "unknown"
    NOTE = "note"


@dataclass(frozen=True)
class Involved:
    """Something in AWS, and the resource that manages it if the plan has one."""

    what: str
    address: str = ""


@dataclass(frozen=True)
class PlanFinding:
    effect: Effect
    check: str
    address: str
    id: str  # Of the group or the instance at that address.
    problem: str
    fix: str
    involved: tuple[Involved, ...] = ()

    @property
    def blocks(self) -> bool:
        return self.effect is not Effect.NOTE
