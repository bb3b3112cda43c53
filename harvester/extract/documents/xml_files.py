"""Finds the links in SVG, and in XML of no known schema."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester.extract.common import guesses
from harvester.extract.common.loaders import Loader
from harvester.extract.decoding.body import Body
from harvester.extract.markup import css, html, script
from harvester.extract.streaming import elements
from harvester.extract.streaming.elements import StreamedElement
from harvester.urls.hops import EMBED, LINK

_EMBEDDING = frozenset({"image", "img", "graphic", "icon", "include", "import", "script", "imagedata"})
_OF_URL = frozenset({"url", "uri", "link", "loc", "href", "file", "location"})
# These hold names that only look like addresses.
_OF_NAMES = re.compile(
    r"xmlns|(?:.*:)?(?:\w*namespace|schemalocation|\w*type|role|arcrole|scheme|algorithm|authorityuri|base)$"
)
_NOT_A_REFERENCE = re.compile(r"[{}<>]")


def read(body: Body) -> None:
    collector, is_svg = body.collector, body.kind == "svg"
    for element in elements.read(body):
        for reference, hop in _in_svg(element, body) if is_svg else references(element):
            collector.take(reference, hop, body.kind, element.base)
        if not is_svg and (b"href=" in element.raw or b"src=" in element.raw):
            html.read_fragment(element.text, element.base, collector)


def references(element: StreamedElement) -> Iterator[tuple[str, str]]:
    """Yield references with their hops. A value counts if its name says that it is a URL, or if it is a whole one."""
    attributes = element.attributes
    for written, value in attributes.items():
        name = written.rpartition(":")[2]
        if name in ("href", "src"):
            if not _NOT_A_REFERENCE.search(value):
                is_shown = attributes.get("xlink:show") == "embed" or attributes.get("rel") == "stylesheet"
                yield value, EMBED if name == "src" or is_shown or element.name in _EMBEDDING else LINK
        elif _is_reference(name, value) and not _OF_NAMES.match(written):
            yield value, EMBED if element.name in _EMBEDDING else LINK
    if (b"/" in element.raw or element.name in _OF_URL) and _is_reference(element.name, text := element.text):
        yield text, EMBED if element.name in _EMBEDDING else LINK


def _is_reference(name: str, value: str) -> bool:
    return guesses.is_whole_url(value) or (name in _OF_URL and guesses.is_likely(value, expected=True))


def _in_svg(element: StreamedElement, body: Body) -> Iterator[tuple[str, str]]:
    collector, options = body.collector, body.options
    sheets = [element.text] if element.name == "style" else []
    for name, value in element.attributes.items():
        if name.rpartition(":")[2] in ("href", "src", "poster"):
            yield value, LINK if element.name == "a" else EMBED
        elif "url(" in value:
            sheets.append(value)
    for sheet in sheets if options.css else ():
        for reference in css.references(sheet.encode(errors="replace"), collector.clock):
            yield reference, EMBED
    if element.name == "script" and options.scripts and options.inline_scripts:
        code = element.text.encode(errors="replace")
        for reference, hop, base in script.references(code, script.Bases(Loader(element.base)), collector.clock):
            collector.add(reference, hop, "script", base)
