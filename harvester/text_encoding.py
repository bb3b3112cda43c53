"""Turns bytes into text. A byte order mark (BOM) declares an encoding; chardetng, Firefox's detector, guesses one.

Encodings are named as in the WHATWG Encoding Standard.
"""

from __future__ import annotations

import codecs

import chardetng_py
import webencodings

UTF8 = "utf-8"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: UTF8,
    codecs.BOM_UTF32_LE: "utf-32le",  # This mark begins with that of UTF-16, so it must come first.
    codecs.BOM_UTF32_BE: "utf-32be",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
# Python's codecs of the same name know fewer characters than browsers do.
_WIDER_CODECS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}


def from_bom(data: bytes) -> str | None:
    """Return the encoding that a byte order mark at the start of the data declares."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    return None


def guess(data: bytes, *, is_whole: bool = True, tld: bytes | None = None) -> str:
    """Return the likely encoding. Data that is not whole may end in the middle of a character.

    A page's top-level domain, in lower-case ASCII, settles cases in which a few letters fit several encodings.
    """
    detector = chardetng_py.EncodingDetector()
    detector.feed(data, last=is_whole)
    name: str = detector.guess(tld=tld, allow_utf8=True)
    return "windows-874" if name == "cp874" else name.lower()  # Only this one comes under Python's name for it.


def of_file(data: bytes) -> str:
    return from_bom(data) or guess(data)


def decode(data: bytes, encoding: str) -> str:
    """Return the text without its byte order mark. Bytes that the encoding does not allow become U+FFFD."""
    return codec(encoding).decode(data, "replace")[0].lstrip("\ufeff")


def codec(encoding: str) -> codecs.CodecInfo:
    if encoding in _WIDER_CODECS or encoding.startswith("utf-"):
        return codecs.lookup(_WIDER_CODECS.get(encoding, encoding))
    found: codecs.CodecInfo = webencodings.lookup(encoding).codec_info
    return found


def from_label(label: str) -> str | None:
    """Return the encoding that a label such as "Latin1" stands for, or None if it is unknown."""
    encoding = webencodings.lookup(label) if label.isascii() else None
    # Browsers blank out pages in a few retired encodings, but the links of those pages are still worth having.
    return encoding.name if encoding and encoding.name != "replacement" else None
