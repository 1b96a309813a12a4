"""The findings of `check-plan`, for people and for programs."""

from collections.abc import Sequence

from sg_unblocker.model import phrases
from sg_unblocker.model.plan_check import PlanFinding
from sg_unblocker.report.lines import BAD, FAINT, GOOD, HEADING, NOTICE, Lines
from sg_unblocker.report.plan_json import SCHEMA_VERSION, Json

# A fleet's worth of holders would bury the other findings. The JSON has them all.
MOST_SHOWN = 10


def findings_text(findings: Sequence[PlanFinding]) -> Lines:
    lines = Lines()
    for finding in findings:
        effect = (f"{finding.effect}: ", BAD if finding.blocks else NOTICE)
        of_id = f" ({finding.id})" if finding.id else ""
        lines.add(effect, (finding.address, HEADING), of_id, (f" [{finding.check}]", FAINT))
        lines.add(f"  {finding.problem}")
        for each in finding.involved[:MOST_SHOWN]:
            lines.add(f"    - {each.what}", f", managed by {each.address}" if each.address else "")
        if len(finding.involved) > MOST_SHOWN:
            lines.add(f"    - and {len(finding.involved) - MOST_SHOWN} more")
        lines.add(("  Fix: ", HEADING), finding.fix)
        lines.add()
    if blocking := sum(finding.blocks for finding in findings):
        lines.add((f"{phrases.count(blocking, 'problem')} to deal with before the apply.", BAD))
    else:
        lines.add(("Found no security group that stands in the way of this plan.", GOOD))
    return lines


def findings_json(findings: Sequence[PlanFinding]) -> Json:
    return {
        "version": SCHEMA_VERSION,
        "verdict": "refused" if any(finding.blocks for finding in findings) else "proceed",
        "findings": [_json(finding) for finding in findings if finding.blocks],
        "notes": [_json(finding) for finding in findings if not finding.blocks],
    }


def _json(finding: PlanFinding) -> Json:
    return {
        "effect": finding.effect.value,
        "check": finding.check,
        "address": finding.address,
        "id": finding.id or None,
        "problem": finding.problem,
        "involved": [{"what": e.what, "address": e.address or None} for e in finding.involved],
        "fix": finding.fix,
    }
