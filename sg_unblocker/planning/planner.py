"""The one planner behind `plan`, `delete`, `audit`, `check-plan` and the daemon."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice

from sg_unblocker.model import phrases
from sg_unblocker.model.index import index
from sg_unblocker.model.plan import GroupPlan, Plan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Request
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.planning import clearing
from sg_unblocker.planning.effect import effect_of, not_approved
from sg_unblocker.planning.flow_ends import Watchlist
from sg_unblocker.planning.forward import forward_steps
from sg_unblocker.planning.intent import Intent, Terms
from sg_unblocker.planning.moving import as_this_move_sees_it, losses_of_a_rename
from sg_unblocker.planning.ordering import group_names
from sg_unblocker.planning.replacement import Replacements
from sg_unblocker.planning.substitution import Substitution
from sg_unblocker.planning.traffic import End, Traffic, live_ends
from sg_unblocker.planning.verdict import judge, protecting_rule, scan_refusal

# One protected resource is enough to refuse, and a wide range can reach thousands.
MOST_PROTECTED_NAMED = 20


class Planner:
    """Plans from one snapshot. An audit asks it once for each group."""

    def __init__(self, snapshot: Snapshot, terms: Terms) -> None:
        self.snapshot = snapshot
        self._terms = terms
        ends = live_ends(snapshot)
        self._members = index(ends, lambda end: end.groups)
        self._protected = Watchlist(snapshot, filter(self._protection, ends))
        unexplained = (end for end in ends if end.holder and end.holder.unexplained)
        self._unexplained = Watchlist(snapshot, unexplained)
        self._unread = [
            (scan, Watchlist(snapshot, (end for end in ends if enis & set(end.member.ids))))
            for scan in snapshot.failed
            if (enis := set(scan.enis))
        ]

    def plan(self, intents: Sequence[Intent], *, later: Sequence[Intent] = ()) -> Plan:
        """Plans what remains for groups that go together. `later` ones go in another pass."""
        moves = [intent for intent in intents if intent.request.move]
        seen = reduce(as_this_move_sees_it, moves, self.snapshot)
        return (Planner(seen, self._terms) if moves else self)._plan(intents, later)

    def _plan(self, intents: Sequence[Intent], later: Sequence[Intent]) -> Plan:
        snapshot = self.snapshot
        if candidates := clearing.judge_candidates(snapshot, intents, self._terms.config.policy):
            rest = [intent for intent in intents if intent.subject_id not in snapshot.candidates]
            planner = Planner(clearing.once_they_go(snapshot, candidates), self._terms)
            plan = planner.plan(rest, later=later)
            steps = (*clearing.candidate_steps(candidates), *plan.steps)
            return replace(plan, candidates=candidates, steps=steps)
        going = [intent for intent in intents if intent.subject_id in snapshot.groups]
        verdicts = {intent.subject_id: judge(snapshot, intent, self._terms) for intent in going}

        # Some refusals depend on which other groups go, so each one calls for another round.
        while True:
            going = [intent for intent in going if not verdicts[intent.subject_id].refusals]
            requests = self._going_in_the_end(going, later, verdicts)
            moving = {it.subject_id: it.replace_with for it in requests if it.replace_with}
            replacements = Replacements(snapshot, moving, (it.journal for it in (*intents, *later)))
            for intent in going:
                if intent.request.move and intent.request.move.copy_rules:
                    replacements.copy_rules(intent)
            also_going = {*verdicts, *(intent.subject_id for intent in later)}
            substitution = Substitution(snapshot, going, also_going, replacements)
            traffic = Traffic(
                snapshot, self._members, requests, replacements.temporary, replacements.added
            )
            for intent in going:
                verdict = verdicts[intent.subject_id]
                verdicts[intent.subject_id] = self._together(verdict, intent, substitution, traffic)
            if not any(verdicts[intent.subject_id].refusals for intent in going):
                break

        unexplained = {
            group_id: [
                end.holder for end in self._unexplained.cut_by(traffic, group_id) if end.holder
            ]
            for group_id in traffic.going.keys() & substitution.intents
        }
        for intent in going:
            verdict = verdicts[intent.subject_id]
            notes = (*verdict.notes, *self._passing_changes(intent, replacements))
            verdicts[intent.subject_id] = replace(verdict, notes=notes)
        steps = forward_steps(substitution, self._terms.store_id, unexplained, verdicts)
        return Plan(
            target=snapshot.target,
            groups=tuple(verdicts.values()),
            gone=tuple(it.subject_id for it in intents if it.subject_id not in verdicts),
            steps=steps,
            traffic=traffic.changes,
            checked=snapshot.checked,
            skipped=snapshot.skipped,
            failed=snapshot.failed,
            names=group_names(snapshot, steps),
        )

    def _going_in_the_end(
        self, going: Sequence[Intent], later: Sequence[Intent], verdicts: Mapping[str, GroupPlan]
    ) -> list[Request]:
        """Groups that move to a replacement were approved together, so one that waits counts."""
        requests = {intent.subject_id: intent.request for intent in going}
        refused = {it for it, v in verdicts.items() if not all(r.unknown for r in v.refusals)}
        waiting = index(later, lambda intent: [intent.batch])
        for batch, request in {i.batch: i.request for i in going if i.request.replace_with}.items():
            others = {group.id for group in self.snapshot.open_batches.get(batch, ())}
            others.update(intent.subject_id for intent in waiting.get(batch, ()))
            for group_id in sorted(others - refused - self._terms.restoring):
                requests.setdefault(group_id, replace(request, subject_id=group_id))
        return list(requests.values())

    def _together(
        self, verdict: GroupPlan, intent: Intent, substitution: Substitution, traffic: Traffic
    ) -> GroupPlan:
        """The verdict on one group, given all that go."""
        group_id = intent.subject_id
        effect = effect_of(self.snapshot, intent, traffic, substitution.replacements)
        protected = islice(self._protected.cut_by(traffic, group_id), MOST_PROTECTED_NAMED)
        refusals = [
            *substitution.over_quota(group_id, self._terms.config.policy.limits.rules_per_group),
            *filter(None, map(self._protection, protected)),
            *not_approved(self.snapshot, intent, effect),
            *losses_of_a_rename(self.snapshot, intent, traffic),
            *clearing.needing_placeholders(self.snapshot, intent.request, substitution.intents),
        ]
        if intent.request.replace_with in substitution.intents:
            other = self.snapshot.groups[intent.request.replace_with]
            refusals.append(refusal(Why.REPLACEMENT_GOES_TOO, f"group {other}"))
        if not intent.request.allow_unchecked:
            # Without its owner's tags, we cannot tell whether an ENI is protected.
            refusals += (
                scan_refusal(scan, waivable=True)
                for scan, enis in self._unread
                if any(enis.cut_by(traffic, group_id))
            )
        return replace(
            verdict,
            refusals=tuple(dict.fromkeys(refusals)),
            effect=effect,
            traffic=traffic.changes_by(group_id),
        )

    def _protection(self, end: End) -> Refusal | None:
        """Why a resource must not lose traffic, if it must not."""
        if rule := protecting_rule(self._terms.config.policy, end.holder, end.enis):
            return refusal(Why.PROTECTED_TRAFFIC, end.member.label, rule=rule)
        if end.holder and end.holder.deletion_protection:
            kind = "termination" if any(eni.instance_id for eni in end.enis) else "deletion"
            return refusal(Why.DELETION_PROTECTION, end.member.label, kind=kind)
        return None

    def _passing_changes(self, intent: Intent, replacements: Replacements) -> Iterator[str]:
        if not intent.request.replace_with:
            return
        for rule in replacements.between_moving_holders(intent):
            if rule.group_id in replacements.moving and not replacements.outlasts_the_move(rule):
                it = phrases.rule_in_group(rule, self.snapshot.names)
                if rule.peer in replacements.moving:
                    yield f"while holders move one at a time, {it} may drop traffic between them"
                else:
                    yield f"{it} applies to each holder until it moves, and is lost after that"
