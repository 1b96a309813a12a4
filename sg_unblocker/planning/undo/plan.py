"""The steps that undo some jobs, and how each group will differ from what it was."""

from collections.abc import Iterable, Iterator

from sg_unblocker.model import phrases, tags
from sg_unblocker.model.index import index
from sg_unblocker.model.job import JobState, UndoResult
from sg_unblocker.model.plan import GroupUndo, UndoPlan
from sg_unblocker.model.steps import (
    Associate,
    Authorize,
    CreateGroup,
    DeleteEni,
    Disassociate,
    Mark,
    Phase,
    Revoke,
    Step,
    Swap,
    Untag,
    Wait,
)
from sg_unblocker.planning.moving import latest_versions_back
from sg_unblocker.planning.ordering import group_names, in_order
from sg_unblocker.planning.replacement import Replacements
from sg_unblocker.planning.undo import moves
from sg_unblocker.planning.undo.history import History, Return
from sg_unblocker.planning.undo.holders import HoldersBack, holders_back
from sg_unblocker.planning.undo.placeholders import remove_placeholders
from sg_unblocker.planning.undo.rule_log import RuleLog
from sg_unblocker.planning.undo.rules import rules_back


def plan_undo(history: History) -> UndoPlan:
    log, holders = RuleLog(history), holders_back(history)
    granted = index(_granted_rules(history, log), lambda step: step.subjects[:1])
    steps: list[Step] = []
    groups: list[GroupUndo] = []
    for back in history.returns.values():
        own, result = _plan(history, log, back, holders[back], granted.get(back.subjects[0], ()))
        steps += own
        created = moves.created_target(history, back) if holders[back].moving else None
        groups += (
            GroupUndo(it.group, back.current_id, result, it.group.id != back.group.id, created)
            for it in back.records
        )
    ordered = in_order(steps)
    return UndoPlan(tuple(groups), ordered, group_names(history.snapshot, ordered))


def _granted_rules(history: History, log: RuleLog) -> Iterator[Revoke]:
    """The rules that name a replacement, and that no job relies on any more."""
    for fact, records in log.grants.ending().items():
        backs = history.returning(*(record.group.id for record in records))
        subjects = tuple(subject for back in backs for subject in back.subjects)
        if not any(back.failed(kind) for back in backs for kind in (CreateGroup, Authorize, Swap)):
            for rule in log.copies(fact):
                yield Revoke(phase=Phase.REVOKE, subjects=subjects, rule=rule)


def _plan(
    history: History, log: RuleLog, back: Return, holders: HoldersBack, granted: Iterable[Step]
) -> tuple[list[Step], UndoResult]:
    rules = rules_back(history, log, back)
    failures = [*(it for it in back.finished.values() if it[1]), *holders.failures]
    steps: list[Step] = [
        step for it in back.records for step in latest_versions_back(it.journal, back.subjects)
    ]
    spared, kept = list(back.mirrors), list[str]()
    if back.creation and back.creation.key in back.finished:
        if not back.failed(CreateGroup):
            failures.append((back.creation, "someone has deleted it again"))
    else:
        steps += [*filter(None, [back.creation]), *_associations(history, back)]
        steps += [*rules.steps, *holders.steps]
        steps += _temporary_twins(history, log, back) if holders.moving else ()
        if not any(isinstance(step, Swap) for step, _ in failures):
            removals, spared = remove_placeholders(history, back, holders.moving)
            if relying := moves.new_users(history, back, holders.moving):
                kept.append(
                    f"the rules that the move added stay, since {relying[0]} relies on them"
                )
            deletes, stays = moves.remove_target(history, log, back, holders.moving)
            steps += moves.unread(history, back)
            steps += [*(() if relying else granted), *removals, *deletes]
            kept += stays
        steps += _untag(back)
    # A holder's step is planned only while it is needed.
    steps = [it for it in steps if isinstance(it, Swap) or it.key not in back.finished]
    if any(isinstance(step, Authorize) for step in steps) and not holders.moving:
        reason = "to compare the rules with what they should be"
        steps.append(Wait(phase=Phase.SETTLE, subjects=back.subjects, reason=reason))

    names = history.snapshot.names
    failed = (f"could not {_describe(step, back, names)}: {error}" for step, error in failures)
    differences = (
        *failed,
        *_lost_for_good(history, back),
        *rules.differences,
        *holders.differences,
        *kept,
        *moves.rules_still_needed(history, log, back),
        *moves.rules_left_behind(history, log, back),
        *moves.new_versions(back),
    )
    rolling_back = back.records[0].job.state is JobState.ROLLING_BACK
    return steps, UndoResult(
        restored_as=back.current_id if back.recreated and not back.creation else "",
        new_rule_ids=moves.rule_ids_since(history, back) | rules.new_ids,
        differences=tuple(dict.fromkeys(differences)),
        incomplete=bool(failures or (rolling_back and back.records[0].journal.forward(DeleteEni))),
        pending_rules=tuple(rules.pending),
        closed_rules=tuple(rules.closed),
        placeholders=tuple(spared),
    )


