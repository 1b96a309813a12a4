"""Groups that carry the delete tag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sg_unblocker.engine.admission import cancel
from sg_unblocker.engine.context import Pass
from sg_unblocker.model import tags
from sg_unblocker.model.job import Job, JobState, Mode, Request, Trigger
from sg_unblocker.model.network import Group
from sg_unblocker.triggers.history import proposal
from sg_unblocker.triggers.notice import Notice


@dataclass(frozen=True)
class Tagged:
    proposals: list[Job]
    notices: list[Notice]
    flood: Notice | None = None


def tag_proposals(
    turn: Pass, groups: Sequence[Group], tracked: Sequence[Job], *, dry_run: bool
) -> Tagged:
    """`groups` includes every group of the target that has the tag, whatever its value."""
    engine, target = turn.engine, turn.target
    trigger = engine.config.triggers.tag
    carriers = [group for group in groups if trigger.key in group.tags and not group.is_placeholder]
    tagged = {group.id: group for group in carriers if trigger.asks_for(group)}
    if untagged := [job for job in tracked if job.group.id not in tagged]:
        turn.save((job, _untagged(turn, job)) for job in untagged)
    if not trigger.enabled:
        return Tagged([], [])

    notices = [
        _unclear(turn, group)
        for group in carriers
        if tags.consents(group.tags[trigger.key]) is None
    ]
    under_way = {job.group.id for job in tracked if job.state.open}
    proposals = []
    for group in tagged.values():
        asked_by = f"tag {trigger.key}={group.tags[trigger.key]}"
        request = Request(group.id, Trigger.TAG, asked_by, Mode(trigger.traffic))
        if group.id not in under_way and (
            job := proposal(engine, target, request, group, dry_run=dry_run)
        ):
            proposals.append(job)

    # One line of default tags can doom a whole stack, and may reach its groups over two sweeps.
    new = sum(job.state is not JobState.REFUSED for job in proposals)
    in_grace = [job for job in tracked if job.state is JobState.GRACE and job.group.id in tagged]
    if new and new + len(in_grace) > engine.config.policy.limits.groups_per_hour:
        cancel(turn, in_grace)
        return Tagged([], notices, _flood(turn, new + len(in_grace)))
    return Tagged(proposals, notices)


def _untagged(turn: Pass, job: Job) -> Job:
    job = replace(job, tagged=False)
    # The pass reads the group itself before it cancels.
    cancels = job.request.trigger is Trigger.TAG and job.state.open and not job.state.undoing
    return replace(job, due=min(job.due, turn.engine.now())) if cancels else job


def _unclear(turn: Pass, group: Group) -> Notice:
    key = turn.engine.config.triggers.tag.key
    return Notice(
        "unclear-tag",
        turn.target,
        group.id,
        f"{group} is left alone: its tag {key} is {group.tags[key]!r}",
        ("Use true, yes or 1 to delete it, and false, no or 0 to keep it.",),
    )


def _flood(turn: Pass, count: int) -> Notice:
    limit = turn.engine.config.policy.limits.groups_per_hour
    return Notice(
        "too-many-groups",
        turn.target,
        "",
        f"{count} groups are tagged for deletion at once, so none of them is started",
        (
            f"policy.limits.groups_per_hour is {limit}. Check for a default tag on a whole stack.",
            "If they should all go, run `sg-unblocker delete` by hand, or raise the limit.",
        ),
    )
