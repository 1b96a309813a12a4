"""From one snapshot to a finding for each group. Pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sg_unblocker.audit.cycles import find_cycles
from sg_unblocker.audit.overlaps import Overlaps
from sg_unblocker.audit.same_rules import find_same_rules
from sg_unblocker.config.schema import Config
from sg_unblocker.model.audit import Filters, Finding, Verdict
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.refusal import Why
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning.intent import Intent, Terms
from sg_unblocker.planning.planner import Planner
from sg_unblocker.planning.saving import saved_groups

_MUST_STAY = (Verdict.PROTECTED, Verdict.NOT_OURS)


def judge_groups(
    snapshot: Snapshot, group_ids: Iterable[str], config: Config, stalls: Mapping[str, str] | None
) -> Iterator[Finding]:
    """Plans a plain `delete` of each group alone. `stalls` is None if they are not known."""
    cycles, planner = find_cycles(snapshot), Planner(snapshot, Terms(config))
    overlaps, same_rules = Overlaps(snapshot), find_same_rules(snapshot)
    for group_id in group_ids:
        plan = overlaps.narrowed(planner.plan([Intent(Request(group_id))]))
        verdict = _verdict(plan.groups[0])
        yield Finding(
            verdict=verdict,
            plan=plan,
            tagged=config.triggers.tag.asks_for(snapshot.groups[group_id]),
            stalled_by=None if stalls is None else stalls.get(group_id, ""),
            cycle=cycles.get(group_id),
            same_rules_as=None if verdict in _MUST_STAY else same_rules.get(group_id),
        )


def with_saved_entries(
    snapshot: Snapshot, findings: Sequence[Finding], config: Config, filters: Filters
) -> Iterator[Finding]:
    """Plans the chosen groups together, as `apply` will.

    If two groups allow the same traffic, deleting either one loses nothing, and deleting both does.
    """
    # Nearly every group of an account could be deleted, so one that matters has to be asked for.
    chosen = (it for it in findings if filters.admit(it) and (filters.verdicts or it.harmless))
    plan = Planner(snapshot, Terms(config)).plan([Intent(it.held.request) for it in chosen])
    entries = saved_groups(snapshot, Overlaps(snapshot).narrowed(plan))
    saved = {entry.request.subject_id: entry for entry in entries}
    return (replace(finding, saved=saved.get(finding.group.id)) for finding in findings)


def _verdict(held: GroupPlan) -> Verdict:
    if held.group.is_default:
        return Verdict.DEFAULT
    if any(refusal.why in (Why.PROTECTED, Why.OUT_OF_SCOPE) for refusal in held.refusals):
        return Verdict.PROTECTED
    # Only its owner can see all that uses it.
    if any(refusal.why is Why.FOREIGN_GROUP for refusal in held.refusals):
        return Verdict.NOT_OURS
    if held.live_holders:
        return Verdict.LIVE
    # The verdicts above rest on what was found. Those below rest on finding nothing more.
    if any(refusal.unknown for refusal in held.refusals):
        return Verdict.UNKNOWN
    if any(refusal.why is Why.SERVICE_GROUP for refusal in held.refusals):
        return Verdict.NOT_OURS
    if held.holders or held.rules or held.associations:
        return Verdict.RULES_OR_LEFTOVERS
    return Verdict.LATENT_ONLY if held.latent else Verdict.UNUSED
