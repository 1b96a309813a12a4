"""Placeholders that nothing uses any more. They would block the deletion of their VPC."""

from collections.abc import Sequence
from dataclasses import dataclass

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.engine.context import Pass
from sg_unblocker.holders.services.interfaces import NETWORK_INTERFACE
from sg_unblocker.model import tags
from sg_unblocker.model.clock import HOUR
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Job, Request, Trigger, made_at
from sg_unblocker.model.network import Eni, Group
from sg_unblocker.model.steps import STALE_READ_WINDOW
from sg_unblocker.triggers.history import proposal
from sg_unblocker.triggers.notice import Notice

# Most are swapped out again within minutes, by the apply that was waiting for the delete.
REPORT_AFTER = HOUR


@dataclass(frozen=True)
class Cleanup:
    proposals: list[Job]
    notices: list[Notice]
    in_use: int


def cleanup_proposals(
    turn: Pass, groups: Sequence[Group], tracked: Sequence[Job], *, dry_run: bool
) -> Cleanup:
    """This only sifts. The pass inspects each proposal in full, since not every user has an ENI."""
    engine, target, now = turn.engine, turn.target, turn.engine.now()
    open_batches = {job.batch for job in tracked if job.state.open}
    placeholders = [
        group
        for group in groups
        if group.is_placeholder and group.tags.get(tags.BATCH) not in open_batches
    ]
    enis = ec2.enis(Reader(engine.aws, target), (group.id for group in placeholders))
    users = index((e for e in enis if e.live or NETWORK_INTERFACE.claims(e)), lambda e: e.groups)
    unused = [group for group in placeholders if group.id not in users]

    # A read from before the swap would show a mirror as unused, and its rules carry traffic.
    if any(group.tags[tags.PLACEHOLDER] == "mirror" for group in unused):
        recent = {job.batch for job in engine.store.jobs(since=now - STALE_READ_WINDOW)}
        unused = [group for group in unused if group.tags.get(tags.BATCH) not in recent]

    proposals = (proposal(engine, target, _request(g), g, dry_run=dry_run) for g in unused)
    used = [group for group in placeholders if group.id in users]
    old = (g for g in used if now - (made_at(g.tags.get(tags.BATCH, "")) or 0) > REPORT_AFTER)
    notices = [_in_use(turn, group, users[group.id]) for group in old]
    return Cleanup(list(filter(None, proposals)), notices, len(used))


def _request(group: Group) -> Request:
    return Request(group.id, Trigger.CLEANUP, "the daemon", touch_live=False)


def _in_use(turn: Pass, group: Group, enis: Sequence[Eni]) -> Notice:
    return Notice(
        "placeholder-in-use",
        turn.target,
        group.id,
        f"Placeholder {group} is still in use, and blocks the deletion of {group.vpc_id}",
        (
            "Give these a group of their own, or delete them; the placeholder then goes by itself.",
            *(f"{eni.id} {eni.instance_id or eni.description}".rstrip() for eni in enis),
        ),
    )
