"""Parses the small grammars of attribute and header values, such as srcset, Refresh and rel."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester import lazy_re
from harvester.urls.hops import EMBED, LINK

_CANDIDATE = lazy_re.compile(r"[^\t\n\f\r ,][^\t\n\f\r ]*+")
_DESCRIPTOR_END = lazy_re.compile(r",|\([^)]*+\)?")
_REFRESH = lazy_re.compile(r"\s*+[\d.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*)", re.IGNORECASE | re.DOTALL)
_ADDRESSEE = lazy_re.compile(r"\s*+([a-z][\w-]*+)\s*+:(.*)", re.DOTALL)
_DIRECTIVES_WITH_VALUES = frozenset({"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"})
_ROBOTS_NOTES = {
    "nofollow": ("robots:nofollow",),
    "noindex": ("robots:noindex",),
    "noarchive": ("robots:noarchive",),
    "none": ("robots:noindex", "robots:nofollow"),
}
_EMBEDDING_RELATIONS = frozenset(
    {"stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image"}
    | {"mask-icon", "fluid-icon", "image_src", "manifest", "preload", "modulepreload", "prefetch", "prerender"}
)
_RELATIONS_WITHOUT_DOCUMENT = frozenset({"dns-prefetch", "preconnect", "pingback"})
_SETTING = lazy_re.compile(r"(?:^|[,;] ?)(?:[\w-]++: |\[)(\S{1,300}?)(?=[,;] |[,;]?$)")
_AFTER_EXTENSION = r"(?:(?<=\.\w{3})|(?<=\.\w{4}))"
_BETWEEN_URLS = lazy_re.compile(rf"{_AFTER_EXTENSION}[,;|\s]++(?=/|https?://)")
_BETWEEN_PATHS = lazy_re.compile(rf"{_AFTER_EXTENSION}[,;|]\s*+")


def srcset(value: str) -> Iterator[str]:
    """Yield the URLs of an image candidate list. A URL ends at white space, so it may contain commas."""
    position = 0
    while candidate := _CANDIDATE.search(value, position):
        yield candidate[0].rstrip(",")
        position = candidate.end()
        if not candidate[0].endswith(","):
            commas = (mark.end() for mark in _DESCRIPTOR_END.finditer(value, position) if mark[0] == ",")
            position = next(commas, len(value))


def listed(value: str) -> list[str]:
    """Split a widget's list or settings, such as "a.jpg|b.jpg" and "mp4: /a.mp4, loop: 1"."""
    if " " in value:
        if settings := _SETTING.findall(value):
            return settings
        if ", " in value:
            return list(srcset(value))
    # A whole URL may have commas of its own, so only the start of another ends it.
    return (_BETWEEN_URLS if value.startswith(("/", "http")) else _BETWEEN_PATHS).split(value)


def refresh(value: str) -> str:
    """Return the reference in a value such as "5; url='next.html'", or nothing if there is none."""
    found = _REFRESH.match(value)
    target = found[1] if found else ""
    return target[1:].partition(target[0])[0] if target.startswith(("'", '"')) else target


def words(value: str | None) -> list[str]:
    return value.lower().replace(",", " ").split() if value else []


def hop_of(relations: list[str]) -> str | None:
    """Return the hop by which a link element or header with these relations is followed, if it is."""
    if not _EMBEDDING_RELATIONS.isdisjoint(relations):
        return EMBED
    return None if relations and _RELATIONS_WITHOUT_DOCUMENT.issuperset(relations) else LINK


def robots_notes(value: str, agent: str) -> Iterator[str]:
    """Yield a note for each directive that applies to `agent`. "name:" addresses what follows to that crawler."""
    applies = True
    for part in value.lower().split(","):
        if (addressed := _ADDRESSEE.match(part)) and addressed[1] not in _DIRECTIVES_WITH_VALUES:
            applies, part = addressed[1] in (agent.lower(), "robots"), addressed[2]
        # The "none" of "max-image-preview: none" is not a directive.
        if applies and ":" not in part:
            for word in part.replace(";", " ").split():
                yield from _ROBOTS_NOTES.get(word, ())
