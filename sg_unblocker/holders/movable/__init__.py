"""Configuration that names a group, and that only `move` edits.

To every other command these are latent references. `move` makes holders of them, so that they are
planned, approved, journalled and undone like any other.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.errors import AwsError, understood
from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders.movable import ecs, templates
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model.holder import FailedScan, Holder, Latent
from sg_unblocker.model.snapshot import Snapshot

# The ENIs of tasks, as `holders/signatures.py` names them.
TASK_KINDS = ("ecs-service", "ecs-task")

ACTIONS = (*templates.ACTIONS, *ecs.SERVICE.read_actions, *ecs.SERVICE.write_actions)

# Every kind whose groups one call replaces.
EDITABLE = {**KINDS, ecs.SERVICE.name: ecs.SERVICE}

_FINDERS: Mapping[str, Callable[[Reader, str], list[Holder]]] = {
    templates.TEMPLATE: templates.find,
    ecs.SERVICE.name: ecs.find,
}


def read_holder(reader: Reader, known: Holder) -> Holder | None:
    """Any holder that we edit, as it is now. None if it is gone."""
    if known.kind in (templates.TEMPLATE, templates.ASG):
        return templates.read(reader, known)
    return EDITABLE[known.kind].read(reader, known)


def with_configuration(reader: Reader, snapshot: Snapshot, group_id: str) -> Snapshot:
    """The snapshot, with holders in place of those latent references to a group that can move."""
    named = (latent.resource for latent in snapshot.latent_of(group_id))
    resources = sorted({(it.kind, it.id) for it in named if it.kind in _FINDERS})
    try:
        with understood("a template or a service"):
            answers = in_parallel(lambda it: _FINDERS[it[0]](reader, it[1]), resources)
    except AwsError as error:
        failed = FailedScan("templates and services", str(error), (group_id,))
        return replace(snapshot, failed=(*snapshot.failed, failed))
    vpc_id = snapshot.groups[group_id].vpc_id
    found = [replace(holder, vpc_id=vpc_id) for holders in answers for holder in holders]
    tasks = {eni for holder in found for eni in holder.enis}
    others = (h for h in snapshot.holders if not (h.kind in TASK_KINDS and tasks >= set(h.enis)))
    holders = [it for it in found if group_id in it.groups or it.enis]
    covered = {_resource(holder) for holder in holders}

    def stays(latent: Latent) -> bool:
        resource = latent.resource
        return latent.group_id != group_id or (resource.id, resource.version) not in covered

    latent = tuple(filter(stays, snapshot.latent))
    return replace(snapshot, holders=(*others, *holders), latent=latent)


def _resource(holder: Holder) -> tuple[str, str]:
    """The id and the version by which a latent reference knows it."""
    if holder.kind == ecs.SERVICE.name:
        return holder.id, ""
    return holder.settings["template"], str(holder.settings["version"])
