"""Lambda functions, and the shared ENIs that Lambda makes for them and is slow to remove."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sg_unblocker.sandbox.calls import AwsError, Json
from sg_unblocker.sandbox.ec2 import interfaces, lookup
from sg_unblocker.sandbox.ec2.records import Eni, Subnet
from sg_unblocker.sandbox.ec2.shapes import SHAPES
from sg_unblocker.sandbox.flows import Host, Interface, hosts_of
from sg_unblocker.sandbox.store import Member, Record
from sg_unblocker.sandbox.world import Region

LATEST = "$LATEST"
_MAX_GROUPS = 5

Slot = tuple[str, frozenset[str]]
"""A subnet and a set of groups. Everything with the same slot shares one ENI."""


@dataclass(frozen=True, kw_only=True)
class Function(Member):
    """$LATEST, whose id is the function's name, or a published version, `name:number`."""

    missing_status = 404

    name: str
    version: str = LATEST
    subnet_ids: frozenset[str] = frozenset()
    ipv6: bool = False
    settings: Json = field(default_factory=dict)
    """The rest of the configuration, under the API's names."""
    aliases: dict[str, str] = field(default_factory=dict)
    revision: str = field(default="", compare=False)
    update_status: str = field(default="Successful", compare=False)
    previous: "Function | None" = field(default=None, compare=False)
    """During an update, the configuration that still serves invocations."""
    idle: bool = field(default=False, compare=False)
    updates_to_fail: int = field(default=0, compare=False)
    role_gone: bool = field(default=False, compare=False)

    def links(self) -> Iterable[str]:
        return (self.name, *self.groups, *(self.previous.groups if self.previous else ()))

    def slots(self) -> set[Slot]:
        own = set() if self.idle else {(subnet_id, self.groups) for subnet_id in self.subnet_ids}
        return own | self.previous.slots() if self.previous else own


@dataclass(frozen=True, kw_only=True)
class Mapping(Member):
    """An event source mapping. One that names subnets and groups has ENIs of its own."""

    missing_status = 404

    function: str
    subnet_ids: frozenset[str] = frozenset()
    source_arn: str | None = None
    """With a source, the groups are the source's, and the mapping does not show them."""

    def slots(self) -> set[Slot]:
        return {(subnet_id, self.groups) for subnet_id in self.subnet_ids}


@dataclass(frozen=True, kw_only=True)
class _Drain(Record):
    """The id is the ENI's. Lambda calls a drain off if the slot is wanted again."""

    token: str

    def dump(self) -> None:
        return None


def invalid(message: str) -> AwsError:
    return AwsError("InvalidParameterValueException", message)


def placed(region: Region, function: Function, config: Json) -> Function:
    """The function with this VpcConfig. Whatever the config leaves out is reset."""
    subnet_ids = frozenset(config.get("SubnetIds", ()))
    groups = frozenset(config.get("SecurityGroupIds", ()))
    if bool(subnet_ids) != bool(groups):
        raise invalid("SubnetIds and SecurityIds must coexist or be both empty list.")
    if len(groups) > _MAX_GROUPS:
        raise invalid(f"A function can have at most {_MAX_GROUPS} security groups.")
    try:
        for subnet_id in subnet_ids:
            lookup.attachable(region, region[Subnet][subnet_id].vpc_id, groups)
    except AwsError as error:
        raise invalid(f"EC2 Error Code: {error.code}. EC2 Error Message: {error.message}") from None
    ipv6 = config.get("Ipv6AllowedForDualStack", False)
    return replace(function, subnet_ids=subnet_ids, groups=groups, ipv6=ipv6)


def save(region: Region, function: Function, **changes: Any) -> Function:
    """Store a new revision, and make or release ENIs to match."""
    old = region[Function].get(function.id)
    function = region.put(replace(function, revision=region.world.new_uuid(), **changes))
    claim(region, function.slots(), function.name)
    release(region, old.slots() if old else set(), function.role_gone)
    return function


def update(region: Region, old: Function, new: Function) -> Function:
    """The new configuration shows at once, but serves only when the update has succeeded."""

    def finish() -> None:
        current = region[Function].get(old.id)
        if current is None or current.previous is not old:
            return
        if current.updates_to_fail:
            kept = replace(old, tags=current.tags, updates_to_fail=current.updates_to_fail - 1)
            save(region, kept, update_status="Failed")
        else:
            save(region, current, update_status="Successful", previous=None)

    function = save(region, new, update_status="InProgress", previous=old, idle=False)
    region.world.later(region.world.delays.lambda_update, finish)
    return function


def publish(region: Region, function: Function) -> Function:
    versions = (each.version for each in region[Function].linked(function.name))
    number = str(max((int(version) for version in versions if version != LATEST), default=0) + 1)
    return save(region, function, id=f"{function.name}:{number}", version=number, aliases={})


def delete(region: Region, function: Function) -> None:
    """Deleting $LATEST takes every version with it."""
    whole = function.version == LATEST
    for each in region[Function].linked(function.name) if whole else [function]:
        region.remove(each)
        release(region, each.slots(), function.role_gone)


def _enis(region: Region, slot: Slot) -> list[Eni]:
    carrying = region[Eni].linked(min(slot[1]))
    return [
        e for e in carrying if e.type == "lambda" and e.in_use and (e.subnet_id, e.groups) == slot
    ]


def claim(region: Region, slots: set[Slot], name: str) -> None:
    for slot in sorted(slots, key=lambda slot: slot[0]):
        for eni in _enis(region, slot) or [
            interfaces.create(region, *slot, SHAPES["lambda"], name)
        ]:
            if drain := region[_Drain].get(eni.id):
                region.remove(drain)


def release(region: Region, slots: set[Slot], role_gone: bool = False) -> None:
    for slot in slots:
        group = min(slot[1])
        users: list[Function | Mapping] = [*region[Function].linked(group)]
        users += region[Mapping].linked(group)
        if not any(slot in user.slots() for user in users):
            for eni in _enis(region, slot):
                drain(region, eni, region.world.delays.lambda_drain, role_gone)


def drain(region: Region, eni: Eni, seconds: float, role_gone: bool = False) -> None:
    started = region.put(_Drain(id=eni.id, token=region.world.new_uuid()))
    region.world.later(seconds, partial(_finish_drain, region, eni, started, role_gone))


def _finish_drain(region: Region, eni: Eni, started: _Drain, role_gone: bool) -> None:
    if region[_Drain].get(eni.id) != started:
        return
    region.remove(started)
    if role_gone:
        # Lambda deletes an ENI with the function's role. Without it, the ENI stays for ever.
        interfaces.detach(region, eni)
    else:
        region.remove(eni)


@hosts_of(Function)
def _function_host(region: Region, function: Function) -> Host | None:
    return _host(region, function.id, function.previous or function)


@hosts_of(Mapping)
def _mapping_host(region: Region, mapping: Mapping) -> Host | None:
    return _host(region, mapping.id, mapping)


def _host(region: Region, name: str, user: Function | Mapping) -> Host | None:
    # New groups mean a new ENI at any address of the subnet, so the subnet's own stands for them.
    subnets = [region[Subnet][id] for id in sorted(user.subnet_ids) if id in region[Subnet]]
    places = tuple(Interface((s.cidr.partition("/")[0],), user.groups) for s in subnets)
    return Host(name, subnets[0].vpc_id, places) if subnets else None
