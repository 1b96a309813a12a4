"""What ends the forward work of a pass early. It is checked before each call."""

import json
import threading
from dataclasses import asdict, dataclass

from sg_unblocker.model.clock import Clock
from sg_unblocker.model.network import Target
from sg_unblocker.state.store import Store

PAUSE, UNDO_WAITING = "pause", "undo-waiting"

# Whoever waits says so again far more often. This only frees the target after a crash.
UNDO_WAITING_LASTS = 10.0
READ_FLAGS_EVERY = 1.0


class Deferred(Exception):
    """The work cannot be done now. A later pass plans it again. The text follows "waiting"."""


class Stopped(Deferred):
    """This pass is to make no more calls."""


@dataclass(frozen=True)
class Pause:
    """The last `pause` or `resume`."""

    paused: bool = False
    by: str = ""
    reason: str = ""
    at: float = 0


def read_pause(store: Store) -> Pause:
    flag = store.flags(PAUSE).get(PAUSE)
    return Pause(**json.loads(flag.value)) if flag else Pause()


def write_pause(store: Store, pause: Pause) -> None:
    store.set_flag(PAUSE, PAUSE, json.dumps(asdict(pause)), pause.at)


def ask_for_precedence(store: Store, target: Target, now: float) -> None:
    """Has whoever holds the target's lease stop its forward work, because an undo is waiting."""
    store.set_flag(f"{UNDO_WAITING} {target}", UNDO_WAITING, "", now)


def end_precedence(store: Store, target: Target) -> None:
    store.clear_flag(f"{UNDO_WAITING} {target}", UNDO_WAITING)


class Stops:
    """For one pass. Each method raises Stopped."""

    def __init__(
        self,
        store: Store,
        target: Target,
        clock: Clock,
        stopping: threading.Event,
        *,
        deadline: float,
        obeys_pause: bool,
    ) -> None:
        self._store = store
        self._target = target
        self._clock = clock
        self._stopping = stopping
        self._deadline = deadline
        self._obeys_pause = obeys_pause
        self._halted = False
        self._flags_read = -READ_FLAGS_EVERY
        self._paused = self._undo_waiting = False

    def halt(self) -> None:
        self._halted = True

    def end_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, self._clock.monotonic() + seconds)

    @property
    def paused(self) -> bool:
        self._read_flags(READ_FLAGS_EVERY)
        return self._paused

    def check_any_call(self) -> None:
        if self._halted or self._stopping.is_set():
            raise Stopped("for the next run")

    def check_forward_read(self) -> None:
        self.check_any_call()
        if self._clock.monotonic() > self._deadline:
            raise Stopped("for the next pass")
        self._read_flags(READ_FLAGS_EVERY)
        if self._undo_waiting:
            raise Stopped("for an undo in this region, which goes first")

    def check_forward_write(self, *, afresh: bool = False) -> None:
        if afresh:
            self._read_flags(0)
        self.check_forward_read()
        if self._paused:
            raise Stopped("for `resume`")

    def _read_flags(self, older_than: float) -> None:
        if (now := self._clock.monotonic()) - self._flags_read < older_than:
            return
        self._flags_read = now
        self._paused = self._obeys_pause and read_pause(self._store).paused
        self._undo_waiting = any(
            abs(self._clock.now() - flag.at) < UNDO_WAITING_LASTS
            for flag in self._store.flags(f"{UNDO_WAITING} {self._target}").values()
        )
