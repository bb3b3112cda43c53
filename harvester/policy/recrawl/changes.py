"""Whether a page has really changed, judged by checksums of its earlier versions."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence

_REMEMBERED = 2000
_FORMER = 200  # This many checksums are remembered beyond those of the latest version.
# This ends a memory, and names the rules by which it was made. The first ones had only checksums.
_FORMAT = b"\x04"


def compare(memory: bytes, said: Iterable[Sequence[str]]) -> tuple[bool | None, bytes]:
    """Return whether anything said is new, or None if that cannot be told, and the memory for next time.

    Each thing comes in all the forms in which it may be known. What earlier versions said is remembered too, so an
    advert or a motto that comes round again is no news.
    """
    known = dict.fromkeys(memory[start : start + 4] for start in range(0, len(memory) - 3, 4))
    facts = [[zlib.crc32(form.encode()).to_bytes(4) for form in forms] for forms in said]
    current = sorted({checksum for forms in facts for checksum in forms})[:_REMEMBERED]
    kept = list(dict.fromkeys([*current, *known]))[: len(current) + _FORMER]
    has_news = any(max(forms) <= current[-1] and known.keys().isdisjoint(forms) for forms in facts)
    is_outdated = bool(memory) and memory[len(memory) // 4 * 4 :] != _FORMAT
    return None if has_news and is_outdated else has_news, b"".join(kept) + _FORMAT
