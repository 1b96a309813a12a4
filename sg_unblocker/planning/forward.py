"""The steps that free and delete a set of groups."""

from collections.abc import Iterator
from dataclasses import replace

from sg_unblocker.model import tags
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.index import index
from sg_unblocker.model.job import EntryStatus, Mode
from sg_unblocker.model.steps import (
    Associate,
    CreateGroup,
    DeleteEni,
    DeleteGroup,
    Disassociate,
    Mark,
    Phase,
    Revoke,
    Step,
    Swap,
    Verify,
    Wait,
)
from sg_unblocker.planning.intent import Intent, to_edit
from sg_unblocker.planning.schedule import in_order, next_steps
from sg_unblocker.planning.substitution import Substitution

# AWS's texts disagree on whether a group's rule that names itself blocks its deletion.
FAILED_DELETES_BEFORE_SELF_REFERENCES = 3


def forward_steps(substitution: Substitution, store_id: str) -> tuple[Step, ...]:
    return _Forward(substitution).steps(store_id)


class _Forward:
    def __init__(self, substitution: Substitution) -> None:
        self.substitution = substitution
        self.snapshot = substitution.snapshot
        self.doomed = substitution.doomed
        self.added = index((step.rule for step in substitution.additions), lambda r: [r.peer])

    def steps(self, store_id: str) -> tuple[Step, ...]:
        substitution = self.substitution
        steps: list[Step] = [*substitution.creations, *substitution.additions]
        steps += substitution.verifications
        holders = {h.key: h for group in self.doomed for h in to_edit(self.snapshot, group)}
        for holder in holders.values():
            steps += self._swap(holder)
        for intent in self.doomed.values():
            steps += self._unsettled(intent)
            steps += self._share_mirror(intent)
            steps += self._settle(intent)
            steps += self._revoke(intent)
            steps += self._drain(intent.group_id)
            steps += self._soak(intent)
            steps += self._delete(intent)
        return in_order([*self._marks(steps, store_id), *steps])

    def _marks(self, steps: list[Step], store_id: str) -> Iterator[Mark]:
        for group_id, step in next_steps(steps).items():
            batch = self.doomed[group_id].batch
            marked = tags.marks(self.snapshot.groups[group_id].tags).get(store_id) == batch
            if not marked and not isinstance(step, Wait):
                yield Mark(
                    phase=Phase.MARK, groups=(group_id,), tag=tags.MARK + store_id, batch=batch
                )

    def _unsettled(self, intent: Intent) -> Iterator[Wait]:
        """Whatever is changing right now, by our doing or not, holds up the whole job."""
        group_id = intent.group_id
        holders = {holder.key: holder for holder in self.snapshot.holders_of(group_id)}
        changing = [
            holder
            for holder in holders.values()
            if holder.state in (HolderState.BUSY, HolderState.LEAVING)
            or (holder.state is HolderState.READY and group_id not in holder.groups)
        ]
        for key in intent.journal.swaps:
            # A function that no longer names the group uses its old ENI until the update ends.
            edited = self.snapshot.edited.get(key)
            if edited is None or key in holders:
                continue
            if edited.state is HolderState.BUSY or group_id in edited.groups:
                changing.append(edited)
        for holder in changing:
            reason = f"for {holder}: {holder.reason or 'its ENIs are catching up'}"
            yield _wait(Phase.READY, group_id, reason, holder.settles_in)
        for association in self.snapshot.associations_of(group_id):
            if association.changing:
                yield _wait(Phase.READY, group_id, f"for the association with {association.vpc_id}")

    def _share_mirror(self, intent: Intent) -> Iterator[Step]:
        """A mirror must be usable in each VPC that its group is."""
        group_id = intent.group_id
        if not self.substitution.attaches_mirror(group_id):
            return
        mirror = self.substitution.stand_ins[group_id]
        shared = {item.vpc_id: item for item in self.snapshot.associations_of(mirror)}
        for vpc_id in (item.vpc_id for item in self.snapshot.associations_of(group_id)):
            if vpc_id not in shared:
                yield Associate(
                    phase=Phase.ASSOCIATE, groups=(group_id,), group_id=mirror, vpc_id=vpc_id
                )
            if vpc_id not in shared or shared[vpc_id].changing:
                yield _wait(Phase.ASSOCIATED, group_id, f"for the mirror to reach {vpc_id}")

    def _swap(self, holder: Holder) -> Iterator[Step]:
        """One write per holder, however many of its groups are doomed."""
        going = tuple(group for group in holder.groups if group in self.doomed)
        stand_ins = {g: s for g in going if (s := self.substitution.stand_ins.get(g))}
        remaining = [stand_ins.get(g, g) for g in holder.groups if g not in going or g in stand_ins]
        if not remaining:
            intent = min((self.doomed[group] for group in going), key=lambda intent: intent.batch)
            empty = intent.journal.created("empty", holder.vpc_id)
            if not empty:
                creation = _create_empty(intent.batch, holder.vpc_id, going)
                empty = creation.ref
                yield creation
            yield Verify(phase=Phase.VERIFY, groups=going, group_id=empty)
            remaining, stand_ins = [empty], dict.fromkeys(going, empty)
        # Undoing a function's edit is the slowest undo, so functions go last.
        phase = Phase.SWAP_FUNCTIONS if holder.drains_in else Phase.SWAP
        to = tuple(dict.fromkeys(remaining))
        yield Swap(phase=phase, groups=going, holder=holder, to=to, stand_ins=stand_ins)

    def _settle(self, intent: Intent) -> Iterator[Wait]:
        group_id = intent.group_id
        holders = to_edit(self.snapshot, group_id)
        functions = [holder.settles_in for holder in holders if holder.drains_in]
        others = [holder.settles_in for holder in holders if not holder.drains_in]
        # Where traffic is to be kept, even an instant edit is read back before any revoke.
        if any(others) or (others and intent.request.mode is not Mode.CUT):
            yield _wait(Phase.SWAPPED, group_id, "for the ENIs to follow", max(others))
        if functions:
            yield _wait(Phase.SETTLE, group_id, "for Lambda to finish updating", max(functions))

    def _revoke(self, intent: Intent) -> Iterator[Revoke]:
        group = self.snapshot.groups[intent.group_id]
        rules = [*self.snapshot.rules_naming(group.id), *self.added.get(group.id, ())]
        deletes = intent.journal.entries_for(f"delete {group.id}", undo_round=0)
        failed = sum(entry.status is EntryStatus.REJECTED for entry in deletes)
        if failed >= FAILED_DELETES_BEFORE_SELF_REFERENCES and not self.snapshot.enis_of(group.id):
            rules += [rule for rule in group.rules if rule.peer == group.id]
        for rule in rules:
            yield Revoke(phase=Phase.REVOKE, groups=(group.id,), rule=rule)

    def _drain(self, group_id: str) -> Iterator[Wait]:
        holders = self.snapshot.holders_of(group_id)
        drains = [h.drains_in for h in holders if h.state is not HolderState.LEFTOVER]
        if any(drains):
            yield _wait(Phase.DRAIN, group_id, "for Lambda to release its ENIs", max(drains))

    def _soak(self, intent: Intent) -> Iterator[Wait]:
        if not intent.soak:
            return
        reason = f"out the soak, during which an undo keeps the id {intent.group_id}"
        soak = _wait(Phase.SOAK, intent.group_id, reason, intent.soak)
        ends = [entry.at + intent.soak for _, entry in intent.journal.forward(Swap)]
        if to_edit(self.snapshot, intent.group_id):
            yield soak
        elif ends and max(ends) > self.snapshot.taken_at:
            yield replace(soak, until=max(ends))

    def _delete(self, intent: Intent) -> Iterator[Step]:
        group_id = intent.group_id
        groups = (group_id,)
        vpcs = [association.vpc_id for association in self.snapshot.associations_of(group_id)]
        for holder in self.snapshot.holders_of(group_id):
            if holder.state is HolderState.LEFTOVER:
                # AWS ends an association only once no ENI of that VPC carries the group.
                phase = Phase.CLEAR_VPC if holder.vpc_id in vpcs else Phase.DELETE_ENI
                yield DeleteEni(phase=phase, groups=groups, holder=holder)
        for vpc_id in vpcs:
            yield Disassociate(
                phase=Phase.DISASSOCIATE, groups=groups, group_id=group_id, vpc_id=vpc_id
            )
            yield _wait(Phase.DISASSOCIATED, group_id, f"for the association with {vpc_id} to end")
        yield DeleteGroup(phase=Phase.DELETE, groups=groups, group_id=group_id)


def _wait(phase: Phase, group_id: str, reason: str, typical: float = 0) -> Wait:
    return Wait(phase=phase, groups=(group_id,), reason=reason, typical=typical)


def _create_empty(batch: str, vpc_id: str, groups: tuple[str, ...]) -> CreateGroup:
    return CreateGroup(
        phase=Phase.CREATE,
        groups=groups,
        role="empty",
        name=f"{tags.PLACEHOLDER_NAME}empty-{batch}",
        description="Stands in for a deleted group. Removed by sg-unblocker once unused.",
        vpc_id=vpc_id,
        tags={tags.PLACEHOLDER: "empty", tags.BATCH: batch},
    )
