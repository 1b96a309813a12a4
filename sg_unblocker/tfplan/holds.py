"""Sets a doomed group's holders, as the planner names them, against what the plan does to them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sg_unblocker.model.holder import Holder, HolderState, Latent
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Rule, Target
from sg_unblocker.model.plan import GroupPlan
from sg_unblocker.model.plan_check import Involved, PlanFinding
from sg_unblocker.tfplan import order
from sg_unblocker.tfplan.advice import Cause, finding_for
from sg_unblocker.tfplan.change import DEFAULT_GROUP, Change, text
from sg_unblocker.tfplan.order import Release
from sg_unblocker.tfplan.owners import BY_GROUP, Owners
from sg_unblocker.tfplan.rules import RULE_TYPES, has_inline

_CAUSES = {
    Release.PRESUMED: Cause.ORDER_PRESUMED,
    Release.UPDATED_LATE: Cause.UPDATED_LATE,
    Release.DESTROYED_LATE: Cause.DESTROYED_LATE,
    Release.NEVER: Cause.STILL_HELD,
}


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
    # Its name comes from a tag, which is one of the plan's values.
    what = f"{holder.kind} {holder.id}"
    if holder.kind == "network-interface" and holder.aliases:
        what += f" of {holder.aliases[0]}"
    # The provider waits for Lambda's ENIs, and deletes the ones that Lambda leaves behind.
    of_lambda = holder.kind.startswith("lambda") or holder.name.startswith("AWS Lambda VPC ENI")
    if holder.state is HolderState.LEFTOVER and of_lambda:
        return
    if holder.state in (HolderState.LEAVING, HolderState.DRAINING) or group.id not in holder.groups:
        yield _Hold(Cause.LAMBDA_DRAIN if of_lambda else Cause.LEAVING, what)
        return

    releases = [(_release(holder, o, group), o) for o in owners.of_holder(holder, group.id, target)]
    if holder.kind in BY_GROUP and releases:
        releases = [max(releases, key=lambda pair: pair[0])]
    release, owner = _best(releases)
    if release is not Release.IN_TIME:
        yield _Hold(_CAUSES[release], what, owner)
    elif owner and _is_secondary(holder, owner):
        yield _Hold(Cause.SECONDARY_ENI, what, owner)
    if of_lambda and release <= Release.PRESUMED:
        yield _Hold(Cause.LAMBDA_DRAIN, what, owner)


def _release(holder: Holder, owner: Change, group: Change) -> Release:
    if holder.kind == "lambda-version" or _is_secondary(holder, owner):
        # No update reaches these.
        return order.by_destroying(owner, group) if owner.destroys else Release.NEVER
    return order.release(owner, group)


def _is_secondary(holder: Holder, owner: Change) -> bool:
    return text(owner.before, "primary_network_interface_id") not in ("", holder.id)


def _rule(rule: Rule, group: Change, owners: Owners) -> Iterator[_Hold]:
    direction = "an outbound" if rule.egress else "an inbound"
    what = (
        f"rule {rule.id} in {rule.group_id}" if rule.id else f"{direction} rule in {rule.group_id}"
    )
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
    if has_inline(owner.after, rule):
        return Release.NEVER
    # Destroying a default group only takes it out of the state.
    if owner.destroys and owner.type != DEFAULT_GROUP:
        return order.by_destroying(owner, group)
    if owner.updates and has_inline(owner.before, rule):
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
    words = set(re.findall(r"[\w.-]+", latent.id)) | {latent.id}
    for owner in owners.naming(group.id):
        known_as = {text(owner.before, key) for key in ("id", "name", "function_name")}
        if words & known_as and order.release(owner, group) is not Release.NEVER:
            return
    yield _Hold(Cause.LATENT, f"{latent}: {latent.breaks}")
