"""Puts steps in order."""

from collections.abc import Iterable
from dataclasses import replace

from sg_unblocker.model.steps import Step, Wait


def in_order(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Sorted by phase, with equal steps merged into one that serves all of their groups."""
    first: dict[str, Step] = {}
    served: dict[str, dict[str, None]] = {}
    for step in steps:
        first.setdefault(step.key, step)
        served.setdefault(step.key, {}).update(dict.fromkeys(step.groups))
    merged = (replace(step, groups=tuple(served[key])) for key, step in first.items())
    return tuple(sorted(merged, key=lambda step: step.phase.rank))


def next_steps(steps: Iterable[Step]) -> dict[str, Step]:
    """The first step of each group."""
    first: dict[str, Step] = {}
    for step in sorted(steps, key=lambda step: (step.phase.rank, not isinstance(step, Wait))):
        for group_id in step.groups:
            first.setdefault(group_id, step)
    return first
