"""What the daemon tells people, in words."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sg_unblocker.config.schema import Config
from sg_unblocker.engine.stops import Pause
from sg_unblocker.model.clock import duration, timestamp
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.network import Eni, Group, Target
from sg_unblocker.report import job_words as words
from sg_unblocker.report.refusals import worded


@dataclass(frozen=True)
class Notice:
    event: str
    target: Target | None  # None for the whole daemon.
    subject: str  # The id of a group, or "" for the whole target.
    headline: str
    details: tuple[str, ...] = ()
    command: str = ""  # What cancels or undoes it.


def _about(job: Job, event: str, headline: str, *details: str, command: str = "") -> Notice:
    details = (f"Asked by: {words.asked_by(job)}", *filter(None, details))
    return Notice(event, job.target, job.subject.id, headline, details, command)


def grace(job: Job, config: Config, starts: float) -> Notice:
    key = shlex.quote(f"Key={config.triggers.tag.key}")
    untag = f"aws ec2 delete-tags --region {job.target.region} --resources {job.subject.id}"
    cut = " This cuts live traffic." if job.plan.traffic else ""
    headline = f"{job.subject} will be deleted from {timestamp(starts)}.{cut}"
    # Traffic first, because a long notice is cut short.
    details = (*job.plan.traffic, *job.plan.steps)
    return _about(job, "grace", headline, *details, command=f"To cancel: {untag} --tags {key}")


def ended(job: Job, policy_file: Path | None) -> Notice | None:
    event, subject = job.state.value, job.subject
    refusals = (str(worded(refusal)) for refusal in job.refusals)
    undo = words.restore_command(job, policy_file)
    undo = f"To undo: {undo}" if undo else ""
    match job.state:
        case JobState.DRY_RUN:
            headline = f"Dry run: {subject} would be deleted"
            return _about(job, event, headline, *job.plan.traffic, *job.plan.steps)
        case JobState.DELETED:
            left = (f"Placeholder {it} stays while it is in use." for it in job.placeholders)
            details = (words.outcome(job), *job.plan.traffic, *left)
            return _about(job, event, f"{subject} is deleted", *details, command=undo)
        case JobState.REFUSED:
            headline = f"{subject} is not deleted, and nothing was changed"
            more = (
                f"To see more: {words.command('plan', job, policy_file)}"
                if isinstance(subject, Group)
                else ""
            )
            return _about(job, event, headline, *refusals, command=more)
        case JobState.ROLLED_BACK | JobState.ROLLBACK_INCOMPLETE:
            how = "rolled back" if job.state is JobState.ROLLED_BACK else "only PARTLY rolled back"
            headline = f"The job on {subject} is {how}: {words.outcome(job)}"
            left = (f"Not put back: {item}" for item in job.undo_result.differences)
            notice = _about(job, event, headline, *refusals, *left, command=undo)
            return replace(
                notice, command=undo or f"To try again: {words.command('delete', job, policy_file)}"
            )
    return None


def overdue(job: Job, now: float, policy_file: Path | None) -> Notice:
    assert job.waiting
    return _about(
        job,
        "overdue",
        f"The job on {job.subject} has been waiting for {duration(now - job.waiting.since)}",
        f"It is waiting {job.waiting.reason}.",
        f"That typically takes {duration(job.waiting.typical)}. The job goes on waiting.",
        command=f"To undo: {words.command('restore', job, policy_file)}",
    )


def abandoned(job: Job, why: str, policy_file: Path | None) -> Notice:
    return _about(
        job,
        "job-abandoned",
        f"The job on {job.subject} was left unfinished, and the daemon may not take it over",
        why,
        f"To finish it: {words.command('delete', job, policy_file)}",
        command=f"To undo: {words.command('restore', job, policy_file)}",
    )


def unclear_tag(target: Target, group: Group, key: str) -> Notice:
    return Notice(
        "unclear-tag",
        target,
        group.id,
        f"{group} is left alone: its tag {key} is {group.tags[key]!r}",
        ("Use true, yes or 1 to delete it, and false, no or 0 to keep it.",),
    )


def flood(target: Target, count: int, limit: int) -> Notice:
    return Notice(
        "too-many-groups",
        target,
        "",
        f"{count} groups are tagged for deletion at once, so none of them is started",
        (
            f"policy.limits.groups_per_hour is {limit}. Check for a default tag on a whole stack.",
            "If they should all go, run `sg-unblocker delete` by hand, or raise the limit.",
        ),
    )


def placeholder_in_use(target: Target, group: Group, enis: Sequence[Eni]) -> Notice:
    return Notice(
        "placeholder-in-use",
        target,
        group.id,
        f"Placeholder {group} is still in use, and blocks the deletion of {group.vpc_id}",
        (
            "Give these a group of their own, or delete them; the placeholder then goes by itself.",
            *(f"{eni.id} {eni.instance_id or eni.description}".rstrip() for eni in enis),
        ),
    )


def paused_or_resumed(pause: Pause, cutting: Iterable[Job], policy_file: Path | None) -> Notice:
    event = "paused" if pause.paused else "resumed"
    reason = f": {pause.reason}" if pause.reason else ""
    return Notice(
        event,
        None,
        "",
        f"The daemon was {event} by {pause.by} at {timestamp(pause.at)}{reason}",
        tuple(
            f"Traffic is still cut by the job on {job.subject} in {job.target}" for job in cutting
        ),
        f"To go on: {words.with_config(['resume'], policy_file)}" if pause.paused else "",
    )
