import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from sg_unblocker.model.errors import StoreError
from sg_unblocker.state import lease as leases
from sg_unblocker.state.lease import RENEW_AFTER, TTL, LeaseBusy, LeaseLost, hold
from sg_unblocker.state.sqlite import SqliteStore
from tests.state.helpers import LEASE, NOW


@pytest.fixture
def clock():
    clock = SimpleNamespace(time=NOW, now=lambda: clock.time)
    return clock


@pytest.fixture
def store(path):
    with closing(SqliteStore(path)) as opened:
        yield Mock(wraps=opened)


def is_free(store, clock):
    return store.acquire(LEASE, "another", clock.time, TTL)


def test_a_second_holder_is_turned_away_without_freeing_the_lease(store, clock):
    with hold(store, LEASE, clock):
        with pytest.raises(LeaseBusy, match=LEASE), hold(store, LEASE, clock):
            pass
        assert not is_free(store, clock)

    assert is_free(store, clock)


def test_checks_from_many_threads_renew_once_and_only_when_due(store, clock):
    with hold(store, LEASE, clock) as lease, ThreadPoolExecutor(8) as pool:
        for passed, renewals in (RENEW_AFTER - 1, 0), (RENEW_AFTER, 1):
            clock.time = NOW + passed
            list(pool.map(lambda _: lease.check(), range(50)))
            assert store.renew.call_count == renewals

        clock.time = NOW + TTL
        assert not is_free(store, clock)


def test_a_lease_that_was_taken_over_stays_lost_and_is_not_freed(store, clock):
    with hold(store, LEASE, clock) as lease:
        clock.time += TTL
        assert is_free(store, clock)
        for _ in range(2):
            with pytest.raises(LeaseLost):
                lease.check()

    assert not store.acquire(LEASE, "a third", clock.time, TTL)


def test_a_clock_that_is_set_back_makes_it_ask_the_store(store, clock):
    with hold(store, LEASE, clock) as lease:
        store.acquire(LEASE, "another", NOW + TTL, TTL)
        clock.time -= 60
        with pytest.raises(LeaseLost):
            lease.check()


def test_a_store_that_is_down_stops_writes_until_it_is_back(store, clock):
    store.renew.side_effect = [StoreError("locked"), True]
    with hold(store, LEASE, clock) as lease:
        clock.time += RENEW_AFTER
        with pytest.raises(StoreError):
            lease.check()
        lease.check()


def test_renewals_that_run_out_before_the_store_answers_do_not_count(store, clock):
    def slowly(*_):
        clock.time += TTL
        return True

    store.renew.side_effect = slowly
    with hold(store, LEASE, clock) as lease:
        clock.time += RENEW_AFTER
        with pytest.raises(LeaseLost):
            lease.check()


def test_the_heartbeat_renews_unasked_survives_an_error_and_ends_on_exit(store, clock, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_AFTER", 0.001)
    renewed, beating = threading.Event(), []

    def renew(*_):
        beating.append(threading.current_thread())
        if len(beating) == 1:
            raise StoreError("locked")
        renewed.set()
        return True

    store.renew.side_effect = renew
    with hold(store, LEASE, clock):
        assert renewed.wait(30)

    beating[0].join(30)
    assert not beating[0].is_alive()


def test_an_interrupt_frees_the_lease_and_stops_late_writers(store, clock):
    with pytest.raises(KeyboardInterrupt), hold(store, LEASE, clock) as lease:
        raise KeyboardInterrupt

    assert is_free(store, clock)
    with pytest.raises(LeaseLost):
        lease.check()


def test_a_failing_release_does_not_hide_the_error(store, clock):
    store.release.side_effect = StoreError("locked")

    with pytest.raises(ZeroDivisionError), hold(store, LEASE, clock):
        raise ZeroDivisionError
