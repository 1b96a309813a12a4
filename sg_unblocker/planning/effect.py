"""What deleting one group would do, in the form that is approved and compared."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sg_unblocker.model import phrases, tags
from sg_unblocker.model.approval import Approval, Inventory
from sg_unblocker.model.holder import HolderState, Reference, Rollout
from sg_unblocker.model.network import Rule
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Mode
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize
from sg_unblocker.planning.intent import Intent, to_edit
from sg_unblocker.planning.replacement import Replacements
from sg_unblocker.planning.traffic import Traffic


def effect_of(
    snapshot: Snapshot, intent: Intent, traffic: Traffic, replacements: Replacements
) -> Approval:
    holders = snapshot.holders_of(intent.subject_id)
    affected = traffic.by_group.get(intent.subject_id, ())
    lost = [difference.rule for it in affected for difference in it.lost]
    gained = [difference.rule for it in affected for difference in it.gained]
    gained += _naming_placeholders(snapshot, intent)
    if replacement := intent.request.replace_with:
        for rule in replacements.between_moving_holders(intent):
            if rule.group_id in traffic.going and not replacements.outlasts_the_move(rule):
                lost.append(rule)
            if rule.peer == replacement or rule.group_id not in traffic.going:
                gained.append(rule.naming(replacement))
    leftovers = (holder for holder in holders if holder.state is HolderState.LEFTOVER)
    going_away = (HolderState.LEAVING, HolderState.DRAINING)
    from_saved_plan = intent.approval and intent.approval.inventory
    return Approval(
        edited=tuple(h.reference for h in to_edit(snapshot, intent.subject_id) if h.live),
        lost=_distinct(lost),
        gained=_distinct(gained),
        deleted=() if intent.request.move else tuple(h.reference for h in leftovers),
        may_delete=tuple(
            eni
            for holder in holders
            if holder.state in going_away or holder.rollout is Rollout.NEW_ENIS
            for eni in holder.enis
        ),
        inventory=inventory_of(snapshot, intent) if from_saved_plan else None,
    )


def inventory_of(snapshot: Snapshot, intent: Intent) -> Inventory:
    group = snapshot.groups[intent.subject_id]
    added = {step.rule.key for step, _ in intent.journal.forward(Authorize)}

    def is_twin(rule: Rule) -> bool:
        """Jobs that keep traffic copy rules to and from the groups that stand in."""
        other = snapshot.groups.get(rule.peer if rule.group_id == group.id else rule.group_id)
        if other is None or other.id == group.id:
            return rule.key in added
        return other.is_placeholder or other.id == intent.request.replace_with

    rules = (*group.rules, *snapshot.rules_naming(group.id))
    users = (
        *(holder.reference for holder in to_edit(snapshot, group.id) if not holder.live),
        *(Reference("vpc-association", it.vpc_id) for it in snapshot.associations_of(group.id)),
        *(latent.resource for latent in snapshot.latent_of(group.id)),
    )
    return Inventory(group.name, tuple(rule for rule in rules if not is_twin(rule)), users)


def _naming_placeholders(snapshot: Snapshot, intent: Intent) -> Iterator[Rule]:
    """Rules that would give a holder more on its placeholder than it has in the group."""
    vpcs = {holder.vpc_id for holder in to_edit(snapshot, intent.subject_id)}
    for vpc_id in sorted(vpcs):
        yield from snapshot.rules_naming(intent.journal.created("empty", vpc_id))
    if vpcs and intent.request.mode is Mode.KEEP:
        originals = {rule.key for rule in snapshot.rules_naming(intent.subject_id)}
        own = snapshot.groups[intent.subject_id].rules
        originals |= {rule.key for rule in own}
        for twin in snapshot.rules_naming(intent.journal.created("mirror")):
            # Another job's mirror gets a rule and its twin in either order.
            filling = snapshot.groups[twin.group_id].tags.get(tags.BATCH) in snapshot.open_batches
            if not filling and twin.naming(intent.subject_id).key not in originals:
                yield twin


def not_approved(snapshot: Snapshot, intent: Intent, effect: Approval) -> Iterator[Refusal]:
    if intent.approval is None:
        return
    if intent.request.move:
        # It takes along the instances that are launched meanwhile, and leaves other new holders.
        effect = replace(effect, edited=())
    elif any(holder.unexplained for holder in snapshot.holders_of(intent.subject_id)):
        # Nothing is written until that ENI has gone, and its traffic goes with it.
        effect = replace(effect, lost=(), gained=())
    # The ENIs that our own swap has left behind are part of that swap.
    released = (eni for swap in intent.journal.swaps.values() for eni in swap.holder.enis)
    approved = replace(intent.approval, may_delete=(*intent.approval.may_delete, *released))
    if rest := effect.beyond(approved):
        yield from (refusal(Why.HOLDER_NOT_APPROVED, holder) for holder in rest.edited)
        for why, rules in (Why.LOSS_NOT_APPROVED, rest.lost), (Why.GAIN_NOT_APPROVED, rest.gained):
            for rule in rules:
                yield refusal(why, f"the rule {phrases.rule_in_group(rule, snapshot.names)}")
        yield from (refusal(Why.DELETE_NOT_APPROVED, eni) for eni in rest.deleted)
        if new := rest.inventory:
            if new.name:
                yield refusal(Why.DELETE_NOT_APPROVED, f"a group named {new.name}")
            yield from (refusal(Why.HOLDER_NOT_APPROVED, user) for user in new.users)
            refused = {rule.key for rule in rest.lost}
            for rule in (rule for rule in new.rules if rule.key not in refused):
                it = f"the rule {phrases.rule_in_group(rule, snapshot.names)}"
                yield refusal(Why.DELETE_NOT_APPROVED, it)


def _distinct(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    # Differences share their rules, and comparing those by identity first saves building keys.
    return tuple({rule.key: rule for rule in {id(it): it for it in rules}.values()}.values())
