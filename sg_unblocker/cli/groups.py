"""What people type for a group: an id, an ARN or a name."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sg_unblocker.cli.options import Where
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.network import ACCOUNT, GROUP_ID, REGION, VPC, Group, Target

ARN = re.compile(
    rf"arn:[a-z-]+:ec2:(?P<region>{REGION}):(?P<account>{ACCOUNT}):security-group/(?P<id>.+)"
)


def parse_groups(where: Where, words: Iterable[str], vpc: str | None) -> tuple[Where, list[str]]:
    """Each word as an id or a name. An ARN also says where to work."""
    if vpc is not None and not re.fullmatch(VPC, vpc):
        raise UsageError(f"--vpc {vpc!r} is not a VPC id (vpc- and 8 or 17 hex digits)")
    parsed = []
    for word in map(str.strip, words):
        if arn := ARN.fullmatch(word):
            region, account, word = arn.group("region", "account", "id")
            if where.region not in (None, region) or where.account not in (None, account):
                raise UsageError(
                    f"{word} is in {account}/{region}; one command works in one account and region"
                )
            where = replace(where, regions=(region,), accounts=(account,))
        # No name may start with "sg-", so this was meant as an id.
        meant_as_id = arn or not word or word.lower().startswith(("sg-", "arn:"))
        if meant_as_id and not GROUP_ID.fullmatch(word):
            raise UsageError(
                f"{word!r} is not a security group's id (sg- and 8 or 17 hex digits) or ARN"
            )
        parsed.append(word)
    return where, parsed


def resolve(word: str, groups: Sequence[Group], vpc: str | None) -> Group | None:
    """The group that a word means. Of namesakes in one VPC, the first listed wins."""
    if GROUP_ID.fullmatch(word):
        group = next((group for group in groups if group.id == word), None)
        if group and vpc not in (None, group.vpc_id):
            raise UsageError(f"{group} is in {group.vpc_id}, not in {vpc}")
        return group
    named: dict[str, Group] = {}
    for group in groups:
        if group.name.lower() == word.lower() and vpc in (None, group.vpc_id):
            named.setdefault(group.vpc_id, group)
    if len(named) > 1:
        choices = ", ".join(f"{group.id} in {group.vpc_id}" for group in named.values())
        raise UsageError(f"{word!r} is ambiguous: {choices}; give the id, or --vpc")
    return next(iter(named.values()), None)


def no_such_name(word: str, groups: Iterable[Group], target: Target, vpc: str | None) -> UsageError:
    names = {group.name for group in groups if vpc in (None, group.vpc_id)}
    close = difflib.get_close_matches(word, names, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    return UsageError(f"no group is named {word!r} in {vpc or target}{hint}")
