"""What `check-plan` finds. A plan's values are secrets, so only addresses and ids get this far."""

from dataclasses import dataclass
from enum import StrEnum


class Effect(StrEnum):
    HANGS = "hangs"
    FAILS = "fails"
    CUTS = "cuts"  # The apply succeeds, but traffic is lost.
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
    id: str  # Of the resource at that address, or of the group that the finding is about.
    problem: str
    fix: str
    involved: tuple[Involved, ...] = ()

    @property
    def blocks(self) -> bool:
        return self.effect is not Effect.NOTE
