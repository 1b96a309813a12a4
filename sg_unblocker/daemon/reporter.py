"""Tells the log, the metrics and the notifier what happens."""

import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from pathlib import Path

import structlog

from sg_unblocker.aws.errors import AwsError
from sg_unblocker.daemon import notices
from sg_unblocker.daemon.metrics import Metrics
from sg_unblocker.daemon.notices import Notice
from sg_unblocker.daemon.notify import Notifier
from sg_unblocker.engine.context import Engine, Observer
from sg_unblocker.model import phrases
from sg_unblocker.model.clock import DAY, MINUTE
from sg_unblocker.model.errors import UnblockerError
from sg_unblocker.model.job import Job, JobState
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import Target
from sg_unblocker.model.request import Trigger
from sg_unblocker.triggers import feeds

log = structlog.get_logger()

# A state of affairs that lasts is announced again after this long.
REMIND_AFTER = 7 * DAY
# A delivery that nobody asks about again belongs to a job that has ended meanwhile.
FORGET_DELIVERY_AFTER = 10 * MINUTE
# CloudTrail answers two lookups a second, and a pass should not wait for a hundred.
TAGGER_LOOKUPS_A_MINUTE = 10


class Reporter(Observer):
    def __init__(self, engine: Engine, policy_file: Path | None, *, patience: float) -> None:
        """A pass waits for `patience` seconds to hear that a notice has been delivered."""
        self._engine = engine
        self._patience = patience
        # Commands for a SQLite store run on this machine. Those for a table run on people's own.
        self.policy_file = None if engine.config.state.dynamodb_table else policy_file
        self._deliveries: dict[tuple[str, float], tuple[Future[bool], float]] = {}
        self._lookups: dict[Target, list[float]] = {}
        self.metrics = Metrics()
        self.notifier = Notifier(
            engine.config.notify, engine.aws, self.metrics.failures.labels("notify").inc
        )
        self.anything_failed = False
        self.last_step = -float("inf")  # On the monotonic clock.
        engine.aws.on_throttle = self.metrics.throttles.inc

    def stepped(self, entry: Entry, names: Mapping[str, str]) -> None:
        self.last_step = self._engine.aws.clock.monotonic()
        step = phrases.describe(entry.step, names)
        log.info("step", target=str(entry.target), step=step, status=entry.status.value)

    def changed(self, job: Job, before: JobState) -> None:
        if job.state is JobState.ANNOUNCING or (job.state is JobState.QUEUED and before.pending):
            return
        self.metrics.count(job)
        notice = notices.ended(job, self.policy_file)
        if job.state.pending and job.waiting:
            notice = notices.grace(job, self._engine.config, job.waiting.until or job.updated)
        troubled = job.state.turned_back or job.state in (JobState.REFUSED, JobState.ROLLING_BACK)
        (log.warning if troubled else log.info)(
            "soaking" if job.state is JobState.SOAKING else job.state.shown,
            target=str(job.target),
            group=str(job.subject),
            job=job.id,
            trigger=job.request.trigger.value,
            **({"details": notice.details, "command": notice.command} if notice else {}),
        )
        routine = job.request.trigger is Trigger.CLEANUP and not troubled
        # The notice of a grace period has been sent already: that is what started it.
        if notice and not routine and job.state is not JobState.GRACE:
            self.notifier.send(notice)

    def announce(self, jobs: Sequence[Job]) -> Collection[str]:
        config, now = self._engine.config, time.monotonic()
        for key, (delivery, sent) in list(self._deliveries.items()):
            if delivery.done() and now - sent > FORGET_DELIVERY_AFTER:
                self._deliveries.pop(key, None)
        # A job that is announced again has waited since another time.
        keys = {job.id: (job.id, job.waiting.since if job.waiting else 0) for job in jobs}
        for job in jobs:
            if keys[job.id] not in self._deliveries:
                notice = notices.grace(job, config, self._engine.now() + config.triggers.tag.grace)
                self._deliveries[keys[job.id]] = (self.notifier.send(notice), now)
        deliveries = {job_id: self._deliveries[key][0] for job_id, key in keys.items()}
        wait(deliveries.values(), self._patience)
        over = [job_id for job_id, delivery in deliveries.items() if delivery.done()]
        for job_id in over:
            self._deliveries.pop(keys[job_id], None)
        return {job_id for job_id in over if deliveries[job_id].result()}

    def who_tagged(self, job: Job) -> str:
        engine, now = self._engine, self._engine.aws.clock.monotonic()
        recent = [at for at in self._lookups.get(job.target, ()) if now - at < MINUTE]
        if len(recent) >= TAGGER_LOOKUPS_A_MINUTE:
            return ""
        self._lookups[job.target] = [*recent, now]
        try:
            key = engine.config.triggers.tag.key
            return feeds.tagger(engine.aws, job.target, job.subject.id, key, job.subject.tags[key])
        except AwsError as error:
            # It may have hung for minutes, and the pass should not wait for that again.
            self._lookups[job.target] = [engine.aws.clock.monotonic()] * TAGGER_LOOKUPS_A_MINUTE
            log.warning("tagger-unknown", target=str(job.target), error=str(error))
            return ""

    def tell_once(self, notice: Notice, *, dry_run: bool = False, key: object = "") -> None:
        """For a state of affairs that every sweep finds again, on whichever replica."""
        parts = ("notice", notice.event, notice.target, notice.subject, key, dry_run and "dry run")
        name = " ".join(str(part) for part in parts if part)
        if self._engine.store.first_time(name, self._engine.now(), REMIND_AFTER):
            where = {"target": str(notice.target), "group": notice.subject} if notice.target else {}
            log.warning(notice.event, **where, message=notice.headline, details=notice.details)
            self.notifier.send(notice)

    def failed(self, part: str, error: Exception, **where: str) -> None:
        self.anything_failed = True
        self.metrics.failures.labels(part).inc()
        # An error of our own says it all. Any other is a bug, and its traceback is wanted.
        trace = {} if isinstance(error, UnblockerError) else {"exc_info": error}
        log.error(f"{part}-failed", **where, error=str(error), **trace)
