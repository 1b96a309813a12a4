"""Replacements that the plan alone shows to be wrong. These checks need no AWS call."""

from collections.abc import Iterable, Iterator

from sg_unblocker.model.network import GROUP_ID
from sg_unblocker.model.plan_check import Effect, PlanFinding
from sg_unblocker.tfplan.change import GROUP, Change, text, texts
from sg_unblocker.tfplan.rules import RULE_TYPES, is_same_but_for_peers


def bad_replacements(changes: Iterable[Change]) -> Iterator[PlanFinding]:
    for change in changes:
        if change.type == GROUP and change.creates_first:
            yield from _duplicate_name(change)
        elif change.type in RULE_TYPES and change.creates_first:
            yield from _duplicate_rule(change)
        elif change.type == "aws_instance" and change.replaced_for == {"security_groups"}:
            yield from _ids_as_names(change)


def _duplicate_name(group: Change) -> Iterator[PlanFinding]:
    # AWS ignores case here. A name made from `name_prefix` is not known until the apply.
    old, new = text(group.before, "name").lower(), text(group.after, "name").lower()
    # In the default VPC `vpc_id` is unset, so it turns unknown without forcing the replacement.
    unset = (
        _is_unknown(group, "vpc_id") and group.replaced_for and "vpc_id" not in group.replaced_for
    )
    if new and new == old and group.keeps("region") and (unset or group.keeps("vpc_id")):
        yield PlanFinding(
            Effect.FAILS,
            "duplicate-name",
            group.label,
            group.id,
            "Its replacement is created while it still exists, under the same name, so AWS "
            "answers InvalidGroup.Duplicate.",
            "use `name_prefix` instead of `name`.",
        )


def _duplicate_rule(rule: Change) -> Iterator[PlanFinding]:
    if not is_same_but_for_peers(rule):
        return
    peers = RULE_TYPES[rule.type].peers
    kept = any(texts(rule.before, key) & texts(rule.after, key) for key in peers)
    fix = "take `create_before_destroy` off the rule, and off what depends on it."
    if kept or (rule.before.get("self") and rule.after.get("self")):
        problem = (
            "Its replacement is created while it still exists, and repeats one of its CIDRs or "
            "other peers, so AWS answers InvalidPermission.Duplicate."
        )
        yield PlanFinding(Effect.FAILS, "duplicate-rule", rule.label, rule.id, problem, fix)
    elif any(texts(rule.before, key) and _is_unknown(rule, key) for key in peers if "cidr" in key):
        problem = (
            "Its replacement is created while it still exists, with CIDRs that are not known yet. "
            "If one of them stays the same, AWS answers InvalidPermission.Duplicate."
        )
        yield PlanFinding(Effect.NOTE, "duplicate-rule", rule.label, rule.id, problem, fix)


def _is_unknown(change: Change, key: str) -> bool:
    unknown = change.unknown.get(key)
    return any(unknown) if isinstance(unknown, list) else bool(unknown)


def _ids_as_names(instance: Change) -> Iterator[PlanFinding]:
    # No group's name may start with "sg-".
    if any(map(GROUP_ID.fullmatch, texts(instance.after, "security_groups"))):
        yield PlanFinding(
            Effect.REPLACES,
            "ids-as-names",
            instance.label,
            instance.id,
            "It is replaced, on every apply, only because `security_groups` is for names and "
            "has group ids in it.",
            "move the ids to `vpc_security_group_ids`, which is changed in place.",
        )
