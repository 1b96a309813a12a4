"""The planner's inputs, besides the snapshot."""

from dataclasses import dataclass, field

from sg_unblocker.config.schema import Config
from sg_unblocker.model.holder import SPENT, Holder, HolderState
from sg_unblocker.model.job import Request, Trigger
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.snapshot import Snapshot


@dataclass(frozen=True)
class Intent:
    """A request, and how far its job has come."""

    request: Request
    batch: str = "planned"
    consent: frozenset[str] | None = None  # None until the job has started.
    journal: Journal = field(default_factory=Journal)
    soak: float = 0

    @property
    def group_id(self) -> str:
        return self.request.group_id

    @property
    def started(self) -> bool:
        return self.consent is not None

    def unforeseen(self, key: str) -> bool:
        """Whether a holder or a rule was not in the plan that the job started with."""
        return self.consent is not None and key not in self.consent

    @property
    def unattended(self) -> bool:
        return self.request.trigger is not Trigger.CLI


@dataclass(frozen=True)
class Terms:
    config: Config
    store_id: str = ""

    def may_edit(self, intent: Intent, kind: str) -> bool:
        return not intent.unattended or kind in self.config.daemon.holders


def to_edit(snapshot: Snapshot, group_id: str) -> list[Holder]:
    """The holders that still have to be taken off a group."""
    return [
        holder
        for holder in snapshot.holders_of(group_id)
        if group_id in holder.groups and holder.state in (HolderState.READY, HolderState.BUSY)
    ]


def has_members(snapshot: Snapshot, group_id: str) -> bool:
    return any(holder.state not in SPENT for holder in snapshot.holders_of(group_id))
