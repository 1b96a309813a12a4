"""Compares the holders of a group that a plan destroys with what the plan does to them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sg_unblocker.model.holder import Holder, HolderState, Latent
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Rule, Target
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.plan_check import Involved, PlanFinding
from sg_unblocker.tfplan import order
from sg_unblocker.tfplan.advice import Cause, describe_holder, describe_rule, finding_for
from sg_unblocker.tfplan.change import DEFAULT_GROUP, NEW_GROUP, Change, text
from sg_unblocker.tfplan.group_lists import is_emptied
from sg_unblocker.tfplan.order import Release
from sg_unblocker.tfplan.owners import (
    ATTACHMENTS,
    BY_GROUP,
    BY_ID,
    CANARY,
    Owners,
    is_secondary_eni,
)
from sg_unblocker.tfplan.rules import RULE_TYPES, key_of, rules_after, rules_before

_CAUSES = {
    Release.PRESUMED: Cause.ORDER_PRESUMED,
    Release.UPDATED_LATE: Cause.UPDATED_LATE,
    Release.DESTROYED_LATE: Cause.DESTROYED_LATE,
    Release.NEVER: Cause.STILL_HELD,
}

# With no group listed, a function leaves the VPC, and the others get a group from their service.
_MAY_LIST_NO_GROUP = {"lambda", "lambda-version", "ecs-service", "eks-cluster", "opensearch"}


@dataclass(frozen=True)
class _Hold:
    cause: Cause
    what: str
    owner: Change | None = None


def judge_holds(
    group: Change, verdict: GroupPlan, target: Target, owners: Owners
) -> Iterator[PlanFinding]:
    """One finding for each cause. The policy's refusals are ignored: Terraform ignores them."""
    holds = [
        *(hold for each in verdict.holders for hold in _holder(each, group, target, owners)),
        *(hold for rule in verdict.rules for hold in _rule(rule, group, owners)),
        *_associations(verdict, group, owners),
        *(hold for latent in verdict.latent for hold in _latent(latent, group, owners)),
    ]
    for same in index(holds, lambda hold: [hold.cause.name]).values():
        involved = (Involved(hold.what, hold.owner.label if hold.owner else "") for hold in same)
        yield finding_for(same[0].cause, group, target, tuple(dict.fromkeys(involved)))


def _best(releases: Sequence[tuple[Release, Change]]) -> tuple[Release, Change | None]:
    return min(releases, key=lambda pair: pair[0]) if releases else (Release.NEVER, None)


def _holder(holder: Holder, group: Change, target: Target, owners: Owners) -> Iterator[_Hold]:
    what = describe_holder(holder)
    # The provider waits for Lambda's ENIs, and deletes the ones that Lambda leaves behind.
    of_lambda = holder.kind.startswith("lambda") or holder.name.startswith("AWS Lambda VPC ENI")
    if holder.state is HolderState.LEFTOVER and of_lambda:
        return
    if holder.state in (HolderState.LEAVING, HolderState.DRAINING) or group.id not in holder.groups:
        yield _Hold(Cause.LAMBDA_DRAIN if of_lambda else Cause.LEAVING, what)
        return

    certain = owners.of_holder(holder, group.id, target)
    candidates = certain or owners.presumed_of(holder, group.id, target)
    releases = [(_release(holder, each, group), each) for each in candidates]
    if releases and (holder.kind in BY_GROUP or not certain):
        # It may belong to any one of them, so it goes only if all of them let go.
        releases = [max(releases, key=lambda pair: pair[0])]
    release, owner = _best(releases)
    if owner and certain and _is_left_without_groups(holder, owner, owners):
        yield _Hold(Cause.LAST_GROUP, what, owner)
    if release is not Release.IN_TIME:
        yield _Hold(_CAUSES[release], what, owner)
    elif owner and not certain:
        stays = owner.type == CANARY and owner.destroys and not owner.before.get("delete_lambda")
        yield _Hold(Cause.CANARY_FUNCTION if stays else Cause.OWNER_PRESUMED, what, owner)
    elif owner and is_secondary_eni(holder, owner):
        yield _Hold(Cause.SECONDARY_ENI, what, owner)
    if of_lambda and release <= Release.PRESUMED:
        yield _Hold(Cause.LAMBDA_DRAIN, what, owner)


def _release(holder: Holder, owner: Change, group: Change) -> Release:
    if holder.kind == "lambda-version" or is_secondary_eni(holder, owner):
        # No update reaches these.
        return order.by_destroying(owner, group) if owner.destroys else Release.NEVER
    return order.release(owner, group)


def _is_left_without_groups(holder: Holder, owner: Change, owners: Owners) -> bool:
    if owner.type in ATTACHMENTS:
        detached = {
            group_id
            for each in owners.attachments_of(holder)
            # With `replace_default_association`, the provider puts the default group back first.
            if each.destroys
            and not (each.creates_first or each.before.get("replace_default_association"))
            for group_id in each.groups_before
        }
        return detached.issuperset(holder.groups)
    emptied = owner.groups_before and not (owner.groups_after or owner.has_unknown_groups)
    needs_one = holder.kind in BY_ID and holder.kind not in _MAY_LIST_NO_GROUP
    # What `is_emptied` finds has a finding of its own, at the holder's address.
    return owner.updates and bool(emptied) and needs_one and not is_emptied(owner)


def _rule(rule: Rule, group: Change, owners: Owners) -> Iterator[_Hold]:
    what = describe_rule(rule)
    release, owner = _best([(_revocation(rule, o, group), o) for o in owners.of_rule(rule)])
    if release is Release.IN_TIME:
        return
    if group.before.get("revoke_rules_on_delete") and release is not Release.PRESUMED:
        late = release is Release.UPDATED_LATE
        yield _Hold(Cause.REVOKED_BEFORE_UPDATE if late else Cause.REVOKED_ON_DELETE, what, owner)
    elif release is Release.NEVER and owner and owner.type == DEFAULT_GROUP:
        yield _Hold(Cause.DEFAULT_GROUP_RULE, what, owner)
    else:
        yield _Hold(_CAUSES[release], what, owner)


def _revocation(rule: Rule, owner: Change, group: Change) -> Release:
    if owner.type in RULE_TYPES:
        return order.release(owner, group)
    # A group's replacement holds on too, if its code has the old group's id.
    if rules_after(owner) & {key_of(rule), key_of(rule)._replace(group_id=NEW_GROUP)}:
        return Release.NEVER
    # Destroying a default group only takes it out of the state.
    if owner.destroys and owner.type != DEFAULT_GROUP:
        return order.by_destroying(owner, group)
    if owner.updates and key_of(rule) in rules_before(owner):
        return order.by_updating(owner, group)
    return Release.NEVER


def _associations(verdict: GroupPlan, group: Change, owners: Owners) -> Iterator[_Hold]:
    for association in verdict.associations:
        what = f"its association with {association.vpc_id}"
        found = owners.of_association(association)
        release, owner = _best([(order.release(each, group), each) for each in found])
        if association.state == "disassociating":
            yield _Hold(Cause.LEAVING, what)
        elif release is not Release.IN_TIME:
            yield _Hold(_CAUSES[release], what, owner)


def _latent(latent: Latent, group: Change, owners: Owners) -> Iterator[_Hold]:
    words = set(re.findall(r"[\w.-]+", latent.label)) | {latent.label}
    for owner in owners.naming(group.id):
        known_as = {text(owner.before, key) for key in ("id", "name", "function_name")}
        if words & known_as and order.release(owner, group) is not Release.NEVER:
            return
    yield _Hold(Cause.LATENT, f"{latent}: {latent.breaks}")
