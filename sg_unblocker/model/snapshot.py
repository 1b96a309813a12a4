"""What one inspection read in one account and region, indexed for the planner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sg_unblocker.model.holder import FailedScan, Holder, Latent
from sg_unblocker.model.index import index
from sg_unblocker.model.network import Association, Eni, Group, PeerKind, Reach, Rule, Target
from sg_unblocker.model.request import Subject
from sg_unblocker.model.tags import marks
from sg_unblocker.model.vpc import Candidate, Vpc


@dataclass(frozen=True)
class Snapshot:
    target: Target
    taken_at: float
    groups: Mapping[str, Group]  # Every group of the region.
    inspected: frozenset[str] = frozenset()  # The groups whose holders were asked for.
    # Those of the inspected groups, and of the groups at the other end of their traffic.
    enis: Mapping[str, Eni] = field(default_factory=dict)
    holders: tuple[Holder, ...] = ()
    associations: tuple[Association, ...] = ()
    latent: tuple[Latent, ...] = ()
    checked: tuple[str, ...] = ()  # The sources of latent references that were read.
    skipped: tuple[str, ...] = ()  # Those that the policy leaves out.
    failed: tuple[FailedScan, ...] = ()
    # Holders that a job has edited, read again by key. None: the resource is gone.
    edited: Mapping[str, Holder | None] = field(default_factory=dict)
    reach: Reach = field(default_factory=Reach)
    prefix_list_sizes: Mapping[str, int] = field(default_factory=dict)
    # These two are read only for requests that clear a subnet or a VPC.
    candidates: Mapping[str, Candidate] = field(default_factory=dict)
    vpcs: Mapping[str, Vpc] = field(default_factory=dict)

    def has(self, subject_id: str) -> bool:
        return subject_id in self.groups or subject_id in self.candidates

    def subject(self, subject_id: str) -> Subject:
        return self.groups.get(subject_id) or self.candidates[subject_id].holder

    def group_named(self, vpc_id: str, name: str) -> Group | None:
        """AWS keeps names unique in a VPC, whatever their case."""
        return self._by_name.get((vpc_id, name.lower()))

    def holders_of(self, group_id: str) -> list[Holder]:
        return self._holders.get(group_id, [])

    def enis_of(self, group_id: str) -> list[Eni]:
        return self._enis.get(group_id, [])

    def rules_naming(self, group_id: str) -> list[Rule]:
        """The rules of other groups that name this one."""
        return self._rules.get(group_id, [])

    def associations_of(self, group_id: str) -> list[Association]:
        return self._associations.get(group_id, [])

    def latent_of(self, group_id: str) -> list[Latent]:
        return self._latent.get(group_id, [])

    @cached_property
    def names(self) -> dict[str, str]:
        return {group.id: str(group) for group in self.groups.values()}

    @cached_property
    def open_batches(self) -> dict[str, list[Group]]:
        """The groups that any store has an open job on, by batch."""
        return index(self.groups.values(), lambda group: marks(group.tags).values())

    @cached_property
    def holders_by_eni(self) -> dict[str, list[Holder]]:
        """Lambda functions share their ENIs."""
        return index(self.holders, lambda holder: holder.enis)

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Group]:
        return {(group.vpc_id, group.name.lower()): group for group in self.groups.values()}

    @cached_property
    def _holders(self) -> dict[str, list[Holder]]:
        def held(holder: Holder) -> set[str]:
            enis = (self.enis[eni] for eni in holder.enis if eni in self.enis)
            return set(holder.groups).union(*(eni.groups for eni in enis))

        return index(self.holders, held)

    @cached_property
    def _enis(self) -> dict[str, list[Eni]]:
        return index(self.enis.values(), lambda eni: eni.groups)

    @cached_property
    def _rules(self) -> dict[str, list[Rule]]:
        rules = (
            rule
            for group in self.groups.values()
            for rule in group.rules
            if rule.peer_kind is PeerKind.GROUP and rule.peer not in ("", group.id)
        )
        return index(rules, lambda rule: [rule.peer])

    @cached_property
    def _associations(self) -> dict[str, list[Association]]:
        return index(self.associations, lambda association: [association.group_id])

    @cached_property
    def _latent(self) -> dict[str, list[Latent]]:
        return index(self.latent, lambda latent: [latent.group_id])
