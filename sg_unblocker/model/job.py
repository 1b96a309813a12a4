"""A job, as the store keeps it. Only `transitions` makes and changes one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from sg_unblocker.model.approval import Approval
from sg_unblocker.model.network import Group, Rule, Target
from sg_unblocker.model.refusal import Refusal
from sg_unblocker.model.request import Request, Subject


class JobState(StrEnum):
    PROPOSED = "proposed"  # Asked for, and not yet planned or stored.
    ANNOUNCING = "announcing"  # Its notice has not been delivered yet.
    GRACE = "grace"
    QUEUED = "queued"  # Held back by the hourly limit.
    WORKING = "working"
    DRAINING = "draining"  # It waits for Lambda to release ENIs.
    SOAKING = "soaking"  # Traffic is cut, and an undo would still keep the group's id.
    ROLLING_BACK = "rolling-back"
    RESTORING = "restoring"
    DELETED = "deleted"
    MOVED = "moved"
    PARTLY_MOVED = "partly-moved"  # Its refusals say what still uses the group.
    REFUSED = "refused"
    CANCELLED = "cancelled"
    DRY_RUN = "dry-run"
    ROLLED_BACK = "rolled-back"
    ROLLBACK_INCOMPLETE = "rollback-incomplete"
    RESTORED = "restored"

    @property
    def shown(self) -> str:
        """The documented state that users see."""
        if self.pending:
            return JobState.GRACE.value
        return JobState.WORKING.value if self is JobState.SOAKING else self.value

    @property
    def pending(self) -> bool:
        return self in (JobState.ANNOUNCING, JobState.GRACE, JobState.QUEUED)

    @property
    def forward(self) -> bool:
        return self in (JobState.WORKING, JobState.DRAINING, JobState.SOAKING)

    @property
    def undoing(self) -> bool:
        return self in (JobState.ROLLING_BACK, JobState.RESTORING)

    @property
    def open(self) -> bool:
        return self.pending or self.forward or self.undoing

    @property
    def put_back(self) -> bool:
        return self in (JobState.ROLLED_BACK, JobState.RESTORED)

    @property
    def turned_back(self) -> bool:
        """An undo has ended it, whether or not that put everything back."""
        return self.put_back or self is JobState.ROLLBACK_INCOMPLETE

    @property
    def changed_nothing(self) -> bool:
        return self in (JobState.REFUSED, JobState.CANCELLED, JobState.DRY_RUN)


@dataclass(frozen=True)
class PlanSummary:
    """The plan as it was confirmed or announced."""

    approval: Approval = field(default_factory=Approval)
    steps: tuple[str, ...] = ()
    traffic: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()  # The latent references that were waived.
    kinds: frozenset[str] = frozenset()  # Of its holders.
    cuts_live_traffic: bool = False
    policy_hash: str = ""
    target_users: tuple[str, ...] = ()  # For a move: the keys of what used its target before.


class Driver(StrEnum):
    """Who takes an open job further."""

    DAEMON = "daemon"
    COMMAND = "command"  # The daemon takes over if the command ends first.
    NOBODY = "nobody"  # A person has pressed Ctrl-C, and only a person may go on.


@dataclass(frozen=True)
class Schedule:
    due: float = 0  # When the next pass takes it up.
    idle_passes: int = 0  # Since the last progress. The gaps between passes grow with it.
    last_progress: float = 0  # The timeout runs from here.
    driver: Driver = Driver.DAEMON


@dataclass(frozen=True)
class Waiting:
    reason: str  # Follows the word "waiting".
    since: float
    typical: float = 0
    until: float | None = None  # The end of a grace period or a soak.
    times_out: bool = True

    def overdue(self, now: float) -> bool:
        """AWS's usual times vary by about this much: Lambda takes 20 to 45 minutes."""
        return self.until is None and 0 < 2.25 * self.typical < now - self.since


@dataclass(frozen=True)
class UndoResult:
    """How far an undo has put a group back."""

    restored_as: str = ""  # The group's new id.
    new_rule_ids: Mapping[str, str] = field(default_factory=dict)  # By the old ones.
    differences: tuple[str, ...] = ()  # From how things were when the job began.
    incomplete: bool = False  # Whether AWS refused something, so that another try may help.
    pending_rules: tuple[Rule, ...] = ()  # They come back once their other group is restored.
    closed_rules: tuple[Rule, ...] = ()  # Someone revoked their copies, so they stay out.
    placeholders: tuple[str, ...] = ()  # Those that something else still uses.


@dataclass(frozen=True)
class Undo:
    round: int  # Grows with each rollback or restore, to tell their journal entries apart.
    why: str = ""  # Why the job turned back.
    asked_by: str = ""
    result: UndoResult = field(default_factory=UndoResult)
    reason: str = ""  # As given to `restore`.


@dataclass(frozen=True)
class Job:
    """One subject's way from its trigger to deleted, refused or rolled back."""

    id: str
    target: Target
    request: Request
    subject: Subject  # As last seen. For a group, this is what `restore` re-creates.
    state: JobState
    created: float
    updated: float
    plan: PlanSummary = field(default_factory=PlanSummary)
    batch: str = ""  # Shared by the jobs that started together. Empty until then.
    started: float | None = None
    schedule: Schedule = field(default_factory=Schedule)
    waiting: Waiting | None = None
    refusals: tuple[Refusal, ...] = ()
    undo: Undo | None = None
    placeholders: tuple[str, ...] = ()  # Those that it left in use.
    mirror: str = ""  # While it stands in for the group.
    renamed_ids: Mapping[str, str] = field(default_factory=dict)  # After a rename, by the old ids.
    vanished: bool = False  # Someone else deleted the subject.
    tagged: bool = False  # Its delete tag was there at the last sweep.
    tagged_by: str = ""
    dry_run: bool = False  # A dry run made it, and keeps to its own jobs.

    @property
    def group(self) -> Group:
        """The subject, for code that handles only the jobs of groups."""
        assert isinstance(self.subject, Group)
        return self.subject

    @property
    def undo_round(self) -> int:
        return self.undo.round if self.undo else 0

    @property
    def undo_result(self) -> UndoResult:
        return self.undo.result if self.undo else UndoResult()

    @property
    def tracked(self) -> bool:
        """Whether sweeps must see it. An ended job keeps the same tag from starting another."""
        return self.state.open or (self.tagged and self.state is not JobState.DELETED)
