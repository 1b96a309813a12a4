"""The one planner behind `plan`, `delete`, `audit`, `check-plan` and the daemon."""

from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sg_unblocker.model import phrases
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Mode, Refusal
from sg_unblocker.model.network import Rule
from sg_unblocker.model.plan import Plan, TrafficChange
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import CreateGroup, Step
from sg_unblocker.planning.forward import forward_steps
from sg_unblocker.planning.intent import Intent, Terms, to_edit
from sg_unblocker.planning.substitution import Substitution
from sg_unblocker.planning.traffic import traffic_changes
from sg_unblocker.planning.verdict import judge, protected_from_deletion


def plan(
    snapshot: Snapshot, intents: Sequence[Intent], terms: Terms, *, paused: Collection[str] = ()
) -> Plan:
    """Plans what remains for groups that are doomed together. `paused` ones go too, but later."""
    going = [intent for intent in intents if intent.group_id in snapshot.groups]
    verdicts = {intent.group_id: judge(snapshot, intent, terms) for intent in going}

    # Some refusals depend on which other groups go, so each one calls for another look.
    while True:
        going = [intent for intent in going if not verdicts[intent.group_id].refusals]
        substitution = Substitution(snapshot, going, {*verdicts, *paused})
        traffic = traffic_changes(snapshot, (intent.request for intent in going))
        gains = _rules_behind_gains(substitution)
        objections = [
            *substitution.over_quota(terms.config.policy.limits.rules_per_group),
            *_unsafe_replacements(substitution, traffic, gains),
        ]
        if not objections:
            break
        for group_id, pairs in index(objections, lambda pair: [pair[0]]).items():
            refusals = tuple(dict.fromkeys(refusal for _, refusal in pairs))
            verdicts[group_id] = replace(verdicts[group_id], refusals=refusals)

    for intent in going:
        if rules := gains.get(intent.request.replace_with):
            verdict = verdicts[intent.group_id]
            verdicts[intent.group_id] = replace(verdict, consent=verdict.consent.union(rules))
    steps = forward_steps(substitution, terms.store_id)
    return Plan(
        target=snapshot.target,
        groups=tuple(verdicts.values()),
        gone=tuple(intent.group_id for intent in intents if intent.group_id not in verdicts),
        steps=steps,
        traffic=traffic,
        checked=snapshot.checked,
        failed=snapshot.failed,
        names=names_with_unborn(snapshot, steps),
    )


def names_with_unborn(snapshot: Snapshot, steps: Sequence[Step]) -> phrases.Names:
    def name(step: CreateGroup) -> str:
        if step.role == "mirror":
            return f"the mirror of {step.groups[0]}"
        return "the empty placeholder" if step.role == "empty" else f"the new {step.name}"

    unborn = {step.ref: name(step) for step in steps if isinstance(step, CreateGroup)}
    return ChainMap(unborn, snapshot.names)


def _rules_behind_gains(substitution: Substitution) -> dict[str, dict[str, Rule]]:
    """For each replacement, its own rules and those that name it: what a person confirms."""
    snapshot = substitution.snapshot
    added = index((step.rule for step in substitution.additions), lambda rule: [rule.peer])
    gains = {}
    for other in {intent.request.replace_with for intent in substitution.doomed.values()} - {""}:
        rules = (
            *snapshot.groups[other].rules,
            *snapshot.rules_naming(other),
            *added.get(other, ()),
        )
        gains[other] = {rule.key: rule for rule in rules}
    return gains


def _unsafe_replacements(
    substitution: Substitution, traffic: Sequence[TrafficChange], gains: dict[str, dict[str, Rule]]
) -> Iterator[tuple[str, Refusal]]:
    snapshot = substitution.snapshot
    losers = {member.id for change in traffic if change.lost for member in change.members}
    for group_id, intent in substitution.doomed.items():
        if intent.request.mode is not Mode.REPLACE:
            continue
        other = intent.request.replace_with
        if other in substitution.doomed:
            yield group_id, Refusal(f"group {other}", "it is to be deleted too", "name another")
        for holder in to_edit(snapshot, group_id):
            if holder.deletion_protection and holder.id in losers:
                yield group_id, protected_from_deletion(holder)
        for key, rule in gains[other].items():
            if intent.unforeseen(key):
                it = f"the rule {phrases.rule_in_group(rule, snapshot.names)}"
                yield group_id, Refusal(it, "it opens access that nobody confirmed", "plan again")
