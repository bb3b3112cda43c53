"""Finds the start tags of an HTML document that may hold a link. No tree is built.

Links need no tree, and building one is quadratic in the depth of nesting, can take gigabytes, and drops tags that
stand out of place. So one pattern follows the HTML tokenizer through the document and passes over the tags that cannot
matter. Lexbor gets the distinct ones that remain, as a flat row of void elements, and decodes their attributes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from harvester.extract.common.collector import Collector, LimitReached
from harvester.extract.common.patterns import many

MAX_ATTRIBUTES = 256  # Lexbor compares each attribute with all before it, which is quadratic.
MAX_TAG_BYTES = 1_000_000

NAME = rb"[a-zA-Z][^\t\n\f\r />]*+"
COMMENT = rb"<!--(?:-?>|" + many(rb"[^-]++", rb"-(?!-!?>)") + rb"(?:--!?>)?)"
BOGUS = rb"<[!?/][^>]*+>?"
_VALUE = rb"""(?:"[^"]*+"?|'[^']*+'?|[^\t\n\f\r >]*+)"""
_ATTRIBUTE_NAME = rb"[^\t\n\f\r />][^\t\n\f\r />=]*+"
_EQUALS = rb"[\t\n\f\r ]*+=[\t\n\f\r ]*+"
REST = many(rb"[\t\n\f\r /]++", rb"%b(?:%b%b)?" % (_ATTRIBUTE_NAME, _EQUALS, _VALUE))  # It runs from the name to ">".
ATTRIBUTE = re.compile(rb"(%b)(?:%b(%b))?" % (_ATTRIBUTE_NAME, _EQUALS, _VALUE))
TOKEN = re.compile(rb"%b|<(/?)(%b)(%b)>?|%b" % (COMMENT, NAME, REST, BOGUS))  # This matches any tag or comment.

# Old versions of Internet Explorer read what follows as markup, and pages keep their style sheets there.
CONDITION = rb"<!--\[if[^>\]]{0,200}+\]>"

_TEXT_ELEMENTS = (b"script", b"style", b"textarea", b"title", b"xmp")
_END_TAGS = {name: re.compile(rb"</%b[\t\n\f\r />]" % name, re.IGNORECASE) for name in _TEXT_ELEMENTS}
_BATCH_BYTES = 65_536
_REMEMBERED = 20_000


class Tag(NamedTuple):
    """A start tag with its decoded attributes."""

    name: str
    attributes: Mapping[str, str | None]
    text: bytes = b""  # Only script and style elements have their text here.


class Scanner:
    """Finds the tags that have an attribute whose name starts with one of the prefixes, and may find others."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        wanted = b"|".join(re.escape(prefix).encode() for prefix in sorted({*prefixes, "href"}))
        # Only tidily written tags are passed over, which is quick to decide. The others go to lexbor.
        linkless = many(rb' class="[^"]*+"', rb'[ \n]++(?!%b)[a-z][a-z:-]*+="[^"]*+"' % wanted)
        not_text = rb"(?!%b)" % b"|".join(_TEXT_ELEMENTS)
        linkless_tags = (
            rb"/[a-z0-9]++>",
            # The commonest forms come first: the general one takes twice as long.
            rb'span class="[^"]*+">',
            rb'[b-r][a-z0-9]*+(?:>| class="[^"]*+">)',
            rb"t[dhr]>",
            rb'a (?:class="[^"]*+" )?href="#[^"]*+"(?: title="[^"]*+")?>',  # A fragment leads nowhere new.
            rb'(?!a (?:class="[^"]*+" )?href)%b[a-z][a-z0-9]*+%b ?/?>' % (not_text, linkless),
            rb"(?![a-zA-Z!?/])",
        )
        passed_over = rb"[^<]*+" + many(rb"<(?:%b)[^<]*+" % b"|".join(linkless_tags))
        # Most links are anchors with nothing to decode or interpret.
        anchor = rb'<a%b href="([!$%%(-9;=?-z~]*+|https?:[!$%%(-;=?-z~]*+)(?:#[^"]*+)?"%b>' % (linkless, linkless)
        self._next = re.compile(
            rb"%b(?:%b|<(%b)(%b)(>?)|%b|%b|</%b%b>?|%b|\Z)"
            % (passed_over, anchor, NAME, REST, CONDITION, COMMENT, NAME, REST, BOGUS)
        ).match

    def scan(self, markup: bytes, collector: Collector) -> Iterator[Tag | str]:
        """Yield tags in document order. A plain anchor comes as just its reference, and may come early."""
        seen: set[bytes] = set()
        batch: list[tuple[bytes, bytes, bytes]] = []
        position = batch_bytes = 0
        next_token, size = self._next, len(markup)
        tick = collector.clock.tick
        try:
            while position < size and (token := next_token(markup, position)):
                tick()
                position = token.end()
                reference, name, rest, closed = token.groups()
                if reference is not None:
                    if reference not in seen:
                        seen.add(reference)
                        yield reference.decode()
                    continue
                if not closed:
                    continue
                name, text = name.lower(), b""
                # <script/> is empty in XHTML, which is often served as HTML.
                if name in _END_TAGS and not rest.endswith(b"/"):
                    end_tag = _END_TAGS[name].search(markup, position)
                    start, position = position, end_tag.start() if end_tag else size
                    if name in (b"script", b"style"):
                        text = markup[start:position]
                if len(rest) > 2 * MAX_ATTRIBUTES:
                    rest = _within_limits(rest, collector)
                elif not text:
                    if not rest or (tag := b"<" + name + rest) in seen:
                        continue
                    if len(seen) < _REMEMBERED:
                        seen.add(tag)
                batch.append((name, rest, text))
                batch_bytes += len(rest) + 40
                if batch_bytes > _BATCH_BYTES:
                    full, batch, batch_bytes = batch, [], 0
                    yield from _parse(full, collector)
        except LimitReached:
            yield from _parse(batch, collector)
            raise
        yield from _parse(batch, collector)


def _within_limits(rest: bytes, collector: Collector) -> bytes:
    """Return a tag's attributes without those beyond MAX_ATTRIBUTES and MAX_TAG_BYTES."""
    kept: list[bytes] = []
    room = MAX_TAG_BYTES
    attributes = ATTRIBUTE.finditer(rest)
    for attribute in islice(attributes, MAX_ATTRIBUTES):
        size = attribute.end() - attribute.start()
        if size <= room:
            room -= size
            kept.append(attribute[0] if attribute[2] else attribute[1] + b'=""')
        elif not rest.startswith(b"data:", attribute.start(2) + 1):
            collector.note("links-cut:tag")
    if next(attributes, None):
        collector.note("links-cut:tag")
    return b" " + b" ".join(kept)


def _parse(batch: list[tuple[bytes, bytes, bytes]], collector: Collector) -> list[Tag]:
    """Decode the attributes of a batch of tags, each given as its name, what follows the name, and its text."""
    if not batch:
        return []
    row = b"".join([b"<br%b>" % rest for _, rest, _ in batch])
    try:
        body = LexborHTMLParser(row).body
        parsed: list[Mapping[str, str | None]] = [node.attributes for node in body.iter()] if body else []
    except Exception:  # Lexbor's errors have no common base class.
        parsed = []
    if len(parsed) != len(batch):
        from harvester.extract.markup import soup

        collector.note("parser:fallback")
        parsed = [soup.attributes(rest) for _, rest, _ in batch]
    return [Tag(name.decode("latin-1"), found, text) for (name, _, text), found in zip(batch, parsed, strict=True)]
