"""The jobs that clear a subnet or a VPC: when they are refused, and what they do.

A dead ENI or endpoint is the subject of a job of its own, which has one step. The groups that it
carries are planned as if it were already being deleted, so their jobs wait for it to go.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from sg_unblocker.config.policy import Policy
from sg_unblocker.model.holder import HolderState
from sg_unblocker.model.network import Group
from sg_unblocker.model.plan import CandidatePlan
from sg_unblocker.model.refusal import Refusal, Why, refusal
from sg_unblocker.model.request import Request, Trigger
from sg_unblocker.model.snapshot import Snapshot
from sg_unblocker.model.steps import DeleteEndpoint, DeleteEni, Phase, Step
from sg_unblocker.planning.intent import Intent, to_edit
from sg_unblocker.planning.service_groups import managing_service


def judge_candidates(
    snapshot: Snapshot, intents: Iterable[Intent], policy: Policy
) -> tuple[CandidatePlan, ...]:
    return tuple(
        CandidatePlan(
            intent.request,
            snapshot.candidates[intent.subject_id].holder,
            tuple(_candidate_refusals(snapshot, intent.request, policy)),
        )
        for intent in intents
        if intent.subject_id in snapshot.candidates
    )


def _candidate_refusals(snapshot: Snapshot, request: Request, policy: Policy) -> Iterator[Refusal]:
    candidate = snapshot.candidates[request.subject_id]
    holder = candidate.holder
    if unread := [scan for scan in snapshot.failed if holder.id in scan.groups]:
        yield from (
            refusal(Why.SCAN_FAILED, it.source, error=it.error, source=it.source) for it in unread
        )
        return
    if holder.state is HolderState.FIXED:
        yield refusal(Why.NOT_DEAD, holder, reason=holder.reason)
    elif holder.state is not HolderState.LEFTOVER and not request.detached_enis:
        yield refusal(Why.ONLY_DETACHED, holder)
    if policy.leftover_enis == "keep" and holder.id.startswith("eni-"):
        yield refusal(Why.KEEPS_LEFTOVERS, holder)
    if rule := policy.protect.covers(holder.vpc_id, holder.tags):
        yield refusal(Why.PROTECTED, holder, rule=rule)
    yield from _protected_places(snapshot, holder.vpc_id, candidate.subnet_ids, policy)

    # A service does not put the user's tags on its ENIs, so those of their surroundings count.
    vpc = snapshot.vpcs.get(holder.vpc_id)
    around = [snapshot.groups[it].tags for it in holder.groups if it in snapshot.groups]
    around += (vpc.tags, *(vpc.subnets.get(it, {}) for it in candidate.subnet_ids)) if vpc else ()
    rules = [policy.include.leaves_out(holder.vpc_id, tags) for tags in (holder.tags, *around)]
    if all(rules):
        yield refusal(Why.OUT_OF_SCOPE, holder, rule=rules[0])


def _protected_places(
    snapshot: Snapshot, vpc_id: str, subnet_ids: Collection[str], policy: Policy
) -> Iterator[Refusal]:
    if not (vpc := snapshot.vpcs.get(vpc_id)):
        yield refusal(Why.SCAN_FAILED, vpc_id, error="it is not listed", source="vpc")
        return
    for id, tags in ((vpc.id, vpc.tags), *((it, vpc.subnets.get(it, {})) for it in subnet_ids)):
        if rule := policy.protect.covers("", tags):
            yield refusal(Why.PROTECTED, id, rule=rule)


def candidate_steps(verdicts: Iterable[CandidatePlan]) -> Iterator[Step]:
    for holder in (verdict.subject for verdict in verdicts if not verdict.refusals):
        step = DeleteEndpoint if holder.id.startswith("vpce-") else DeleteEni
        yield step(phase=Phase.DELETE_ENI, subjects=(holder.id,), holder=holder)


def once_they_go(snapshot: Snapshot, verdicts: Sequence[CandidatePlan]) -> Snapshot:
    going = {
        it.subject.id: replace(
            it.subject, state=HolderState.LEAVING, live=False, reason="it is deleted first"
        )
        for it in verdicts
        if not it.refusals
    }
    staying = (holder for holder in snapshot.holders if holder.id not in going)
    return replace(snapshot, holders=(*staying, *going.values()), candidates={})


def group_refusals(
    snapshot: Snapshot, group: Group, request: Request, policy: Policy
) -> Iterator[Refusal]:
    """On top of all that any group is refused for."""
    if not request.clears:
        return
    yield from _protected_places(snapshot, group.vpc_id, (), policy)
    # Until its subnets have gone, a VPC may be one that someone tried to delete by mistake.
    vpc, asked_for = snapshot.vpcs.get(group.vpc_id), request.trigger is Trigger.CLI
    if vpc and vpc.subnets and not asked_for and managing_service(group) != "GuardDuty":
        yield refusal(Why.HAS_SUBNETS, vpc.id)


def needing_placeholders(
    snapshot: Snapshot, request: Request, going: Collection[str]
) -> Iterator[Refusal]:
    """A placeholder would block the VPC in the group's place."""
    for holder in to_edit(snapshot, request.subject_id) if request.clears else ():
        if all(group in going for group in holder.groups):
            yield refusal(Why.ONLY_DETACHED, holder)


def unusable(snapshot: Snapshot, group: Group) -> bool:
    """Nothing can be launched with it, since its VPC has no subnets and no other VPC shares it."""
    vpc = snapshot.vpcs.get(group.vpc_id)
    return bool(vpc and not vpc.subnets and not snapshot.associations_of(group.id))
