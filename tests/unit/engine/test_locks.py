import contextlib
import os

import pytest

from harvester.engine.state.locks import LocalLocks, SlotClaim


@pytest.fixture
def locks(tmp_path):
    LocalLocks.create(tmp_path / "locks")
    with contextlib.closing(LocalLocks(tmp_path / "locks")) as opened:
        yield opened


def claim(name, slots=1, address=None):
    return SlotClaim(name, slots, address, 1, 1)


def test_a_refused_claim_holds_neither_slot(locks):
    first = locks.acquire(claim("a.test", address="192.0.2.1"))
    assert isinstance(locks.acquire(claim("b.test", address="192.0.2.1")), float)
    locks.release(first, 100, 0)
    assert not isinstance(locks.acquire(claim("b.test", address="192.0.2.1")), float)


def test_a_gap_closes_one_slot_and_quiet_closes_all(locks):
    locks.release(locks.acquire(claim("a.test", 3)), 100, 0)
    locks.release(locks.acquire(claim("a.test", 3)), 0, 500)
    assert 400 < locks.acquire(claim("a.test", 3)) <= 500


def test_a_full_table_makes_newcomers_wait_and_forgets_nobody(locks):
    names = [f"{number}.test" for number in range(40_000)]
    granted = [name for name in names if not isinstance(locks.acquire(claim(name)), float)]
    assert 25_000 < len(granted) < len(names)
    assert all(isinstance(locks.acquire(claim(name)), float) for name in granted)
    locks.free_slots_of(os.getpid(), 0)
    assert not isinstance(locks.acquire(claim(names[-1])), float)
