"""Makes scans and kinds for services that differ only in their names for things."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jmespath

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.call import Call
from sg_unblocker.aws.ec2 import tags_of
from sg_unblocker.aws.errors import AwsError, OddAnswer, iam_action, understood
from sg_unblocker.aws.reader import Json, Reader
from sg_unblocker.holders.calls import at_least_one, busy_on, unless_gone, whole
from sg_unblocker.holders.hints import on_endpoint
from sg_unblocker.holders.kind import Find, Kind, Odd, Scan, never
from sg_unblocker.model.holder import Holder, HolderState, Rollout
from sg_unblocker.model.index import index
from sg_unblocker.model.network import GROUP_ID, Eni

# Statuses, in lower case. One that is neither ready nor any of these is taken to pass.
LEAVING = ("deleting", "deleted", "delete-in-progress", "delete-complete", "final-snapshot")
AT_REST = re.compile(r"stop|paus|suspend")
BROKEN = re.compile(
    r"fail(ed|ure)|error|incompatible|inaccessible|insufficient|full|isolated|inactive"
    r"|rejected|expired|acceptance"
)

Details = Callable[[Reader, Holder, Json], Holder]


@dataclass(frozen=True)
class Listing:
    """A paged call that describes every resource, or just the one that `parameter` names."""

    service: str
    operation: str
    items: str
    parameter: str = ""  # Ends in [] if it takes a list. Empty: the call cannot be narrowed.

    def every(self, reader: Reader, _enis: Sequence[Eni]) -> list[Json]:
        return whole(lambda: reader.every(self.service, self.operation, self.items))

    def one(self, reader: Reader, resource_id: str) -> list[Json]:
        name = self.parameter.removesuffix("[]")
        params = {name: resource_id if name == self.parameter else [resource_id]} if name else {}
        return reader.every(self.service, self.operation, self.items, **params)

    @property
    def actions(self) -> tuple[str, ...]:
        return (iam_action(self.service, self.operation),)


@dataclass(frozen=True)
class Lookup:
    """Stands in for a listing where it takes more than one call to describe a resource."""

    every: Callable[[Reader, Sequence[Eni]], list[Json]]
    one: Callable[[Reader, str], list[Json]]
    actions: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Resource:
    """How to read one type of resource. The strings from `id` on are JMESPaths into an item."""

    kind: str
    source: Listing | Lookup
    claims: Callable[[Eni], bool]
    suspects: Callable[[Eni], bool] = never
    resembles: Callable[[Eni], bool] = never
    endpoint_service: str = ""
    cleans_up: bool = False
    settles_in: float = 120
    caution: str = ""
    ready: tuple[str, ...] = ("available",)
    # Adds what the item does not say, such as tags, with the actions that this takes.
    details: Details = lambda _reader, holder, _item: holder
    detail_actions: tuple[str, ...] = ()
    # Whether its ENIs may be told by their groups, as they must where they name no resource.
    anonymous_enis: bool = True

    id: str
    groups: str  # Ids, or [id, status] pairs where a group passes through adding and removing.
    status: str
    name: str = ""
    arn: str = ""
    vpc: str = ""
    tags: str = ""
    deletion_protection: str = ""
    enis: str = ""  # The ids or the descriptions of its ENIs.
    resend: Mapping[str, str] = field(default_factory=dict)  # What an edit would reset.

    def find(
        self, reader: Reader, enis: Sequence[Eni], group_ids: frozenset[str]
    ) -> list[Holder | Odd]:
        """Also returns what is busy, since an ENI that matches nothing may be catching up."""
        by_key = index(enis, self._keys_of)

        def examine(item: Json) -> Holder | Odd | None:
            try:
                with understood(self.kind):
                    holder = self._with_enis(item, by_key)
                    changing = self.anonymous_enis and holder.state is HolderState.BUSY
                    wanted = holder.enis or changing or group_ids.intersection(holder.groups)
                    return self._detailed(reader, holder, item) if wanted else None
            except OddAnswer as error:
                return Odd(error, frozenset(GROUP_ID.findall(repr(item))))

        return list(filter(None, in_parallel(examine, self.source.every(reader, enis))))

    def read(self, reader: Reader, known: Holder) -> Holder | None:
        with understood(str(known)):
            listed = unless_gone(lambda: self.source.one(reader, known.id)) or []
            for item in (item for item in listed if _at(self.id, item) == known.id):
                holder = self._holder(item)
                holder = replace(holder, enis=known.enis, vpc_id=holder.vpc_id or known.vpc_id)
                # Its details may give it a kind that cannot be edited, but it is the same holder.
                detailed = self._detailed(reader, holder, item)
                return detailed and replace(detailed, kind=known.kind)
        return None

    def _with_enis(self, item: Json, by_key: Mapping[str, list[Eni]]) -> Holder:
        holder = self._holder(item)
        keyed = (eni for key in self._eni_keys(item) for eni in by_key.get(key, ()))
        own = {eni.id: eni for eni in keyed if holder.vpc_id in ("", eni.vpc_id)}
        if not own:
            return holder
        holder = replace(holder, enis=tuple(own), vpc_id=next(iter(own.values())).vpc_id)
        if holder.groups or holder.state is not HolderState.READY:
            return holder
        # An edit sends the whole list of groups, and this answer does not give it.
        reason = "its service lists no groups for it, although its ENIs have some"
        groups = dict.fromkeys(group for eni in own.values() for group in eni.groups)
        return replace(holder, state=HolderState.LEAVING, groups=tuple(groups), reason=reason)

    def _holder(self, item: Json) -> Holder:
        if not _at(self.id, item):
            raise KeyError(self.id)
        before, groups = self._memberships(item)
        state, reason, way_out = self._state(str(_at(self.status, item) or "unknown").lower())
        if state is HolderState.READY and set(before) != set(groups):
            state, reason = HolderState.BUSY, "its groups are being changed"
        tags, arn = tags_of(_at(self.tags, item)), _at(self.arn, item)
        settings = {name: _at(path, item) for name, path in self.resend.items()}
        return Holder(
            kind=self.kind,
            id=_at(self.id, item),
            vpc_id=_at(self.vpc, item) or "",
            groups=groups,
            state=state,
            live=state is not HolderState.LEAVING,
            name=_at(self.name, item) or "",
            aliases=(arn,) if arn else (),
            tags=tags,
            deletion_protection=bool(_at(self.deletion_protection, item)),
            reason=reason,
            way_out=way_out,
            caution=self.caution,
            rollout=Rollout.IN_PLACE,
            settles_in=self.settles_in,
            settings={name: value for name, value in settings.items() if value is not None},
        )

    def _state(self, status: str) -> tuple[HolderState, str, str]:
        reason = f"its status is {status}"
        if status in self.ready:
            return HolderState.READY, "", ""
        if status in LEAVING:
            return HolderState.LEAVING, "it is being deleted", ""
        reason_fixed = f"{reason}, so its groups cannot be changed"
        if AT_REST.search(status):
            return HolderState.FIXED, reason_fixed, "start it or delete it, then try again"
        if BROKEN.search(status):
            return HolderState.FIXED, reason_fixed, "repair it or delete it, then try again"
        return HolderState.BUSY, reason, ""

    def _memberships(self, item: Json) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its groups before and after the change that is under way, if one is."""
        entries = _at(self.groups, item) or ()
        pairs = [(entry, "") if isinstance(entry, str) else entry for entry in entries]

        def without(passing: str) -> tuple[str, ...]:
            return tuple(group for group, status in pairs if str(status).lower() != passing)

        return without("adding"), without("removing")

    def _keys_of(self, eni: Eni) -> tuple[str, ...]:
        """Any service's VPC endpoint may have the same groups, so where we can, we go by id."""
        by_groups = () if self.enis and on_endpoint(eni) else (_group_key(eni.groups),)
        return (eni.id, eni.description, *by_groups)

    def _eni_keys(self, item: Json) -> list[str]:
        by_groups = map(_group_key, self._memberships(item)) if self.anonymous_enis else ()
        return [*(_at(self.enis, item) or ()), *by_groups]

    def _detailed(self, reader: Reader, holder: Holder, item: Json) -> Holder | None:
        try:
            return self.details(reader, holder, item)
        except AwsError as error:
            # Caches show their tags only while they are available. Nothing is written to one
            # before it has been read as ready, tags and all.
            if error.not_found or "State" in error.code:
                if holder.state is not HolderState.READY:
                    return holder
                return replace(holder, state=HolderState.BUSY, reason="it is being changed")
            raise


