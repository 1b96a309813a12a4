"""Groups and rules that an apply creates while an equal one exists.

Terraform orders a destroy and a create only if they have one address or one depends on the other.
So when `aws_security_group.old` becomes `aws_security_group.new` and both are named `web`, it
starts the two at once, and AWS refuses the create.
"""

from collections.abc import Iterator, Sequence

from sg_unblocker.model.index import index
from sg_unblocker.model.plan_check import Effect, Involved, PlanFinding
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.tfplan import order
from sg_unblocker.tfplan.change import (
    GROUP,
    NEW_GROUP,
    Change,
    Values,
    is_unknown,
    text,
    texts,
)
from sg_unblocker.tfplan.owners import Owners
from sg_unblocker.tfplan.rules import (
    RULE_TYPES,
    RuleKey,
    is_same_but_for_peers,
    rules_after,
    rules_before,
)

_DESTROY_FIRST = "take `create_before_destroy` off the rule, and off what depends on it."
_OTHER_NAME = "give it another name, or use `name_prefix`."


def name_clashes(changes: Sequence[Change]) -> Iterator[tuple[Change, Change]]:
    """Each group that cannot be created, with the one that has its name: perhaps its old self."""
    groups = [change for change in changes if change.type == GROUP]
    existing = index(groups, lambda group: [_name(group.before)])
    creates_vpc = any(change.type == "aws_vpc" and change.creates for change in changes)
    created: dict[tuple[str, str], Change] = {}
    for new in groups:
        # A name made from `name_prefix` is not known until the apply.
        if not new.creates or not (name := _name(new.after)):
            continue
        clashing = [
            old
            for old in existing.get(name, ())
            if _same_vpc(old, new, creates_vpc) and not order.is_gone_before(old, new)
        ]
        vpc_id = text(new.after, "vpc_id")
        if clashing:
            yield new, clashing[0]
        elif vpc_id and (first := created.setdefault((vpc_id, name), new)) is not new:
            yield new, first


def _name(group: Values) -> str:
    """AWS ignores case when it compares names."""
    return text(group, "name").lower()


def _same_vpc(old: Change, new: Change, creates_vpc: bool) -> bool:
    if vpc_id := text(new.after, "vpc_id"):
        return vpc_id == text(old.before, "vpc_id")
    # The VPC is unknown when it is new, and also when `vpc_id` is left out for the default VPC.
    if old is new:
        return new.keeps("region") and bool(new.replaced_for) and "vpc_id" not in new.replaced_for
    return old.destroys and not creates_vpc and text(new.after, "region") in ("", old.region)


def duplicate_name(new: Change, other: Change) -> PlanFinding:
    if other is new:
        problem = (
            "Its replacement is created while it still exists, under the same name, so AWS "
            "answers InvalidGroup.Duplicate."
        )
        fix = "use `name_prefix` instead of `name`."
        return PlanFinding(Effect.FAILS, "duplicate-name", new.label, new.id, problem, fix)
    fix = _OTHER_NAME
    if _name(other.before) == _name(new.after) and not other.deposed:
        fix = f"if it is the same group, {_move(other, new)}. Otherwise {fix}"
    return _name_taken(new, Involved(other.id or "a new group", other.label), fix)


def names_taken_in_aws(
    changes: Sequence[Change], owners: Owners, snapshot: Snapshot
) -> Iterator[PlanFinding]:
    """New groups that have the name of one outside the state."""
    for new in (change for change in changes if change.type == GROUP and change.creates):
        other = snapshot.group_named(text(new.after, "vpc_id"), _name(new.after))
        if other and not owners.of_group(other.id):
            fix = f"if it is the same group, add an `import` block for it. Otherwise {_OTHER_NAME}"
            yield _name_taken(new, Involved(other.id), fix)


def _name_taken(new: Change, other: Involved, fix: str) -> PlanFinding:
    problem = (
        "It is created while this group has the same name, so AWS answers InvalidGroup.Duplicate:"
    )
    return PlanFinding(Effect.FAILS, "duplicate-name", new.label, new.id, problem, fix, (other,))


def _move(old: Change, new: Change) -> str:
    if old.type != new.type:
        return f"add a `removed` block for {old.address} and an `import` block for {new.address}"
    move = f"add a `moved` block from {old.address} to {new.address}"
    # Terraform moves nothing to an address that is taken, as it is when a `count` shifts.
    return f"use `for_each` with keys that stay, or else {move}" if new.before else move


def duplicate_rules(changes: Sequence[Change], owners: Owners) -> Iterator[PlanFinding]:
    resources = [change for change in changes if change.type in RULE_TYPES]
    existing = index(resources, rules_before)
    created: dict[RuleKey, Change] = {}
    for new in resources:
        if finding := _clash(new, existing, created, owners) or _may_repeat_a_cidr(new):
            yield finding


def _clash(
    new: Change,
    existing: dict[RuleKey, list[Change]],
    created: dict[RuleKey, Change],
    owners: Owners,
) -> PlanFinding | None:
    added = rules_after(new) if new.creates else rules_after(new) - rules_before(new)
    for key in sorted(key for key in added if NEW_GROUP not in (key.group_id, key.peer)):
        groups = owners.of_group(key.group_id)
        for old in existing.get(key, ()):
            # A new rule waits for its group's update, which waits for the old rule's destroy.
            through_group = any(g.updates and order.is_gone_before(old, g) for g in groups)
            if not (through_group or order.is_gone_before(old, new)):
                return _duplicate_rule(new, old, f"if it is the same rule, {_move(old, new)}.")
        if key not in existing:
            for group in (group for group in groups if key in rules_after(group)):
                fix = "add an `import` block for the rule, or drop the resource."
                return _duplicate_rule(new, group, fix)
        if (first := created.setdefault(key, new)) is not new:
            return _duplicate_rule(new, first, "keep one of the two.")
    return None


def _duplicate_rule(new: Change, other: Change, fix: str) -> PlanFinding:
    if other is new:
        problem = (
            "Its replacement is created while it still exists, and repeats one of its CIDRs or "
            "other peers, so AWS answers InvalidPermission.Duplicate."
        )
        return PlanFinding(
            Effect.FAILS, "duplicate-rule", new.label, new.id, problem, _DESTROY_FIRST
        )
    problem = (
        "It does not wait for an equal rule to be revoked, so AWS may answer "
        "InvalidPermission.Duplicate:"
    )
    if other.type in RULE_TYPES:
        equal = Involved("the equal rule", other.label)
    else:
        equal = Involved(f"the equal rule, which {other.id} has already")
    return PlanFinding(Effect.FAILS, "duplicate-rule", new.label, new.id, problem, fix, (equal,))


def _may_repeat_a_cidr(rule: Change) -> PlanFinding | None:
    if not (rule.creates_first and is_same_but_for_peers(rule)):
        return None
    cidrs = (key for key in RULE_TYPES[rule.type].peers if "cidr" in key)
    if not any(texts(rule.before, key) and is_unknown(rule.unknown, key) for key in cidrs):
        return None
    problem = (
        "Its replacement is created while it still exists, with CIDRs that are not known yet. "
        "If one of them stays the same, AWS answers InvalidPermission.Duplicate."
    )
    return PlanFinding(Effect.NOTE, "duplicate-rule", rule.label, rule.id, problem, _DESTROY_FIRST)
