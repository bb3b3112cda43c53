"""A set of texts in a bounded space. It forgets what it has not met for long, so it errs towards calling things new."""

from __future__ import annotations

from zlib import crc32

_FINGERPRINT_BYTES = 4
_BUCKET = 16 * _FINGERPRINT_BYTES
_SMALLEST, _LARGEST = 4096, 65536
_EMPTY = bytes(_FINGERPRINT_BYTES)


class Fingerprints:
    """A hash table of 4-byte fingerprints. Once it has grown to its limit, each bucket drops its least recent."""

    def __init__(self, table: bytes = b"") -> None:
        self.table = bytearray(table or _SMALLEST)

    def __contains__(self, text: object) -> bool:
        fingerprint = _fingerprint(str(text))
        start = fingerprint * _BUCKET % len(self.table)
        return self.table.find(fingerprint.to_bytes(_FINGERPRINT_BYTES), start, start + _BUCKET) >= 0

    def add(self, text: str) -> bool:
        """Add the text, and return whether it was new."""
        return self._add(_fingerprint(text))

    def _add(self, fingerprint: int) -> bool:
        table, entry = self.table, fingerprint.to_bytes(_FINGERPRINT_BYTES)
        start = fingerprint * _BUCKET % len(table)
        end = start + _BUCKET
        found = table.find(entry, start, end)
        if found < 0 and len(table) < _LARGEST and table[end - _FINGERPRINT_BYTES : end] != _EMPTY:
            self._grow()
            return self._add(fingerprint)
        if found != start:  # Each bucket is kept with the latest first.
            end = end if found < 0 else found + _FINGERPRINT_BYTES
            table[start:end] = entry + table[start : end - _FINGERPRINT_BYTES]
        return found < 0

    def _grow(self) -> None:
        old, self.table = self.table, bytearray(4 * len(self.table))
        for at in range(len(old) - _FINGERPRINT_BYTES, -1, -_FINGERPRINT_BYTES):
            if fingerprint := int.from_bytes(old[at : at + _FINGERPRINT_BYTES]):
                self._add(fingerprint)


def _fingerprint(text: str) -> int:
    # The CRC is multiplied, because the checksums of similar texts differ in a regular way.
    return crc32(text.encode("utf-8", "replace")) * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF or 1
