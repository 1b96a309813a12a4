"""Tells the log, the metrics and the notifier what happens."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

import structlog

from sg_unblocker.daemon.metrics import Metrics
from sg_unblocker.daemon.notify import Notifier
from sg_unblocker.engine.context import Engine, Observer
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import DAY, timestamp
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.model.job import Entry, Job, JobState, Trigger
from sg_unblocker.report.job_words import command, restore_command
from sg_unblocker.triggers.notice import Notice

log = structlog.get_logger()

# A state of affairs that lasts is announced again after this long.
REMIND_AFTER = 7 * DAY


class Herald(Observer):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.metrics = Metrics()
        self.notifier = Notifier(
            engine.config.notify, engine.aws, self.metrics.failures.labels("notify").inc
        )
        self.anything_failed = False
        self.last_sign_of_life = engine.now()
        engine.aws.on_throttle = self.metrics.throttles.inc

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        self.last_sign_of_life = self._engine.now()
        step = phrases.describe(entry.step, names)
        log.info("step", target=str(entry.target), step=step, status=entry.status.value)

    def changed(self, job: Job) -> None:
        self.metrics.count(job)
        notice = self._notice(job)
        troubled = job.state.undone or job.state in (JobState.REFUSED, JobState.ROLLING_BACK)
        (log.warning if troubled else log.info)(
            job.state.value,
            target=str(job.target),
            group=str(job.group),
            job=job.id,
            trigger=job.request.trigger.value,
            **({"details": notice.details, "command": notice.command} if notice else {}),
        )
        routine = job.request.trigger is Trigger.CLEANUP and not troubled
        if notice and not routine:
            self.notifier.send(notice)

    def announce_once(self, notice: Notice) -> None:
        """For a state of affairs that every sweep finds again, on whichever replica."""
        key = f"notice {notice.event} {notice.target} {notice.subject}"
        if self._engine.store.first_time(key, self._engine.now(), REMIND_AFTER):
            where = {"target": str(notice.target), "group": notice.subject}
            log.warning(notice.event, **where, message=notice.headline, details=notice.details)
            self.notifier.send(notice)

    def failed(self, part: str, error: Exception, **where: str) -> None:
        self.anything_failed = True
        self.metrics.failures.labels(part).inc()
        # An error of our own says it all. Any other is a bug, and its traceback is wanted.
        trace = {} if isinstance(error, UnblockerError) else {"exc_info": error}
        log.error(f"{part}-failed", **where, error=str(error), **trace)

    def _notice(self, job: Job) -> Notice | None:
        group, asked = job.group, f"Asked by: {job.request.asked_by}"
        undo = restore_command(job)
        notice = Notice(
            job.state.value, job.target, group.id, "", (), f"To undo: {undo}" if undo else ""
        )
        refusals = tuple(map(str, job.refusals))
        match job.state:
            case JobState.GRACE:
                key = shlex.quote(f"Key={self._engine.config.triggers.tag.key}")
                untag = f"aws ec2 delete-tags --region {job.target.region} --resources {group.id}"
                cut = " This cuts live traffic." if job.cuts_live_traffic else ""
                return replace(
                    notice,
                    headline=f"{group} will be deleted from {timestamp(job.not_before)}.{cut}",
                    details=(asked, *job.planned),
                    command=f"To cancel: {untag} --tags {key}",
                )
            case JobState.DRY_RUN:
                headline = f"Dry run: {group} would be deleted"
                return replace(notice, headline=headline, details=(asked, *job.planned))
            case JobState.DELETED:
                left = (
                    f"Placeholder {each} stays while it is in use." for each in job.placeholders
                )
                details = tuple(filter(None, (asked, job.detail, *left)))
                return replace(notice, headline=f"{group} is deleted", details=details)
            case JobState.REFUSED:
                return replace(
                    notice,
                    headline=f"{group} is not deleted, and nothing was changed",
                    details=(asked, *refusals),
                    command=f"To see more: {command('plan', job)}",
                )
            case JobState.ROLLED_BACK | JobState.ROLLBACK_INCOMPLETE:
                how = (
                    "rolled back"
                    if job.state is JobState.ROLLED_BACK
                    else "only PARTLY rolled back"
                )
                left = (f"Not put back: {item}" for item in job.not_put_back)
                return replace(
                    notice,
                    headline=f"The job on {group} is {how}: {job.stopped_because}",
                    details=(asked, *refusals, *left),
                    command=notice.command or f"To try again: {command('delete', job)}",
                )
        return None
