"""What the planner decides: plain data that every command renders or applies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sg_unblocker.model.approval import Approval
from sg_unblocker.model.holder import FailedScan, Holder, Latent
from sg_unblocker.model.job import UndoResult
from sg_unblocker.model.network import Association, Group, Rule, Target
from sg_unblocker.model.refusal import Refusal
from sg_unblocker.model.request import Request
from sg_unblocker.model.steps import Step


@dataclass(frozen=True)
class Difference:
    """Access that a resource loses or gains, apart from what `except_for` allows either way."""

    rule: Rule
    except_for: tuple[Rule, ...] = ()

    @cached_property
    def key(self) -> str:
        return ", ".join(rule.key for rule in (self.rule, *self.except_for))


@dataclass(frozen=True)
class Member:
    """A resource whose traffic changes."""

    ids: tuple[str, ...]  # A holder's own id. Any other resource goes by those of its ENIs.
    label: str


@dataclass(frozen=True)
class TrafficChange:
    """What changes for each of these resources."""

    members: tuple[Member, ...]
    lost: tuple[Difference, ...] = ()
    gained: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class GroupPlan:
    """Who holds one group, and whether it may go."""

    request: Request
    group: Group
    holders: tuple[Holder, ...] = ()
    rules: tuple[Rule, ...] = ()  # In other groups.
    associations: tuple[Association, ...] = ()
    latent: tuple[Latent, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    notes: tuple[str, ...] = ()
    effect: Approval = field(default_factory=Approval)
    traffic: tuple[TrafficChange, ...] = ()  # The part of the plan's that this group causes.
    left: tuple[Refusal, ...] = ()  # For a move: what cannot move yet, and why.
    target_users: tuple[str, ...] = ()  # For a move: the keys of what uses its target.

    @property
    def subject(self) -> Group:
        return self.group

    @property
    def live_holders(self) -> tuple[Holder, ...]:
        return tuple(holder for holder in self.holders if holder.live)


@dataclass(frozen=True)
class CandidatePlan:
    """Whether an ENI or an endpoint may go. Nothing holds it, and no traffic goes with it."""

    request: Request
    subject: Holder
    refusals: tuple[Refusal, ...] = ()
    holders: tuple[Holder, ...] = ()
    latent: tuple[Latent, ...] = ()
    effect: Approval = field(default_factory=Approval)
    traffic: tuple[TrafficChange, ...] = ()


@dataclass(frozen=True)
class Plan:
    target: Target
    groups: tuple[GroupPlan, ...]
    gone: tuple[str, ...] = ()  # Asked for, but not there.
    steps: tuple[Step, ...] = ()  # In order, for the groups that are not refused.
    traffic: tuple[TrafficChange, ...] = ()
    checked: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    failed: tuple[FailedScan, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # Of groups, by id.
    candidates: tuple[CandidatePlan, ...] = ()

    @property
    def refused(self) -> bool:
        return any(verdict.refusals for verdict in self.verdicts)

    @property
    def resources_cut(self) -> int:
        """How many live resources lose traffic."""
        return len({it for change in self.traffic if change.lost for it in change.members})

    @property
    def verdicts(self) -> tuple[GroupPlan | CandidatePlan, ...]:
        return (*self.candidates, *self.groups)

    def without(self, subject_ids: Collection[str]) -> "Plan":
        return replace(
            self,
            groups=tuple(it for it in self.groups if it.group.id not in subject_ids),
            candidates=tuple(it for it in self.candidates if it.subject.id not in subject_ids),
        )


@dataclass(frozen=True)
class GroupUndo:
    """How far one group can be put back."""

    group: Group
    current_id: str  # Its id from now on.
    result: UndoResult
    stood_in: bool = False  # It is a mirror, and gives way to its group.
    created: Group | None = None  # By a move. It is deleted once the holders have left it.


@dataclass(frozen=True)
class UndoPlan:
    groups: tuple[GroupUndo, ...]
    steps: tuple[Step, ...]
    names: Mapping[str, str] = field(default_factory=dict)
