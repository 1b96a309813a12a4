"""What an opened row of the page shows: a picture of the group, and the steps of its delete."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sg_unblocker.model import phrases
from sg_unblocker.model.audit import Finding
from sg_unblocker.model.holder import Holder
from sg_unblocker.model.index import index
from sg_unblocker.model.steps import Revoke, Step

# More equal things than this are shown as one, which opens to name them all.
MOST_ALIKE = 3


@dataclass(frozen=True, slots=True)
class Box:
    style: str
    title: str
    caption: str
    loss: str = ""
    members: Sequence[str] = ()
    group_id: str = ""  # What it links to.


@dataclass(frozen=True, slots=True)
class StepLine:
    number: int
    text: str
    members: Sequence[str] = ()


def holder_boxes(finding: Finding) -> Iterator[Box]:
    """The left side: what has the group. The live ones come first."""
    losses: dict[str, str] = {}
    for change in finding.plan.traffic:
        lost = [phrases.access(it.rule, finding.plan.names) for it in change.lost]
        if len(lost) > MOST_ALIKE:
            lost = [f"the traffic of {len(lost)} rules, listed below"]
        losses |= {it: f"loses {', '.join(lost)}" for one in change.members for it in one.ids}

    def likeness(holder: Holder) -> list[tuple[str, str, str, str]]:
        style = "live" if holder.live else "idle"
        return [(style, holder.kind, phrases.condition(holder), losses.get(holder.id, ""))]

    holders = sorted(finding.held.holders, key=lambda holder: not holder.live)
    for (style, kind, condition, loss), alike in index(holders, likeness).items():
        if len(alike) > MOST_ALIKE:
            members = [holder.reference.label for holder in alike]
            yield Box(style, _several(len(alike), kind), condition, loss, members)
            continue
        for holder in alike:
            what = f"{kind} {holder.id}" if holder.name else kind
            yield Box(style, holder.name or holder.id, f"{what}, {condition}", loss)
    for association in finding.held.associations:
        yield Box("idle", association.vpc_id, "VPC association")


def reference_boxes(finding: Finding) -> Iterator[Box]:
    """The right side: what names the group. Whatever a delete would break comes first."""
    for latent in finding.held.latent:
        yield Box("latent", latent.label, f"{latent.source}, latent", latent.breaks)
    cut = Counter[str]()
    for change in finding.plan.traffic:
        cut.update(dict.fromkeys((it.rule.group_id for it in change.lost), len(change.members)))
    by_group = index(finding.held.rules, lambda rule: [rule.group_id])
    for group_id in sorted(by_group, key=lambda group_id: -cut[group_id]):
        ports = (f"{phrases.ports(r)} {'to' if r.egress else 'from'}" for r in by_group[group_id])
        caption = f"allows {', '.join(ports)} this group"
        loss = f"lost for {phrases.count(cut[group_id], 'resource')}" if cut[group_id] else ""
        yield Box("rule", finding.plan.names[group_id], caption, loss, group_id=group_id)


def step_lines(finding: Finding) -> Iterator[StepLine]:
    def described(step: Step) -> str:
        return phrases.describe(step, finding.plan.names)

    def likeness(step: Step) -> list[tuple[object, ...]]:
        if holder := getattr(step, "holder", None):
            return [(step.phase, holder.kind, described(step).removesuffix(str(holder)))]
        return [(step.phase,) if isinstance(step, Revoke) else (step.key,)]

    number = 1
    for alike in index(finding.plan.steps, likeness).values():
        first, size = alike[0], len(alike)
        if size <= MOST_ALIKE:
            yield from (StepLine(n, described(step)) for n, step in enumerate(alike, number))
        elif holder := getattr(first, "holder", None):
            # The picture names each of them.
            text = described(first).removesuffix(str(holder)) + _several(size, holder.kind)
            yield StepLine(number, text)
        else:
            yield StepLine(number, f"revoke {size} rules", list(map(described, alike)))
        number += size


def _several(size: int, kind: str) -> str:
    return f"{size:,} \N{MULTIPLICATION SIGN} {kind}"
