"""Mistakes in a resource's list of groups that the plan alone shows."""

from collections.abc import Iterable, Iterator, Mapping

from sg_unblocker.model.network import GROUP_ID
from sg_unblocker.model.plan_check import Effect, PlanFinding
from sg_unblocker.tfplan.change import Change, texts

# An update that empties this attribute fails. Other resources may ignore an empty list, which
# matters only when the group that stays on them is to be deleted.
NEVER_EMPTY: Mapping[str, str] = {
    "aws_instance": "vpc_security_group_ids",
    "aws_network_interface": "security_groups",
    "aws_vpc_endpoint": "security_group_ids",
}

ANOTHER_GROUP = "A group with no rules allows nothing; the VPC's default group may allow more."


def bad_group_lists(changes: Iterable[Change]) -> Iterator[PlanFinding]:
    for change in changes:
        if is_emptied(change):
            yield PlanFinding(
                Effect.FAILS,
                "last-group",
                change.label,
                change.id,
                f"Its update empties `{NEVER_EMPTY[change.type]}`, but it must have a group.",
                f"give it another group. {ANOTHER_GROUP}",
            )
        elif _has_ids_as_names(change):
            yield PlanFinding(
                Effect.REPLACES,
                "ids-as-names",
                change.label,
                change.id,
                "It is replaced, on every apply, only because `security_groups` is for names and "
                "has group ids in it.",
                "move the ids to `vpc_security_group_ids`, which is changed in place.",
            )


def is_emptied(change: Change) -> bool:
    key = NEVER_EMPTY.get(change.type, "")
    return change.updates and bool(texts(change.before, key)) and change.after.get(key) == []


def _has_ids_as_names(change: Change) -> bool:
    # No group's name may start with "sg-".
    return (
        change.type == "aws_instance"
        and change.replaced_for == {"security_groups"}
        and any(map(GROUP_ID.fullmatch, texts(change.after, "security_groups")))
    )
