"""Finds the strings in a JSON stream, which may be broken, cut short, or have one value a line (JSON Lines)."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain

from harvester.extract.decoding.body import Body
from harvester.extract.streaming import streams
from harvester.patterns import many

MAX_DEPTH = 200
MAX_STRING = 4_000_000

_INSIDE = many(rb'[^"\\]++', rb"\\[\s\S]")
_TOKEN = re.compile(rb'[^"{}]*+(?:([{}])|"(%b)(?:(")\s*+(:)?|\\?\Z)|\Z)' % _INSIDE)


def read(body: Body) -> Iterator[tuple[list[str], str | None]]:
    """Yield each string with the keys that lead to it. The end of an object comes as None. Arrays add no key."""
    decode, tick = body.decoder(), body.collector.clock.tick
    keys: list[str] = []
    too_deep = 0  # This counts the open objects beyond MAX_DEPTH.
    rest, is_skipping = b"", False
    for piece in chain(streams.joined(body.text_chunks()), [b""]):
        data, rest = rest + piece, b""
        for token in _TOKEN.finditer(data):
            tick()
            brace, raw, closed, colon = token.groups()
            if brace == b"{" and len(keys) >= MAX_DEPTH:
                too_deep += 1
            elif brace == b"{":
                keys.append("")
            elif brace and too_deep:
                too_deep -= 1
            elif brace:
                del keys[-1:]
                yield keys, None
            elif raw is None:
                break
            elif piece and not colon and token.end() == len(data):  # The next piece has the string's end, or its colon.
                rest = data[token.start(2) - 1 : token.end(3) if closed else None]
                if len(rest) > MAX_STRING and not closed:
                    rest, is_skipping = b'"' + data[token.end(2) :], True
            elif is_skipping:
                is_skipping = False
                body.collector.note("links-cut:text")
            elif colon:
                keys[-1:] = [raw[:100].decode(errors="replace")]
            elif closed:
                yield keys, _unescaped(decode(raw))


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    try:
        return str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        return text.replace("\\/", "/")
