"""Politeness locks in Redis, shared by every worker and job. lua/locks.lua holds the rules."""

from __future__ import annotations

import itertools
import json
import logging
import math
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import gevent
import redis
from gevent.event import AsyncResult

from harvester.engine.state.locks import SlotClaim
from harvester_workers.redis_client import connect

log = logging.getLogger(__name__)

_SCRIPT = Path(__file__).with_name("lua").joinpath("locks.lua").read_text("utf-8")
_PER_CALL = 200
_RETRY = 1.0


class _SlotHandle(NamedTuple):
    token: str
    slots: list[tuple[str, int]]  # Each is a key and a slot number. The domain's comes first.


class _Release(NamedTuple):
    key: str
    slot: int
    token: str
    gap: int
    quiet: int


class RedisLocks:
    """Gives connection slots to a shift's greenlets. Their requests in one pass of the event loop go in one call.

    That call blocks the loop. It takes a fraction of a millisecond, which is less than a switch of threads would.
    """

    def __init__(self, url: str, lease_seconds: float) -> None:
        self._redis = connect(url)
        self._script = self._redis.register_script(_SCRIPT)
        self._hold = _milliseconds(lease_seconds)
        prefix = os.urandom(8).hex()
        self._tokens = (f"{prefix}.{number}" for number in itertools.count())
        self._held: dict[str, _SlotHandle] = {}
        self._claims: dict[str, tuple[SlotClaim, AsyncResult[_SlotHandle | float]]] = {}
        self._releases: list[_Release] = []
        self._sender: gevent.Greenlet[[], None] | None = None
        self._down_until = 0.0
        self._calling = threading.Lock()  # Without this, a renewal could overtake a release and retake the slot.

    def acquire(self, claim: SlotClaim) -> _SlotHandle | float:
        token = next(self._tokens)
        answer: AsyncResult[_SlotHandle | float] = AsyncResult()
        self._claims[token] = claim, answer
        self._send_soon()
        try:
            return cast(_SlotHandle | float, answer.get())
        except BaseException:
            self._claims.pop(token, None)
            if handle := self._held.get(token):
                self.release(handle, 0, 0)
            raise

    def release(self, handle: object, gap: float, quiet: float) -> None:
        assert isinstance(handle, _SlotHandle)
        del self._held[handle.token]
        (key, slot), *others = handle.slots
        self._releases.append(_Release(key, slot, handle.token, _milliseconds(gap), _milliseconds(quiet)))
        self._releases += [_Release(key, slot, handle.token, 0, 0) for key, slot in others]
        self._send_soon()

    def renew(self) -> None:
        """Extend the locks of long fetches. The heartbeat's thread calls this."""
        with self._calling:
            held = [(key, slot, token, self._hold) for token, slots in list(self._held.values()) for key, slot in slots]
            try:
                for start in range(0, len(held), _PER_CALL):
                    self._call(renewals=held[start : start + _PER_CALL])
            except redis.RedisError as error:
                log.debug("locks were not renewed: %s", error)

    def close(self) -> None:
        self._down_until = 0.0
        self._send()
        self._redis.close()

    def _send_soon(self) -> None:
        if self._sender is None:
            self._sender = gevent.spawn(self._send)

    def _send(self) -> None:
        self._sender = None
        while (self._releases or self._claims) and time.monotonic() >= self._down_until:
            releases = self._releases[:_PER_CALL]
            claims = list(itertools.islice(self._claims.items(), _PER_CALL))
            wanted = [(token, claim, _slots(claim)) for token, (claim, _) in claims]
            try:
                with self._calling:
                    replies = self._call(releases=releases, claims=wanted)
            except redis.RedisError as error:
                if not self._down_until:
                    log.warning("nothing is fetched until the locks in Redis can be reached: %s", error)
                self._down_until = time.monotonic() + _RETRY
                # The claims may have been granted and only the reply lost, so their slots are released too.
                if not isinstance(error, redis.ResponseError) and len(self._releases) < 10 * _PER_CALL:
                    self._releases += [_Release(key, -1, token, 0, 0) for token, _, slots in wanted for key, _ in slots]
                break
            self._down_until = 0.0
            del self._releases[: len(releases)]
            for (token, _, slots), (wait, *numbers) in zip(wanted, replies, strict=True):
                if numbers:
                    granted = [(key, number) for (key, _), number in zip(slots, numbers, strict=True)]
                    self._held[token] = _SlotHandle(token, granted)
                self._claims.pop(token)[1].set(self._held.get(token) or wait / 1000)
        for _, answer in self._claims.values():
            answer.set(_RETRY)
        self._claims.clear()

    def _call(
        self,
        renewals: Sequence[tuple[str, int, str, int]] = (),
        releases: Sequence[_Release] = (),
        claims: Sequence[tuple[str, SlotClaim, list[tuple[str, int]]]] = (),
    ) -> list[list[int]]:
        keys: dict[str, int] = {}

        def key_index(key: str) -> int:
            return keys.setdefault(key, len(keys) + 1)

        asked = {
            "renewals": [(key_index(key), slot, token, hold) for key, slot, token, hold in renewals],
            "releases": [(key_index(key), slot, token, gap, quiet) for key, slot, token, gap, quiet in releases],
            "claims": [
                (
                    token,
                    str(claim.job_id),
                    self._hold,
                    *(part for key, count in slots for part in (key_index(key), count)),
                )
                for token, claim, slots in claims
            ],
        }
        replies: list[list[int]] = self._script(keys=list(keys), args=[json.dumps(asked)])
        return replies


def _slots(claim: SlotClaim) -> list[tuple[str, int]]:
    slots = [(f"harvester:domain:{claim.lock}", min(claim.slots, 1000))]
    if claim.address:
        slots.append((f"harvester:address:{claim.address}", min(claim.address_slots, 1000)))
    return slots


def _milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)
