"""A resource whose service makes its ENIs: how it is built, changed and deleted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from sg_unblocker.sandbox.calls import AwsError, Json
from sg_unblocker.sandbox.ec2 import endpoints, interfaces, lookup
from sg_unblocker.sandbox.ec2.records import Endpoint, Eni
from sg_unblocker.sandbox.ec2.shapes import Shape
from sg_unblocker.sandbox.network import Groups, Network, Tags, builder, group_set
from sg_unblocker.sandbox.store import Member
from sg_unblocker.sandbox.world import Region

TYPES: dict[str, type["Resource"]] = {}


def service_eni(description: str, requester: str) -> Shape:
    return Shape(description, "interface", True, requester, requester)


@dataclass(frozen=True, kw_only=True)
class Resource(Member):
    """A subclass sets the class variables, and with `kind=` joins `TYPES`."""

    arn_form: ClassVar[tuple[str, str]]
    """The service, and the resource part with {name} and perhaps {hex}."""
    id_form: ClassVar[str] = "{name}"
    """May hold {name}, {hex} and {arn}."""
    shape: ClassVar[Shape | None] = None
    """Of its ENIs. None: it sits behind a VPC endpoint that its service manages."""
    endpoint_service: ClassVar[str] = "com.amazonaws.vpce"
    """How the service name of that endpoint starts."""
    zones: ClassVar[int] = 2
    defaults: ClassVar[Json] = {}
    ready: ClassVar[str] = "available"
    changing: ClassVar[str | None] = "modifying"
    """Its status until its ENIs have followed a change. None: it shows no such thing."""
    wrong_state: ClassVar[str] = "IncorrectState"
    bad_group: ClassVar[str] = "InvalidParameterValue"

    name: str
    arn: str
    vpc_id: str
    subnet_ids: tuple[str, ...]
    protected: bool = False
    settings: Json = field(default_factory=dict)
    """The rest of its configuration, under the API's names."""
    queued: Json = field(default_factory=dict)
    """Settings that wait for the maintenance window."""
    parent: str | None = None
    """The cluster or the like that it is a part of."""
    endpoint: str | None = None
    status: str = field(compare=False)
    previous: frozenset[str] | None = field(default=None, compare=False)
    """During a change, the groups that its ENIs still carry."""

    def __init_subclass__(cls, kind: str = "") -> None:
        if kind:
            TYPES[kind] = cls

    @classmethod
    def arn_path(cls, settings: Json) -> str:
        return cls.arn_form[1]

    def links(self) -> Iterable[str]:
        return (self.arn, *self.groups)

    def render(self, region: Region) -> Json:
        raise NotImplementedError

    def build(self, net: Network) -> None:
        """Makes its ENIs, and whatever else comes with it."""
        store = net.store
        if self.shape is None:
            endpoint = Endpoint(
                id=net.world.new_id("vpce"),
                vpc_id=self.vpc_id,
                subnet_ids=self.subnet_ids,
                service=f"{self.endpoint_service}.{net.region}.{net.world.new_id('vpce-svc')}",
                requester_managed=True,
                groups=self.groups,
            )
            store.update(self, endpoint=endpoints.create(store, endpoint).id)
            return
        for subnet_id in self.subnet_ids:
            self.add_eni(store, subnet_id, self.shape)

    def add_eni(self, region: Region, subnet_id: str, shape: Shape, **fields: Any) -> None:
        name = self.eni_name()
        interfaces.create(region, subnet_id, self.groups, shape, name, resource=self.id, **fields)

    def eni_name(self) -> str:
        return self.name

    def enis(self, region: Region) -> list[Eni]:
        return region[Eni].linked(self.endpoint or self.id)

    def memberships(self, id_key: str, status_key: str = "Status") -> list[Json]:
        """During a change, both the groups that come and those that go are listed."""
        before = self.groups if self.previous is None else self.previous
        statuses = {
            **dict.fromkeys(before, "removing"),
            **dict.fromkeys(self.groups, "adding"),
            **dict.fromkeys(before & self.groups, "active"),
        }
        return [{id_key: group, status_key: statuses[group]} for group in sorted(statuses)]


