"""What the undo of a `move` adds to that of a replacement: the target has had a life since."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from sg_unblocker.model import phrases, tags
from sg_unblocker.model.holder import LATEST_VERSION, PEERED_VPC, Holder, Latent
from sg_unblocker.model.journal import Entry
from sg_unblocker.model.network import Group, Rule
from sg_unblocker.model.record import Record
from sg_unblocker.model.steps import (
    Authorize,
    CreateGroup,
    DeleteGroup,
    Phase,
    Revoke,
    Step,
    Swap,
    SwapVersion,
    Untag,
    Wait,
)
from sg_unblocker.planning.forward import disassociation
from sg_unblocker.planning.moving import launched_from
from sg_unblocker.planning.undo.history import History, Return
from sg_unblocker.planning.undo.rule_log import RuleFact, RuleLog


def swaps_of(history: History, record: Record) -> Iterator[tuple[Swap, Entry]]:
    """The job's swaps. An instance launched from a version that it made counts as swapped too."""
    yield from record.journal.forward(Swap)
    versions = record.journal.forward(SwapVersion)
    # Such a swap makes a copy of an older version, and then one of the latest that is unchanged.
    older = (it for it in versions if it[0].holder.settings["pin"] != LATEST_VERSION)
    copies = {(it.holder.settings["template"], e.result.partition(" ")[0]) for it, e in older}
    for holder in _members(history, record) if versions else ():
        template, number = launched_from(holder) or ("", 0)
        ours = (
            (swap, entry)
            for swap, entry in versions
            if swap.holder.settings["template"] == template
            and swap.holder.settings["latest"] < number
            and (swap.holder.settings["pin"] == LATEST_VERSION)
            != ((template, str(number)) in copies)
            and set(swap.to) == set(holder.groups)
            # If another interface had these groups already, we cannot tell which one the ENI is.
            and sorted(swap.to) not in swap.holder.settings["beside"]
        )
        if holder.key not in record.journal.swaps and (found := next(ours, None)):
            swap, entry = found
            yield replace(swap, holder=replace(holder, groups=swap.holder.groups)), entry


def new_users(history: History, back: Return, moving: Collection[str]) -> list[Holder | Latent]:
    """What has come to use the target since, by no job's doing. It relies on the twins."""
    moves = [record for record in back.records if record.job.request.move]
    if not moves:
        return []
    known = {*moving, *moves[-1].job.plan.target_users}
    known.update(key for record in history.records for key in record.journal.swaps)
    services = (history.snapshot.edited.get(key) for key in known)
    tasks = {eni for service in services if service for eni in service.enis}
    holders = (
        holder
        for holder in _members(history, moves[-1])
        if holder.live and holder.key not in known and not (holder.enis and tasks >= {*holder.enis})
    )
    return [*holders, *_new_references(history, moves[-1])]


def unread(history: History, back: Return) -> Iterator[Wait]:
    """A service that could not be read may have such a new user."""
    for request in (it.job.request for it in back.records if it.job.request.move):
        ids = history.current_ids(request.replace_with)
        for scan in history.snapshot.failed:
            if any(map(scan.concerns, ids)) and not (scan.waivable and request.allow_unchecked):
                reason = f"to read {scan.source} again: {scan.error}"
                yield Wait(phase=Phase.SETTLE, subjects=back.subjects, reason=reason)


def _new_references(history: History, move: Record) -> Iterator[Latent]:
    """What they launch will need the twins as much as a holder does."""
    in_force = (record for record in history.records if record.in_force())
    swapped = [swap.holder for record in in_force for swap in record.journal.swaps.values()]
    # A listing may still show the target in what this undo has just moved back.
    edited = {holder.settings.get("template", holder.id) for holder in swapped}
    edited |= {holder.settings.get("asg") for holder in swapped}
    for group_id in history.current_ids(move.job.request.replace_with):
        for latent in history.snapshot.latent_of(group_id):
            by_jobs = all(it.id in edited for it in (latent.resource, *latent.pinned_by))
            known = by_jobs or latent.resource.key in move.job.plan.target_users
            if not known and latent.source != PEERED_VPC:
                yield latent


