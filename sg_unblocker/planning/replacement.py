"""Traffic between holders while they move to a replacement, one at a time.

Say that `old` and `new` each admit their own members. Halfway, one instance is in `old` and
another in `new`, and neither rule lets them talk. So for that time each group admits the other.
These temporary twins allow only what the replacement will allow once every holder is in it.
"""

from collections.abc import Iterable, Iterator, Mapping

from sg_unblocker.model.journal import EntryStatus, Journal
from sg_unblocker.model.network import Rule
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import Authorize, Phase, Revoke
from sg_unblocker.planning.intent import Intent, names_nobody, to_edit
from sg_unblocker.planning.matching import spans_ports


class Replacements:
    def __init__(
        self, snapshot: Snapshot, moving: Mapping[str, str], journals: Iterable[Journal]
    ) -> None:
        """`moving` has the replacement of each group, also of those that wait in this pass."""
        self._snapshot = snapshot
        self.moving = moving
        added = (step for journal in journals for step, _ in journal.forward(Authorize))
        self.temporary = frozenset(step.rule.key for step in added if step.temporary)
        self.copies: dict[str, list[Authorize]] = {}  # By the replacement that gets them.

    def copy_rules(self, intent: Intent) -> None:
        """Plans to give the replacement those of the group's rules that it lacks."""
        group_id, new = intent.subject_id, intent.request.replace_with
        has = {rule.key for rule in self._lasting_rules(new)}
        # A copy that has gone again was revoked by someone, so it is not made twice.
        now, made = self._snapshot.taken_at, intent.journal.forward(Authorize)
        has.update(
            s.rule.key for s, e in made if e.status is EntryStatus.DONE and not e.is_recent(now)
        )
        copies = {}
        for rule in self._lasting_rules(group_id):
            copy = rule.moved_to(new).naming(new if rule.peer == group_id else rule.peer)
            if copy.key not in has and not names_nobody(self._snapshot, rule):
                copies[copy.key] = Authorize(
                    phase=Phase.ALLOW, subjects=(group_id,), rule=copy, copy_of=rule
                )
        self.copies[new] = list(copies.values())

    @property
    def added(self) -> dict[str, list[Rule]]:
        return {new: [step.rule for step in steps] for new, steps in self.copies.items()}

    def temporary_twins(self, intent: Intent) -> Iterator[Authorize]:
        """Those that must be there before this group's holders move."""
        group_id, new = intent.subject_id, intent.request.replace_with
        if intent.journal.forward(Revoke):
            return
        for rule in (*self._lasting_rules(group_id), *self._snapshot.rules_naming(group_id)):
            ends = (rule.group_id, rule.peer)
            if rule.peer != new and self.outlasts_the_move(rule) and all(map(self._in_use, ends)):
                twins = [rule.naming(new)] if rule.peer == group_id else []
                twins += [rule.moved_to(new)] if rule.group_id == group_id else []
                for twin in twins:
                    yield Authorize(
                        phase=Phase.ALLOW,
                        subjects=(group_id,),
                        rule=twin,
                        copy_of=rule,
                        temporary=True,
                    )

    def outlasts_the_move(self, rule: Rule) -> bool:
        """Whether both of its ends will be in a group that allows the same among its members."""
        new = self.moving.get(rule.group_id)
        if not new or self.moving.get(rule.peer, rule.peer) != new:
            return False
        inner = (
            it for it in self._rules_with_copies(new) if self.moving.get(it.peer, it.peer) == new
        )
        return any(it.egress == rule.egress and spans_ports(it, rule) for it in inner)

    def between_moving_holders(self, intent: Intent) -> Iterator[Rule]:
        """The rules whose traffic depends on which holders have moved so far.

        Neither the first state nor the last one shows what they then drop or allow.
        """
        new = intent.request.replace_with
        live = [holder for holder in to_edit(self._snapshot, intent.subject_id) if holder.live]
        for group_id in sorted({group for holder in live for group in (new, *holder.groups)}):
            for rule in self._rules_with_copies(group_id):
                if new in (rule.peer, self.moving.get(rule.peer)):
                    yield rule

    def _rules_with_copies(self, group_id: str) -> list[Rule]:
        return [*self._lasting_rules(group_id), *(it.rule for it in self.copies.get(group_id, ()))]

    def _lasting_rules(self, group_id: str) -> list[Rule]:
        group = self._snapshot.groups.get(group_id)
        return [rule for rule in group.rules if rule.key not in self.temporary] if group else []

    def _in_use(self, group_id: str) -> bool:
        live = any(holder.live for holder in self._snapshot.holders_of(group_id))
        return live or bool(self._snapshot.latent_of(group_id))
