"""One visit to one account and region: look for triggers, then run a pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.daemon import notices
from sg_unblocker.daemon.blocked import BlockedNetworks
from sg_unblocker.daemon.notices import Notice
from sg_unblocker.daemon.reporter import Reporter
from sg_unblocker.engine import admission
from sg_unblocker.engine.admission import Asked
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.reconcile import reconcile
from sg_unblocker.engine.stops import ask_for_precedence, end_precedence
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model import tags
from sg_unblocker.model.clock import HOUR
from sg_unblocker.model.ids import made_at
from sg_unblocker.model.job import Driver, Job
from sg_unblocker.model.network import Target
from sg_unblocker.state.lease import LeaseBusy
from sg_unblocker.triggers import feeds
from sg_unblocker.triggers.cleanup import find_placeholders
from sg_unblocker.triggers.stalls import Stall, find_stalls, oldest_that_counts
from sg_unblocker.triggers.tagged import find_tagged

# A job from the command line is taken over once it is this late for its next pass.
ABANDONED_AFTER = 60.0
# Most placeholders are swapped out again within minutes, by the apply that waited for the delete.
REPORT_PLACEHOLDER_AFTER = HOUR


@dataclass(frozen=True)
class SweepResult:
    job_ids: frozenset[str] = frozenset()  # Of the jobs that it took up.
    open_jobs: Sequence[Job] = ()  # Those of them that are still open.
    due: float | None = None  # When to come back, if that may be before the next sweep.
    flood: Notice | None = None


class Sweeper:
    def __init__(self, engine: Engine, reporter: Reporter) -> None:
        self._engine = engine
        self._reporter = reporter
        self._blocked = BlockedNetworks(reporter)
        self._asked_for_precedence: set[Target] = set()

    def poll_trail(self, target: Target) -> bool:
        """Returns whether it could. It only adds attempts to the store, so it needs no lease."""
        try:
            if self._engine.config.triggers.stalled.polls_trail:
                feeds.poll_trail(self._engine, target)
        except Exception as error:
            self._reporter.failed("cloudtrail", error, target=str(target))
            return False
        return True

    def visit(self, target: Target, *, sweep: bool, dry_run: bool) -> SweepResult:
        """Only a `sweep` looks for tags and placeholders. Raises LeaseBusy."""
        engine = self._engine
        try:
            # Triggers too are read under the lease, or another replica's pass could outdate them.
            with engine.leased(target, dry_run=dry_run) as work:
                if target in self._asked_for_precedence:
                    self._asked_for_precedence.discard(target)
                    end_precedence(engine.store, target)
                return self._pass(work, sweep)
        except LeaseBusy:
            due = (job for job in engine.tracked(target) if job.schedule.due <= engine.now())
            ours = (job for job in due if job.schedule.driver is Driver.DAEMON)
            if not dry_run and any(job.state.undoing for job in ours):
                self._asked_for_precedence.add(target)
                ask_for_precedence(engine.store, target, engine.now())
            raise

    def _pass(self, work: Pass, sweep: bool) -> SweepResult:
        engine, target = self._engine, work.target
        swept = self._sweep(work) if sweep else []
        stalls = self._stalls(target)
        ripe = [stall for stall in stalls if stall.ripe_at <= engine.now()]
        stalled = self._blocked.requests(work, ripe, sweep=sweep)
        ripe_groups = [it for it in ripe if it.request.subject_id.startswith("sg-")]
        stalled += self._stalled(work, ripe_groups, sweep)
        asked = {subject.id: (request, subject) for request, subject in (*stalled, *swept)}

        result = reconcile(work, self._takes, asked.values())

        still_open = [job for job in work.tracked if job.state.open and job.id in result.job_ids]
        for job in still_open:
            if job.waiting and job.waiting.overdue(engine.now()):
                notice = notices.overdue(job, engine.now(), self._reporter.policy_file)
                self._reporter.tell_once(notice, key=job.id)
        flood = None
        if result.flood:
            flood = notices.flood(target, result.flood, engine.config.policy.limits.groups_per_hour)
            self._reporter.tell_once(flood, dry_run=work.dry_run)
        dues = [job.schedule.due for job in still_open]
        dues += (stall.ripe_at for stall in stalls if stall not in ripe)
        return SweepResult(result.job_ids, still_open, min(dues, default=None), flood)

    def _takes(self, job: Job) -> bool:
        driver = job.schedule.driver
        if driver is Driver.DAEMON:
            return True
        if self._engine.now() - job.schedule.due < ABANDONED_AFTER:
            return False
        # Even a job that only waits for a drain may have to roll back.
        foreign = (KINDS.keys() & job.plan.kinds) - set(self._engine.config.daemon.holders)
        if driver is Driver.NOBODY:
            why = "A person stopped it with Ctrl-C."
        elif job.request.move:
            why = "Only a person moves a group."
        elif foreign:
            why = f"daemon.holders does not list {', '.join(sorted(foreign))}."
        else:
            return True
        self._reporter.tell_once(
            notices.abandoned(job, why, self._reporter.policy_file), key=job.id
        )
        return False

    def _sweep(self, work: Pass) -> list[Asked]:
        """An idle target costs this one read."""
        engine, target, trigger = self._engine, work.target, self._engine.config.triggers.tag
        listed = ec2.groups(Reader(engine.aws, target), "tag-key", [trigger.key, tags.PLACEHOLDER])
        # A group that another account shares with this one is that account's to deal with.
        groups = [group for group in listed if group.owner == target.account]
        tagged, placeholders = (
            find_tagged(groups, trigger),
            find_placeholders(engine, target, groups),
        )
        admission.note_tags(work, tagged.ids)

        in_use = self._reporter.metrics.placeholders.labels(target.account, target.region)
        in_use.set(len(placeholders.in_use))
        found = [notices.unclear_tag(target, group, trigger.key) for group in tagged.unclear]
        for group, enis in placeholders.in_use:
            age = engine.now() - (made_at(group.tags.get(tags.BATCH, "")) or 0)
            if age > REPORT_PLACEHOLDER_AFTER:
                found.append(notices.placeholder_in_use(target, group, enis))
        for notice in found:
            self._reporter.tell_once(notice, dry_run=work.dry_run)
        return [*tagged.requests, *placeholders.requests]

    def _stalls(self, target: Target) -> list[Stall]:
        trigger, now = self._engine.config.triggers.stalled, self._engine.now()
        if not trigger.enabled:
            return []
        attempts = self._engine.store.attempts(target, oldest_that_counts(trigger, now))
        return find_stalls(attempts, trigger, now)

    def _stalled(self, work: Pass, stalls: Sequence[Stall], sweep: bool) -> list[Asked]:
        # A caller retries every few seconds, and each retry brings us here.
        requests = {it.request.subject_id: it.request for it in stalls}
        wanted = [it for it in requests if admission.is_due(work, requests[it], retry=sweep)]
        groups = ec2.groups(Reader(self._engine.aws, work.target), values=wanted)
        return [(requests[group.id], group) for group in groups if not group.is_placeholder]
