"""What takes the place of each group that goes, and the rules that this needs.

A stand-in is allowed wherever its group is before any holder moves, so that no flow is lost on the
way. If `db` admits `app`, then `db` first gets a twin of that rule, which admits the stand-in.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sg_unblocker.model import tags
from sg_unblocker.model.index import index
from sg_unblocker.model.network import PeerKind, Rule
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Mode
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, CreateGroup, Phase, Verify
from sg_unblocker.planning.intent import Intent, has_members, names_nobody, to_edit
from sg_unblocker.planning.moving import creation
from sg_unblocker.planning.replacement import Replacements


class Substitution:
    def __init__(
        self,
        snapshot: Snapshot,
        intents: Sequence[Intent],
        also_going: Collection[str],
        replacements: Replacements,
    ) -> None:
        self.snapshot = snapshot
        self.replacements = replacements
        self.intents = {intent.subject_id: intent for intent in intents}
        self.stand_ins: dict[str, str] = {}
        self.creations: dict[str, CreateGroup] = {}
        self.verifications: list[Verify] = []
        # Those that go with these, whether or not they take any step in this pass.
        marked = (snapshot.open_batches.get(batch, ()) for batch in {i.batch for i in intents})
        self._going = {*also_going, *(group.id for groups in marked for group in groups)}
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
        keeps = self.intents[group_id].request.mode is Mode.KEEP
        return keeps and bool(to_edit(self.snapshot, group_id))

    def _choose_stand_in(self, intent: Intent) -> None:
        group = self.snapshot.groups[intent.subject_id]
        if intent.request.mode is Mode.REPLACE:
            self.stand_ins[group.id] = intent.request.replace_with
            self._fill_target(intent)
        elif mirror := intent.journal.created("mirror"):
            self.stand_ins[group.id] = mirror
        elif self.attaches_mirror(group.id):
            step = CreateGroup(
                phase=Phase.CREATE,
                subjects=(group.id,),
                role="mirror",
                name=f"{tags.PLACEHOLDER_NAME}mirror-{group.id}-{intent.batch}",
                description=f"Mirrors {group.id}. Removed by sg-unblocker once unused.",
                vpc_id=group.vpc_id,
                tags={tags.PLACEHOLDER: "mirror", tags.BATCH: intent.batch},
                max_rules=group.max_rules,
            )
            self.creations[step.ref] = step
            self.stand_ins[group.id] = step.ref

    def _fill_target(self, intent: Intent) -> None:
        """For a move, whose target may be a new group, or get the rules that it lacks."""
        target = intent.request.replace_with
        copies = self.replacements.copies.get(target, [])
        self._additions |= {step.rule.key: step for step in copies}
        if step := creation(self.snapshot, intent):
            self.creations[step.ref] = step
            temporary = self.replacements.temporary_twins(intent)
            self.verifications.append(
                Verify(
                    phase=Phase.VERIFY,
                    subjects=step.subjects,
                    group_id=target,
                    required=tuple(copy.rule for copy in copies),
                    tolerated=tuple(twin.rule for twin in temporary),
                )
            )

    def _add_twins(self, group_id: str) -> None:
        """Beside each rule that names the group, one that names its stand-in."""
        rules = self.snapshot.rules_naming(group_id)
        if self.intents[group_id].request.mode is Mode.KEEP:
            rules = rules + [r for r in self.snapshot.groups[group_id].rules if r.peer == group_id]
        else:
            # A twin in a group that goes too would let the replacement's members reach that group's
            # holders until they move, and no plan shows that.
            rules = [rule for rule in rules if rule.group_id not in self._going]
            for step in self.replacements.temporary_twins(self.intents[group_id]):
                self._add_step(step)
        for rule in rules:
            if not rule.stale and rule.key not in self.replacements.temporary:
                self._add(rule.naming(self.stand_ins[group_id]), group_id)

    def _fill_mirror(self, group_id: str, twins: list[Rule]) -> None:
        mirror = self.stand_ins[group_id]
        replaced = {stand_in: old for old, stand_in in self.stand_ins.items()}
        # The peer's job revokes a rule and our copy one after the other, so a read may show only
        # the copy. That is no reason to distrust the mirror.
        copies = (step.rule for step, _ in self.intents[group_id].journal.forward(Authorize))
        tolerated = [
            rule
            for rule in copies
            if rule.peer_kind is PeerKind.GROUP and self._being_deleted(rule.peer)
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
            self._add(rule, group_id, *([peer] if peer in self.intents else []))
        self.verifications.append(
            Verify(
                phase=Phase.VERIFY,
                subjects=(group_id,),
                group_id=mirror,
                required=tuple(required),
                tolerated=tuple(tolerated),
            )
        )

    def _being_deleted(self, peer: str) -> bool:
        """Whether some job may be revoking the rules that name this group."""
        group = self.snapshot.groups.get(peer)
        return not group or group.is_placeholder or bool(tags.marks(group.tags))

    def _admits_nobody(self, rule: Rule) -> bool:
        if rule.peer in self.intents:
            return not has_members(self.snapshot, rule.peer)
        return names_nobody(self.snapshot, rule)

    def _add(self, rule: Rule, *subjects: str) -> None:
        self._add_step(Authorize(phase=Phase.ALLOW, subjects=subjects, rule=rule))

    def _add_step(self, step: Authorize) -> None:
        rule = step.rule
        if rule.group_id not in self._existing:
            self._existing[rule.group_id] = {r.key for r in self._rules_of(rule.group_id)}
        if rule.key in self._existing[rule.group_id]:
            return
        earlier = self._additions[rule.key].subjects if rule.key in self._additions else ()
        subjects = tuple(dict.fromkeys(earlier + step.subjects))
        # The twins of a move take the place of their rules for good.
        lasting = self.intents[subjects[0]].request.move and not step.temporary
        rule = rule if lasting else replace(rule, tags={})
        self._additions[rule.key] = replace(step, subjects=subjects, rule=rule)

    def _rules_of(self, group_id: str) -> tuple[Rule, ...]:
        group = self.snapshot.groups.get(group_id)
        return group.rules if group else ()

    def over_quota(self, group_id: str, account_quota: int) -> Iterator[Refusal]:
        """Where a group's substitution would, at its peak, put too many rules in some group."""
        for step in self._additions_by_subject.get(group_id, ()):
            owner = step.rule.group_id
            most = max(self._peaks[owner][slot] for slot in _slots(step.rule))
            own_quota = self._own_quota(owner)
            if most > (own_quota or account_quota):
                yield refusal(
                    Why.RULE_QUOTA,
                    f"group {self.snapshot.names[owner]}"
                    if owner in self.snapshot.names
                    else "the new group",
                    needed=most,
                    direction="outbound" if step.rule.egress else "inbound",
                    quota=own_quota or account_quota,
                    setting="its MaxRules" if own_quota else "policy.limits.rules_per_group",
                )

    @cached_property
    def _additions_by_subject(self) -> dict[str, list[Authorize]]:
        return index(self.additions, lambda step: step.subjects)

    @cached_property
    def _peaks(self) -> dict[str, Counter[tuple[bool, int]]]:
        added = index((step.rule for step in self.additions), lambda rule: [rule.group_id])
        return {it: self._count([*self._rules_of(it), *rules]) for it, rules in added.items()}

    def _own_quota(self, group_id: str) -> int | None:
        owner = self.snapshot.groups.get(group_id) or self.creations.get(group_id)
        return owner.max_rules if owner else None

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
