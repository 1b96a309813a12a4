"""Which replica sweeps which target. They need no leader, only the store."""

import hashlib
import secrets
from collections.abc import Sequence

from sg_unblocker.engine.context import Engine
from sg_unblocker.model.network import Target

CHECK_IN_EVERY = 5.0
GONE_AFTER = 30.0


class Replicas:
    def __init__(self, engine: Engine, scope: str) -> None:
        """Only replicas with the same `scope` share the work. A dry run takes none from others."""
        self._engine = engine
        self._kind = f"replicas {hashlib.sha256(scope.encode()).hexdigest()[:12]}"
        self._me = secrets.token_hex(8)
        self._all: Sequence[str] = [self._me]

    def check_in(self) -> None:
        store, now = self._engine.store, self._engine.now()
        # If the store fails, we try every target, and so find out when it works again.
        self._all = [self._me]
        store.set_flag(self._kind, self._me, "", now)
        seen = store.flags(self._kind)
        gone = [name for name, flag in seen.items() if abs(now - flag.at) > GONE_AFTER]
        self._all = sorted({self._me, *seen} - set(gone))
        for name in gone:
            store.clear_flag(self._kind, name)

    def leave(self) -> None:
        self._engine.store.clear_flag(self._kind, self._me)

    def is_ours(self, target: Target) -> bool:
        """By rendezvous hashing, so a replica that comes or goes moves only its own share."""
        owner = max(self._all, key=lambda name: hashlib.sha256(f"{name}{target}".encode()).digest())
        return owner == self._me
