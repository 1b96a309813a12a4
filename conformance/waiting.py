"""Waiting for AWS, whose reads lag behind its writes."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from conformance.assumption import expect

# Instances and endpoints take minutes where a group takes seconds.
SLOW = 10


class Interrupted(Exception):
    """Someone asked the run to stop."""


@dataclass
class Waiter:
    patience: float  # The seconds that a read may lag.
    # A signal only sets this. Raising in mid-call could lose the id of something just created.
    interrupted: bool = False

    def pause(self) -> None:
        if self.interrupted:
            raise Interrupted
        time.sleep(self.patience / 60)

    def settle(self) -> None:
        """Before a read that is to show no change, which a lagging read would show too."""
        for _ in range(5):
            self.pause()

    def until(
        self, what: str, read: Callable[[], object], expected: object, *, slow: bool = False
    ) -> None:
        deadline = time.monotonic() + self.patience * (SLOW if slow else 1)
        while (got := read()) != expected and time.monotonic() < deadline:
            self.pause()
        expect(what, got, expected)
