"""What the planner decides: plain data that every command renders or applies."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sg_unblocker.model.holder import FailedScan, Holder, Latent
from sg_unblocker.model.job import Refusal, Request
from sg_unblocker.model.network import Association, Group, Rule, Target
from sg_unblocker.model.steps import Step


@dataclass(frozen=True)
class Difference:
    """Access that a resource loses or gains, apart from what `except_for` allows either way."""

    rule: Rule
    except_for: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Member:
    """A holder, or an ENI of a group whose rules name the doomed one."""

    id: str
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
    consent: frozenset[str] = frozenset()  # The keys of the holders and rules that it covers.

    @property
    def live_holders(self) -> tuple[Holder, ...]:
        return tuple(holder for holder in self.holders if holder.live)


@dataclass(frozen=True)
class Plan:
    target: Target
    groups: tuple[GroupPlan, ...]
    gone: tuple[str, ...] = ()  # Asked for, but not there.
    steps: tuple[Step, ...] = ()  # In order, for the groups that are not refused.
    traffic: tuple[TrafficChange, ...] = ()
    checked: tuple[str, ...] = ()
    failed: tuple[FailedScan, ...] = ()
    names: Mapping[str, str] = field(default_factory=dict)  # Of groups, by id.

    @property
    def refused(self) -> bool:
        return any(group.refusals for group in self.groups)


@dataclass(frozen=True)
class GroupUndo:
    """How far one group can be put back."""

    group: Group
    home: str  # Its id from now on.
    gone: tuple[str, ...] = ()  # What no longer exists, so cannot be put back.
    owed: tuple[Rule, ...] = ()  # They come back if their other group is restored too.
    failed: tuple[str, ...] = ()  # What was tried and given up.
    placeholders: tuple[str, ...] = ()  # Those that something else still uses.


@dataclass(frozen=True)
class UndoPlan:
    groups: tuple[GroupUndo, ...]
    steps: tuple[Step, ...]
    names: Mapping[str, str] = field(default_factory=dict)
