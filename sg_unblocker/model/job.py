"""Requests, jobs and journal entries: everything that the store keeps."""

import re
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

from sg_unblocker.model.network import Group, Rule, Target
from sg_unblocker.model.steps import Step, Swap


def new_id() -> str:
    """Unique, and sorts in the order of creation."""
    return f"{time.time_ns():016x}{secrets.token_hex(2)}"


def made_at(made_id: str) -> float | None:
    """When `new_id` made an id, or None if it did not."""
    return int(made_id[:16], 16) / 1e9 if re.fullmatch("[0-9a-f]{20}", made_id) else None


class Mode(StrEnum):
    CUT = "cut"
    KEEP = "keep"
    REPLACE = "replace"


class Trigger(StrEnum):
    CLI = "cli"
    TAG = "tag"
    STALL = "stall"
    CLEANUP = "cleanup"  # The daemon removes a placeholder that nothing uses.


@dataclass(frozen=True)
class Request:
    """Who wants a group deleted, and on what terms."""

    group_id: str
    trigger: Trigger = Trigger.CLI
    asked_by: str = ""  # A principal's ARN, or the tag.
    mode: Mode = Mode.CUT
    replace_with: str = ""
    ignore_latent: bool = False
    allow_unchecked: bool = False
    touch_live: bool = True  # Whether the consent extends to live holders.
    veto: str = ""  # Why this caller's word is no consent at all.


@dataclass(frozen=True)
class Refusal:
    holder: str  # What stands in the way.
    reason: str
    next_step: str
    unknown: bool = False  # A scan failed, so a second look may clear it.

    def __str__(self) -> str:
        return f"{self.holder}: {self.reason}. Next: {self.next_step}."


class JobState(StrEnum):
    GRACE = "grace"  # Announced; nothing is written before `not_before`.
    WORKING = "working"
    DRAINING = "draining"  # Only Lambda's ENIs are left.
    ROLLING_BACK = "rolling-back"
    RESTORING = "restoring"
    DELETED = "deleted"
    REFUSED = "refused"
    CANCELLED = "cancelled"  # The tag went before the first write.
    DRY_RUN = "dry-run"
    ROLLED_BACK = "rolled-back"
    ROLLBACK_INCOMPLETE = "rollback-incomplete"
    RESTORED = "restored"

    @property
    def undoing(self) -> bool:
        return self in (JobState.ROLLING_BACK, JobState.RESTORING)

    @property
    def undone(self) -> bool:
        return self in (JobState.ROLLED_BACK, JobState.ROLLBACK_INCOMPLETE, JobState.RESTORED)

    @property
    def open(self) -> bool:
        return self.undoing or self in (JobState.GRACE, JobState.WORKING, JobState.DRAINING)


@dataclass(frozen=True)
class Job:
    """One group's way from its trigger to deleted, refused or rolled back."""

    id: str
    target: Target
    request: Request
    group: Group  # As last seen, with its rules: what `restore` re-creates.
    state: JobState
    created: float
    updated: float
    policy_hash: str = ""
    consent: frozenset[str] | None = None  # What was announced or confirmed; None before that.
    planned: tuple[str, ...] = ()  # The steps as announced.
    kinds: frozenset[str] = frozenset()  # Of the holders that were announced.
    cuts_live_traffic: bool = False
    batch: str = ""  # Shared by the jobs that started together. Empty until then.
    started: float | None = None
    not_before: float = 0  # The end of the grace period.
    due: float = 0  # When to look again.
    looks: int = 0  # Passes since the last progress, for the back-off.
    progressed: float = 0  # The timeout runs from here. In a soak, this is the soak's end.
    detail: str = ""  # What it is waiting for.
    stopped_because: str = ""  # Why it turned back.
    waiting_since: float = 0
    typical_wait: float = 0
    refusals: tuple[Refusal, ...] = ()
    undo_round: int = 0  # Grows with each rollback or restore, to tell their entries apart.
    undo_asked_by: str = ""
    not_put_back: tuple[str, ...] = ()
    owed: tuple[Rule, ...] = ()  # Rules that wait for their other group to be restored.
    placeholders: tuple[str, ...] = ()  # Those that it left in use.
    mirror: str = ""  # While it stands in for the group.
    restored_as: str = ""  # The group's new id.
    tagged: bool = False  # Its delete tag was there when we last looked.

    @property
    def announced(self) -> bool:
        """False for a proposal, which is not in the store."""
        return self.consent is not None

    def resting(self, now: float) -> bool:
        """Whether it is in its grace period or its soak."""
        return self.state is JobState.GRACE or self.progressed > now

    @property
    def tracked(self) -> bool:
        """Whether sweeps must see it. An ended job keeps the same tag from starting another."""
        return self.state.open or (self.tagged and self.state is not JobState.DELETED)


class EntryStatus(StrEnum):
    PENDING = "pending"  # Stored before the write. If it stays so, the write may have landed.
    DONE = "done"
    CHECKED = "checked"  # It only reads, and found all as it should be.
    SKIPPED = "skipped"  # There was nothing to change.
    REJECTED = "rejected"  # AWS turned the call down, and nothing changed.
    FAILED = "failed"  # The step was given up.


@dataclass(frozen=True)
class Entry:
    """One step in the journals of the jobs that it serves."""

    id: str
    target: Target
    job_ids: tuple[str, ...]
    at: float
    step: Step
    status: EntryStatus = EntryStatus.PENDING
    undo_round: int = 0  # The newest round among its jobs; 0 on the way forward.
    result: str = ""  # The id of the group or rule that it created.
    error: str = ""
    bundled: bool = False  # Whether it shared its call with other steps.

    @property
    def may_have_landed(self) -> bool:
        return self.status in (EntryStatus.PENDING, EntryStatus.DONE)

    @property
    def holder_key(self) -> str | None:
        return self.step.holder.key if isinstance(self.step, Swap) else None


@dataclass(frozen=True)
class Attempt:
    """One DeleteSecurityGroup call that failed because the group was in use."""

    event_id: str
    target: Target
    group_id: str
    at: float
    principal: str  # The role's ARN for an assumed role.
    caller: str  # "terraform", "pulumi", "cloudformation", or what else the record says.
