"""What to tell a person about each way that a group can be held."""

from enum import Enum

from sg_unblocker.model.holder import Holder
from sg_unblocker.model.network import Rule, Target
from sg_unblocker.model.plan_check import Effect, Involved, PlanFinding
from sg_unblocker.tfplan.change import Change
from sg_unblocker.tfplan.group_lists import ANOTHER_GROUP

_RENAME = "give the group `name_prefix` instead of `name`, and `create_before_destroy = true`"
_TWO_APPLIES = "keep the group for one apply that takes it off these, and remove it in the next"


class Cause(Enum):
    STILL_HELD = (
        Effect.HANGS,
        "still-held",
        "It is to be deleted, but the plan does not take it off these:",
        "take it off them first. `sg-unblocker plan {group}` shows how.",
    )
    UPDATED_LATE = (
        Effect.HANGS,
        "updated-late",
        "It is to be deleted, but these are not updated until that is done:",
        "{reorder}. Or run `sg-unblocker delete --keep-traffic {group}`, then plan again.",
    )
    DESTROYED_LATE = (
        Effect.HANGS,
        "destroyed-late",
        "It depends on these, so they are not destroyed until it is deleted, but they hold it:",
        "run `sg-unblocker delete {group}`, then plan again.",
    )
    LAST_GROUP = (
        Effect.FAILS,
        "last-group",
        "It is to be deleted, but the plan gives these no other group, and they must have one:",
        f"give each another group. {ANOTHER_GROUP}",
    )
    DEFAULT_GROUP_RULE = (
        Effect.HANGS,
        "default-group-rule",
        "The VPC's default group names it. That group is never destroyed, and its rules stay:",
        "first apply `revoke_rules_on_delete = true` on this group, or run "
        "`sg-unblocker delete {group}`.",
    )
    REVOKED_BEFORE_UPDATE = (
        Effect.FAILS,
        "revoked-before-update",
        "`revoke_rules_on_delete` revokes these rules, and their update then fails to find them. "
        "Their traffic is lost until a second apply:",
        "{reorder}.",
    )
    REVOKED_ON_DELETE = (
        Effect.NOTE,
        "revoked-on-delete",
        "`revoke_rules_on_delete` revokes these rules, after up to a minute of retries:",
        "none is needed, unless their traffic should go on.",
    )
    ORDER_PRESUMED = (
        Effect.NOTE,
        "order-presumed",
        "These are updated before it is deleted only if it was applied with "
        "`create_before_destroy`. A plan does not show that, but its `name_prefix` suggests so:",
        f"if it was not, {_TWO_APPLIES}.",
    )
    LAMBDA_DRAIN = (
        Effect.NOTE,
        "lambda-drain",
        "Its delete waits for Lambda to release its ENIs, typically 20 to 45 minutes:",
        "allow the apply that long, and keep the function's role until it ends.",
    )
    LEAVING = (
        Effect.NOTE,
        "holder-leaving",
        "Its delete waits for these, which are letting go of it already:",
        "none is needed.",
    )
    OWNER_PRESUMED = (
        Effect.NOTE,
        "owner-presumed",
        "A service made these. The plan destroys or changes something that names the group, "
        "and they probably go with it:",
        "if one stays behind, `sg-unblocker plan {group}` says what to do.",
    )
    CANARY_FUNCTION = (
        Effect.NOTE,
        "owner-presumed",
        "The plan destroys a canary that names the group, but AWS may keep its function:",
        "first apply `delete_lambda = true` on the canary, or delete the function afterwards.",
    )
    SECONDARY_ENI = (
        Effect.NOTE,
        "secondary-eni",
        "These go with their instances only if they are set to be deleted on termination:",
        "if one stays behind, run `sg-unblocker delete {group}`.",
    )
    LATENT = (
        Effect.NOTE,
        "latent-reference",
        "These name it, and the plan does not change them. They break once it is deleted:",
        "point them at another group.",
    )

    def __init__(self, effect: Effect, check: str, problem: str, fix: str) -> None:
        self.effect, self.check, self.problem, self.fix = effect, check, problem, fix


def group_argument(group_id: str, target: Target) -> str:
    return f"{group_id} --region {target.region} --account {target.account}"


def describe_holder(holder: Holder) -> str:
    """Without its name, which comes from a tag and so is one of the plan's values."""
    of_instance = holder.kind == "network-interface" and holder.aliases
    return f"{holder.kind} {holder.id}" + (f" of {holder.aliases[0]}" if of_instance else "")


def describe_rule(rule: Rule) -> str:
    if rule.id:
        return f"rule {rule.id} in {rule.group_id}"
    return f"an {'outbound' if rule.egress else 'inbound'} rule in {rule.group_id}"


def finding_for(
    cause: Cause, group: Change, target: Target, involved: tuple[Involved, ...]
) -> PlanFinding:
    fix = cause.fix.format(
        group=group_argument(group.id, target),
        reorder=_RENAME if group.creates else _TWO_APPLIES,
    )
    return PlanFinding(
        cause.effect, cause.check, group.label, group.id, cause.problem, fix, involved
    )