def remove_target(
    history: History, log: RuleLog, back: Return, moving: Collection[str]
) -> tuple[list[Step], list[str]]:
    """The steps that delete a target which the move created, or else why that stays."""
    target = created_target(history, back)
    if target is None or moving:
        return [], []
    if why := _use_of(history, log, back, target):
        untag = Untag(
            phase=Phase.UNMARK, subjects=back.subjects, group_id=target.id, tag=tags.BATCH
        )
        stays = f"{target}, which the move created, stays: {why}"
        return [untag] if tags.BATCH in target.tags else [], [stays]
    steps: list[Step] = []
    for association in history.snapshot.associations_of(target.id):
        steps += disassociation(back.subjects, target.id, association.vpc_id)
    return [*steps, DeleteGroup(phase=Phase.DELETE, subjects=back.subjects, group_id=target.id)], []


def rules_left_behind(history: History, log: RuleLog, back: Return) -> Iterator[str]:
    """After a rename, people edit the new group. Its holders lose those rules as they move back."""
    target, ours = created_target(history, back), _added(log, back)
    for rule in _other_rules(history, log, back, target) if target else ():
        if log.fact(rule) not in ours:
            it = phrases.rule_in_group(rule, history.snapshot.names)
            yield f"{it} is not from the move, so it does not follow the holders back"


def rules_still_needed(history: History, log: RuleLog, back: Return) -> Iterator[str]:
    for fact in filter(log.grants.belongs, _added(log, back)):
        for rule in log.present(fact):
            it = phrases.rule_in_group(rule, history.snapshot.names)
            yield f"{it} stays, since another job's holders rely on it"


def _added(log: RuleLog, back: Return) -> dict[RuleFact, None]:
    moves = (record for record in back.records if record.job.request.move)
    steps = (pair for record in moves for pair in record.journal.forward(Authorize))
    return dict.fromkeys(log.fact(step.rule, entry.id) for step, entry in steps)


def rule_ids_since(history: History, back: Return) -> dict[str, str]:
    """For the rules that a rename copied: the ids that other undos have given the originals."""
    ids = {old: old for record in back.records for old in record.job.renamed_ids}
    undone = (record for record in history.records if ids and not record.in_force())
    for record in sorted(undone, key=lambda record: record.undone_at or ""):
        ids = {old: record.job.undo_result.new_rule_ids.get(now, now) for old, now in ids.items()}
    return {old: now for old, now in ids.items() if old != now}


def new_versions(back: Return) -> Iterator[str]:
    swaps = (swap for record in back.records for swap, _ in record.journal.forward(SwapVersion))
    for template in sorted({swap.holder.settings["template"] for swap in swaps}):
        yield f"{template} keeps its new versions; {LATEST_VERSION} is a copy of what it was"


def _members(history: History, record: Record) -> list[Holder]:
    ids = history.current_ids(record.job.request.replace_with)
    return [holder for group_id in ids for holder in history.snapshot.holders_of(group_id)]


def created_target(history: History, back: Return) -> Group | None:
    snapshot = history.snapshot
    for record in back.records:
        for step, entry in record.journal.forward(CreateGroup) if record.job.request.move else ():
            # After a crash or a timeout, the journal lacks the id of a group that may exist.
            named = snapshot.group_named(step.vpc_id, step.name)
            if named and named.id not in history.deleted:
                tagged = named.tags.get(tags.BATCH) == record.job.batch
                if tagged or history.identity(named.id) == entry.result:
                    return named
    return None


def _other_rules(history: History, log: RuleLog, back: Return, target: Group) -> list[Rule]:
    """The target's rules, and those that name it, which the move did not add."""
    ours = log.grants.ending()
    filled = any(record.journal.created("target") for record in back.records)
    rules = (*(target.rules if filled else ()), *history.snapshot.rules_naming(target.id))
    return [rule for rule in rules if log.fact(rule) not in ours]


def _use_of(history: History, log: RuleLog, back: Return, target: Group) -> str:
    snapshot = history.snapshot
    users = (*snapshot.holders_of(target.id), *snapshot.latent_of(target.id))
    if users:
        return f"{users[0]} still has it, and `delete` removes it once that has let go"
    if _other_rules(history, log, back, target):
        return "it has rules, or is named in rules, that the move did not add"
    if back.failed(Revoke):
        return "a rule that the move added could not be revoked"
    return "another job is working on it" if tags.marks(target.tags) else ""
