"""`move`: a replacement without the delete, which leaves for a later run what cannot move yet.

The old rules stay for as long as anything uses the group, so what is left keeps its traffic.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from sg_unblocker.model import phrases, tags
from sg_unblocker.model.holder import LATEST_VERSION, PEERED_VPC, Holder, HolderState, Rollout
from sg_unblocker.model.journal import EntryStatus, Journal
from sg_unblocker.model.network import Group
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import (
    Authorize,
    CopyLatest,
    CreateGroup,
    Phase,
    Revoke,
    Swap,
    SwapVersion,
    renamed,
)
from sg_unblocker.planning.intent import Intent, Terms
from sg_unblocker.planning.service_groups import controller_tag
from sg_unblocker.planning.traffic import Traffic

# What AWS takes in a group's name and in its description.
ALLOWED_TEXT = re.compile(r"[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{1,255}")
RESERVED_NAMES = ("sg-", tags.PLACEHOLDER_NAME)


def creation(snapshot: Snapshot, intent: Intent) -> CreateGroup | None:
    """The step that creates the target, unless that exists."""
    move, group = intent.request.move, snapshot.groups[intent.subject_id]
    if not (move and intent.request.replacement_is_new):
        return None
    own = {k: v for k, v in group.tags.items() if not k.startswith((tags.PREFIX, "aws:"))}
    return CreateGroup(
        phase=Phase.CREATE,
        subjects=(group.id,),
        role="target",
        name=move.name,
        description=move.description,
        vpc_id=group.vpc_id,
        # Until the move ends, this tag tells our group from another of the same name.
        tags={**own, tags.BATCH: intent.batch},
        max_rules=group.max_rules,
    )


def as_this_move_sees_it(snapshot: Snapshot, intent: Intent) -> Snapshot:
    """The snapshot, in which the holders that this run must leave alone cannot be edited."""
    move, now = intent.request.move, snapshot.taken_at
    assert move
    approved = {it.key for it in intent.approval.edited} if intent.approval else None
    rollouts = [
        it for it in intent.journal.forward(Swap) if it[0].holder.rollout is Rollout.REDEPLOY
    ]
    old_tasks = {eni for swap, _ in rollouts for eni in swap.holder.enis}
    rolled = {
        swap.holder.key
        for swap, entry in rollouts
        if entry.status is EntryStatus.DONE and not entry.is_recent(now)
    }

    def left(holder: Holder, reason: str, way_out: str) -> Holder:
        return replace(holder, state=HolderState.FIXED, reason=reason, way_out=way_out)

    def seen(holder: Holder) -> Holder:
        if holder.rollout is not Rollout.REDEPLOY and holder.enis and old_tasks >= {*holder.enis}:
            return replace(holder, state=HolderState.LEAVING, live=False, reason="it is stopping")
        editable = holder.state in (HolderState.READY, HolderState.BUSY)
        if not editable or intent.subject_id not in holder.groups:
            return holder
        if holder.rollout is Rollout.REDEPLOY and not move.redeploy:
            return left(holder, "changing its groups replaces every task", "pass --redeploy")
        if holder.key in rolled and holder.state is HolderState.READY:
            way_out = "see its events for why the new tasks failed, and fix that"
            return left(holder, "ECS has rolled our change back", way_out)
        # Until a template has moved, it launches instances that must follow.
        new = approved is not None and holder.live and holder.key not in approved
        if new and not launched_from(holder):
            return left(
                holder, "it began to use the group after the plan was agreed", "run `move` again"
            )
        return holder

    return replace(snapshot, holders=tuple(map(seen, snapshot.holders)))


def launched_from(holder: Holder) -> tuple[str, int] | None:
    """The template and the version, for the ENI of an instance that was launched from one."""
    template, version = (holder.tags.get(f"aws:ec2launchtemplate:{it}") for it in ("id", "version"))
    return (template, int(version)) if template and version and version.isdigit() else None


def latest_versions_back(journal: Journal, subjects: tuple[str, ...]) -> Iterator[CopyLatest]:
    """For each swap that may have copied an older version, and not yet the latest after it.

    That needs mending even if the swap itself is no longer needed.
    """
    for swap, entry in journal.writes(SwapVersion):
        settings, copies = swap.holder.settings, len(entry.result.split())
        if entry.status is EntryStatus.PENDING and settings["pin"] != LATEST_VERSION and copies < 2:
            step = CopyLatest(
                phase=Phase.CREATE,
                subjects=subjects,
                template_id=settings["template"],
                interrupted=entry.id,
            )
            tries = {it.status for it in journal.entries_for(step.key, undo_round=0)}
            if tries.isdisjoint((EntryStatus.DONE, EntryStatus.SKIPPED)):
                yield step


def renamed_ids(snapshot: Snapshot, request: Request, journal: Journal) -> dict[str, str]:
    """At the end of a rename: what has taken the place of the group, and of each of its rules."""
    old, new = request.subject_id, request.replace_with
    target = snapshot.groups.get(new)
    ids = {r.key: r.id for r in (*(target.rules if target else ()), *snapshot.rules_naming(new))}
    ids |= {
        step.rule.key: entry.result for step, entry in journal.forward(Authorize) if entry.result
    }
    revoked = (step.rule for step, _ in journal.forward(Revoke) if step.rule.group_id != new)
    # The rules by which the two groups admitted each other are ours, and no code has them.
    own = (rule for rule in snapshot.groups[old].rules if rule.peer != new)
    pairs = ((rule.id, ids.get(renamed(rule, {old: new}).key, "")) for rule in (*own, *revoked))
    return {old: new} | {before: after for before, after in pairs if before and after}


def judge_move(snapshot: Snapshot, intent: Intent, terms: Terms, verdict: GroupPlan) -> GroupPlan:
    """What would refuse a delete only because it cannot be edited is left for a later run."""
    left = [it for it in verdict.refusals if it.why is Why.CANNOT_EDIT]
    refusals = [it for it in verdict.refusals if it not in left and it.why not in _NO_OBSTACLE]
    for latent in verdict.latent:
        # A peered VPC's rules get no twin, so the holders that moved would lose that traffic.
        if latent.source == PEERED_VPC:
            refusals.append(refusal(Why.PEERED_RULE, latent, way_out=latent.way_out))
        else:
            left.append(refusal(Why.STILL_NAMES_IT, latent, way_out=latent.way_out))
    latent_notes = {f"{latent}: {latent.breaks}" for latent in verdict.latent}
    target = intent.request.replace_with
    users = [holder.key for holder in snapshot.holders_of(target)]
    users += (latent.resource.key for latent in snapshot.latent_of(target))
    return replace(
        verdict,
        refusals=(*refusals, *_target(snapshot, intent, terms)),
        notes=tuple(note for note in verdict.notes if note not in latent_notes),
        left=tuple(left),
        target_users=tuple(users),
    )


def losses_of_a_rename(snapshot: Snapshot, intent: Intent, traffic: Traffic) -> Iterator[Refusal]:
    """Its copy may have fallen behind the group since an earlier run."""
    if intent.request.move and intent.request.move.renames and intent.approval is None:
        for lost in (it for change in traffic.changes_by(intent.subject_id) for it in change.lost):
            it = phrases.rule_in_group(lost.rule, snapshot.names)
            yield refusal(Why.NO_LONGER_A_COPY, f"the rule {it}")


_NO_OBSTACLE = (Why.LATENT, Why.KEEPS_LEFTOVERS)


def _target(snapshot: Snapshot, intent: Intent, terms: Terms) -> Iterator[Refusal]:
    if step := creation(snapshot, intent):
        yield from _new_target(snapshot, step, terms)
    elif other := snapshot.groups.get(intent.request.replace_with):
        yield from _existing_target(snapshot, other, intent, terms)


def _new_target(snapshot: Snapshot, step: CreateGroup, terms: Terms) -> Iterator[Refusal]:
    for what, text in ("name", step.name), ("description", step.description):
        if not ALLOWED_TEXT.fullmatch(text):
            yield refusal(Why.BAD_TEXT, f"the {what} {text!r}")
    if step.name.lower().startswith(RESERVED_NAMES):
        yield refusal(Why.RESERVED_NAME, f"the name {step.name!r}")
    other = snapshot.group_named(step.vpc_id, step.name)
    if other and other.tags.get(tags.BATCH) != step.tags[tags.BATCH]:
        yield refusal(Why.NAME_TAKEN, f"group {other}")
    copy = Group("", step.name, step.vpc_id, "", tags=step.tags)
    if terms.config.triggers.tag.asks_for(copy):
        yield refusal(Why.REPLACEMENT_GOES_TOO, "a copy of a group that has the delete tag")
    yield from _off_limits(f"the new group {step.name}", copy, terms)


def _existing_target(
    snapshot: Snapshot, other: Group, intent: Intent, terms: Terms
) -> Iterator[Refusal]:
    it = f"group {other}"
    if other.id == intent.subject_id:
        yield refusal(Why.UNFIT_TARGET, it, what="the group itself")
    elif other.is_default or other.is_placeholder:
        what = "the default group of its VPC" if other.is_default else "a placeholder"
        yield refusal(Why.UNFIT_TARGET, it, what=what)
    elif other.owner != snapshot.target.account:
        yield refusal(Why.UNFIT_TARGET, it, what=f"owned by account {other.owner}")
    else:
        yield from _off_limits(it, other, terms)
        group = snapshot.groups[intent.subject_id]
        lacking = {key: value for key, value in group.tags.items() if key not in other.tags}
        live = any(holder.live for holder in snapshot.holders_of(group.id))
        if live and (tag := controller_tag(replace(group, tags=lacking))):
            yield refusal(Why.TARGET_LACKS_TAG, it, tag=tag)


def _off_limits(it: str, target: Group, terms: Terms) -> Iterator[Refusal]:
    policy = terms.config.policy
    if rule := policy.protect.covers_group(target):
        yield refusal(Why.UNFIT_TARGET, it, what=f"protected ({rule})")
    elif rule := policy.include.excludes(target):
        yield refusal(Why.UNFIT_TARGET, it, what=f"out of scope ({rule})")
