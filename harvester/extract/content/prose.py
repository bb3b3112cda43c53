"""Extracts a document's text quickly and roughly, to tell whether two say the same or what one is about."""

from __future__ import annotations

import html
import re
from functools import cached_property

from harvester import lazy_re
from harvester.extract.decoding import charsets, codings
from harvester.patterns import many

PROSE_BYTES = 2_000_000

_TEXTUAL = lazy_re.compile(r"text/(?!css|javascript)|application/(?:[\w.+-]*\+)?(?:xml|json)|unknown")
_CODE = lazy_re.compile(r"<(script|style)\b[^<>]*+>(.*?)(?:</\1|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_BREAK = lazy_re.compile(r"<[a-z/!?][^<>]*>")
_DESCRIPTION = lazy_re.compile(
    r"""\s(?:alt|title|content|value|data-[a-z-]{1,30})=(?:"([^"<]{1,5000})"|'([^'<]{1,5000})')"""
)
_LINK_TEXT = many(r"[^<]++", r"<(?!/?a\b)")
_ANCHOR = lazy_re.compile(rf"""<a\s(?>[^<>]*?href\s*+=\s*+["']?([^"'\s<>]++))[^<>]*+>({_LINK_TEXT})</a""", re.I)


def is_textual(media_type: str) -> bool:
    return _TEXTUAL.match(media_type) is not None


class Prose:
    """Gives a document's paragraphs in lower case. `is_cut` says that it went on beyond what was read."""

    def __init__(self, body: codings.Decoded, content_type: str | None) -> None:
        self.is_cut = body.note is not None
        # Escapes keep two pages apart where a false label would turn both into replacement characters.
        markup = charsets.page_as_utf8(body.content, content_type or "", 4 * PROSE_BYTES)
        self._markup = markup.decode(errors="backslashreplace")

    @cached_property
    def visible(self) -> list[str]:
        return _paragraphs(_CODE.sub("<p>", self._lower))

    @cached_property
    def hidden(self) -> list[str]:
        """Return the descriptions and inline scripts, where some sites keep all that a page has to say."""
        scripts = [found[2] for found in _CODE.finditer(self._lower) if found[1] == "script"]
        values = [double or single for double, single in _DESCRIPTION.findall(self._lower)]
        return [text for text in (*values, *scripts) if text]

    def anchors(self) -> list[tuple[str, str]]:
        """Return each reference as it is written, with the text of its link."""
        return [(html.unescape(to), " ".join(_paragraphs(text.lower()))) for to, text in _ANCHOR.findall(self._markup)]

    @cached_property
    def _lower(self) -> str:
        return self._markup.lower()


def _paragraphs(markup: str) -> list[str]:
    texts = filter(None, map(str.strip, _BREAK.split(markup)))
    return [unescaped(text) if "&" in text else text for text in texts]


def unescaped(text: str) -> str:
    try:
        return html.unescape(text)
    except ValueError:  # A numeric reference has thousands of digits.
        return text
