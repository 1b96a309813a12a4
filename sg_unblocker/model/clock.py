"""Time, as seconds since the epoch, and how people read it."""

import time
from datetime import UTC, datetime
from typing import Protocol

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0

# AWS accepts no call from a clock that is further off than this.
CLOCK_SKEW = 5 * MINUTE


class Clock(Protocol):
    def now(self) -> float: ...

    def monotonic(self) -> float:
        """For measuring how long something takes. Setting the clock does not move it."""

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def duration(seconds: float) -> str:
    """Writes 5400 as "1h30m", the way the policy file takes it."""
    minutes, secs = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = zip((days, hours, minutes, secs), "dhms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
