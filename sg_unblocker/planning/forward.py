"""The steps that free and delete a set of groups."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from sg_unblocker.model import tags
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.holder import DRAIN_TIME, Holder, HolderState, Rollout
from sg_unblocker.model.index import index
from sg_unblocker.model.journal import EntryStatus
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.request import Mode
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
    Untag,
    Verify,
    Wait,
    WaitFor,
    for_its_holder,
    wait,
)
from sg_unblocker.planning.intent import Intent, to_edit
from sg_unblocker.planning.moving import latest_versions_back
from sg_unblocker.planning.ordering import in_order, next_steps
from sg_unblocker.planning.substitution import Substitution

# AWS's texts disagree on whether a group's rule that names itself blocks its deletion.
FAILED_DELETES_BEFORE_SELF_REFERENCES = 3


def forward_steps(
    substitution: Substitution,
    store_id: str,
    unexplained: Mapping[str, Sequence[Holder]],
    verdicts: Mapping[str, GroupPlan],
) -> tuple[Step, ...]:
    """`unexplained` are, by group, the ENIs of unknown use that would lose traffic with it."""
    return _Forward(substitution, store_id).steps(unexplained, verdicts)


def disassociation(subjects: tuple[str, ...], group_id: str, vpc_id: str) -> Iterator[Step]:
    yield Disassociate(
        phase=Phase.DISASSOCIATE, subjects=subjects, group_id=group_id, vpc_id=vpc_id
    )
    reason = f"for the association with {vpc_id} to end"
    yield Wait(phase=Phase.DISASSOCIATED, subjects=subjects, reason=reason)


class _Forward:
    def __init__(self, substitution: Substitution, store_id: str) -> None:
        self.substitution = substitution
        self.store_id = store_id
        self.snapshot = substitution.snapshot
        self.intents = substitution.intents
        self.added = index((step.rule for step in substitution.additions), lambda r: [r.peer])

    def steps(
        self, unexplained: Mapping[str, Sequence[Holder]], verdicts: Mapping[str, GroupPlan]
    ) -> tuple[Step, ...]:
        substitution = self.substitution
        steps: list[Step] = [*substitution.creations.values(), *substitution.additions]
        steps += substitution.verifications
        holders = {h.key: h for group in self.intents for h in to_edit(self.snapshot, group)}
        for holder in holders.values():
            steps += self._swap(holder)
        for group_id, intent in self.intents.items():
            own = [] if intent.request.move else self.snapshot.holders_of(group_id)
            steps += _unexplained(Phase.READY, group_id, (*own, *unexplained.get(group_id, ())))
            steps += self._unsettled(intent)
            steps += self._share_stand_in(intent)
            steps += self._settle(intent)
            if intent.request.move:
                steps += latest_versions_back(intent.journal, (group_id,))
                steps += self._end_move(intent, steps, verdicts[group_id])
                continue
            steps += self._revoke(intent)
            steps += self._drain(group_id)
            steps += self._soak(intent)
            steps += self._delete(group_id)
        return in_order([*self._marks(steps), *steps])

    def _marks(self, steps: list[Step]) -> Iterator[Step]:
        for group_id, step in next_steps(steps).items():
            batch, subjects = self.intents[group_id].batch, (group_id,)
            marks = tags.marks(self.snapshot.groups[group_id].tags)
            if isinstance(step, Wait) or marks.get(self.store_id) == batch:
                continue
            # The verdict lets another store's mark through only for --take-over.
            for store in sorted(marks.keys() - {self.store_id}):
                tag = tags.MARK + store
                yield Untag(phase=Phase.TAKE_OVER, subjects=subjects, group_id=group_id, tag=tag)
            tag = tags.MARK + self.store_id
            yield Mark(phase=Phase.MARK, subjects=subjects, tag=tag, batch=batch)

    def _unsettled(self, intent: Intent) -> Iterator[Wait]:
        """Whatever is changing right now, by our doing or not, holds up the whole job."""
        group_id, swaps = intent.subject_id, intent.journal.swaps
        holders = {holder.key: holder for holder in self.snapshot.holders_of(group_id)}
        changing = [
            holder
            for holder in holders.values()
            if holder.state is HolderState.BUSY
            or (holder.state is HolderState.LEAVING and not holder.unexplained)
            or (holder.state is HolderState.READY and group_id not in holder.groups)
        ]
        for key in swaps:
            # A function that no longer names the group uses its old ENI until the update ends.
            edited = self.snapshot.edited.get(key)
            if edited is None or key in holders:
                continue
            if edited.state is HolderState.BUSY or group_id in edited.groups:
                changing.append(edited)
        for holder in changing:
            reason = f"for {holder}: {holder.reason or 'its ENIs are catching up'}"
            ours = holder.key in swaps and holder.state is HolderState.BUSY
            kind = WaitFor.OUR_EDIT if ours else WaitFor.CHANGE
            yield wait(Phase.READY, group_id, reason, holder.settles_in, kind)
        for association in self.snapshot.associations_of(group_id):
            if association.changing:
                yield wait(Phase.READY, group_id, f"for the association with {association.vpc_id}")

    def _share_stand_in(self, intent: Intent) -> Iterator[Step]:
        """A group that we create must be usable in each VPC that the old one is."""
        group_id, move = intent.subject_id, intent.request.move
        if not (self.substitution.attaches_mirror(group_id) or (move and move.name)):
            return
        new = self.substitution.stand_ins[group_id]
        shared = {item.vpc_id: item for item in self.snapshot.associations_of(new)}
        for vpc_id in (item.vpc_id for item in self.snapshot.associations_of(group_id)):
            if vpc_id not in shared:
                yield Associate(
                    phase=Phase.ASSOCIATE, subjects=(group_id,), group_id=new, vpc_id=vpc_id
                )
            if vpc_id not in shared or shared[vpc_id].changing:
                yield wait(Phase.ASSOCIATED, group_id, f"for the new group to reach {vpc_id}")

    def _swap(self, holder: Holder) -> Iterator[Step]:
        """One write per holder, however many of its groups go."""
        going = tuple(group for group in holder.groups if group in self.intents)
        stand_ins = {g: s for g in going if (s := self.substitution.stand_ins.get(g))}
        remaining = [stand_ins.get(g, g) for g in holder.groups if g not in going or g in stand_ins]
        if not remaining:
            intent = min((self.intents[group] for group in going), key=lambda intent: intent.batch)
            empty = intent.journal.created("empty", holder.vpc_id)
            if not empty:
                creation = _create_empty(intent.batch, holder.vpc_id, going)
                empty = creation.ref
                yield creation
            yield Verify(phase=Phase.VERIFY, subjects=going, group_id=empty)
            remaining, stand_ins = [empty], dict.fromkeys(going, empty)
        # These are the slowest to undo, so they go last.
        slow = holder.rollout in (Rollout.NEW_ENIS, Rollout.REDEPLOY)
        phase, to = Phase.SWAP_FUNCTIONS if slow else Phase.SWAP, tuple(dict.fromkeys(remaining))
        yield for_its_holder(
            Swap(phase=phase, subjects=going, holder=holder, to=to, stand_ins=stand_ins)
        )

    def _settle(self, intent: Intent) -> Iterator[Wait]:
        group_id = intent.subject_id
        by_rollout = index(to_edit(self.snapshot, group_id), lambda holder: [holder.rollout])
        longest = {it: max(h.settles_in for h in holders) for it, holders in by_rollout.items()}
        # Where traffic is to be kept, even an instant edit is read back before any revoke.
        instant = longest.keys() & {Rollout.AT_ONCE, Rollout.NEW_VERSION}
        read_back = instant and intent.request.mode is not Mode.CUT
        if Rollout.IN_PLACE in longest or read_back:
            typical = longest.get(Rollout.IN_PLACE, 0)
            yield wait(Phase.SWAPPED, group_id, "for the ENIs to follow", typical)
        if Rollout.NEW_ENIS in longest:
            typical = longest[Rollout.NEW_ENIS]
            yield wait(Phase.SETTLE, group_id, "for Lambda to finish updating", typical)
        if Rollout.REDEPLOY in longest:
            typical = longest[Rollout.REDEPLOY]
            yield wait(Phase.SETTLE, group_id, "for ECS to replace the tasks", typical)

    def _end_move(self, intent: Intent, so_far: Sequence[Step], verdict: GroupPlan) -> list[Step]:
        """The old rules go only once nothing is left, and the group itself stays."""
        group_id, steps = intent.subject_id, list[Step]()
        if not verdict.left and (revokes := list(self._revoke(intent))):
            steps += (*_unexplained(Phase.SETTLE, group_id, verdict.holders), *revokes)
        if not intent.journal.wrote and all(isinstance(it, Wait) for it in (*so_far, *steps)):
            return steps
        target, subjects = intent.request.replace_with, (group_id,)
        if intent.request.move and intent.request.move.name:
            steps.append(
                Untag(phase=Phase.DELETE, subjects=subjects, group_id=target, tag=tags.BATCH)
            )
        mark = tags.MARK + self.store_id
        return [*steps, Untag(phase=Phase.UNMARK, subjects=subjects, group_id=group_id, tag=mark)]

    def _revoke(self, intent: Intent) -> Iterator[Revoke]:
        group = self.snapshot.groups[intent.subject_id]
        rules = [*self.snapshot.rules_naming(group.id), *self.added.get(group.id, ())]
        deletes = intent.journal.entries_for(f"delete {group.id}", undo_round=0)
        failed = sum(entry.status is EntryStatus.REJECTED for entry in deletes)
        if failed >= FAILED_DELETES_BEFORE_SELF_REFERENCES and not self.snapshot.enis_of(group.id):
            rules += [rule for rule in group.rules if rule.peer == group.id]
        for rule in rules:
            yield Revoke(phase=Phase.REVOKE, subjects=(group.id,), rule=rule)

    def _drain(self, group_id: str) -> Iterator[Wait]:
        if any(
            holder.rollout is Rollout.NEW_ENIS
            or (holder.state is HolderState.DRAINING and not holder.unexplained)
            for holder in self.snapshot.holders_of(group_id)
        ):
            reason = "for Lambda to release its ENIs"
            yield wait(Phase.DRAIN, group_id, reason, DRAIN_TIME, WaitFor.DRAIN)

    def _soak(self, intent: Intent) -> Iterator[Wait]:
        if not intent.soak:
            return
        group_id, now = intent.subject_id, self.snapshot.taken_at
        reason = f"out the soak, during which an undo keeps the id {group_id}"
        soak = wait(Phase.SOAK, group_id, reason, intent.soak, WaitFor.SOAK)
        swapped = [entry.at for _, entry in intent.journal.forward(Swap)]
        # A swap from the future was timed by a wrong clock.
        swapped = [at if at < now + CLOCK_SKEW else intent.started for at in swapped]
        if to_edit(self.snapshot, group_id):
            yield soak
        elif swapped and max(swapped) + intent.soak > now:
            yield replace(soak, until=max(swapped) + intent.soak)

    def _delete(self, group_id: str) -> Iterator[Step]:
        subjects = (group_id,)
        vpcs = [association.vpc_id for association in self.snapshot.associations_of(group_id)]
        for holder in self.snapshot.holders_of(group_id):
            if holder.state is HolderState.LEFTOVER:
                # AWS ends an association only once no ENI of that VPC carries the group.
                phase = Phase.CLEAR_VPC if holder.vpc_id in vpcs else Phase.DELETE_ENI
                yield DeleteEni(phase=phase, subjects=subjects, holder=holder)
        for vpc_id in vpcs:
            yield from disassociation(subjects, group_id, vpc_id)
        yield DeleteGroup(phase=Phase.DELETE, subjects=subjects, group_id=group_id)


def _unexplained(phase: Phase, group_id: str, holders: Iterable[Holder]) -> Iterator[Wait]:
    """Something that no listing shows may still use such an ENI, so no traffic of it is cut."""
    before = "any change" if phase is Phase.READY else "the old rules do"
    for holder in holders:
        if holder.unexplained:
            kind = (
                WaitFor.DRAIN if holder.state is HolderState.DRAINING else WaitFor.UNEXPLAINED_ENI
            )
            reason = f"for {holder} to go before {before}: {holder.reason}"
            yield wait(phase, group_id, reason, holder.settles_in, kind)


def _create_empty(batch: str, vpc_id: str, subjects: tuple[str, ...]) -> CreateGroup:
    return CreateGroup(
        phase=Phase.CREATE,
        subjects=subjects,
        role="empty",
        name=f"{tags.PLACEHOLDER_NAME}empty-{batch}",
        description="Stands in for a deleted group. Removed by sg-unblocker once unused.",
        vpc_id=vpc_id,
        tags={tags.PLACEHOLDER: "empty", tags.BATCH: batch},
    )
