"""The sandbox's time: the real one, or one that moves only when told to."""

import threading
import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch."""

    def monotonic(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class RealClock:
    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class ManualClock:
    """Starts at the real time, so that signatures and timestamps look plausible."""

    def __init__(self) -> None:
        # Whole seconds keep sums such as 900 * 1.0 exact.
        self._now = float(int(time.time()))
        self._jumped = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._now + self._jumped

    def monotonic(self) -> float:
        return self._now

    def jump(self, seconds: float) -> None:
        """Sets the clock ahead, or back, while no time passes."""
        self._jumped += seconds

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._now += max(seconds, 0)

    def sleep(self, seconds: float) -> None:
        self.advance(seconds)
