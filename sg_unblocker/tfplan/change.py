"""What a plan does to one resource."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sg_unblocker.model.network import ACCOUNT, GROUP_ID, REGION, Target

Values = Mapping[str, Any]

GROUP = "aws_security_group"
DEFAULT_GROUP = "aws_default_security_group"

# Stands for the id of any group that the apply is yet to create.
NEW_GROUP = "new"

# Attributes that name a group without holding it. A plan keeps their old value through an update.
READ_ONLY: Mapping[str, str] = {"aws_elb": "source_security_group_id"}

_ARN = re.compile(rf"arn:[\w-]+:[\w-]+:(?P<region>{REGION}):(?P<account>{ACCOUNT}):")
_INSTANCE_KEY = re.compile(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]')


def text(values: Values, key: str) -> str:
    """Empty if the attribute is missing, null, or not known until the apply."""
    value = values.get(key)
    return value if isinstance(value, str) else ""


def texts(values: Values, key: str) -> set[str]:
    """The known members of a list. A single string counts as a list of one."""
    value = values.get(key)
    members = value if isinstance(value, list) else [value]
    return {member for member in members if isinstance(member, str) and member}


def blocks(values: Values, key: str) -> list[Values]:
    value = values.get(key)
    return [block for block in value if isinstance(block, dict)] if isinstance(value, list) else []


def group_ids(values: Values, key: str) -> set[str]:
    """Another account's group is written as `account/id`."""
    ids = (each.rpartition("/")[2] for each in texts(values, key))
    return set(filter(GROUP_ID.fullmatch, ids))


def is_unknown(unknown: Values, key: str) -> bool:
    """Whether an attribute, or a member of its list, is not known until the apply."""
    value = unknown.get(key)
    return any(value) if isinstance(value, list) else bool(value)


def _has_unknown_groups(unknown: Values) -> bool:
    return any(
        ("security_group" in key and is_unknown(unknown, key))
        or any(map(_has_unknown_groups, blocks(unknown, key)))
        for key in unknown
    )


def _groups_named(values: Values, ignore: str | None = None) -> Iterator[str]:
    for key, value in values.items():
        if "security_group" in key and key != ignore:
            yield from group_ids(values, key)
        if value and isinstance(value, list):
            for block in blocks(values, key):
                yield from _groups_named(block)


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """`before` and `after` hold secrets. They are compared, and never shown."""

    address: str
    type: str
    actions: tuple[str, ...]
    before: Values
    after: Values  # Without what is not known until the apply.
    unknown: Values
    deposed: str  # The key of an old object that a failed create-first replacement left behind.
    moved_from: str
    replaced_for: frozenset[str]  # The attributes that force the replacement, if any do.
    depends_on: frozenset[str] | None  # None if the plan does not say.

    @property
    def label(self) -> str:
        return self.address + (" (deposed)" if self.deposed else "")

    @property
    def id(self) -> str:
        """Empty unless it looks like one of EC2's ids, so it is safe to show."""
        found = re.fullmatch(r"[a-z]+-[0-9a-f]{8,17}", text(self.before, "id"))
        return found[0] if found else ""

    @property
    def destroys(self) -> bool:
        return "delete" in self.actions and not self.before.get("skip_destroy")

    @property
    def creates(self) -> bool:
        return "create" in self.actions

    @property
    def updates(self) -> bool:
        return "update" in self.actions

    @property
    def creates_first(self) -> bool:
        """Whether it is replaced while the old object still exists."""
        return self.creates and len(self.actions) > 1 and self.actions[0] != "delete"

    @property
    def region(self) -> str:
        return self._arn("region") or self._valid("region", REGION)

    @property
    def account(self) -> str:
        return self._arn("account") or self._valid("owner_id", ACCOUNT)

    @cached_property
    def groups_before(self) -> frozenset[str]:
        return frozenset(_groups_named(self.before, READ_ONLY.get(self.type)))

    @cached_property
    def groups_after(self) -> frozenset[str]:
        return frozenset(_groups_named(self.after, READ_ONLY.get(self.type)))

    @property
    def has_unknown_groups(self) -> bool:
        return _has_unknown_groups(self.unknown)

    def keeps(self, *keys: str) -> bool:
        """Whether these attributes are known to stay as they are."""
        return all(
            self.before.get(key) == self.after.get(key) and self.unknown.get(key) is not True
            for key in keys
        )

    def may_be_in(self, target: Target) -> bool:
        return self.region in ("", target.region) and self.account in ("", target.account)

    def follows(self, other: "Change") -> bool:
        """Whether it is known to depend on the other. State records that by block, without keys."""
        names = {_INSTANCE_KEY.sub("", address) for address in (other.address, other.moved_from)}
        return not names.isdisjoint(self.depends_on or ())

    def _arn(self, part: str) -> str:
        found = _ARN.match(text(self.before, "arn"))
        return found[part] if found else ""

    def _valid(self, key: str, pattern: str) -> str:
        value = text(self.before, key)
        return value if re.fullmatch(pattern, value) else ""
