"""Whether a page has really changed."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

_REMEMBERED = 2000
_FORMER = 200  # This many blocks are remembered beyond those of the latest version.


def compare(memory: bytes, blocks: Iterable[bytes]) -> tuple[bool, bytes]:
    """Return whether any block is new, and the memory for next time.

    Blocks of earlier versions are remembered too, so an advert or a motto that comes round again is no news.
    """
    known = dict.fromkeys(memory[start : start + 4] for start in range(0, len(memory), 4))
    current = sorted({zlib.crc32(block).to_bytes(4) for block in blocks})[:_REMEMBERED]
    kept = list(dict.fromkeys([*current, *known]))[: len(current) + _FORMER]
    return any(checksum not in known for checksum in current), b"".join(kept)
