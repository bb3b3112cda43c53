import contextlib
import time

import gevent
import pytest
import redis

from harvester.engine.state.locks import SlotClaim
from harvester_workers.locks import RedisLocks
from harvester_workers.servers import Redis
from tests.support.servers.ports import free_port


@pytest.fixture
def server(tmp_path):
    with Redis(tmp_path, free_port()) as running:
        yield running


@pytest.fixture
def locks(server):
    with contextlib.ExitStack() as stack:
        yield lambda lease=100: stack.enter_context(contextlib.closing(RedisLocks(server.url, lease)))


def claim(name="a.test", slots=1, address=None, job=1):
    return SlotClaim(name, slots, address, 2, job)


def is_refused(answer):
    return isinstance(answer, float)


def released(locks, handle, gap=0, quiet=0):
    locks.release(handle, gap, quiet)
    gevent.sleep(0.001)


def test_a_gap_closes_one_slot_and_quiet_closes_all(locks):
    first, other = locks(), locks()
    released(first, first.acquire(claim(slots=2)), gap=100)
    handle = other.acquire(claim(slots=2))
    assert is_refused(first.acquire(claim(slots=2)))
    released(other, handle, quiet=500)
    assert 400 < first.acquire(claim(slots=2)) <= 500.001


def test_an_address_has_a_ceiling_and_a_refused_claim_holds_nothing(locks):
    first, other = locks(), locks()
    handles = [first.acquire(claim(name, address="192.0.2.1")) for name in "ab"]
    assert is_refused(other.acquire(claim("c", address="192.0.2.1")))
    released(first, handles[0], gap=100)
    assert not is_refused(other.acquire(claim("c", address="192.0.2.1")))


def test_jobs_take_turns_in_the_order_of_their_asking(locks):
    first, order = locks(), []
    handle = first.acquire(claim(job=1))
    for _ in range(6):
        assert all(is_refused(first.acquire(claim(job=job))) for job in (3, 2, 1))
        first.release(handle, 0, 0)
        job, handle = next(
            (job, answer) for job in (1, 2, 3) if not is_refused(answer := first.acquire(claim(job=job)))
        )
        order.append(job)
    assert order == [3, 2, 1, 3, 2, 1]


def test_a_lock_lapses_with_its_lease_unless_it_is_renewed(locks, server):
    holder, other = locks(lease=1), locks()
    kept = holder.acquire(claim("kept"))
    locks(lease=1).acquire(claim("dead"))
    with redis.Redis.from_url(server.url) as client:
        assert all(client.pttl(key) > 0 for key in client.scan_iter())
    time.sleep(1.1)
    holder.renew()  # which also takes the slot back after Redis has lost it
    assert is_refused(other.acquire(claim("kept")))
    assert not is_refused(other.acquire(claim("dead")))
    released(holder, kept)
    assert not is_refused(other.acquire(claim("kept")))


def test_a_late_release_does_not_free_the_next_holders_slot(locks):
    frozen, other = locks(lease=0.05), locks()
    handle = frozen.acquire(claim())
    time.sleep(0.1)
    assert not is_refused(other.acquire(claim()))
    released(frozen, handle)
    assert is_refused(frozen.acquire(claim()))


def test_nothing_is_granted_while_redis_is_down_and_the_gap_is_set_on_its_return(locks, server):
    first = locks()
    handle = first.acquire(claim())
    server.stop()
    first.release(handle, 100, 0)
    assert is_refused(first.acquire(claim("b.test")))
    server.start()
    time.sleep(1.1)
    assert first.acquire(claim()) > 90
    assert not is_refused(first.acquire(claim("b.test")))
