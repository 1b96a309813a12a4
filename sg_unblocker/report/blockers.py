"""What blocks a subnet or a VPC, for people and for programs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sg_unblocker.model import phrases
from sg_unblocker.model.holder import HolderState
from sg_unblocker.model.plan import Plan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.vpc import GROUP_KIND, Blocker, Survey
from sg_unblocker.report.lines import FAINT, GOOD, NOTICE, Lines, Part
from sg_unblocker.report.plan_json import Json, refusal_json, scan_json
from sg_unblocker.report.plan_text import note_lines, step_lines
from sg_unblocker.report.refusals import worded

Refused = Mapping[str, Sequence[Refusal]]  # By the id of what is not deleted.

MOST_REASONS = 3


def reasons(blocker: Blocker, survey: Survey, refused: Refused) -> Sequence[Refusal]:
    """Why it stays, if it is of a kind that we remove."""
    if blocker.id in refused or blocker.going:
        return refused.get(blocker.id, ())
    if blocker.kind == GROUP_KIND:
        using = (it for it in survey.endpoints if blocker.id in it.groups)
        return [refusal(Why.IN_USE, f"vpc-endpoint {endpoint.id}") for endpoint in using]
    holder = next((it.holder for it in survey.candidates if it.holder.id == blocker.id), None)
    if holder and holder.state is HolderState.READY:
        return [refusal(Why.ONLY_DETACHED, holder)]
    if holder and holder.state is HolderState.FIXED and holder.id.startswith("vpce-"):
        return [refusal(Why.NOT_DEAD, holder, reason=holder.reason)]
    return ()


def described(blocker: Blocker, refusals: Sequence[Refusal] = ()) -> Iterator[str]:
    """A line that names it, then those that say what to do."""
    addresses = f", with {', '.join(blocker.public_ips)}" if blocker.public_ips else ""
    yield f"{blocker}, of {blocker.owner}{addresses}"
    if blocker.going:
        yield f"going: {blocker.advice or 'it is being deleted'}"
        return
    for it in map(worded, refusals[:MOST_REASONS]):
        about = "" if blocker.id in it.holder or it.holder == "the group" else f"{it.holder}: "
        yield f"kept: {about}{it.reason}; {it.next_step}"
    if more := len(refusals[MOST_REASONS:]):
        yield f"kept: and {phrases.count(more, 'more reason')}"
    if blocker.command:
        caution = f" ({blocker.advice})" if blocker.advice else ""
        yield f"to remove it{caution}: `{blocker.command}`"
    else:
        yield f"to remove it: {blocker.advice}"


def in_words(blockers: Iterable[Blocker], survey: Survey, refused: Refused) -> Iterator[str]:
    """One line for each, for a log or a notice."""
    for blocker in blockers:
        yield "; ".join(described(blocker, reasons(blocker, survey, refused)))
    yield from (f"could not check {scan.source}: {scan.error}" for scan in survey.failed)


def clearing_text(survey: Survey, plan: Plan, later: Iterable[str]) -> Lines:
    """`plan` has only what is to be deleted. `later` has the ids of what may follow it."""
    lines = Lines()
    where = "" if survey.whole_vpc else f" in {survey.vpc.id}"
    lines.section(f"To delete from {survey.id}{where}, {survey.target}")
    dead: list[list[Part]] = []
    dead += [[str(it.subject), (f"  {it.subject.reason}", FAINT)] for it in plan.candidates]
    dead += ([f"{GROUP_KIND} {it.group}", ("  nothing live has it", FAINT)] for it in plan.groups)
    dead += ([it, ("  if it is dead once what is going has gone", FAINT)] for it in sorted(later))
    lines.tree(dead or [[("nothing", FAINT)]])
    step_lines(lines, plan.steps, plan.names)
    note_lines(lines, plan)
    return lines


def blockers_text(
    survey: Survey, blockers: Sequence[Blocker], refused: Refused, *, foreseen: bool = False
) -> Lines:
    lines, verb = Lines(), "Will still block" if foreseen else "Still blocks"
    lines.add()
    must_go = [blocker for blocker in blockers if blocker.must_go]
    if not must_go:
        what = "ENI and no group but the default" if survey.whole_vpc else "ENI"
        lines.add((f"{survey.id} {'will have' if foreseen else 'has'} no {what}.", f"bold {GOOD}"))
    parts = [blocker for blocker in blockers if not blocker.must_go]
    for title, some in (f"{verb} {survey.id}", must_go), ("To delete with the VPC", parts):
        if some:
            lines.add((title, f"bold {NOTICE}" if some is must_go else "bold"))
        for blocker in some:
            first, *rest = described(blocker, reasons(blocker, survey, refused))
            lines.add(f"  {first}")
            for line in rest:
                label, _, text = line.partition(": ")
                lines.add((f"    {label}: ", FAINT), text)
    for scan in survey.failed:
        lines.add((f"Could not check {scan.source}: {scan.error}", NOTICE))
    return lines


def blockers_json(survey: Survey, blockers: Iterable[Blocker], refused: Refused) -> Json:
    def one(blocker: Blocker) -> Json:
        return {
            "kind": blocker.kind,
            "id": blocker.id,
            "name": blocker.name,
            "enis": list(blocker.enis),
            "public_ips": list(blocker.public_ips),
            "owner": blocker.owner,
            "command": blocker.command or None,
            "advice": blocker.advice or None,
            "going": blocker.going,
            "must_go": blocker.must_go,
            "refusals": [refusal_json(it) for it in reasons(blocker, survey, refused)],
        }

    return {
        "id": survey.id,
        "vpc_id": survey.vpc.id,
        "blockers": [one(blocker) for blocker in blockers],
        "unchecked": [scan_json(scan) for scan in survey.failed],
    }
