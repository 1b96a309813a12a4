"""When each target is visited next. A target that fails is backed off, and stops no other."""

import threading

from sg_unblocker.daemon.visits import Visitor
from sg_unblocker.engine.context import SLOWEST_LOOK
from sg_unblocker.model.errors import StoreError
from sg_unblocker.state.lease import LeaseBusy

LONGEST_BACK_OFF = 1800.0
RETRY_LEASE_AFTER = 1.0
# A replica's claim on a sweep lasts this share of the interval, since a tick may come early.
CLAIM_SHARE = 0.9


class Station:
    """One target's place in the schedule. Any thread may use it; visits take turns."""

    def __init__(self, visitor: Visitor) -> None:
        self.visitor = visitor
        self.due: float | None = None  # When work is waiting to be looked at.
        self.error: Exception | None = None  # From the last visit.
        self.shut_out = False  # Whether someone else had the lease at the last visit.
        self.failures = 0  # In a row.
        self._engine = visitor.engine
        self._resting_until = 0.0
        self._swept = False
        self._sweep_owed = False
        self._visiting = threading.Lock()
        self._scheduling = threading.Lock()

    def wake(self, at: float) -> None:
        with self._scheduling:
            self.due = at if self.due is None else min(self.due, at)

    def sweep_if_ours(self) -> None:
        """Replicas share the sweeps: each interval, the first to ask does it."""
        engine, now = self._engine, self._engine.now()
        if now < self._resting_until:
            return
        interval = engine.config.daemon.interval * CLAIM_SHARE
        try:
            ours = engine.store.first_time(f"sweep {self.visitor.target}", now, interval)
        except StoreError as error:
            self._failed(error)
            return
        # At the start, the claim may be a dead predecessor's. After an error, waiting for our
        # turn could leave this replica unready for good.
        if ours or not self._swept or self.error:
            self.sweep()

    def sweep(self) -> None:
        self._swept = True
        self.visitor.poll()
        self.visit(sweep=True)

    def visit(self, *, sweep: bool = False) -> None:
        with self._visiting:
            if self._engine.stopping.is_set():
                return
            with self._scheduling:
                self.due = None
            self._sweep_owed |= sweep
            self.shut_out = False
            try:
                due = self.visitor.visit(sweep=self._sweep_owed)
            except LeaseBusy:
                self.shut_out = True
                due = self._engine.now() + RETRY_LEASE_AFTER
            except Exception as error:
                self._failed(error)
                # Open jobs may have traffic to put back, so they do not rest with the sweeps.
                due = self._engine.now() + SLOWEST_LOOK if self.visitor.jobs_seen else None
            else:
                self._succeeded()
            if due is not None:
                self.wake(due)
            self.visitor.herald.last_sign_of_life = self._engine.now()

    def _succeeded(self) -> None:
        target = self.visitor.target
        if self._sweep_owed and not self.visitor.blind:
            gauge = self.visitor.herald.metrics.last_good_sweep
            gauge.labels(target.account, target.region).set(self._engine.now())
        self.error, self.failures, self._resting_until, self._sweep_owed = None, 0, 0.0, False

    def _failed(self, error: Exception) -> None:
        self.error, self._sweep_owed = error, False
        pause = self._engine.config.daemon.interval * (2 ** min(self.failures, 16) - 1)
        self.failures += 1
        self._resting_until = self._engine.now() + min(pause, LONGEST_BACK_OFF)
        self.visitor.herald.failed("target", error, target=str(self.visitor.target))
