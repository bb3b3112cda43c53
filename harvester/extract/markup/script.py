"""Finds references in JavaScript and JSON: the imports of a module, and guesses from string literals."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from harvester import lazy_re
from harvester.extract.common import guesses
from harvester.extract.common.collector import Clock
from harvester.extract.common.patterns import many
from harvester.urls.hops import EMBED, GUESS

_MAX_LITERAL = 200_000
_ESCAPED = rb"\\(?:\r\n|[\s\S])"
_CHARACTER_CLASS = rb"\[" + many(rb"[^\]\\\n]++", _ESCAPED) + rb"\]?"
# Comments and regular expressions are matched only so that a quote in them opens no string.
# Every closing mark is optional: what is left open is consumed once, not scanned again from each later opening.
_NEXT_STRING = lazy_re.compile(
    many(
        rb"""[^"'`/]++""",
        rb"//[^\n\r]*+",
        rb"/\*" + many(rb"[^*]++", rb"\*(?!/)") + rb"(?:\*/)?",
        rb"(?:(?<=[(,=:\[!&|?;{])|(?<=[(,=:&|?] )|(?<=return)|(?<=return ))/%b/?"
        % many(rb"[^/\[\\\n]++", _ESCAPED, _CHARACTER_CLASS),
        rb"/",
        rb'"[^"\\\n./]*+"',
        rb"'[^'\\\n./]*+'",
        rb'"[\w.-]++(?<=\w{6})"',  # A dotted name is no file's, since no extension is as long as its last part.
    )
    + rb"""(?:"(%b)"?|'(%b)'?|`(%b)`?)"""
    % (many(rb'[^"\\\n]++', _ESCAPED), many(rb"[^'\\\n]++", _ESCAPED), many(rb"[^`\\]++", _ESCAPED))
)
_IMPORTING = lazy_re.compile(rb"(?<![\w$.])(?:from|import\s*\(?)\s*\Z")
_EXPECTING = lazy_re.compile(
    rb"""(?:(?:href|src|ur[li]|location|link)["']?\s*[=:]|(?:\bopen|fetch|assign|location\.replace|Worker"""
    rb"""|getJSON|getScript|importScripts|ajax|register)\s*\(|["']GET["']\s*,)\s*\Z""",
    re.IGNORECASE,
)
_JOINED_TO_NEXT = lazy_re.compile(rb"\s{0,40}(?:\+|\.concat\()")
_IN_MARKUP = lazy_re.compile(r"""\b(?:src|href|poster)=(?:"([^"<>]*+)"|'([^'<>]*+)')|\burl\(["']?([^"'()]*+)["']?\)""")
_ESCAPE = lazy_re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,6})\}|\r\n|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r": ""}


def references(code: bytes, clock: Clock) -> Iterator[tuple[str, str]]:
    """Yield references with their hops. An embed is an import, which is relative to the script, not its page."""
    position = 0
    while literal := _NEXT_STRING.match(code, position):
        clock.tick()
        position = literal.end()
        start, end = literal.span(literal.lastindex or 0)
        if end == position:
            continue
        if end - start > _MAX_LITERAL:
            yield from _in_long_literal(code[start:end], clock)
            continue
        text = _unescaped(code[start:end].decode(errors="replace"))
        if "<" in text or "url(" in text:
            yield from _in_markup(text)
        # Few strings pass even the laxer test, which spares the rest a look at their surroundings.
        elif guesses.is_likely(text, expected=True):
            before = code[max(0, start - 41) : start - 1].rstrip()
            is_key = code.startswith(b":", position) and before.endswith((b"{", b","))
            if _JOINED_TO_NEXT.match(code, position):
                continue
            if _IMPORTING.search(before):
                if text.startswith(("/", "./", "../", "http://", "https://")):
                    yield text, EMBED
            elif is_key or before.endswith((b"+", b"+=", b"==", b"!=")):
                # Here the string is a name or the end of a URL, unless it is plainly a whole URL.
                if guesses.is_absolute(text):
                    yield text, GUESS
            elif guesses.is_likely(text) or _EXPECTING.search(before):
                yield text, GUESS


def _in_long_literal(literal: bytes, clock: Clock) -> Iterator[tuple[str, str]]:
    """Read a bundled style sheet or template in overlapping pieces, so that the time limit can stop it."""
    for start in range(0, len(literal), _MAX_LITERAL):
        clock.check()
        piece = literal[start : start + _MAX_LITERAL + 2 * guesses.MAX_LENGTH]
        if b"=" in piece or b"url(" in piece:
            yield from _in_markup(_unescaped(piece.decode(errors="replace")))


def _in_markup(text: str) -> Iterator[tuple[str, str]]:
    for found in _IN_MARKUP.finditer(text):
        reference = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), found[found.lastindex or 0])
        if guesses.is_likely(reference, expected=True):
            yield reference, GUESS


def _unescaped(literal: str) -> str:
    if "\\" not in literal:
        return literal
    # A character outside the basic plane is written as two escapes, which the round trip joins.
    return _ESCAPE.sub(_character, literal).encode("utf-16le", "surrogatepass").decode("utf-16le", "replace")


def _character(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2] or escape[3]:
        return chr(min(int(digits, 16), 0x10FFFF))
    return _CONTROLS.get(escape[4], escape[4] or "")
