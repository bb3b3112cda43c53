"""Passwords, kept as scrypt hashes that carry their own parameters."""

from __future__ import annotations

import hashlib
import hmac
import os
import threading
import unicodedata

from harvester.errors import InputError

SHORTEST, LONGEST = 10, 200

_COST = (2**15, 8, 3)  # These are scrypt's N, r and p.
_at_once = threading.BoundedSemaphore(2)  # Each hash takes 32 MB and a core.


def hashed(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"a password must have from {SHORTEST} to {LONGEST} characters")
    salt = os.urandom(16)
    n, r, p = _COST
    return f"scrypt${n}${r}${p}${salt.hex()}${_scrypt(password, salt, n, r, p).hex()}"


def matches(password: str, stored: str | None) -> bool:
    """Check a password. This takes as long without a stored hash, so that timing does not reveal which names exist."""
    _, n, r, p, salt, digest = stored.split("$") if stored else ("", *map(str, _COST), "", "")
    return hmac.compare_digest(_scrypt(password[:LONGEST], bytes.fromhex(salt), int(n), int(r), int(p)).hex(), digest)


def _scrypt(password: str, salt: bytes, n: int, r: int, p: int) -> bytes:
    typed = unicodedata.normalize("NFKC", password).encode("utf-8", "replace")
    with _at_once:
        return hashlib.scrypt(typed, salt=salt, n=n, r=r, p=p, maxmem=128 * n * r + 2**20, dklen=32)