@dataclass(frozen=True)
class Edit:
    """The call that replaces a resource's whole list of groups."""

    service: str
    operation: str
    id_parameter: str
    groups_parameter: str

    def __call__(self, holder: Holder, groups: Sequence[str]) -> Call:
        params = {self.id_parameter: holder.id, self.groups_parameter: at_least_one(groups)}
        return Call(self.service, self.operation, {**params, **holder.settings})


def editable(
    resource: Resource,
    change: Callable[[Holder, Sequence[str]], Call],
    *,
    covers: str,
    busy: tuple[str, ...] = (),
    write_actions: tuple[str, ...],
) -> Kind:
    return Kind(
        **vars(_scan(resource, resource.find)),
        covers=covers,
        read=resource.read,
        change=change,
        busy=busy_on(*busy),
        write_actions=write_actions,
    )


def only_named(resource: Resource, reason: str, way_out: str) -> Scan:
    """For a resource that we find but never edit. `{id}` in the way out is filled in."""

    def find(reader: Reader, enis: Sequence[Eni], group_ids: frozenset[str]) -> list[Holder | Odd]:
        return [
            found
            if isinstance(found, Odd) or found.state is HolderState.LEAVING
            else fixed(found, reason, way_out.format(id=found.id))
            for found in resource.find(reader, enis, group_ids)
        ]

    return _scan(resource, find)


def fixed(holder: Holder, reason: str, way_out: str) -> Holder:
    return replace(holder, state=HolderState.FIXED, reason=reason, way_out=way_out, caution="")


def tags_by_arn(service: str, operation: str, parameter: str, path: str = "TagList") -> Details:
    """For a service that gives tags only when it is asked for one resource's."""
    return partial(_with_tags, service, operation, parameter, path)


def _with_tags(
    service: str, operation: str, parameter: str, path: str, reader: Reader, holder: Holder, _: Json
) -> Holder:
    if not holder.aliases:
        raise KeyError(f"the ARN of {holder.id}")
    answer = reader.get(service, operation, **{parameter: holder.aliases[0]})
    return replace(holder, tags=tags_of(_at(path, answer)))


def _scan(resource: Resource, find: Find) -> Scan:
    return Scan(
        name=resource.kind,
        claims=resource.claims,
        suspects=resource.suspects,
        resembles=resource.resembles,
        endpoint_service=resource.endpoint_service,
        find=find,
        cleans_up=resource.cleans_up,
        read_actions=(*resource.source.actions, *resource.detail_actions),
    )


def _at(path: str, item: Json) -> Any:
    return jmespath.search(path, item) if path else None


def _group_key(groups: Iterable[str]) -> str:
    return " ".join(sorted(groups))
