"""Checking digests as any crawler states them."""

from __future__ import annotations

import base64
import hashlib

from harvester.archive.records import label
from harvester.fetch.wire import Response

_ALGORITHMS = ("sha1", "sha256", "sha384", "sha512", "md5")


class StatedDigest:
    """A digest that a record states, and the one that its bytes have."""

    def __init__(self, stated: str | None) -> None:
        name, _, self._value = (stated or "").strip().partition(":")
        name = name.lower().replace("-", "")
        self._hash = hashlib.new(name, usedforsecurity=False) if name in _ALGORITHMS else None

    @property
    def is_stated(self) -> bool:
        return self._hash is not None

    def update(self, data: bytes) -> None:
        if self._hash:
            self._hash.update(data)

    @property
    def holds(self) -> bool:
        """The standard leaves the encoding open, and crawlers use each of these."""
        found, value = self._hash.digest() if self._hash else b"", self._value.rstrip("=")
        in_base64 = base64.b64encode(found).decode().rstrip("=")
        return bool(found) and (
            value.lower() == found.hex()
            or value.upper() == base64.b32encode(found).decode().rstrip("=")
            or value.replace("-", "+").replace("_", "/") == in_base64
        )


def contradicts(response: Response, stated: str) -> bool:
    """Tell whether a whole response fails the payload digest of its record, with its chunk framing or without."""
    if label(response.payload_hash.digest()) == stated:
        return False
    for pieces in (response.payload(), response.block.read(len(response.head))):
        digest = StatedDigest(stated)
        for piece in pieces:
            digest.update(piece)
        if digest.holds or not digest.is_stated:
            return False
    return True
