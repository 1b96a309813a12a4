"""The plan of a move: what a plan always says, and what will restart, drift and stay behind."""

from collections.abc import Iterator

from sg_unblocker.model.holder import Rollout
from sg_unblocker.model.phrases import count
from sg_unblocker.model.plan import Plan
from sg_unblocker.model.steps import Authorize, CreateGroup, Revoke, Swap
from sg_unblocker.model.tags import STACK
from sg_unblocker.report.lines import BAD, GOOD, NOTICE, Lines
from sg_unblocker.report.plan_json import Json, plan_json, refusal_json
from sg_unblocker.report.plan_text import plan_body, refusal_lines

RESTARTS = {
    Rollout.REDEPLOY: "every task is replaced",
    Rollout.NEW_ENIS: "its next calls are cold starts",
}


def move_text(plan: Plan) -> Lines:
    lines = plan_body(plan)
    if not plan.groups:
        return lines
    (verdict,) = plan.groups
    if verdict.refusals:
        lines.add((f"{verdict.group} cannot be moved: see the top of this plan.", f"bold {BAD}"))
        return lines
    if plan.steps:
        lines.section("Restarts")
        for restart in list(_restarts(plan)) or ["Nothing restarts."]:
            lines.add(f"  {restart}")
        lines.section(
            "Drift: Terraform or CloudFormation reverts these unless its code changes too"
        )
        for drift in _drift(plan):
            lines.add(f"  {drift}")
    if verdict.left:
        lines.section("Cannot move yet")
        refusal_lines(lines, verdict.left)
    lines.add()
    target = plan.names.get(verdict.request.replace_with, verdict.request.replace_with)
    if cut := plan.resources_cut:
        resources = count(cut, "resource")
        lines.add(
            (f"{verdict.group} can be merged into {target}, ", f"bold {NOTICE}"),
            (f"which cuts live traffic of {resources}.", f"bold {BAD}"),
        )
        if not (verdict.request.move and verdict.request.move.copy_rules):
            lines.add("To keep that traffic, pass --copy-rules, or a name that no group has.")
    elif verdict.left:
        can = "can be moved in part" if plan.steps else "has nothing more that can move"
        lines.add((f"{verdict.group} {can}. What is left keeps its traffic.", f"bold {NOTICE}"))
    elif plan.steps:
        lines.add((f"{verdict.group} can be moved to {target}.", f"bold {GOOD}"))
    else:
        lines.add((f"Nothing uses {verdict.group}, so `delete` can take it.", f"bold {GOOD}"))
    return lines


def move_json(plan: Plan) -> Json:
    return plan_json(plan) | {
        "restarts": list(_restarts(plan)),
        "drift": list(_drift(plan)),
        "left": [refusal_json(it) for verdict in plan.groups for it in verdict.left],
    }


def _restarts(plan: Plan) -> Iterator[str]:
    for step in plan.steps:
        if isinstance(step, Swap) and step.holder.rollout in RESTARTS:
            yield f"{step.holder}: {RESTARTS[step.holder.rollout]}"


def _drift(plan: Plan) -> Iterator[str]:
    created = {step.ref: step for step in plan.steps if isinstance(step, CreateGroup)}
    for step in created.values():
        yield f"the new group {step.name}, which no code manages until it is imported"
    rules = (step.rule for step in plan.steps if isinstance(step, Authorize | Revoke))
    for group_id in dict.fromkeys(rule.group_id for rule in rules if rule.group_id not in created):
        yield f"the rules of {plan.names.get(group_id, group_id)}"
    for holder in (step.holder for step in plan.steps if isinstance(step, Swap)):
        stack = holder.tags.get(STACK)
        yield f"the groups of {holder}" + (f", in the stack {stack}" if stack else "")
