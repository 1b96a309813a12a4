"""From a plan to the entries of a saved plan."""

from collections.abc import Iterator
from dataclasses import replace

from sg_unblocker.model import phrases
from sg_unblocker.model.plan import GroupPlan, Plan
from sg_unblocker.model.saved_plan import SavedGroup
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.effect import inventory_of
from sg_unblocker.planning.intent import Intent


def saved_groups(snapshot: Snapshot, plan: Plan) -> Iterator[SavedGroup]:
    """Leaves out the groups that are refused."""
    for verdict in plan.groups:
        if not verdict.refusals:
            inventory = inventory_of(snapshot, Intent(verdict.request))
            approval = replace(verdict.effect, inventory=inventory)
            yield SavedGroup(plan.target, verdict.request, approval, tuple(_summary(verdict, plan)))


def _summary(verdict: GroupPlan, plan: Plan) -> Iterator[str]:
    group = verdict.group
    yield f"In {group.vpc_id}, described as: {group.description}"
    if group.tags:
        yield "Tags: " + ", ".join(f"{key}={value}" for key, value in sorted(group.tags.items()))
    if others := dict.fromkeys(plan.names[rule.group_id] for rule in verdict.rules):
        yield f"Named by rules in {', '.join(others)}"
    yield from list(phrases.traffic(verdict.traffic, plan.names)) or ["No traffic is lost"]
    yield from (f"Note: {note}" for note in phrases.notes(verdict))
