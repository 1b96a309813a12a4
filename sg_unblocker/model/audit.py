"""What an audit finds: a verdict and a plan for each group, and what could not be read."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from sg_unblocker.model import tags
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.ids import made_at
from sg_unblocker.model.network import Group, Target
from sg_unblocker.model.plan import GroupPlan, Plan
from sg_unblocker.model.saved_plan import SavedGroup


class Verdict(StrEnum):
    """In the order of reports: the easiest to clean up first."""

    UNUSED = "unused"
    RULES_OR_LEFTOVERS = "rules-or-leftovers"
    LATENT_ONLY = "latent-only"
    LIVE = "live"
    PROTECTED = "protected"
    NOT_OURS = "not-ours"
    DEFAULT = "default"
    UNKNOWN = "unknown"


# Compared by identity, since thousands of findings may share one ring of thousands.
@dataclass(frozen=True, eq=False)
class Cycle:
    """Groups whose rules name each other, so that AWS lets none of them go first."""

    target: Target
    groups: tuple[str, ...]  # Sorted.

    @property
    def id(self) -> str:
        return self.groups[0]


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    plan: Plan  # For deleting this group alone.
    tagged: bool
    stalled_by: str | None  # Whose deletes keep failing: "" for nobody, None if not known.
    cycle: Cycle | None
    same_rules_as: Group | None = None  # In its VPC. `move` could merge it into that one.
    saved: SavedGroup | None = None  # Its entry in the plan that `--save` writes.

    @property
    def held(self) -> GroupPlan:
        return self.plan.groups[0]

    @property
    def group(self) -> Group:
        return self.held.group

    @property
    def in_progress(self) -> bool:
        return bool(tags.marks(self.group.tags))

    @property
    def harmless(self) -> bool:
        """It can go today: a delete proceeds, edits nothing that is live, and breaks nothing."""
        held = self.held
        return not (held.refusals or held.live_holders or held.latent or self.plan.traffic)

    @property
    def placeholder_since(self) -> float | None:
        group = self.group
        return made_at(group.tags.get(tags.BATCH, "")) if group.is_placeholder else None


@dataclass(frozen=True)
class Gap:
    """An account, a region or a scan that could not be read."""

    account: str
    region: str  # Empty for a whole account.
    source: str  # Empty for a whole region.
    error: str

    @property
    def place(self) -> str:
        return " ".join(filter(None, (f"{self.account}/{self.region}".rstrip("/"), self.source)))

    def __str__(self) -> str:
        return f"{self.place}: {self.error}"


@dataclass(frozen=True)
class Filters:
    """Empty means all."""

    vpcs: tuple[str, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    tags: tuple[str, ...] = ()  # Each is KEY=VALUE, or KEY for any value.

    def admit(self, finding: Finding) -> bool:
        """As in EC2's filters, a group needs every key, and any of the values given for a key."""
        has = finding.group.tags
        asked = [tag.partition("=") for tag in self.tags]
        met = {key for key, sign, value in asked if key in has and (not sign or has[key] == value)}
        wanted = not self.verdicts or finding.verdict in self.verdicts
        return wanted and all(key in met for key, _, _ in asked)


@dataclass(frozen=True)
class Audit:
    taken_at: float
    targets: tuple[Target, ...]
    filters: Filters
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]  # Never filtered.

    @cached_property
    def totals(self) -> dict[Verdict, int]:
        counted = Counter(finding.verdict for finding in self.findings)
        return {verdict: counted[verdict] for verdict in Verdict}

    @cached_property
    def skipped(self) -> list[str]:
        return sorted({source for finding in self.findings for source in finding.plan.skipped})

    @cached_property
    def cycles(self) -> list[Cycle]:
        return list(dict.fromkeys(finding.cycle for finding in self.findings if finding.cycle))

    @cached_property
    def placeholders_in_use(self) -> list[Finding]:
        return [f for f in self.findings if f.group.is_placeholder and f.held.holders]

    @cached_property
    def leftovers(self) -> list[tuple[Target, Holder]]:
        found = {
            holder.id: (finding.plan.target, holder)
            for finding in self.findings
            for holder in finding.held.holders
            if holder.state is HolderState.LEFTOVER
        }
        return list(found.values())
