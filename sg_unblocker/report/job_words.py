"""A job in words, the same in `status`, the log and notices."""

from sg_unblocker.model.clock import timestamp
from sg_unblocker.model.job import Job, JobState, Mode


def restore_command(job: Job) -> str | None:
    """None if there is nothing to undo."""
    if job.started is None or job.state in (JobState.REFUSED, JobState.CANCELLED):
        return None
    if job.state in (JobState.ROLLED_BACK, JobState.RESTORED):
        return None
    return command("restore", job)


def command(name: str, job: Job) -> str:
    """Made of ids alone, so it is safe to paste into a shell."""
    where = f"--account {job.target.account} --region {job.target.region}"
    return f"sg-unblocker {name} {job.group.id} {where}"


def summary(job: Job) -> str:
    if job.state is JobState.GRACE:
        return job.detail or f"starts at {timestamp(job.not_before)}"
    reasons = (f"{refusal.holder}: {refusal.reason}" for refusal in job.refusals)
    return "; ".join(filter(None, (job.stopped_because, job.detail, *reasons)))


def flags(job: Job) -> list[str]:
    request = job.request
    given = {
        "--keep-traffic": request.mode is Mode.KEEP,
        f"--replace-with {request.replace_with}": request.mode is Mode.REPLACE,
        "--ignore-latent": request.ignore_latent,
        "--allow-unchecked": request.allow_unchecked,
    }
    return [flag for flag, used in given.items() if used]
