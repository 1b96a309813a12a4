"""From one snapshot to a finding for each group. Pure."""

from collections.abc import Iterable, Iterator, Mapping

from sg_unblocker.audit.cycles import find_cycles
from sg_unblocker.config.schema import Config
from sg_unblocker.model.audit import Finding, Verdict
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.refusal import Why
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.intent import Intent, Terms
from sg_unblocker.planning.planner import Planner


def judge_groups(
    snapshot: Snapshot, group_ids: Iterable[str], config: Config, stalls: Mapping[str, str] | None
) -> Iterator[Finding]:
    """Plans a plain `delete` of each group alone. `stalls` is None if they are not known."""
    cycles, planner = find_cycles(snapshot), Planner(snapshot, Terms(config))
    for group_id in group_ids:
        plan = planner.plan([Intent(Request(group_id))])
        yield Finding(
            verdict=_verdict(plan.groups[0]),
            plan=plan,
            tagged=config.triggers.tag.asks_for(snapshot.groups[group_id]),
            stalled_by=None if stalls is None else stalls.get(group_id, ""),
            cycle=cycles.get(group_id),
        )


def _verdict(held: GroupPlan) -> Verdict:
    if held.group.is_default:
        return Verdict.DEFAULT
    if any(refusal.why in (Why.PROTECTED, Why.OUT_OF_SCOPE) for refusal in held.refusals):
        return Verdict.PROTECTED
    if held.live_holders:
        return Verdict.LIVE
    # The verdicts above rest on what was found. Those below rest on finding nothing more.
    if any(refusal.unknown for refusal in held.refusals):
        return Verdict.UNKNOWN
    if held.holders or held.rules or held.associations:
        return Verdict.RULES_OR_LEFTOVERS
    return Verdict.LATENT_ONLY if held.latent else Verdict.UNUSED
