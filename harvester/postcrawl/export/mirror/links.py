"""Pointing the links of a page or a style sheet elsewhere, and leaving every other byte as it was."""

from __future__ import annotations

import contextlib
import html
import re
from collections.abc import Callable

from harvester import urls
from harvester.extract.common import values
from harvester.extract.common.collector import CpuClock, LimitReached
from harvester.extract.markup import css, tags

Locate = Callable[[str], str]  # It maps a URL to the link that leads to it offline.

_TOKEN = re.compile(rb"%b|%b|<(%b)(%b)>?" % (tags.CONDITION, tags.COMMENT, tags.NAME, tags.REST))
_TEXT_ENDS = {name: re.compile(rb"</%b[\s/>]|\Z" % name, re.I) for name in (b"script", b"style", b"textarea", b"title")}
_LINKS = frozenset(
    b"href xlink:href src lowsrc background poster longdesc data action data-src data-original data-lazy-src".split()
)
_SETS = frozenset((b"srcset", b"imagesrcset", b"data-srcset"))
# A rewritten file fails its checksum, and a file on a disk has no origin to ask.
_DROPPED = frozenset((b"integrity", b"crossorigin"))
_EQUIVALENT = re.compile(rb"""http-equiv\s*=[\s"']*([\w-]+)""", re.I)
_REFERENCE = re.compile(r"&(?:#\w+;?|\w+;)")  # Alone, html.unescape would also take the &copy of a query.


class Rewriter:
    """Rewrites the links of one document, given as UTF-8. `encoding` is its original one, which queries use."""

    def __init__(self, url: str, encoding: str, locate: Locate) -> None:
        self._base, self._encoding, self._locate = url, encoding, locate
        self._has_base = False

    def sheet(self, text: bytes) -> bytes:
        pieces, position = [], 0
        with contextlib.suppress(LimitReached):
            for reference, start, end in css.places(text, CpuClock()):
                if (link := self._link(reference)) != reference:
                    pieces += [text[position:start], b'"%b"' % link.replace("\\", "%5C").replace('"', "%22").encode()]
                    position = end
        return b"".join([*pieces, text[position:]])

    def page(self, markup: bytes) -> bytes:
        pieces, position = [], 0
        while token := _TOKEN.search(markup, position):
            name = (token[1] or b"").lower()
            if name:
                pieces += [markup[position : token.start(2)], self._attributes(name, token[2])]
            position = token.end(2) if name else position
            pieces.append(markup[position : token.end()])
            position = token.end()
            if (
                name in _TEXT_ENDS
                and not token[2].endswith(b"/")
                and (end := _TEXT_ENDS[name].search(markup, position))
            ):
                text, position = markup[position : end.start()], end.start()
                pieces.append(self.sheet(text) if name == b"style" else text)
        return b"".join([*pieces, markup[position:]])

    def _attributes(self, tag: bytes, rest: bytes) -> bytes:
        meant = _EQUIVALENT.search(rest) if tag == b"meta" else None
        header = meant[1].lower() if meant else b""
        if header == b"content-security-policy":  # The policy names servers, so it would block every local file.
            return b""

        def rewritten(attribute: re.Match[bytes]) -> bytes:
            name, quoted = attribute[1].lower(), attribute[2] or b""
            if name in _DROPPED:
                return b""
            written = quoted[1:-1] if quoted.startswith((b'"', b"'")) else quoted
            value = _REFERENCE.sub(lambda found: html.unescape(found[0]), written.decode(errors="replace"))
            if tag == b"base" and name == b"href":
                if not self._has_base:
                    self._base, self._has_base = urls.resolve(value, self._base) or self._base, True
                return b""
            if name == b"data" and tag != b"object":
                return attribute[0]
            changed = self._value(name, value, header == b"refresh")
            return attribute[0] if changed == value else b'%b="%b"' % (attribute[1], html.escape(changed).encode())

        return tags.ATTRIBUTE.sub(rewritten, rest)

    def _value(self, name: bytes, value: str, is_refresh: bool) -> str:
        if name in _LINKS:
            return self._link(value)
        if name == b"style" and "(" in value:
            return self.sheet(value.encode()).decode()
        if name == b"content" and is_refresh and (target := values.refresh(value)):
            return value[: value.rindex(target)] + self._link(target) + value[value.rindex(target) + len(target) :]
        if name not in _SETS:
            return value
        pieces, position = [], 0
        for reference in values.srcset(value):
            start = value.index(reference, position)
            pieces += [value[position:start], self._link(reference)]
            position = start + len(reference)
        return "".join([*pieces, value[position:]])

    def _link(self, reference: str) -> str:
        place, mark, fragment = reference.strip().partition("#")
        href = urls.resolve(place, self._base, self._encoding) if place or (mark and self._has_base) else None
        return self._locate(href) + mark + fragment if href and href.startswith(urls.HARVESTED_SCHEMES) else reference
