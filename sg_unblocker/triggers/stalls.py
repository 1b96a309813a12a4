"""Decides when failed deletes are a stall, and how much consent that gives.

It gives little. Controllers and clean-up scripts try deletes that they expect to fail,
and Terraform deletes a live group to rename it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sg_unblocker.config.schema import StallTrigger
from sg_unblocker.model.index import index
from sg_unblocker.model.job import Attempt, Mode, Request, Trigger


@dataclass(frozen=True)
class Stall:
    request: Request
    ripe_at: float  # When it has lasted long enough.


def oldest_that_counts(trigger: StallTrigger, now: float) -> float:
    return now - 2 * trigger.max_age


def find_stalls(attempts: Iterable[Attempt], trigger: StallTrigger, now: float) -> list[Stall]:
    """The attempts are distinct events, as the store keeps them."""
    in_order = sorted(attempts, key=lambda attempt: attempt.at)
    stalls = []
    for of_group in index(in_order, lambda attempt: [attempt.group_id]).values():
        # Attempts that give no consent never add to those that do. They are only reported.
        consenting = [attempt for attempt in of_group if not _veto(attempt, trigger)]
        others = [attempt for attempt in of_group if _veto(attempt, trigger)]
        if stall := _stall(consenting, trigger, now) or _stall(others, trigger, now):
            stalls.append(stall)
    return stalls


def _stall(attempts: Sequence[Attempt], trigger: StallTrigger, now: float) -> Stall | None:
    streak: list[Attempt] = []
    for attempt in reversed(attempts):
        if (streak[-1].at if streak else now) - attempt.at > trigger.max_age:
            break
        streak.append(attempt)
    if not streak or len(streak) < trigger.min_attempts:
        return None
    newest = streak[0]
    request = Request(
        newest.group_id,
        Trigger.STALL,
        asked_by=f"{newest.principal} ({newest.caller})",
        mode=Mode.KEEP if trigger.live == "keep" else Mode.CUT,
        touch_live=trigger.live != "report",
        veto=_veto(newest, trigger),
    )
    return Stall(request, streak[-1].at + trigger.stalled_for)


def _veto(attempt: Attempt, trigger: StallTrigger) -> str:
    if attempt.caller not in trigger.callers:
        return "its failed deletes are no consent, since it is not in triggers.stalled.callers"
    if not trigger.allows(attempt.principal):
        return "its failed deletes are no consent, since it is not in triggers.stalled.principals"
    return ""
