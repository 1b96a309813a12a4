"""What the plans of a delete and of an undo share: the order of steps, and names for new groups."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sg_unblocker.model.phrases import Names
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import CreateGroup, Step, Wait


def in_order(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Sorted by phase, with equal steps merged into one that serves all of their jobs."""
    first: dict[str, Step] = {}
    served: dict[str, dict[str, None]] = {}
    for step in steps:
        first.setdefault(step.key, step)
        served.setdefault(step.key, {}).update(dict.fromkeys(step.subjects))
    merged = (replace(step, subjects=tuple(served[key])) for key, step in first.items())
    return tuple(sorted(merged, key=lambda step: step.phase.rank))


def next_steps(steps: Iterable[Step]) -> dict[str, Step]:
    """The first step of each job, by the id of its subject."""
    first: dict[str, Step] = {}
    for step in sorted(steps, key=lambda step: (step.phase.rank, not isinstance(step, Wait))):
        for subject_id in step.subjects:
            first.setdefault(subject_id, step)
    return first


def group_names(snapshot: Snapshot, steps: Sequence[Step]) -> Names:
    """Also for the groups that the steps have yet to create."""

    def name(step: CreateGroup) -> str:
        if step.role == "mirror":
            return f"the mirror of {step.subjects[0]}"
        return "the empty placeholder" if step.role == "empty" else f"the new {step.name}"

    new = {step.ref: name(step) for step in steps if isinstance(step, CreateGroup)}
    return ChainMap(new, snapshot.names)
