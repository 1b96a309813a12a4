"""An audit in words, the same in the table, the spreadsheet and the page."""

import shlex
from collections import Counter
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from sg_unblocker.model.audit import Audit, Finding, Verdict
from sg_unblocker.model.clock import DAY, HOUR, MINUTE, duration
from sg_unblocker.model.phrases import count
from sg_unblocker.model.refusal import Why
from sg_unblocker.report.job_words import command_in
from sg_unblocker.report.safe import printable

MEANINGS = {
    Verdict.UNUSED: "Nothing holds it or names it",
    Verdict.RULES_OR_LEFTOVERS: "Held, but by nothing that carries traffic",
    Verdict.LATENT_ONLY: "Named by something that a delete would break",
    Verdict.LIVE: "On a resource that may carry traffic",
    Verdict.PROTECTED: "The policy forbids deleting it",
    Verdict.NOT_OURS: "Another account or an AWS service owns it",
    Verdict.DEFAULT: "A VPC's own group, which goes with the VPC",
    Verdict.UNKNOWN: "A scan failed, so it may be in use",
}


def scope(audit: Audit) -> str:
    if len(audit.targets) == 1:
        return str(audit.targets[0])
    accounts = {target.account for target in audit.targets}
    regions = {target.region for target in audit.targets}
    return f"{count(len(accounts), 'account')} and {count(len(regions), 'region')}"


def filters(audit: Audit) -> str:
    given = {
        "--vpc": audit.filters.vpcs,
        "--verdict": audit.filters.verdicts,
        "--tag": audit.filters.tags,
    }
    return shlex.join(it for option, values in given.items() for v in values for it in (option, v))


def held_by(finding: Finding) -> str:
    held = finding.held
    kinds = Counter(holder.kind for holder in held.holders)
    others = {"rule": held.rules, "association": held.associations, "latent reference": held.latent}
    return ", ".join(
        [f"{number} {kind}" for kind, number in sorted(kinds.items())]
        + [count(len(items), noun) for noun, items in others.items() if items]
        + ["not known"] * any(refusal.why is Why.SCAN_FAILED for refusal in held.refusals)
    )


def holds(finding: Finding) -> int:
    """The sum of what `held_by` lists."""
    held = finding.held
    return sum(map(len, (held.holders, held.rules, held.associations, held.latent)))


def outcome(finding: Finding) -> str:
    """What `delete` would do."""
    if finding.in_progress:
        return "in progress"
    if finding.held.refusals:
        return "refused"
    return "cuts traffic" if finding.plan.traffic else "proceeds"


def command(finding: Finding, config: Path | None) -> str:
    """What to run next. It has ids only, and `delete` shows its plan and asks."""
    name = "plan" if finding.held.refusals else "delete"
    return command_in(finding.plan.target, [name, finding.group.id], config)


def merge_command(finding: Finding, config: Path | None) -> str | None:
    if not (other := finding.same_rules_as):
        return None
    return command_in(finding.plan.target, ["move", finding.group.id, "--to", other.id], config)


def flags(finding: Finding) -> list[str]:
    raised = {
        "tagged": finding.tagged,
        "stalled": finding.stalled_by,
        "placeholder": finding.group.is_placeholder,
        "cycle": finding.cycle,
        "same rules": finding.same_rules_as,
    }
    return [flag for flag, present in raised.items() if present]


def placeholder_age(finding: Finding, now: float) -> str:
    if finding.placeholder_since is None:
        return "an unknown time"
    age = now - finding.placeholder_since
    unit = HOUR if age > DAY else MINUTE if age > MINUTE else 1
    return duration(age // unit * unit)


def clipped(text: str, room: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"
