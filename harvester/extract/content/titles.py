"""Finds the title of an HTML page."""

from __future__ import annotations

import html
import re

from harvester.extract.decoding import charsets

MAX_BYTES = 1024 * 1024  # Some pages have most of a megabyte of styles and scripts before their title.

_MAX_LENGTH = 500
# Every branch matches once it has begun, if only by running to the end, which keeps the search linear.
_TITLE_OR_DECOY = re.compile(
    rb"<!--.*?(?:-->|\Z)"
    rb"|<(script|style|svg|textarea|template)[\s>].*?(?:</\1|\Z)"
    rb"|<title(?:\s[^>]*+>?|>)(?P<title>.*?)(?:</title|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


def title_of(body: bytes, content_type: str) -> str:
    """Return the title on one line, or nothing if there is none. `body` need be only the start of the page."""
    for found in _TITLE_OR_DECOY.finditer(charsets.page_as_utf8(body, content_type, 4 * MAX_BYTES)):
        if found["title"] is not None:
            text = html.unescape(found["title"][: 8 * _MAX_LENGTH].decode(errors="replace"))
            return " ".join(_CONTROLS.sub(" ", text).split())[:_MAX_LENGTH]
    return ""
