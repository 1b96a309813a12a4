"""Reads a region back without an API call, so that a check leaves no trace in the call log."""

from sg_unblocker.sandbox.ec2 import instances
from sg_unblocker.sandbox.ec2.records import Eni, Group, Instance, Rule
from sg_unblocker.sandbox.functions.lifecycle import Function, Mapping
from sg_unblocker.sandbox.store import Member, Record
from sg_unblocker.sandbox.world import Region, World


class View:
    """The reading half of a `Network`."""

    store: Region
    world: World
    vpc_id: str

    def exists(self, id: str) -> bool:
        """A terminated instance still does, as in DescribeInstances."""
        with self.world.locked():
            return self.store.find(id) is not None

    def groups(self) -> dict[str, str]:
        """The id of each of this VPC's groups, by name."""
        with self.world.locked():
            return {group.name: group.id for group in self.store[Group].linked(self.vpc_id)}

    def groups_of(self, id: str) -> set[str]:
        """As the resource's own service reports them; for an instance, its primary ENI's."""
        with self.world.locked():
            return set(self._member(id).groups)

    def enis_of(self, id: str) -> list[str]:
        """The ENIs of an instance (primary first) or other resource, or those carrying a group."""
        with self.world.locked():
            record = self.store.find(id)
            if isinstance(record, Function | Mapping):
                slots = record.slots()
                shared = (eni for eni in self.store[Eni] if eni.type == "lambda" and eni.in_use)
                return [eni.id for eni in shared if (eni.subnet_id, eni.groups) in slots]
            return [eni.id for eni in instances.enis(self.store, id)]

    def rules_of(self, group: str) -> list[Rule]:
        with self.world.locked():
            return self.store[Rule].linked(self._record(group).id)

    def tags_of(self, id: str) -> dict[str, str]:
        with self.world.locked():
            return dict(self._record(id).tags)

    def _record(self, id: str) -> Record:
        record = self.store.find(id)
        if record is None:
            raise LookupError(f"{id} does not exist")
        return record

    def _member(self, id: str) -> Member:
        record = self._record(id)
        if isinstance(record, Instance):
            return instances.enis(self.store, id)[0]
        if not isinstance(record, Member):
            raise LookupError(f"{id} has no groups")
        return record
