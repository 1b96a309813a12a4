"""One visit to one account and region: look for triggers, then run a pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sg_unblocker.aws import ec2
from sg_unblocker.aws.reader import Reader
from sg_unblocker.daemon.herald import Herald
from sg_unblocker.engine.context import Engine, Pass
from sg_unblocker.engine.reconcile import reconcile
from sg_unblocker.holders.table import KINDS
from sg_unblocker.model import tags
from sg_unblocker.model.job import Job, Request, Trigger
from sg_unblocker.model.network import Target
from sg_unblocker.report.job_words import command
from sg_unblocker.triggers import feeds
from sg_unblocker.triggers.cleanup import cleanup_proposals
from sg_unblocker.triggers.history import proposal
from sg_unblocker.triggers.notice import Notice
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
    blind: bool = False  # Whether the last poll could not read CloudTrail.
    flood: Notice | None = None  # Why the last sweep started no tagged group.
    # When each stall was last weighed. Its caller retries every few seconds.
    _weighed: dict[Request, float] = field(default_factory=dict)

    def poll(self) -> None:
        """It only adds attempts to the store, so it needs no lease and may overlap a visit."""
        if not self.engine.config.triggers.stalled.polls_trail:
            return
        self.blind = False
        try:
            feeds.poll_trail(self.engine, self.target)
        except Exception as error:
            self.blind = True
            self.herald.failed("cloudtrail", error, target=str(self.target))

    def visit(self, *, sweep: bool) -> float | None:
        """Returns when to come back before the next sweep, if at all."""
        engine = self.engine
        # Triggers too are read under the lease, or another replica's pass could outdate them.
        with engine.leased(self.target) as turn:
            tracked = engine.store.tracked(self.target)
            self.jobs_seen = {job.id for job in tracked if job.state.open and self._takes(job)}
            swept = self._sweep(turn, tracked) if sweep else {}
            stalls = self._stalls()
            ripe = [stall for stall in stalls if stall.ripe_at <= engine.now()]
            proposals = list((self._from_stalls(ripe) | swept).values())
            self.jobs_seen |= {job.id for job in proposals}
            if self.jobs_seen:
                reconcile(turn, self._has_seen, proposals=proposals, dry_run=self.dry_run)
                tracked = engine.store.tracked(self.target)
        self._weighed |= {stall.request: engine.now() for stall in ripe}
        mine = (job for job in tracked if job.state.open and self._has_seen(job))
        dues = [] if self.dry_run else [job.due for job in mine]
        return min([*dues, *(stall.ripe_at for stall in stalls if stall not in ripe)], default=None)

    def _has_seen(self, job: Job) -> bool:
        return job.id in self.jobs_seen

    def _takes(self, job: Job) -> bool:
        if job.request.trigger is not Trigger.CLI:
            return True
        if not self._has_seen(job) and self.engine.now() - job.due < ABANDONED_AFTER:
            return False
        # Even a job that only waits for a drain may have to roll back.
        if foreign := (KINDS.keys() & job.kinds) - set(self.engine.config.daemon.holders):
            self.herald.announce_once(_abandoned(job, foreign))
            return False
        return True

    def _sweep(self, turn: Pass, tracked: Sequence[Job]) -> dict[str, Job]:
        """Proposals by group id. An idle target costs this one read."""
        keys = [self.engine.config.triggers.tag.key, tags.PLACEHOLDER]
        listed = ec2.groups(Reader(self.engine.aws, self.target), "tag-key", keys)
        # A group that another account shares with this one is that account's to deal with.
        flagged = [group for group in listed if group.owner == self.target.account]
        tagged = tag_proposals(turn, flagged, tracked, dry_run=self.dry_run)
        cleanup = cleanup_proposals(turn, flagged, tracked, dry_run=self.dry_run)
        self.flood = tagged.flood
        in_use = self.herald.metrics.placeholders
        in_use.labels(self.target.account, self.target.region).set(cleanup.in_use)
        for notice in filter(None, (*tagged.notices, tagged.flood, *cleanup.notices)):
            self.herald.announce_once(notice)
        return {job.group.id: job for job in (*tagged.proposals, *cleanup.proposals)}

    def _stalls(self) -> list[Stall]:
        config, now = self.engine.config, self.engine.now()
        trigger = config.triggers.stalled
        if not trigger.enabled:
            return []
        self._weighed = {
            it: at for it, at in self._weighed.items() if now - at < config.daemon.interval
        }
        attempts = self.engine.store.attempts(self.target, oldest_that_counts(trigger, now))
        stalls = find_stalls(attempts, trigger, now)
        return [stall for stall in stalls if stall.request not in self._weighed]

    def _from_stalls(self, stalls: Sequence[Stall]) -> dict[str, Job]:
        engine, requests = self.engine, {stall.request.group_id: stall.request for stall in stalls}
        groups = ec2.groups(Reader(engine.aws, self.target), values=requests)
        jobs = (
            proposal(engine, self.target, requests[group.id], group, dry_run=self.dry_run)
            for group in groups
            if not group.is_placeholder
        )
        return {job.group.id: job for job in jobs if job}


def _abandoned(job: Job, kinds: set[str]) -> Notice:
    return Notice(
        "job-abandoned",
        job.target,
        job.group.id,
        f"The job on {job.group} was left unfinished, and the daemon may not take it over",
        (
            f"Asked by: {job.request.asked_by}",
            f"daemon.holders does not list {', '.join(sorted(kinds))}.",
            f"To finish it: {command('delete', job)}",
        ),
        f"To undo: {command('restore', job)}",
    )
