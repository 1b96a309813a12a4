"""One visit to one account and region: look for triggers, then run a pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sg_unblocker.aws import ec2
from sg_unblocker.aws.errors import AwsError
from sg_unblocker.aws.reader import Reader
from sg_unblocker.daemon.herald import Herald
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.reconcile import reconcile
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model import tags
from sg_unblocker.model.job import Job, JobState, Trigger
from sg_unblocker.model.network import Group, Target
from sg_unblocker.triggers import feeds
from sg_unblocker.triggers.cleanup import cleanup_proposals
from sg_unblocker.triggers.history import proposal
from sg_unblocker.triggers.stalls import Stall, find_stalls, oldest_that_counts
from sg_unblocker.triggers.tagged import tag_proposals

# A job from the command line is taken over once it is this late for its next look.
ABANDONED_AFTER = 60.0


@dataclass
class Visitor:
    """Keeps to one target, and to one thread at a time."""

    engine: Engine
    herald: Herald
    target: Target
    dry_run: bool
    jobs_seen: set[str] = field(default_factory=set)  # In the last visit.
    blind: bool = False  # Whether the last sweep could not read CloudTrail.
    # When each stalled group was last weighed. Its caller retries every few seconds.
    _weighed: dict[str, float] = field(default_factory=dict)

    def visit(self, *, sweep: bool) -> float | None:
        """Returns when to come back before the next sweep, if at all."""
        engine = self.engine
        flagged = self._sweep() if sweep else None
        stalls = self._stalls()
        ripe = [stall for stall in stalls if stall.ripe_at <= engine.now()]
        tracked = engine.store.tracked(self.target)
        self.jobs_seen = {job.id for job in tracked if job.state.open and self._is_mine(job)}
        if sweep and not flagged:
            self._count_placeholders(0)
        if flagged or ripe or (sweep and tracked) or self.jobs_seen:
            with engine.leased(self.target) as turn:
                proposals = self._from_sweep(turn, flagged) if flagged is not None else {}
                proposals = self._from_stalls(ripe) | proposals
                self.jobs_seen |= {job.id for job in proposals.values()}
                reconcile(
                    turn,
                    lambda job: job.id in self.jobs_seen or self._is_mine(job),
                    proposals=list(proposals.values()),
                    dry_run=self.dry_run,
                )
            tracked = engine.store.tracked(self.target)
        self._weighed |= {stall.request.group_id: engine.now() for stall in ripe}
        mine = (job for job in tracked if job.state.open and job.id in self.jobs_seen)
        dues = [] if self.dry_run else [job.due for job in mine]
        return min([*dues, *(stall.ripe_at for stall in stalls if stall not in ripe)], default=None)

    def _is_mine(self, job: Job) -> bool:
        if job.request.trigger is not Trigger.CLI:
            return True
        if job.id not in self.jobs_seen and self.engine.now() - job.due < ABANDONED_AFTER:
            return False
        kinds = {key.partition(":")[0] for key in job.consent or ()} & KINDS.keys()
        return job.state is JobState.DRAINING or kinds <= set(self.engine.config.daemon.holders)

    def _sweep(self) -> list[Group]:
        """An idle target costs this one EC2 read, and one more if CloudTrail is polled."""
        triggers = self.engine.config.triggers
        keys = [triggers.tag.key, tags.PLACEHOLDER]
        flagged = ec2.groups(Reader(self.engine.aws, self.target), "tag-key", keys)
        self.blind = False
        if triggers.stalled.enabled and not triggers.stalled.queue_url:
            try:
                feeds.poll_trail(self.engine, self.target)
            except AwsError as error:
                self.blind = True
                self.herald.failed("cloudtrail", error, target=str(self.target))
        # A group that another account shares with this one is that account's to deal with.
        return [group for group in flagged if group.owner == self.target.account]

    def _from_sweep(self, turn: Pass, flagged: Sequence[Group]) -> dict[str, Job]:
        tagged, notices = tag_proposals(turn, flagged, dry_run=self.dry_run)
        cleanup = cleanup_proposals(turn, flagged, dry_run=self.dry_run)
        self._count_placeholders(cleanup.in_use)
        for notice in (*notices, *cleanup.notices):
            self.herald.announce_once(notice)
        return {job.group.id: job for job in (*tagged, *cleanup.proposals)}

    def _count_placeholders(self, count: int) -> None:
        self.herald.metrics.placeholders.labels(self.target.account, self.target.region).set(count)

    def _stalls(self) -> list[Stall]:
        config, now = self.engine.config, self.engine.now()
        trigger = config.triggers.stalled
        if not trigger.enabled:
            return []
        self._weighed = {
            g: at for g, at in self._weighed.items() if now - at < config.daemon.interval
        }
        attempts = self.engine.store.attempts(self.target, oldest_that_counts(trigger, now))
        stalls = find_stalls(attempts, trigger, now)
        return [stall for stall in stalls if stall.request.group_id not in self._weighed]

    def _from_stalls(self, stalls: Sequence[Stall]) -> dict[str, Job]:
        engine, requests = self.engine, {stall.request.group_id: stall.request for stall in stalls}
        groups = ec2.groups(Reader(engine.aws, self.target), values=requests)
        jobs = (
            proposal(engine, self.target, requests[group.id], group, dry_run=self.dry_run)
            for group in groups
            if not group.is_placeholder
        )
        return {job.group.id: job for job in jobs if job}
