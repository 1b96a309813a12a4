"""Everything that one sandbox knows: its regions, its settings and the changes still to come."""

import heapq
import itertools
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from sg_unblocker.sandbox.calls import Call, Json
from sg_unblocker.sandbox.clock import Clock
from sg_unblocker.sandbox.store import Store

T = TypeVar("T")

# Multiplying by an odd number scatters the ids, as AWS does, and gives the same ones in every run.
_SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835


@dataclass(slots=True)
class Delays:
    """How long AWS takes, in seconds. A change applies to whatever starts afterwards."""

    lambda_update: float = 5
    lambda_drain: float = 1200
    endpoint: float = 5
    association: float = 5
    termination: float = 5
    service: float = 60
    """Until the ENIs of a database, cache or the like follow a change."""
    cloudtrail: float = 0
    """Until LookupEvents shows a record."""


@dataclass(slots=True)
class Quotas:
    groups_per_eni: int = 5
    rules_per_group: int = 60
    groups_per_region: int = 2500


class Region(Store):
    """One account in one region."""

    def __init__(self, world: "World", account: str, name: str) -> None:
        super().__init__()
        self.world = world
        self.account = account
        self.name = name
        self.before_writes: list[int] = []
        """The version that each write by the program under test started from."""

    def arn(self, service: str, resource: str) -> str:
        return f"arn:aws:{service}:{self.name}:{self.account}:{resource}"


class World:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.delays = Delays()
        self.quotas = Quotas()
        self.page_size: int | None = None
        self.regions: dict[tuple[str, str], Region] = {}
        self.lock = threading.Condition(threading.RLock())
        self._serial = itertools.count(1)
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._moment: float | None = None
        self._parts: dict[Callable[[], Any], Any] = {}

    def region(self, account: str, name: str) -> Region:
        if (account, name) not in self.regions:
            self.regions[account, name] = Region(self, account, name)
        return self.regions[account, name]

    def part(self, kind: Callable[[], T]) -> T:
        """This world's one instance of `kind`: for state that belongs to no region."""
        if kind not in self._parts:
            self._parts.setdefault(kind, kind())
        return cast(T, self._parts[kind])

    def new_id(self, prefix: str) -> str:
        return f"{prefix}-0{next(self._serial) * _SCATTER % 2**64:016x}"

    def new_uuid(self) -> str:
        return str(uuid.UUID(int=next(self._serial) * _SCATTER % 2**128, version=4))

    def now(self) -> float:
        """The clock; inside a delayed change, the moment it fell due, so that delays add up."""
        return self.clock.now() if self._moment is None else self._moment

    def later(self, seconds: float, change: Callable[[], object]) -> None:
        """Make a change once that long has passed. It must look its records up afresh."""
        heapq.heappush(self._agenda, (self.now() + seconds, next(self._serial), change))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Sole access to a world in which every change that is due has happened."""
        with self.lock:
            self.catch_up()
            yield

    def catch_up(self) -> None:
        now = self.now()
        while self._agenda and self._agenda[0][0] <= now:
            self._moment, _, change = heapq.heappop(self._agenda)
            try:
                change()
            finally:
                self._moment = None


Handler = Callable[[Region, Call], Json]
HANDLERS: dict[tuple[str, str], Handler] = {}


def handles(service: str, *actions: str) -> Callable[[Handler], Handler]:
    """Answer these calls with the decorated function instead of moto.

    It runs under the world's lock, and returns the reply as boto3 would show it (None values are
    left out; timestamps are epoch seconds) or raises AwsError, which undoes its changes.
    """

    def register(handler: Handler) -> Handler:
        HANDLERS.update({(service, action): handler for action in actions})
        return handler

    return register
