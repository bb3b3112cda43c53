"""Turns a seed file into text, and refuses the formats that are not text."""

from __future__ import annotations

import re

from harvester import text_encoding

_SAMPLE = 8192
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_OTHER_FORMATS = {
    "a compressed file": re.compile(rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd"),
    "a PDF file": re.compile(rb"%PDF-"),
    "a rich text file": re.compile(rb"\{\\rtf"),
    "an HTML or XML file": re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)", re.IGNORECASE),
}


class UnreadableError(Exception):
    """Says that a whole file is of no use. The message is a predicate that gives the cause and the fix."""


def is_workbook(data: bytes) -> bool:
    """Tell whether the file is a ZIP package, as XLSX and ODS are, or an OLE compound file, as XLS is."""
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06", b"\xd0\xcf\x11\xe0"))


def decode(data: bytes) -> tuple[str, str]:
    """Return the text, with \\n for every line end, and the encoding that it was read in."""
    for kind, signature in _OTHER_FORMATS.items():
        if signature.match(data[:_SAMPLE]):
            raise _not_text(kind)
    encoding = text_encoding.of_file(data)
    text = text_encoding.decode(data, encoding)
    start = text[:_SAMPLE].rstrip("\0") or text[:_SAMPLE]
    if len(_CONTROL.findall(start)) > 1 + len(start) // 50:
        raise _not_text("a binary file, or UTF-16 without a byte order mark")
    return text.rstrip("\0\x1a").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), encoding


def _not_text(kind: str) -> UnreadableError:
    return UnreadableError(f"is {kind}: save the seeds as UTF-8 text, CSV or a workbook")
