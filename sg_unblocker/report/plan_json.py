"""A plan for programs. The fields are spelled out, because they are a promise to users."""

from typing import Any

from sg_unblocker.model import phrases, steps
from sg_unblocker.model.holder import FailedScan, Holder, Latent
from sg_unblocker.model.network import Rule, Target
from sg_unblocker.model.plan import Difference, GroupPlan, Plan, TrafficChange, UndoPlan
from sg_unblocker.model.refusal import Refusal
from sg_unblocker.report import not_searched
from sg_unblocker.report.refusals import worded

Json = dict[str, Any]

SCHEMA_VERSION = 1


def plan_json(plan: Plan) -> Json:
    return {
        "version": SCHEMA_VERSION,
        "account": plan.target.account,
        "region": plan.target.region,
        "verdict": "refused" if plan.refused else "proceed",
        "groups": [group_json(verdict) for verdict in plan.groups],
        "gone": list(plan.gone),
        "steps": [step_json(step, plan.names) for step in plan.steps],
        "traffic": [traffic_json(change) for change in plan.traffic],
        "resources_cut": plan.resources_cut,
        "checked": list(plan.checked),
        "skipped": list(plan.skipped),
        "not_searched": list(not_searched.SERVICES),
        "unchecked": [scan_json(scan) for scan in plan.failed],
    }


def undo_json(plan: UndoPlan, target: Target) -> Json:
    return {
        "account": target.account,
        "region": target.region,
        "groups": [
            {"id": it.group.id, "name": it.group.name, "not_put_back": list(it.result.differences)}
            for it in plan.groups
        ],
        "steps": [step_json(step, plan.names) for step in plan.steps],
    }


def group_json(verdict: GroupPlan) -> Json:
    group = verdict.group
    return {
        "id": group.id,
        "name": group.name,
        "vpc_id": group.vpc_id,
        "mode": verdict.request.mode.value,
        "verdict": "refused" if verdict.refusals else "proceed",
        "holders": [_holder(holder) for holder in verdict.holders],
        "rules": [rule_json(rule) for rule in verdict.rules],
        "associations": [association.vpc_id for association in verdict.associations],
        "latent": [_latent(latent) for latent in verdict.latent],
        "refusals": [refusal_json(refusal) for refusal in verdict.refusals],
        "notes": list(phrases.notes(verdict)),
        "stack": group.stack or None,
    }


def step_json(step: steps.Step, names: phrases.Names) -> Json:
    found: Json = {
        "action": step.action,
        "groups": list(step.subjects),
        "description": phrases.describe(step, names),
    }
    if holder := getattr(step, "holder", None):
        found |= {"kind": holder.kind, "resource": holder.id}
    if isinstance(step, steps.Swap):
        found |= {"before": list(step.holder.groups), "after": list(step.to)}
    if rule := getattr(step, "rule", None):
        found["rule"] = rule_json(rule)
    return found


def traffic_json(change: TrafficChange) -> Json:
    return {
        "resources": list(dict.fromkeys(it for member in change.members for it in member.ids)),
        "lost": [_difference(lost) for lost in change.lost],
        "gained": [_difference(gained) for gained in change.gained],
    }


def rule_json(rule: Rule) -> Json:
    return {
        "id": rule.id or None,
        "group_id": rule.group_id,
        "direction": "egress" if rule.egress else "ingress",
        "protocol": rule.protocol,
        "from_port": rule.from_port,
        "to_port": rule.to_port,
        "peer": rule.peer,
        "description": rule.description,
    }


def refusal_json(refusal: Refusal) -> Json:
    return {**worded(refusal)._asdict(), "code": refusal.why.value.replace("_", "-")}


def scan_json(scan: FailedScan) -> Json:
    return {"source": scan.source, "error": scan.error}


def _holder(holder: Holder) -> Json:
    return {
        "kind": holder.kind,
        "id": holder.id,
        "name": holder.name,
        "state": holder.state.value,
        "live": holder.live,
        "groups": list(holder.groups),
        "enis": list(holder.enis),
    }


def _latent(latent: Latent) -> Json:
    return {
        "source": latent.source,
        "id": latent.label,
        "resource": latent.resource.id,
        "version": latent.resource.version or None,
        "breaks": latent.breaks,
    }


def _difference(difference: Difference) -> Json:
    return {**rule_json(difference.rule), "except": [rule_json(r) for r in difference.except_for]}
