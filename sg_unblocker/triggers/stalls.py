"""Decides when failed deletes are a stall, and how much consent that gives.

It gives little. Controllers and clean-up scripts try deletes that they expect to fail,
and Terraform deletes a live group to rename it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sg_unblocker.config.schema import StallTrigger
from sg_unblocker.model.clock import CLOCK_SKEW
from sg_unblocker.model.index import index
from sg_unblocker.model.request import Attempt, Mode, Request, Trigger


@dataclass(frozen=True)
class Stall:
    request: Request
    ripe_at: float  # When it has lasted long enough.


def oldest_that_counts(trigger: StallTrigger, now: float) -> float:
    return now - 2 * trigger.max_age


def find_stalls(attempts: Iterable[Attempt], trigger: StallTrigger, now: float) -> list[Stall]:
    """The attempts are distinct events, as the store keeps them."""
    # One that was stored while the clock was ahead would otherwise count until that time.
    past = (attempt for attempt in attempts if attempt.at <= now + CLOCK_SKEW)
    in_order = sorted(past, key=lambda attempt: attempt.at)
    stalls = []
    for of_group in index(in_order, lambda attempt: [attempt.subject_id]).values():
        # Attempts that give no consent never add to those that do. They are only reported.
        consenting = [attempt for attempt in of_group if not _unlisted_in(attempt, trigger)]
        others = [attempt for attempt in of_group if _unlisted_in(attempt, trigger)]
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
        newest.subject_id,
        Trigger.STALL,
        asked_by=f"{newest.principal} ({newest.caller})",
        mode=Mode.KEEP if trigger.live == "keep" else Mode.CUT,
        touch_live=trigger.live != "report",
        unlisted_in=_unlisted_in(newest, trigger),
    )
    return Stall(request, streak[-1].at + trigger.stalled_for)


def _unlisted_in(attempt: Attempt, trigger: StallTrigger) -> str:
    if attempt.caller not in trigger.callers:
        return "triggers.stalled.callers"
    if not trigger.allows(attempt.principal):
        return "triggers.stalled.principals"
    return ""
