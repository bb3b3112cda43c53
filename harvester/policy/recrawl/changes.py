"""Whether a page has changed in earnest."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

_REMEMBERED = 2000
_FORMER = 200  # beyond those of the latest version


def compare(memory: bytes, blocks: Iterable[bytes]) -> tuple[bool, bytes]:
    """Whether any block is new, and the memory for next time.

    Blocks of earlier versions are remembered too, so an advert or a motto that comes round again is no news.
    """
    known = dict.fromkeys(memory[start : start + 4] for start in range(0, len(memory), 4))
    current = sorted({zlib.crc32(block).to_bytes(4) for block in blocks})[:_REMEMBERED]
    kept = list(dict.fromkeys([*current, *known]))[: len(current) + _FORMER]
    return any(one not in known for one in current), b"".join(kept)
