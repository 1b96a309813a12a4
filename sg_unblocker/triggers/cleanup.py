"""Placeholders that nothing uses any more. They would block the deletion of their VPC."""

from collections.abc import Sequence
from dataclasses import dataclass

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.engine.context import Engine
from sg_unblocker.holders.services.interfaces import NETWORK_INTERFACE
from sg_unblocker.model import tags
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.index import index
from sg_unblocker.model.journal import STALE_READ_WINDOW
from sg_unblocker.model.network import Eni, Group, Target
from sg_unblocker.model.request import Request, Trigger


@dataclass(frozen=True)
class Placeholders:
    requests: list[tuple[Request, Group]]
    in_use: list[tuple[Group, list[Eni]]]


def find_placeholders(engine: Engine, target: Target, groups: Sequence[Group]) -> Placeholders:
    """This only sifts. The pass inspects each one in full, since not every user has an ENI."""
    placeholders = [group for group in groups if group.is_placeholder]
    if not placeholders:
        return Placeholders([], [])
    # A restore that re-creates a placeholder tags it with its job's id.
    busy = {it for job in engine.tracked(target) if job.state.open for it in (job.batch, job.id)}
    placeholders = [group for group in placeholders if group.tags.get(tags.BATCH) not in busy]
    enis = ec2.enis(Reader(engine.aws, target), (group.id for group in placeholders))
    users = index((e for e in enis if e.live or NETWORK_INTERFACE.claims(e)), lambda e: e.groups)
    unused = [group for group in placeholders if group.id not in users]

    # A read from before the swap would show a mirror as unused, and its rules carry traffic.
    if any(group.tags[tags.PLACEHOLDER] == "mirror" for group in unused):
        jobs = engine.store.jobs(since=engine.now() - STALE_READ_WINDOW)
        recent = {job.batch for job in jobs if job.updated < engine.now() + CLOCK_SKEW}
        unused = [group for group in unused if group.tags.get(tags.BATCH) not in recent]

    return Placeholders(
        [(Request(it.id, Trigger.CLEANUP, "the daemon", touch_live=False), it) for it in unused],
        [(group, users[group.id]) for group in placeholders if group.id in users],
    )
