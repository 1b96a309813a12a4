"""One writer per account and region."""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sg_unblocker.model.clock import Clock
from sg_unblocker.model.errors import StoreError, UnblockerError
from sg_unblocker.state.store import Store

TTL = 15.0
RENEW_AFTER = TTL / 3
SLOW_RENEWALS = 3


class LeaseBusy(UnblockerError):
    """Someone else has the lease. Nothing was done."""


class LeaseLost(UnblockerError):
    """Someone else may have the lease now, so nothing more may be written."""


class Lease:
    """Safe to share between threads. Once lost, it stays lost."""

    def __init__(self, store: Store, target: str, clock: Clock) -> None:
        self._store = store
        self._target = target
        self._clock = clock
        self._owner = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(4)}"
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._renewed = clock.now()
        if not store.acquire(target, self._owner, self._renewed, TTL):
            raise LeaseBusy(f"another sg-unblocker is working in {target}; try again shortly")

    def check(self) -> None:
        """Call before each write. Raises LeaseLost, or StoreError if the store cannot say."""
        if self._due():
            with self._lock:
                if self._due():
                    self._renew()
        if self._over.is_set():
            raise LeaseLost(f"lost the lease on {self._target}; the next pass resumes the work")

    def beat(self) -> None:
        """Keeps the lease through long reads, until it is lost or released."""
        while not self._over.wait(RENEW_AFTER):
            # A store that stays down is reported by the next `check`.
            with suppress(StoreError), self._lock:
                self._renew()

    def release(self) -> None:
        self._over.set()
        # A lease that cannot be freed expires, which is no reason to fail or to hide a failure.
        with suppress(StoreError):
            self._store.release(self._target, self._owner)

    def _due(self) -> bool:
        # After the clock is set back, the lease's age is unknown.
        renewed = self._renewed
        return not 0 <= self._clock.now() - renewed < RENEW_AFTER

    def _renew(self) -> None:
        for _ in range(SLOW_RENEWALS):
            asked = self._clock.now()
            if self._over.is_set() or not self._store.renew(self._target, self._owner, asked, TTL):
                break
            # The store may answer so late that the renewal has all but run out.
            if self._clock.now() - asked < TTL - RENEW_AFTER:
                self._renewed = asked
                return
        self._over.set()


@contextmanager
def hold(store: Store, target: str, clock: Clock) -> Iterator[Lease]:
    """Raises LeaseBusy if someone else has the target's lease."""
    lease = Lease(store, target, clock)
    try:
        threading.Thread(target=lease.beat, name=f"lease {target}", daemon=True).start()
        yield lease
    finally:
        lease.release()
