"""Which replica sweeps which target. They need no leader, only the store."""

import hashlib
import secrets

from sg_unblocker.engine.context import Engine
from sg_unblocker.model.clock import DAY
from sg_unblocker.model.errors import StoreError
from sg_unblocker.model.network import Target

REPLICAS = "replicas"
CHECK_IN_EVERY = 5.0
GONE_AFTER = 30.0


def running(engine: Engine) -> int:
    """How many healthy daemons are using the store."""
    flags = engine.store.flags(REPLICAS).values()
    return sum(abs(engine.now() - flag.at) <= GONE_AFTER for flag in flags)


class Replicas:
    def __init__(self, engine: Engine, scope: str) -> None:
        """Only replicas with the same `scope` share the work. A dry run takes none from others."""
        self._engine = engine
        self._scope = hashlib.sha256(scope.encode()).hexdigest()[:12]
        self._me = secrets.token_hex(8)
        self._all = {self._me}

    def check_in(self, *, healthy: bool = True) -> bool:
        """Returns whether a replica has gone since the last time.

        One that is not healthy goes on trying its share, and the others take that over as well.
        """
        store, now, before = self._engine.store, self._engine.now(), self._all
        try:
            if healthy:
                store.set_flag(REPLICAS, self._me, self._scope, now)
            flags = store.flags(REPLICAS)
        except StoreError:
            # We then try every target, and so find out when the store works again.
            self._all = {self._me}
            raise
        present = (name for name, flag in flags.items() if abs(now - flag.at) <= GONE_AFTER)
        self._all = {self._me, *(name for name in present if flags[name].value == self._scope)}
        # Much later, so that a replica whose clock is off does not remove those that are alive.
        for name in (name for name, flag in flags.items() if abs(now - flag.at) > DAY):
            store.clear_flag(REPLICAS, name)
        return bool(before - self._all)

    def leave(self) -> None:
        self._engine.store.clear_flag(REPLICAS, self._me)

    def is_ours(self, target: Target) -> bool:
        """By rendezvous hashing, so a replica that comes or goes moves only its own share."""
        owner = max(self._all, key=lambda name: hashlib.sha256(f"{name}{target}".encode()).digest())
        return owner == self._me
