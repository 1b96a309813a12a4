"""A plan for people: any refusals, who holds each group, the steps, the traffic, the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sg_unblocker.model import phrases
from sg_unblocker.model.clock import duration
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Target
from sg_unblocker.model.plan import GroupPlan, Plan, UndoPlan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Mode
from sg_unblocker.model.steps import DeleteGroup, Step, Wait
from sg_unblocker.report.lines import BAD, FAINT, GOOD, NOTICE, Lines, Part
from sg_unblocker.report.not_searched import not_searched
from sg_unblocker.report.refusals import worded


def plan_text(plan: Plan) -> Lines:
    lines = plan_body(plan)
    if plan.groups:
        lines.add(*_last_line(plan, sum(bool(verdict.refusals) for verdict in plan.groups)))
    return lines


def plan_body(plan: Plan) -> Lines:
    lines = Lines()
    for group_id in plan.gone:
        lines.add(f"{group_id} is already gone: {plan.target} has no such group.")
    if not plan.groups:
        return lines
    refused = [verdict for verdict in plan.groups if verdict.refusals]
    for verdict in refused:
        lines.add((f"Refused: {verdict.group}", f"bold {BAD}"))
        refusal_lines(lines, verdict.refusals)
    for verdict in plan.groups:
        lines.section(f"{verdict.group} in {verdict.group.vpc_id}, {plan.target}")
        found = [*_holders(verdict, plan.names), *_unread(plan, verdict.group.id)]
        lines.tree(found or [[("nothing holds it", FAINT)]])
    step_lines(lines, plan.steps, plan.names)
    _traffic(lines, plan)
    note_lines(lines, plan)
    lines.add()
    searched = phrases.count(len(plan.checked), "source")
    lines.add((f"Checked for latent references: {searched}", FAINT))
    for line in not_searched(plan.skipped):
        lines.add((line, FAINT))
    if plan.failed:
        lines.add((f"Could not check: {', '.join(scan.source for scan in plan.failed)}", NOTICE))
    return lines


def _last_line(plan: Plan, refused: int) -> Iterator[Part]:
    """A long plan scrolls the rest off the screen."""
    size = len(plan.groups)
    which = str(plan.groups[0].group) if size == 1 else f"All {size} groups"
    if refused:
        which = which if size == 1 else f"{refused} of {size} groups"
        yield f"{which} cannot be deleted: see the top of this plan.", f"bold {BAD}"
    elif cut := plan.resources_cut:
        yield f"{which} can be deleted, ", f"bold {NOTICE}"
        yield f"which cuts live traffic of {phrases.count(cut, 'resource')}.", f"bold {BAD}"
    else:
        yield f"{which} can be deleted.", f"bold {GOOD}"


def refusal_lines(lines: Lines, refusals: Sequence[Refusal]) -> None:
    """Those that differ only in what they are about share their lines."""
    alike = index(map(worded, _denials_as_one(refusals)), lambda it: [(it.reason, it.next_step)])
    for (reason, next_step), same in alike.items():
        lines.add(f"  {', '.join(dict.fromkeys(it.holder for it in same))}: {reason}")
        lines.add(("    next: ", FAINT), next_step)


def _denials_as_one(refusals: Sequence[Refusal]) -> Sequence[Refusal]:
    """A role that predates some sources is denied all of them, and one change fixes that."""
    denied = [it for it in refusals if it.why is Why.SOURCE_FAILED and it.data["denied"]]
    if len(denied) < 2:
        return refusals
    actions = ", ".join(sorted({it.data["denied"] for it in denied}))
    error = f"AWS denied {actions}; grant them (see `sg-unblocker iam-policy`)"
    sources = ", ".join(it.subject for it in denied)
    together = refusal(Why.SOURCE_FAILED, sources, error=error, source="them")
    return [*(it for it in refusals if it not in denied), together]


def undo_text(plan: UndoPlan, heading: Target | None) -> Lines:
    lines = Lines()
    if heading:
        lines.section(f"In {heading}")
    for undo in plan.groups:
        ending = "is deleted and comes back with a new id"
        if undo.current_id == undo.group.id:
            ending = "still exists and keeps its id"
        elif undo.stood_in:
            ending = "stood in for it, and its job is undone too"
        elif undo.result.restored_as:
            ending = f"is back already, as {undo.result.restored_as}"
        lines.add((str(undo.group), "bold"), f" {ending}.")
    step_lines(lines, plan.steps, plan.names)
    for group in {it.created.id: it.created for it in plan.groups if it.created}.values():
        lines.add(f"Then {group}, which the move created, is deleted, unless something uses it.")
    if any(isinstance(step, DeleteGroup) for step in plan.steps):
        lines.add(
            ("A placeholder stays if an ENI still has it, as Lambda's do for a while.", FAINT)
        )
    lost = [item for undo in plan.groups for item in undo.result.differences]
    if lost:
        lines.section("Cannot be put back")
    for item in dict.fromkeys(lost):
        lines.add((f"  {item}", NOTICE))
    return lines


def _holders(verdict: GroupPlan, names: phrases.Names) -> Iterator[list[Part]]:
    def likeness(holder: Holder) -> list[tuple[str, str, Part]]:
        # ENIs that only their ids tell apart share a line.
        name = holder.name if holder.enis == (holder.id,) else holder.key
        return [(holder.kind, name, _condition(holder, verdict.group.id))]

    for (_, _, condition), same in index(verdict.holders, likeness).items():
        together = replace(same[0].reference, id=", ".join(holder.id for holder in same))
        yield [str(together), "  ", condition]
    for rule in verdict.rules:
        direction = "to" if rule.egress else "from"
        yield [
            f"rule in {names.get(rule.group_id, rule.group_id)}",
            (f"  {phrases.ports(rule)} {direction} this group {rule.id}".rstrip(), FAINT),
        ]
    for association in verdict.associations:
        yield [f"association with {association.vpc_id}"]
    for latent in verdict.latent:
        yield [str(latent), ("  latent: does not block the delete, but breaks after it", NOTICE)]


def _unread(plan: Plan, group_id: str) -> Iterator[list[Part]]:
    scans = (scan for scan in plan.failed if not scan.waivable and scan.concerns(group_id))
    if sources := ", ".join(dict.fromkeys(scan.source for scan in scans)):
        yield [(f"not known: {sources} could not be read", BAD)]


def _condition(holder: Holder, group_id: str) -> Part:
    alone = holder.state is HolderState.READY and holder.groups == (group_id,)
    style = BAD if holder.state is HolderState.FIXED else NOTICE if holder.live else FAINT
    return phrases.condition(holder) + (", its only group" if alone else ""), style


def step_lines(lines: Lines, steps: Sequence[Step], names: phrases.Names) -> None:
    if steps:
        lines.section("Steps")
    width = len(str(len(steps))) + 2
    for number, step in enumerate(steps, start=1):
        typical = step.typical if isinstance(step, Wait) else 0
        lines.add(
            (f"{number:>{width}}. ", FAINT),
            phrases.describe(step, names),
            (f" (typically {duration(typical)})" if typical else "", FAINT),
        )


def note_lines(lines: Lines, plan: Plan) -> None:
    notes = dict.fromkeys(note for verdict in plan.groups for note in phrases.notes(verdict))
    if notes:
        lines.section("Notes")
    for note in notes:
        lines.add(f"  {note}")


def _traffic(lines: Lines, plan: Plan) -> None:
    if not plan.steps:
        return
    lines.section("Traffic")
    if not plan.traffic:
        kept = any(v.request.mode is Mode.KEEP and v.holders for v in plan.groups)
        lines.add(("  None is lost" + (": a mirror allows the same." if kept else "."), GOOD))
    for change in plan.traffic:
        for member in change.members:
            lines.add(f"  {member.label}")
        for lost in change.lost:
            what, rest = phrases.difference(lost, "keeps", plan.names)
            lines.add(("    loses ", BAD), what, (rest, FAINT))
        for gained in change.gained:
            what, rest = phrases.difference(gained, "already has", plan.names)
            lines.add(("    gains ", NOTICE), what, (rest, FAINT))
