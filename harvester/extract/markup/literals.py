"""Finds the string literals in JavaScript, and in JSON that may be only a piece of a whole."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester import lazy_re
from harvester.extract.common.collector import CpuClock
from harvester.patterns import many

_ESCAPED = rb"\\(?:\r\n|[\s\S])"
_CHARACTER_CLASS = rb"\[" + many(rb"[^\]\\\n]++", _ESCAPED) + rb"\]?"
_DOUBLE_QUOTED = many(rb'[^"\\\n]++', _ESCAPED)
# Comments and regular expressions are matched only so that a quote in them opens no string.
# Every closing mark is optional: what is left open is consumed once, not scanned again from each later opening.
_NEXT_STRING = lazy_re.compile(
    many(
        rb"""[^"'`/]++""",
        rb"//[^\n\r]*+",
        rb"/\*" + many(rb"[^*]++", rb"\*(?!/)") + rb"(?:\*/)?",
        rb"(?:(?<=[(,=:\[!&|?;{])|(?<=[(,=:&|?] )|(?<==>)|(?<=return)|(?<=return ))/%b/?"
        % many(rb"[^/\[\\\n]++", _ESCAPED, _CHARACTER_CLASS),
        rb"/",
        rb'"[^"\\\n./]*+"',
        rb"'[^'\\\n./]*+'",
        rb"`[^`\\$./]*+`",
        # A dotted name is no file's, since no extension is as long as its last part. A module's own file may have any.
        rb'"[\w.-]++(?<=\w{6})"(?!, ?import)',
    )
    + rb"""(?:"(%b)"?|'(%b)'?|`(%b)`?)"""
    % (_DOUBLE_QUOTED, many(rb"[^'\\\n]++", _ESCAPED), many(rb"[^`\\]++", _ESCAPED))
)
_IN_TEMPLATE = lazy_re.compile(rb"\\[\s\S]|\$\{|[`{}]")
# A value is known by the marks around it, so that a piece which begins inside a string is still read aright.
_VALUE = lazy_re.compile(
    rb"""[\[,:]\s*+(?:"(%b)"|'([^'"\n]*+)')(?=\s*+[,;\]}]|\n|\Z)""" % _DOUBLE_QUOTED
    + rb"""|[{,]\s*+"(https?:[^"\s]*+)"(?=\s*+:)"""  # A key is a name, unless it is plainly a whole URL.
)
_ESCAPE = lazy_re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,6})\}|\r\n|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r": ""}


def in_code(code: bytes, clock: CpuClock) -> Iterator[tuple[int, int]]:
    """Yield where each string that might hold a URL begins and ends, without its quotes."""
    position, may_nest = 0, True
    while literal := _NEXT_STRING.match(code, position):
        clock.tick()
        position = literal.end()
        start, end = literal.span(literal.lastindex or 0)
        if end == position:
            continue
        if literal.lastindex == 3 and may_nest and b"${" in literal[3]:
            if close := _end_of_template(code, start, clock):
                end, position = close, close + 1
            else:
                may_nest = False  # Otherwise the rest would be searched again from every later template.
        yield start, end


def _end_of_template(code: bytes, start: int, clock: CpuClock) -> int | None:
    """Find the closing backtick, past those of any templates inside its substitutions."""
    opened = [b"`"]
    for token in _IN_TEMPLATE.finditer(code, start):
        clock.tick()
        mark, is_in_text = token[0], opened[-1] == b"`"
        if mark == (b"`" if is_in_text else b"}"):
            opened.pop()
            if not opened:
                return token.start()
        elif mark == b"${" or (not is_in_text and mark in (b"{", b"`")):
            opened.append(mark)
    return None


def in_data(data: bytes, clock: CpuClock) -> Iterator[tuple[int, int]]:
    """Yield where each value that might hold a URL begins and ends, in JSON or an object of JavaScript."""
    for value in _VALUE.finditer(data):
        clock.tick()
        group = value.lastindex or 0
        if b"." in value[group] or b"/" in value[group]:
            yield value.span(group)


def text_of(literal: bytes) -> str:
    text = literal.decode(errors="replace")
    if "\\" not in text:
        return text
    # A character outside the basic plane is written as two escapes, which the round trip joins.
    return _ESCAPE.sub(_character, text).encode("utf-16le", "surrogatepass").decode("utf-16le", "replace")


def _character(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2] or escape[3]:
        return chr(min(int(digits, 16), 0x10FFFF))
    return _CONTROLS.get(escape[4], escape[4] or "")
