"""The end of an undo: the job's placeholders go, unless something else has come to use them."""

from collections.abc import Collection, Iterator

from sg_unblocker.model.holder import SPENT
from sg_unblocker.model.steps import (
    STALE_READ_WINDOW,
    CreateGroup,
    DeleteGroup,
    Disassociate,
    Phase,
    Revoke,
    Step,
    Wait,
)
from sg_unblocker.planning.lineage import Lineage, Undoing


class UndoPlaceholders:
    def __init__(self, lineage: Lineage, undoing: Undoing, returning: Collection[str]) -> None:
        """`returning` are the keys of the holders that are about to get the group back."""
        self._lineage = lineage
        self._snapshot = lineage.snapshot
        self._undoing = undoing
        self._returning = returning
        self._groups = (undoing.group_id,)
        self.spared: list[str] = []

    def steps(self, removals: list[Revoke]) -> Iterator[Step]:
        # Whatever stays on the mirror still needs the rules that name it.
        mirror = self._undoing.journal.created("mirror")
        revokes = [] if mirror and self._has_users(mirror) else removals
        yield from revokes
        created = set(self._undoing.journal.placeholders)
        for step, entry in self._undoing.journal.forward(CreateGroup):
            if entry.result:
                continue
            # After a crash or a timeout, the journal lacks the id of a group that may exist.
            found = self._snapshot.group_named(step.vpc_id, step.name)
            if found and found.is_placeholder:
                created.add(found.id)
            elif self._snapshot.taken_at - entry.at < STALE_READ_WINDOW:
                reason = "to see whether a placeholder was created"
                yield Wait(phase=Phase.DRAIN, groups=self._groups, reason=reason)
        for placeholder in sorted(created):
            if self._is_held(placeholder, {revoke.rule.key for revoke in revokes}):
                self.spared.append(placeholder)
            else:
                yield from self._remove(placeholder)

    def _has_users(self, placeholder: str) -> bool:
        """Whether anything may still send traffic with it. Unknown counts as yes."""
        snapshot, waived = self._snapshot, self._undoing.job.request.allow_unchecked
        return (
            any(
                holder.key not in self._returning and holder.state not in SPENT
                for holder in snapshot.holders_of(placeholder)
            )
            or bool(snapshot.latent_of(placeholder))
            or any(s.concerns(placeholder) and not (s.waivable and waived) for s in snapshot.failed)
        )

    def _is_held(self, placeholder: str, revoked: set[str]) -> bool:
        snapshot = self._snapshot
        batch = snapshot.open_batches.get(self._undoing.job.batch, ())
        shared = placeholder != self._undoing.stand_in
        return (
            self._has_users(placeholder)
            or any(holder.state in SPENT for holder in snapshot.holders_of(placeholder))
            or any(rule.key not in revoked for rule in snapshot.rules_naming(placeholder))
            or (shared and any(group.id not in self._lineage.undoings for group in batch))
        )

    def _remove(self, placeholder: str) -> Iterator[Step]:
        groups = self._groups
        for vpc_id in (item.vpc_id for item in self._snapshot.associations_of(placeholder)):
            yield Disassociate(
                phase=Phase.DISASSOCIATE, groups=groups, group_id=placeholder, vpc_id=vpc_id
            )
            reason = f"for the association with {vpc_id} to end"
            yield Wait(phase=Phase.DISASSOCIATED, groups=groups, reason=reason)
        yield DeleteGroup(phase=Phase.DELETE, groups=groups, group_id=placeholder)
