"""Lays out the picture of one group: what carries it on the left, what names it on the right."""

from collections.abc import Iterator
from dataclasses import dataclass

from sg_unblocker.model import phrases
from sg_unblocker.model.audit import Finding
from sg_unblocker.model.index import index
from sg_unblocker.report.audit_words import clipped

BOX_WIDTH, BOX_HEIGHT, GAP, SPACING, MARGIN = 290, 44, 70, 8, 2
MOST_PER_SIDE = 6
TITLE_ROOM, CAPTION_ROOM = 37, 42  # In characters, since SVG text does not wrap.


@dataclass(frozen=True, slots=True)
class Node:
    style: str
    title: str
    caption: str


@dataclass(frozen=True, slots=True)
class Box:
    node: Node
    x: int
    y: int
    edge: str = ""  # The SVG path that joins it to the group.


@dataclass(frozen=True, slots=True)
class Picture:
    width: int
    height: int
    boxes: list[Box]


def carriers(finding: Finding) -> Iterator[Node]:
    # The live ones first, so that a crowded picture does not hide them.
    for holder in sorted(finding.held.holders, key=lambda holder: not holder.live):
        caption = ", ".join(filter(None, (holder.kind, phrases.condition(holder), holder.name)))
        yield Node("live" if holder.live else "idle", holder.id, caption)
    for association in finding.held.associations:
        yield Node("idle", association.vpc_id, "VPC association")


def namers(finding: Finding) -> Iterator[Node]:
    for group_id, rules in index(finding.held.rules, lambda rule: [rule.group_id]).items():
        ports = ", ".join(f"{phrases.ports(r)} {'out' if r.egress else 'in'}" for r in rules)
        noun = "rule" if len(rules) == 1 else "rules"
        yield Node("rule", finding.plan.names[group_id], f"{noun}: {ports}")
    for latent in finding.held.latent:
        yield Node("latent", latent.label, f"{latent.source}, latent")


def picture(group: Node, left: list[Node], right: list[Node]) -> Picture:
    left, right = _fewer(left), _fewer(right)
    pitch = BOX_HEIGHT + SPACING
    height = max(len(left), len(right)) * pitch - SPACING + 2 * MARGIN
    middle, centre = height // 2, MARGIN + (BOX_WIDTH + GAP if left else 0)
    boxes = [Box(_fitted(group), centre, middle - BOX_HEIGHT // 2)]
    sides = (
        (left, MARGIN, centre - GAP, centre),
        (right, centre + BOX_WIDTH + GAP, centre + BOX_WIDTH + GAP, centre + BOX_WIDTH),
    )
    for nodes, x, start, end in sides:
        top, bend = middle - (len(nodes) * pitch - SPACING) // 2, (start + end) // 2
        for number, node in enumerate(nodes):
            y = top + number * pitch
            level = y + BOX_HEIGHT // 2
            edge = f"M{start} {level}C{bend} {level} {bend} {middle} {end} {middle}"
            boxes.append(Box(_fitted(node), x, y, edge))
    return Picture(max(box.x for box in boxes) + BOX_WIDTH + MARGIN, height, boxes)


def _fewer(nodes: list[Node]) -> list[Node]:
    if len(nodes) <= MOST_PER_SIDE:
        return nodes
    shown = nodes[: MOST_PER_SIDE - 1]
    return [*shown, Node("more", f"and {len(nodes) - len(shown):,} more", "all are listed below")]


def _fitted(node: Node) -> Node:
    return Node(node.style, clipped(node.title, TITLE_ROOM), clipped(node.caption, CAPTION_ROOM))
