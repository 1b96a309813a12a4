"""The planner's inputs, besides the snapshot."""

from dataclasses import dataclass, field

from sg_unblocker.config.schema import Config
from sg_unblocker.model import tags
from sg_unblocker.model.approval import Approval
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.journal import Journal
from sg_unblocker.model.network import Group, Rule
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot


@dataclass(frozen=True)
class Intent:
    """A request, and how far its job has come."""

    request: Request
    batch: str = "planned"
    approval: Approval | None = None  # None while the plan is yet to be approved.
    journal: Journal = field(default_factory=Journal)
    soak: float = 0
    started: float = 0

    @property
    def subject_id(self) -> str:
        return self.request.subject_id


@dataclass(frozen=True)
class Terms:
    config: Config
    store_id: str = ""
    restoring: frozenset[str] = frozenset()  # The ids of open restores, and of their groups.

    def restores(self, group: Group) -> bool:
        """After a crash, only its tag shows that a group has been created by a restore."""
        return not self.restoring.isdisjoint((group.id, group.tags.get(tags.BATCH)))


def to_edit(snapshot: Snapshot, group_id: str) -> list[Holder]:
    """The holders that still have to be taken off a group."""
    return [
        holder
        for holder in snapshot.holders_of(group_id)
        if group_id in holder.groups and holder.state in (HolderState.READY, HolderState.BUSY)
    ]


def is_member(holder: Holder) -> bool:
    """False for an ENI that no resource is behind any more."""
    return holder.live or holder.state not in (HolderState.DRAINING, HolderState.LEFTOVER)


def has_members(snapshot: Snapshot, group_id: str) -> bool:
    """A service that could not be read may have some."""
    unread = any(not scan.waivable and scan.concerns(group_id) for scan in snapshot.failed)
    return unread or any(map(is_member, snapshot.holders_of(group_id)))


def names_nobody(snapshot: Snapshot, rule: Rule) -> bool:
    """A rule outlives its peer in a peered VPC, and AWS would refuse to copy it."""
    ours = rule.peer_account == snapshot.target.account
    return rule.stale or (ours and rule.peer not in snapshot.groups)
