"""Rules of one group that can share a call. EC2 limits calls, however many rules each has."""

import threading
from collections.abc import Hashable, Iterable, Sequence

from sg_unblocker.model.steps import Authorize, Revoke, Step

# Each rule is journalled between the re-read and the write, which must stay close together.
MAX_RULES = 20

Bundle = list[int]  # The numbers of its steps.


class OneByOne(Exception):
    """A bundle did not go through. Each of its steps is to be tried alone."""


class Bundler:
    """Steps never wait for company: they only join a bundle that is still waiting for a thread."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._open: dict[Hashable, Bundle] = {}
        self._lock = threading.Lock()

    def add(self, ready: Iterable[int]) -> list[Bundle]:
        """Returns the bundles that are new."""
        new = []
        with self._lock:
            for number in ready:
                key = self._key(number)
                if key not in self._open or len(self._open[key]) == MAX_RULES:
                    self._open[key] = []
                    new.append(self._open[key])
                self._open[key].append(number)
        return new

    def close(self, bundle: Bundle) -> list[Step]:
        """Its steps, which no other joins from now on."""
        with self._lock:
            key = self._key(bundle[0])
            if self._open.get(key) is bundle:
                del self._open[key]
        return [self._steps[number] for number in bundle]

    def _key(self, number: int) -> Hashable:
        match step := self._steps[number]:
            case Authorize(rule=rule):
                # A call's tags go on all of its rules.
                return step.phase, rule.group_id, rule.egress, frozenset(rule.tags.items())
            case Revoke(rule=rule):
                return step.phase, rule.group_id, rule.egress
        return number
