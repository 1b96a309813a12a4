"""Paging, and the ids and filters of EC2's describe calls."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.store import R, Record
from sg_unblocker.sandbox.world import Region

Filters = Mapping[str, Callable[[R], Any]]
"""For each filter name, a record's value or values."""

_MAX_FILTER_VALUES = 200
_TOKEN_PREFIX = "after-"


@dataclass(frozen=True)
class Paging:
    """How one call pages. The defaults are EC2's."""

    token: str = "NextToken"
    next_token: str = "NextToken"
    limit: str = "MaxResults"
    least: int = 5
    most: int = 1000
    default: int | None = None
    invalid: str = "InvalidParameterValue"

    def page(
        self,
        region: Region,
        call: Call,
        key: str,
        records: Iterable[R],
        render: Callable[[R], Any],
        wanted: Callable[[R], bool] | None = None,
    ) -> Json:
        """A reply with one page of records, in order of id, under `key`."""
        size = call.get(self.limit, self.default)
        if size is not None and not self.least <= size <= self.most:
            bounds = f"between {self.least} and {self.most}"
            raise AwsError(self.invalid, f"Value ({size}) for {self.limit} must be {bounds}")
        token = call.get(self.token)
        if token and not token.startswith(_TOKEN_PREFIX):
            raise AwsError(self.invalid, f"The token '{token}' is invalid")
        if region.world.page_size and not call.caller.outsider:
            if not token:
                return {key: [], self.next_token: _TOKEN_PREFIX}
            size = min(size or self.most, region.world.page_size)
        after = (token or "").removeprefix(_TOKEN_PREFIX)
        rest = sorted((record for record in records if record.id > after), key=attrgetter("id"))
        matches = filter(wanted, rest)
        shown = list(islice(matches, size))
        more = _TOKEN_PREFIX + shown[-1].id if next(matches, None) else None
        return {key: [render(record) for record in shown], self.next_token: more}


def describe(
    region: Region,
    call: Call,
    kind: type[R],
    *,
    key: str,
    render: Callable[[R], Any],
    filters: Filters[R],
    ids: str = "",
    indexed: Iterable[str] = (),
    finders: Mapping[str, Callable[[str], Iterable[R]]] | None = None,
    visible: Callable[[R], bool] = lambda record: True,
) -> Json:
    """Answer an EC2 describe call.

    `ids` names its id parameter. `indexed` names the filters whose values are among the records'
    links, narrowest first; `finders` give the candidates for a value of other filters. Records
    that are not `visible` can only be had by id.
    """
    table = region[kind]
    matches = matcher(call, filters)
    if call.get(ids):
        if "MaxResults" in call.params:
            message = f"The parameter {ids} cannot be used with the parameter MaxResults"
            raise AwsError("InvalidParameterCombination", message)
        named = [table[id] for id in dict.fromkeys(call[ids])]
        return {key: [render(record) for record in named if matches(record)]}
    given = {each["Name"]: each.get("Values", []) for each in call.get("Filters", [])}
    records: Iterable[R] = table
    for name, find in {**(finders or {}), **dict.fromkeys(indexed, table.linked)}.items():
        if name in given and not any(map(_has_wildcard, given[name])):
            records = {r.id: r for value in given[name] for r in find(value)}.values()
            break
    return Paging().page(region, call, key, records, render, lambda r: visible(r) and matches(r))


def matcher(call: Call, filters: Filters[R]) -> Callable[[R], bool]:
    """A record must match every filter, and any one value of each."""
    given = call.get("Filters", [])
    if sum(len(each.get("Values", [])) for each in given) > _MAX_FILTER_VALUES:
        message = "The maximum number of filter values specified on a single call is 200"
        raise AwsError("FilterLimitExceeded", message)
    tests = [(_reader(f.get("Name", ""), filters), _acceptor(f.get("Values", []))) for f in given]
    return lambda record: all(any(map(accept, _texts(read(record)))) for read, accept in tests)


def _reader(name: str, filters: Filters[R]) -> Callable[[R], Any]:
    if name in filters:
        return filters[name]
    if name.startswith("tag:"):
        return lambda record: record.tags.get(name.removeprefix("tag:"))
    raise AwsError("InvalidParameterValue", f"The filter '{name}' is invalid")


def _texts(value: Any) -> Iterable[str]:
    if value is None:
        return ()
    if isinstance(value, bool):
        return (str(value).lower(),)
    return (str(value),) if isinstance(value, str | int) else value


def _has_wildcard(value: str) -> bool:
    return "*" in value or "?" in value or "\\" in value


def _acceptor(values: list[str]) -> Callable[[str], object]:
    if not any(map(_has_wildcard, values)):
        return set(values).__contains__
    wildcards = {"*": ".*", "?": ".?"}
    patterns = (
        re.sub(r"\\?.", lambda m: wildcards.get(m[0]) or re.escape(m[0][-1]), value)
        for value in values
    )
    return re.compile("|".join(patterns), re.DOTALL).fullmatch


TAG_FILTERS: Filters[Record] = {
    "tag-key": lambda record: record.tags.keys(),
    "tag-value": lambda record: record.tags.values(),
}
