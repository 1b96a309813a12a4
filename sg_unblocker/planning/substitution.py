"""What takes each doomed group's place, and the rules that this needs."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sg_unblocker.model import tags
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Mode, Refusal
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, CreateGroup, Phase, Verify
from sg_unblocker.planning.intent import Intent, has_members, to_edit


class Substitution:
    """Make before break: a stand-in is allowed wherever its group is, before anything moves."""

    def __init__(
        self, snapshot: Snapshot, intents: Sequence[Intent], companions: Collection[str]
    ) -> None:
        self.snapshot = snapshot
        self.doomed = {intent.group_id: intent for intent in intents}
        self.stand_ins: dict[str, str] = {}
        self.creations: list[CreateGroup] = []
        self.verifications: list[Verify] = []
        # Doomed with these, whether or not they take any step in this pass.
        marked = (snapshot.open_batches.get(batch, ()) for batch in {i.batch for i in intents})
        self._going = {*companions, *(group.id for groups in marked for group in groups)}
        self._additions: dict[str, Authorize] = {}
        self._existing: dict[str, set[str]] = {}

        for intent in intents:
            self._choose_stand_in(intent)
        for group_id in self.stand_ins:
            self._add_twins(group_id)
        twins = index(self.additions, lambda step: [step.rule.group_id])
        for group_id in filter(self.attaches_mirror, self.stand_ins):
            self._fill_mirror(group_id, [step.rule for step in twins.get(group_id, ())])

    @property
    def additions(self) -> list[Authorize]:
        return list(self._additions.values())

    def attaches_mirror(self, group_id: str) -> bool:
        keeps = self.doomed[group_id].request.mode is Mode.KEEP
        return keeps and bool(to_edit(self.snapshot, group_id))

    def _choose_stand_in(self, intent: Intent) -> None:
        group = self.snapshot.groups[intent.group_id]
        if intent.request.mode is Mode.REPLACE:
            self.stand_ins[group.id] = intent.request.replace_with
        elif mirror := intent.journal.created("mirror"):
            self.stand_ins[group.id] = mirror
        elif self.attaches_mirror(group.id):
            step = CreateGroup(
                phase=Phase.CREATE,
                groups=(group.id,),
                role="mirror",
                name=f"{tags.PLACEHOLDER_NAME}mirror-{group.id}-{intent.batch}",
                description=f"Mirrors {group.id}. Removed by sg-unblocker once unused.",
                vpc_id=group.vpc_id,
                tags={tags.PLACEHOLDER: "mirror", tags.BATCH: intent.batch},
            )
            self.creations.append(step)
            self.stand_ins[group.id] = step.ref

    def _add_twins(self, group_id: str) -> None:
        """Beside each rule that names the group, one that names its stand-in."""
        rules = self.snapshot.rules_naming(group_id)
        if self.doomed[group_id].request.mode is Mode.KEEP:
            rules = rules + [r for r in self.snapshot.groups[group_id].rules if r.peer == group_id]
        else:
            # In a doomed group, a twin would be a passing gain that no plan shows.
            rules = [rule for rule in rules if rule.group_id not in self._going]
        for rule in rules:
            self._add(rule.naming(self.stand_ins[group_id]), group_id)

    def _fill_mirror(self, group_id: str, twins: list[Rule]) -> None:
        mirror = self.stand_ins[group_id]
        replaced = {stand_in: doomed for doomed, stand_in in self.stand_ins.items()}
        # A copy may outlive its original for a moment, while the peer's job revokes the two.
        copies = (step.rule for step, _ in self.doomed[group_id].journal.forward(Authorize))
        tolerated = [
            rule for rule in copies if rule.peer_kind is PeerKind.GROUP and self._in_flux(rule.peer)
        ]
        required = []
        for source in (*self.snapshot.groups[group_id].rules, *twins):
            rule = source.moved_to(mirror)
            if rule.peer not in replaced and self._admits_nobody(rule):
                tolerated.append(rule)
                continue
            required.append(rule)
            # The peer's job must not move its members before this rule is there.
            peer = replaced.get(rule.peer, rule.peer)
            self._add(rule, group_id, *([peer] if peer in self.doomed else []))
        self.verifications.append(
            Verify(
                phase=Phase.VERIFY,
                groups=(group_id,),
                group_id=mirror,
                required=tuple(required),
                tolerated=tuple(tolerated),
            )
        )

    def _in_flux(self, peer: str) -> bool:
        """Whether some job may be revoking the rules that name this group."""
        group = self.snapshot.groups.get(peer)
        return not group or group.is_placeholder or bool(tags.marks(group.tags))

    def _admits_nobody(self, rule: Rule) -> bool:
        if rule.peer in self.doomed:
            return not has_members(self.snapshot, rule.peer)
        # A rule outlives its peer in a peered VPC, and AWS would refuse to copy it.
        ours = rule.peer_account == self.snapshot.target.account
        return ours and rule.peer not in self.snapshot.groups

    def _add(self, rule: Rule, *groups: str) -> None:
        if rule.group_id not in self._existing:
            self._existing[rule.group_id] = {r.key for r in self._rules_of(rule.group_id)}
        if rule.key in self._existing[rule.group_id]:
            return
        earlier = self._additions[rule.key].groups if rule.key in self._additions else ()
        self._additions[rule.key] = Authorize(
            phase=Phase.ALLOW,
            groups=tuple(dict.fromkeys(earlier + groups)),
            rule=replace(rule, tags={}),
        )

    def _rules_of(self, group_id: str) -> tuple[Rule, ...]:
        group = self.snapshot.groups.get(group_id)
        return group.rules if group else ()

    def over_quota(self, quota: int) -> Iterator[tuple[str, Refusal]]:
        """The groups whose substitution would, at its peak, put too many rules in some group."""
        for owner, added in index(self.additions, lambda step: [step.rule.group_id]).items():
            peak = self._count([*self._rules_of(owner), *(step.rule for step in added)])
            for step in added:
                most = max(peak[slot] for slot in _slots(step.rule))
                if most > quota:
                    refusal = Refusal(
                        f"group {self.snapshot.names.get(owner, 'the mirror')}",
                        f"it would need {most} {'outbound' if step.rule.egress else 'inbound'} "
                        f"rules during the swap, and the quota is {quota}",
                        "remove rules, or set policy.limits.rules_per_group to your real quota",
                    )
                    yield from ((group_id, refusal) for group_id in step.groups)

    def _count(self, rules: Sequence[Rule]) -> Counter[tuple[bool, int]]:
        counts: Counter[tuple[bool, int]] = Counter()
        for rule in rules:
            for slot in _slots(rule):
                counts[slot] += self.snapshot.prefix_list_sizes.get(rule.peer, 1)
        return counts


def _slots(rule: Rule) -> list[tuple[bool, int]]:
    """AWS counts each direction and IP version apart. A group as peer counts in both versions."""
    versions = {PeerKind.GROUP: (4, 6), PeerKind.CIDR6: (6,)}.get(rule.peer_kind, (4,))
    return [(rule.egress, version) for version in versions]