def _temporary_twins(history: History, log: RuleLog, back: Return) -> Iterator[Authorize]:
    """Holders move back one at a time too. These end with the job's other grants."""
    for record in back.records:
        # A stale read may still show a twin that the move has revoked.
        revoked = {step.rule.key for step, _ in record.journal.forward(Revoke)}
        for step, entry in record.journal.forward(Authorize):
            original, twin = step.copy_of, step.rule
            if not (step.temporary and original) or log.closed(log.fact(original, entry.id)):
                continue
            new = record.job.request.replace_with
            moving = dict.fromkeys((original.group_id, original.peer), new)
            replacements = Replacements(history.snapshot, moving, [record.journal])
            there = twin.key not in revoked and log.present(log.fact(twin))
            if there or not replacements.outlasts_the_move(original):
                continue
            owners, peers = map(history.current_ids, (twin.group_id, twin.peer))
            if owners and peers:
                backs = history.returning(back.current_id, owners[0], peers[0])
                subjects = tuple(subject for it in backs for subject in it.subjects)
                rule = twin.moved_to(owners[0]).naming(peers[0])
                yield Authorize(phase=Phase.ALLOW, subjects=subjects, rule=rule, temporary=True)


def _describe(step: Step, back: Return, names: phrases.Names) -> str:
    if isinstance(step, Swap):
        return f"put {names.get(back.current_id, back.group.name)} back on {step.holder}"
    return phrases.describe(step, names)


def _associations(history: History, back: Return) -> Iterator[Step]:
    group_id, subjects = back.current_id, back.subjects
    states = {item.vpc_id: item.state for item in history.snapshot.associations_of(group_id)}
    for ended, _ in back.records[0].journal.forward(Disassociate):
        vpc_id = ended.vpc_id
        reason = f"for the association with {vpc_id}"
        if states.get(vpc_id) == "disassociating":
            yield Wait(phase=Phase.READY, subjects=subjects, reason=f"{reason} to end")
        elif states.get(vpc_id) != "associated" and not back.failed(Associate):
            yield Associate(
                phase=Phase.ASSOCIATE, subjects=subjects, group_id=group_id, vpc_id=vpc_id
            )
            yield Wait(phase=Phase.ASSOCIATED, subjects=subjects, reason=reason)


def _untag(back: Return) -> Iterator[Untag]:
    marks = {step.tag for step, _ in back.records[0].journal.forward(Mark)}
    for tag in [tags.BATCH] if back.recreated else marks:
        yield Untag(phase=Phase.UNMARK, subjects=back.subjects, group_id=back.current_id, tag=tag)


def _lost_for_good(history: History, back: Return) -> Iterator[str]:
    for record in back.records:
        yield from (f"{step.holder} was deleted" for step, _ in record.journal.forward(DeleteEni))
        for step, _ in record.journal.forward(Untag):
            if step.phase is Phase.TAKE_OVER:
                store = step.tag.removeprefix(tags.MARK)
                yield f"what the job in store {store} changed before it was taken over"
    if not back.recreated:
        return
    group, now = back.group, back.creation or history.snapshot.groups.get(back.current_id)
    if now and now.name != group.name:
        yield f"the name {group.name} is taken, so it is called {now.name}"
    if theirs := sorted(key for key in group.tags if key.startswith("aws:")):
        yield f"the tags that only AWS can set: {', '.join(theirs)}"
    yield from (f"{latent} still names {group.id}" for latent in back.records[0].job.plan.broken)
