"""Turns a delete that has stalled under `wrap` into requests, and names what else is in its way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sg_unblocker.aws import ec2, vpcs
from sg_unblocker.aws.reader import Reader
from sg_unblocker.aws.session import Aws
from sg_unblocker.blockers.survey import survey
from sg_unblocker.engine.admission import Asked
from sg_unblocker.model.job import Job
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Mode, Request, Trigger
from sg_unblocker.report.blockers import in_words
from sg_unblocker.triggers.apply_output import Delete
from sg_unblocker.triggers.clearing import besides, to_remove


@dataclass(frozen=True)
class Obstacles:
    target: Target
    asked: Sequence[Asked] = ()
    blockers: Sequence[str] = ()  # In words: those that we leave alone.


def find_obstacles(
    aws: Aws, target: Target, delete: Delete, terms: Request, live: str
) -> Obstacles | None:
    """None if the target does not have what is being deleted."""
    terms = replace(terms, asked_by=f"{aws.principal} ({delete.address})")
    reader = Reader(aws, target)
    if delete.id.startswith("sg-"):
        return _group(reader, delete, terms, live)
    gateway = delete.id.startswith("igw-")
    id = vpcs.vpc_id_of(reader, delete.id) if gateway else delete.id
    if not (found := survey(aws, target, id) if id else None):
        return None
    if gateway:
        public = [blocker for blocker in found.blockers if blocker.public_ips]
        return Obstacles(target, (), list(in_words(public, found, {})))
    asked = to_remove(found, terms)
    rest = besides(found, {subject.id for _, subject in asked})
    return Obstacles(target, asked, list(in_words(rest, found, {})))


def _group(reader: Reader, delete: Delete, terms: Request, live: str) -> Obstacles | None:
    if not (group := ec2.group(reader, delete.id)):
        return None
    request = replace(
        terms,
        subject_id=group.id,
        mode=Mode.KEEP if live in ("keep", "replace") else Mode.CUT,
        touch_live=live != "report",
        detached_enis=False,
        rules_settled=delete.rules_settled,
    )
    if live == "replace" and delete.replacement:
        new = ec2.group(reader, delete.replacement)
        if new and new.vpc_id == group.vpc_id:
            request = replace(request, mode=Mode.REPLACE, replace_with=new.id)
    return Obstacles(reader.target, [(request, group)])


def released_placeholders(aws: Aws, target: Target, jobs: Sequence[Job]) -> list[Asked]:
    """The placeholders of these jobs that the apply has taken off their holders again."""
    reader = Reader(aws, target)
    ids = {placeholder for job in jobs for placeholder in job.placeholders}
    # A read from before our swap would show a mirror as unused, but it would show the old group.
    enis = ec2.enis(reader, ids | {job.subject.id for job in jobs if job.placeholders})
    carried = {group for eni in enis for group in eni.groups}
    for job in jobs:
        if job.subject.id in carried:
            carried.update(job.placeholders)
    return [
        (Request(group.id, Trigger.CLEANUP, aws.principal, touch_live=False), group)
        for group in ec2.groups(reader, values=ids - carried)
    ]
