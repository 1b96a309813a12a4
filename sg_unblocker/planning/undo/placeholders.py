"""The end of an undo: the placeholders go, unless something else has come to use them."""

from collections.abc import Collection, Iterator

from sg_unblocker.model.network import Rule
from sg_unblocker.model.steps import Authorize, CreateGroup, DeleteGroup, Phase, Revoke, Step, Wait
from sg_unblocker.planning.forward import disassociation
from sg_unblocker.planning.intent import is_member
from sg_unblocker.planning.undo.history import History, Return


def remove_placeholders(
    history: History, back: Return, moving: Collection[str]
) -> tuple[list[Step], list[str]]:
    """The steps, and the placeholders that stay. `moving` holders are about to leave them."""
    steps: list[Step] = list(_unsure(history, back))
    spared = []
    for placeholder in sorted(_placeholders(history, back)):
        mirror, in_use = placeholder in back.mirrors, _in_use(history, back, placeholder, moving)
        rules = {rule.key: rule for rule in _naming(history, back, placeholder)}
        # Whatever stays on a mirror still needs the rules that name it.
        revokes = [
            Revoke(phase=Phase.REVOKE, subjects=back.subjects, rule=rule)
            for rule in (rules.values() if mirror and not in_use else ())
        ]
        steps += revokes
        stuck = any(back.finished.get(step.key, (step, ""))[1] for step in revokes)
        named = stuck if mirror else bool(rules)
        draining = not all(map(is_member, history.snapshot.holders_of(placeholder)))
        needed = not mirror and _another_job_needs(history, back, placeholder)
        if in_use or named or draining or needed:
            spared.append(placeholder)
            continue
        for association in history.snapshot.associations_of(placeholder):
            steps += disassociation(back.subjects, placeholder, association.vpc_id)
        steps.append(DeleteGroup(phase=Phase.DELETE, subjects=back.subjects, group_id=placeholder))
    return steps, spared


def _placeholders(history: History, back: Return) -> set[str]:
    found = set(back.mirrors)
    for record in back.records:
        for step, entry in record.journal.forward(CreateGroup):
            # After a crash or a timeout, the journal lacks the id of a group that may exist.
            named = history.snapshot.group_named(step.vpc_id, step.name)
            if named and named.is_placeholder:
                found.add(named.id)
            elif (
                step.role != "target"
                and entry.result
                and entry.is_recent(history.snapshot.taken_at)
            ):
                found.add(entry.result)
    return found - history.deleted


def _unsure(history: History, back: Return) -> Iterator[Wait]:
    snapshot = history.snapshot
    for step, entry in (
        it for record in back.records for it in record.journal.forward(CreateGroup)
    ):
        unseen = not snapshot.group_named(step.vpc_id, step.name)
        if unseen and not entry.result and entry.is_recent(snapshot.taken_at):
            reason = "to see whether a group was created"
            yield Wait(phase=Phase.DRAIN, subjects=back.subjects, reason=reason)


def _naming(history: History, back: Return, placeholder: str) -> Iterator[Rule]:
    yield from history.snapshot.rules_naming(placeholder)
    # A stale read may lack a rule that we have just added.
    for step, entry in (it for record in back.records for it in record.journal.writes(Authorize)):
        rule = step.rule
        names_it = rule.peer == placeholder != rule.group_id
        if (
            names_it
            and entry.is_recent(history.snapshot.taken_at)
            and history.exists(rule.group_id)
        ):
            yield rule


def _in_use(history: History, back: Return, placeholder: str, moving: Collection[str]) -> bool:
    """Whether anything may still send traffic with it. Unknown counts as yes."""
    snapshot, waived = history.snapshot, back.records[0].job.request.allow_unchecked
    return (
        any(is_member(it) and it.key not in moving for it in snapshot.holders_of(placeholder))
        or bool(snapshot.latent_of(placeholder))
        or any(s.concerns(placeholder) and not (s.waivable and waived) for s in snapshot.failed)
    )


def _another_job_needs(history: History, back: Return, empty: str) -> bool:
    """The jobs of one batch share an empty placeholder, or an open restore has made it anew."""
    marked = history.snapshot.open_batches.get(back.records[0].job.batch, ())
    group = history.snapshot.groups.get(empty)
    being_restored = bool(group and (group.vpc_id, group.name) in history.names_being_restored)
    return being_restored or not all(history.returning(it.id) for it in marked)
