"""Finds the links and the X-Robots-Tag directives in response headers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from harvester import lazy_re, urls
from harvester.extract.common import values
from harvester.extract.common.collector import SCHEMES, Collector
from harvester.urls.hops import EMBED, LINK, REDIRECT, Link

_RAW_BYTE = re.compile(r"[\x80-\xff]")
_LINK_PART = lazy_re.compile(r'<([^>]*+)>?|;\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]++|\\.)*)"?|([^;,]*+))')


def read(status: int, headers: Sequence[tuple[str, str]], collector: Collector) -> None:
    for name, value in headers:
        if name == "x-robots-tag":
            for note in values.robots_notes(value, collector.options.agent):
                collector.note(note)
    if 300 <= status < 400:
        _read_location(headers, collector)
    if 200 <= status < 400:
        for reference, hop, context, nofollow in _references(headers):
            collector.clock.tick()
            collector.add(_escaped(reference), hop, context, collector.url, nofollow=nofollow)


def _read_location(headers: Sequence[tuple[str, str]], collector: Collector) -> None:
    location = next((value for name, value in headers if name == "location" and value.strip(" \t")), None)
    if location is None:
        return
    # Escapes in a host name must spell UTF-8, so a Latin-1 name resolves only as text.
    url = urls.resolve(_escaped(location), collector.url) or urls.resolve(location, collector.url)
    if url and url.startswith(SCHEMES):
        collector.keep(Link(url, REDIRECT, "Location"))
        collector.add_route(_escaped(location), "Location", collector.url)


def _escaped(reference: str) -> str:
    """Percent-encode raw bytes. Browsers send back the very bytes that they were given, in whatever encoding."""
    return _RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]):02X}", reference)


def _references(headers: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str, str, bool]]:
    for name, value in headers:
        if name == "refresh":
            yield values.refresh(value), REDIRECT, "Refresh", False
        elif name == "content-location":
            yield value, LINK, "Content-Location", False
        elif name == "link":
            for target, parameters in _link_values(value):
                relations = values.words(parameters.get("rel"))
                if hop := values.hop_of(relations):
                    yield target, hop, "Link", hop == LINK and "nofollow" in relations
                for image in values.srcset(parameters.get("imagesrcset", "")):
                    yield image, EMBED, "Link", False


def _link_values(header: str) -> list[tuple[str, dict[str, str]]]:
    """Return the targets of a Link header (RFC 8288), each with its parameters."""
    links: list[tuple[str, dict[str, str]]] = []
    for part in _LINK_PART.finditer(header):
        target, name, quoted, bare = part.groups()
        if target is not None:
            links.append((target, {}))
        elif links:
            links[-1][1].setdefault(name.lower(), quoted or bare or "")
    return links
