"""Kills a command that runs in this process, as a crash would."""

import itertools
import threading

import pytest

from sg_unblocker.state.sqlite import SqliteStore


class Died(BaseException):
    pass


def die_at(moment, aws, command):
    """Runs a command until its nth write. After that, no thread of it does anything more.

    Just after one write is the same moment as just before the next, of either kind.
    Returns the result if the command ends first.
    """
    writes, dead = itertools.count(), threading.Event()

    def reach(is_write):
        if is_write and next(writes) == moment:
            dead.set()
        if dead.is_set():
            raise Died

    def mortal(write):
        return lambda store, *items: reach(bool(items)) or write(store, *items)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("save", "record", "link"):
            patch.setattr(SqliteStore, name, mortal(getattr(SqliteStore, name)))
        release = SqliteStore.release
        patch.setattr(SqliteStore, "release", lambda *given: dead.is_set() or release(*given))
        aws.before_call(lambda call: reach(call.write))
        try:
            return command()
        except Died:
            return None
        finally:
            moment = None
            dead.clear()
