"""What a saved plan asks for, and what became of each of its groups."""

from dataclasses import dataclass
from enum import StrEnum

from sg_unblocker.model.approval import Approval
from sg_unblocker.model.job import Job
from sg_unblocker.model.network import Target
from sg_unblocker.model.refusal import Refusal
from sg_unblocker.model.request import Request


@dataclass(frozen=True)
class SavedGroup:
    target: Target
    request: Request
    approval: Approval  # With an inventory.
    summary: tuple[str, ...] = ()  # For the reviewer. Nothing acts on it.

    @property
    def id(self) -> str:
        return self.request.subject_id

    @property
    def name(self) -> str:
        assert self.approval.inventory
        return self.approval.inventory.name

    def __str__(self) -> str:
        return f"{self.id} ({self.name})"


class Ending(StrEnum):
    """In the order of a receipt, which ends with what needs a person."""

    DELETED = "deleted"
    READY = "ready"  # In a dry run.
    GONE = "already-gone"
    WAITING = "waiting"
    REFUSED = "refused"
    FAILED = "failed"


@dataclass(frozen=True)
class Applied:
    """One line of the receipt."""

    saved: SavedGroup
    ending: Ending
    job: Job | None = None
    refusals: tuple[Refusal, ...] = ()
    why: str = ""  # Where neither a job nor a refusal says it.
