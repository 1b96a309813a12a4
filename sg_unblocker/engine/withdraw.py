"""Ends started jobs that nobody is waiting for any more."""

from collections.abc import Collection

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.blockers.candidates import read_endpoints
from sg_unblocker.engine.context import Pass
from sg_unblocker.model import transitions
from sg_unblocker.model.job import Job
from sg_unblocker.model.journal import Journal

WHY = "the delete that it was for has ended"


def withdraw(work: Pass, job_ids: Collection[str]) -> None:
    """One that has written something starts to roll back, unless its subject has gone anyway."""
    engine, reader = work.engine, Reader(work.engine.aws, work.target)
    jobs = [job for job in work.tracked if job.id in job_ids and job.state.forward]

    def ended(job: Job, journal: Journal) -> Job:
        if not _exists(reader, job.subject.id):
            return transitions.deleted(job, journal)
        if journal.wrote:
            return transitions.rolling_back(job, WHY, engine.now())
        return transitions.cancelled(job)

    work.save(ended(it.job, it.journal) for it in engine.records(jobs))


def _exists(reader: Reader, subject_id: str) -> bool:
    if subject_id.startswith("vpce-"):
        return bool(read_endpoints(reader, [subject_id]))
    read = ec2.eni if subject_id.startswith("eni-") else ec2.group
    return read(reader, subject_id) is not None
