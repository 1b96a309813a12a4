"""An audit for programs and spreadsheets. The fields are a promise to users."""

from pathlib import Path

from sg_unblocker.model import tags
from sg_unblocker.model.audit import Audit, Finding, Gap
from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.network import Target
from sg_unblocker.report import audit_words as words
from sg_unblocker.report.plan_json import SCHEMA_VERSION, Json, group_json, step_json, traffic_json
from sg_unblocker.report.refusals import worded
from sg_unblocker.report.safe import to_csv

CSV_COLUMNS = (
    *("record", "account", "region", "vpc_id", "id", "name", "description", "verdict", "delete"),
    *("held_by", "live_holders", "steps", "resources_cut", "refusal", "tagged", "stalled"),
    *("stalled_by", "in_progress", "placeholder", "placeholder_since", "cycle", "source", "error"),
    *("harmless", "stack", "tags", "command", "same_rules_as", "merge_command"),
)


def audit_json(audit: Audit, config: Path | None) -> Json:
    return {
        "version": SCHEMA_VERSION,
        "taken_at": timestamp(audit.taken_at),
        "complete": not audit.gaps,
        "unreadable": [_gap(gap) for gap in audit.gaps],
        "skipped": audit.skipped,
        "targets": [_target(target) for target in audit.targets],
        "filters": {
            "vpcs": list(audit.filters.vpcs),
            "verdicts": list(audit.filters.verdicts),
            "tags": list(audit.filters.tags),
        },
        "totals": audit.totals,
        "groups": [_group(finding, config) for finding in audit.findings],
        "leftover_enis": [
            _target(target) | {"vpc_id": eni.vpc_id, "id": eni.id, "reason": eni.reason}
            for target, eni in audit.leftovers
        ],
        "cycles": [
            _target(cycle.target) | {"id": cycle.id, "groups": list(cycle.groups)}
            for cycle in audit.cycles
        ],
    }


def audit_csv(audit: Audit, config: Path | None) -> str:
    """What could not be read comes first, where nobody can miss it."""
    rows = [{"record": "unreadable"} | _gap(gap) for gap in audit.gaps]
    rows += (_row(finding, config) for finding in audit.findings)
    return to_csv([CSV_COLUMNS, *([_cell(row.get(key)) for key in CSV_COLUMNS] for row in rows)])


def _target(target: Target) -> Json:
    return {"account": target.account, "region": target.region}


def _gap(gap: Gap) -> Json:
    return {
        "account": gap.account,
        "region": gap.region or None,
        "source": gap.source or None,
        "error": gap.error,
    }


def _facts(finding: Finding, config: Path | None) -> Json:
    group, since = finding.group, finding.placeholder_since
    return _target(finding.plan.target) | {
        "vpc_id": group.vpc_id,
        "id": group.id,
        "name": group.name,
        "description": group.description,
        "verdict": finding.verdict.value,
        "delete": "refused" if finding.plan.refused else "proceed",
        "tagged": finding.tagged,
        "stalled": None if finding.stalled_by is None else bool(finding.stalled_by),
        "stalled_by": finding.stalled_by or None,
        "in_progress": finding.in_progress,
        "placeholder": group.tags[tags.PLACEHOLDER] if group.is_placeholder else None,
        "placeholder_since": None if since is None else timestamp(since),
        "cycle": finding.cycle and finding.cycle.id,
        "same_rules_as": finding.same_rules_as and finding.same_rules_as.id,
        "merge_command": words.merge_command(finding, config),
        "harmless": finding.harmless,
        "stack": group.stack or None,
        "command": words.command(finding, config),
    }


def _group(finding: Finding, config: Path | None) -> Json:
    plan, held = finding.plan, group_json(finding.held)
    shared = ("holders", "rules", "associations", "latent", "refusals", "notes")
    return {
        **_facts(finding, config),
        "tags": dict(finding.group.tags),
        **{key: held[key] for key in shared},
        "steps": [step_json(step, plan.names) for step in plan.steps],
        "traffic": [traffic_json(change) for change in plan.traffic],
    }


def _row(finding: Finding, config: Path | None) -> Json:
    refusals = finding.held.refusals
    return _facts(finding, config) | {
        "record": "group",
        "tags": "; ".join(f"{key}={value}" for key, value in sorted(finding.group.tags.items())),
        "held_by": words.held_by(finding),
        "live_holders": len(finding.held.live_holders),
        # A refused plan has no steps, which does not mean that it would cut nothing.
        "steps": None if refusals else len(finding.plan.steps),
        "resources_cut": None if refusals else finding.plan.resources_cut,
        "refusal": worded(refusals[0]) if refusals else None,
    }


def _cell(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
