"""Finds the references in style sheets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester import lazy_re
from harvester.extract.common.collector import MAX_REFERENCE, CpuClock
from harvester.patterns import many


def _keyword(word: str) -> bytes:
    """Return a pattern for a CSS keyword, any letter of which may be in either case, or escaped."""
    spellings = (
        rf"(?:{c}|{c.upper()}|\\(?:0{{0,4}}(?i:{ord(c):x}|{ord(c.upper()):x})\s?|(?i:{c})))" if c.isalpha() else c
        for c in word
    )
    return "".join(spellings).encode()


_ESCAPED = rb"\\(?:[0-9a-fA-F]{1,6}+(?:\r\n|\s)?|\r\n|[\s\S])"
_STRING = rb"""(?:"%b"?|'%b'?)""" % (many(rb'[^"\\\n]++', _ESCAPED), many(rb"[^'\\\n]++", _ESCAPED))
_COMMENT = rb"/\*" + many(rb"[^*]++", rb"\*(?!/)") + rb"(?:\*/)?"
_TOKENS = b"|".join(
    (
        _COMMENT,
        rb"(?P<string>%b)" % _STRING,
        rb"(?<![\w-])%b\(\s*+(?P<url>%b|%b)" % (_keyword("url"), _STRING, many(rb"[^)\\]++", _ESCAPED)),
        rb"@%b%b(?P<import>%b)?" % (_keyword("import"), many(rb"\s++", _COMMENT), _STRING),
        rb"@(?i:namespace|(?:-moz-)?document)[^;{]*+",  # These rules name things, and load nothing.
        rb"(?P<set>(?i:image-set)\()",
        rb"\\[\s\S]",
    )
)
_OUTSIDE_SET = lazy_re.compile(rb"""(?=[/"'uUiI@\\])(?:%b)""" % _TOKENS)
_INSIDE_SET = lazy_re.compile(_TOKENS + rb"|(?P<open>\()|(?P<close>\))|(?P<end>[;}])")
_ESCAPE = lazy_re.compile(r"\\(?:([0-9a-fA-F]{1,6})(?:\r\n|\s)?|\r\n|[\n\r\f]|(.))", re.DOTALL | re.ASCII)


def references(sheet: bytes, clock: CpuClock) -> Iterator[str]:
    """Yield whatever url(), @import and image-set() name, in a style sheet or a style attribute."""
    return (reference for reference, _, _ in places(sheet, clock))


def places(sheet: bytes, clock: CpuClock) -> Iterator[tuple[str, int, int]]:
    """Yield each reference with the offsets at which it begins and ends, any quotes included."""
    position = depth = 0  # The depth of parentheses is counted only inside image-set().
    while token := (_INSIDE_SET if depth else _OUTSIDE_SET).search(sheet, position):
        clock.tick()
        position, kind = token.end(), token.lastgroup
        if kind == "url" or kind == "import" or (kind == "string" and depth == 1):
            if position - token.start(kind) <= MAX_REFERENCE:
                yield _value(token[kind].decode(errors="replace")), token.start(kind), token.end(kind)
            if kind == "url" and depth:
                depth += 1
        elif kind in ("set", "open"):
            depth += 1
        elif kind == "close":
            depth -= 1
        elif kind == "end":
            depth = 0


def _value(written: str) -> str:
    """Return the unescaped value, or nothing if a browser would reject it as a bad string or a bad URL."""
    if written.startswith(("'", '"')):
        written = written[1:-1] if written.endswith(written[0]) else ""
    elif re.search(r"""[\t\n\f\r "'(]""", _ESCAPE.sub("_", written).rstrip()):
        return ""
    return _ESCAPE.sub(_unescape, written)


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF else "\ufffd"
