"""Chooses, from all that blocks a subnet or a VPC, what to ask the engine to delete.

The engine judges each request afresh. This keeps it from being asked for what is plainly alive.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sg_unblocker.engine.admission import Asked
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.network import Group
from sg_unblocker.model.request import Mode, Request, Subject, Trigger
from sg_unblocker.model.vpc import Blocker, Survey
from sg_unblocker.planning.service_groups import managing_service


def to_remove(survey: Survey, terms: Request, exclude: Collection[str] = ()) -> list[Asked]:
    """`terms` says who asks, and with which options."""
    terms = replace(terms, clears=survey.id, mode=Mode.CUT, replace_with="", touch_live=False)
    dead = [it.holder for it in survey.candidates if _may_go(it.holder, survey, terms)]
    subjects: list[Subject] = [*dead, *_groups(survey, terms, {holder.id for holder in dead})]
    return [(replace(terms, subject_id=it.id), it) for it in subjects if it.id not in exclude]


def _may_go(holder: Holder, survey: Survey, terms: Request) -> bool:
    # The daemon touches only the ENIs of a subnet whose own delete has failed.
    if terms.trigger is Trigger.STALL and (survey.whole_vpc or holder.id.startswith("vpce-")):
        return False
    detached = terms.detached_enis and holder.state is HolderState.READY
    return detached or holder.state is HolderState.LEFTOVER


def _groups(survey: Survey, terms: Request, dead: Collection[str]) -> list[Group]:
    # An endpoint holds its groups also when it has no subnets, and so no ENI that would show it.
    staying = (it for it in survey.endpoints if it.id not in dead and not (it.going or it.enis))
    held = {group for endpoint in staying for group in endpoint.groups}
    free = [group for group in survey.groups if group.id not in held]
    if survey.whole_vpc and (terms.trigger is Trigger.CLI or not survey.vpc.subnets):
        return free
    freed = {group for it in survey.endpoints if it.id in dead for group in it.groups}
    return [it for it in free if it.id in freed and managing_service(it) == "GuardDuty"]


def besides(survey: Survey, subject_ids: Collection[str]) -> list[Blocker]:
    """The blockers that remain once these have gone."""
    return [blocker for blocker in survey.blockers if blocker.id not in subject_ids]


def freed_by_waiting(survey: Survey, blockers: Iterable[Blocker]) -> set[str]:
    """What may turn out to be dead once the blockers that are going have gone.

    A service may leave its ENIs behind. And GuardDuty's endpoint is dead as soon as it is alone.
    """
    with_enis = [blocker for blocker in blockers if blocker.enis]
    ids = {eni for blocker in with_enis if blocker.going for eni in blocker.enis}
    guardduty = [it for it in survey.endpoints if it.made_by_guardduty]
    own = {endpoint.id for endpoint in guardduty}
    if ids and all(blocker.going or blocker.id in own for blocker in with_enis):
        ids |= own.union(*(endpoint.groups for endpoint in guardduty))
    return ids