def change(region: Region, resource: Resource, ids: Iterable[str], settings: Json) -> Resource:
    """Replaces the whole list. Whatever else the call sent is applied as well."""
    if resource.status != resource.ready:
        raise AwsError(resource.wrong_state, f"{resource.name} is {resource.status}.")
    # As in AWS, an empty list is no error: it means the VPC's default group.
    wanted = list(ids) or [lookup.default_group(region, resource.vpc_id)]
    try:
        groups = lookup.attachable(region, resource.vpc_id, wanted)
    except AwsError as error:
        if error.code != "InvalidGroup.NotFound":
            raise AwsError("InvalidParameterValue", error.message) from None
        raise AwsError(resource.bad_group, f"Invalid security group: {error.message}") from None
    settings = dict(settings)
    if settings.pop("ApplyImmediately", False):
        settings |= resource.queued
        resource = region.update(resource, queued={})
    delays = region.world.delays
    delay = delays.service if resource.changing else delays.endpoint
    region.world.later(delay, partial(_finish, region, resource, groups))
    return region.update(
        resource,
        groups=groups,
        previous=resource.groups,
        status=resource.changing or resource.status,
        settings=resource.settings | settings,
    )


def _finish(region: Region, started: Resource, groups: frozenset[str]) -> None:
    resource = region[type(started)].get(started.id)
    if resource is None:
        return
    endpoint = [region[Endpoint][resource.endpoint]] if resource.endpoint else []
    for member in (*endpoint, *resource.enis(region)):
        region.update(member, groups=groups)
    status = resource.ready if resource.status == resource.changing else resource.status
    region.update(resource, status=status, previous=None)


def new(net: Network, kind: type[Resource], name: str, **fields: Any) -> Resource:
    settings = kind.defaults | fields.pop("settings", {})
    words = {"name": name, "hex": net.world.new_id("")[1:]}
    arn = net.store.arn(kind.arn_form[0], kind.arn_path(settings).format_map(words))
    record = kind(
        id=kind.id_form.format(arn=arn, **words),
        name=name,
        arn=arn,
        vpc_id=net.vpc_id,
        subnet_ids=tuple(net.subnet_ids[: kind.zones]),
        settings=settings,
        status=fields.pop("status", kind.ready),
        **fields,
    )
    return net.store.put(record)


@builder
def create(
    net: Network, /, kind: str, name: str, groups: Groups, tags: Tags = None, **fields: Any
) -> str:
    """One of `TYPES`. `fields` are the record's: status, protected, settings, queued, parent."""
    resource = new(
        net, TYPES[kind], name, groups=group_set(groups), tags=dict(tags or {}), **fields
    )
    resource.build(net)
    return resource.id


@builder
def set_status(net: Network, id: str, status: str | None = None) -> None:
    """Without a status, it is ready again."""
    resource = _resource(net, id)
    net.store.update(resource, status=status or resource.ready)


@builder
def enis_of(net: Network, id: str) -> list[str]:
    """Its own ENIs, or those of the endpoint that it sits behind."""
    return sorted(eni.id for eni in _resource(net, id).enis(net.store))


@builder
def delete(net: Network, id: str, *, leak: bool = False) -> None:
    """Its ENIs outlive it for a while; with `leak` they stay for ever, detached."""
    store, resource = net.store, _resource(net, id)
    endpoint = [store[Endpoint][resource.endpoint]] if resource.endpoint else []
    for part in (*endpoint, *resource.enis(store)):
        if leak and isinstance(part, Eni):
            interfaces.detach(store, part)
        else:
            net.world.later(net.world.delays.service, partial(store.remove, part))
    for record in store.records():
        if isinstance(record, Resource) and id in (record.id, record.parent):
            store.remove(record)


def _resource(net: Network, id: str) -> Resource:
    record = net.store.find(id)
    if not isinstance(record, Resource):
        raise LookupError(f"{id} is not a resource of these services")
    return record
