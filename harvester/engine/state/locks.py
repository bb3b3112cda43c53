"""Politeness locks. A domain has a slot for each connection it permits, and so has an IP address."""

from __future__ import annotations

import fcntl
import functools
import hashlib
import math
import mmap
import os
import struct
import time
from pathlib import Path
from typing import NamedTuple, Protocol

from harvester.system.disk import storage_errors


class SlotClaim(NamedTuple):
    lock: str
    slots: int
    address: str | None
    address_slots: int
    job_id: int  # Jobs that want the same lock get it in rotation.


class Locks(Protocol):
    """Politeness locks that all workers share: `LocalLocks` on one machine, and Redis in a fleet."""

    def acquire(self, claim: SlotClaim) -> object | float:
        """Take both slots and return their handle, or take neither and return the seconds until the next try."""

    def release(self, handle: object, gap: float, quiet: float) -> None:
        """Free the slots. The domain's own stays empty for `gap` seconds, and all of the domain's for `quiet`."""


_ENTRY = struct.Struct("8sdq")  # An entry has a name's hash, when it is free, and the process that holds it.
_WINDOW = 16 * _ENTRY.size
_TABLE = 2048 * _WINDOW
_ASK_AGAIN = 0.02


class _SlotHandle(NamedTuple):
    slots: tuple[int, ...]  # Each is an offset in the table. The domain's comes first.
    lock: str


class LocalLocks:
    """Locks for the processes of one machine: a hash table in a file that they all map.

    An entry whose time has passed is as good as absent, so the table never needs cleaning. Where it is crowded,
    a request waits.
    """

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDWR)
        self._table = mmap.mmap(self._descriptor, _TABLE)
        self._locked = _TableLock(self._descriptor)
        self._process = os.getpid()

    @staticmethod
    def create(path: Path) -> None:
        with storage_errors(path.parent):
            path.write_bytes(bytes(_TABLE))  # On a full disk, touching a hole in a sparse file kills the process.

    def close(self) -> None:
        self._table.close()
        os.close(self._descriptor)

    def acquire(self, claim: SlotClaim) -> _SlotHandle | float:
        wanted = [(claim.lock, claim.slots)]
        if claim.address:
            wanted.append((f"@{claim.address}", claim.address_slots))
        with self._locked as now:
            if (quiet := self._free_at(_hash(claim.lock)) - now) > 0:
                return quiet
            taken: list[int] = []
            for name, slots in wanted:
                slot = self._take_slot(name, slots, now)
                if isinstance(slot, float):
                    for offset in taken:
                        self._free(offset, now)
                    return slot
                taken.append(slot)
        return _SlotHandle(tuple(taken), claim.lock)

    def release(self, handle: object, gap: float, quiet: float) -> None:
        assert isinstance(handle, _SlotHandle)
        with self._locked as now:
            self._free(handle.slots[0], now + max(gap, quiet))
            for offset in handle.slots[1:]:
                self._free(offset, now)
            if quiet and (offset := self._offset_for(key := _hash(handle.lock), now)) >= 0:
                _ENTRY.pack_into(self._table, offset, key, max(now + quiet, self._free_at(key)), 0)

    def free_slots_of(self, process: int, gap: float) -> None:
        """Free the slots of a process that has died."""
        with self._locked as now:
            for offset in range(0, _TABLE, _ENTRY.size):
                if _ENTRY.unpack_from(self._table, offset)[2] == process:
                    self._free(offset, now + gap)

    def _take_slot(self, name: str, slots: int, now: float) -> int | float:
        """Take a free slot and return its offset, or return the seconds to wait as a float."""
        wait = math.inf
        for slot in range(slots):
            key = _hash(f"{name} {slot}")
            free_at = self._free_at(key)
            if free_at <= now and (offset := self._offset_for(key, now)) >= 0:
                _ENTRY.pack_into(self._table, offset, key, math.inf, self._process)
                return offset
            wait = min(wait, free_at - now if now < free_at < math.inf else _ASK_AGAIN)
        return wait

    def _free(self, offset: int, at: float) -> None:
        _ENTRY.pack_into(self._table, offset, self._table[offset : offset + 8], at, 0)

    def _free_at(self, key: bytes) -> float:
        offset = self._find(key)
        return 0.0 if offset < 0 else float(_ENTRY.unpack_from(self._table, offset)[1])

    def _find(self, key: bytes) -> int:
        start = _window(key)
        return self._table.find(key, start, start + _WINDOW)

    def _offset_for(self, key: bytes, now: float) -> int:
        """Return where the key is, or else where it can go, or -1 if there is no room."""
        if (offset := self._find(key)) >= 0:
            return offset
        window = range(_window(key), _window(key) + _WINDOW, _ENTRY.size)
        return next((offset for offset in window if _ENTRY.unpack_from(self._table, offset)[1] <= now), -1)


class _TableLock(NamedTuple):
    """Keeps the other processes out of the table, and gives the time."""

    descriptor: int

    def __enter__(self) -> float:
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)
        return time.clock_gettime(time.CLOCK_MONOTONIC)  # This clock is the same in every process.

    def __exit__(self, *_: object) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)


@functools.lru_cache(maxsize=4096)  # Each request needs several, and a site's are always the same.
def _hash(name: str) -> bytes:
    return hashlib.blake2b(name.encode(), digest_size=8).digest()


def _window(key: bytes) -> int:
    return int.from_bytes(key) % (_TABLE // _WINDOW) * _WINDOW
