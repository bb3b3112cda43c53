"""Finds a name in an FTP folder that has it in another encoding.

A page's link and a typed seed give a name in UTF-8, whatever the server has. An old link gives legacy bytes, which the
server may have converted since. FTP does not say which encoding is in use, and one server may hold several.
"""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Collection

_LEGACY = (
    *("cp1252", "iso8859-15", "cp850", "cp1250", "iso8859-2", "cp852", "cp1251", "koi8-u", "cp866"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp932", "euc-jp", "gbk", "cp950", "cp949"),
)


def as_listed(name: bytes, listed: Collection[bytes]) -> bytes:
    """Return the one listed name that is this one in another encoding. In any doubt, return the name as it is."""
    if name in listed:
        return name
    matches = [spelling for spelling in _spellings(name) if spelling in listed]
    return matches[0] if len(matches) == 1 else name


def _spellings(name: bytes) -> set[bytes]:
    """One side is always UTF-8, since almost any bytes mean something in two legacy encodings."""
    found, texts = set(), []
    for encoding in _LEGACY:
        with contextlib.suppress(UnicodeError):
            texts.append(name.decode(encoding))
        with contextlib.suppress(UnicodeError):
            found.add(unicodedata.normalize("NFC", name.decode()).encode(encoding))
    with contextlib.suppress(UnicodeError):
        texts.append(name.decode())
    for text in texts:  # A Mac keeps a letter and its accent apart.
        found |= {unicodedata.normalize("NFC", text).encode(), unicodedata.normalize("NFD", text).encode()}
    return found
