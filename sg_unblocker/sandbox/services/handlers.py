"""Answers the three calls that nearly every service has: describe, modify and list tags."""

from collections.abc import Callable, Iterable

from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.ec2.tags import tag_list
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.services.resources import Resource, change
from sg_unblocker.sandbox.world import Region, handles

MARKER = Paging("Marker", "Marker", "MaxRecords", least=20, most=100, default=100)
NEXT_TOKEN = Paging(least=1, most=100, default=100)
CAMEL_CASE = Paging("nextToken", "nextToken", "maxResults", least=1, most=100, default=100)


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def with_arn(region: Region, kinds: Iterable[type[Resource]], arn: str) -> Resource:
    found = [resource for kind in kinds for resource in region[kind].linked(arn)]
    if not found:
        first = next(iter(kinds))
        raise AwsError(first.missing, f"{arn} does not exist", first.missing_status)
    return found[0]


def describes(
    kind: type[Resource], service: str, action: str, key: str, by: str, paging: Paging = MARKER
) -> None:
    """Lists them all, or those that the parameter `by` names. An unknown one fails the call."""

    @handles(service, action)
    def describe(region: Region, call: Call) -> Json:
        table = region[kind]
        named = [table.get(id) or with_arn(region, [kind], id) for id in _listed(call.get(by, []))]
        return paging.page(region, call, key, named or table, lambda each: each.render(region))


def modifies(
    kind: type[Resource],
    service: str,
    action: str,
    by: str,
    groups: str,
    settings: Callable[[Resource, Json], Json] = lambda resource, sent: sent,
) -> None:
    """`settings` sees what else the call sent, and may refuse it or reset what it left out."""

    @handles(service, action)
    def modify(region: Region, call: Call) -> Json:
        resource = region[kind][call[by]]
        sent = {name: value for name, value in call.params.items() if name not in (by, groups)}
        change(region, resource, call.get(groups, resource.groups), settings(resource, sent))
        return {}


def standalone(resource: Resource, sent: Json) -> Json:
    if resource.parent:
        message = f"{resource.name} is a member of {resource.parent}; modify that instead."
        raise AwsError("InvalidParameterCombination", message)
    return sent


def lists_tags(
    kinds: list[type[Resource]],
    service: str,
    action: str,
    by: str,
    key: str = "TagList",
    *,
    only_when_ready: bool = False,
) -> None:
    @handles(service, action)
    def list_tags(region: Region, call: Call) -> Json:
        resource = with_arn(region, kinds, call[by])
        if only_when_ready and resource.status != resource.ready:
            raise AwsError(resource.wrong_state, f"{resource.name} is not available.")
        return {key: tag_list(resource)}
