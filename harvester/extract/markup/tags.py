"""Finds the start tags of an HTML document that may hold a link. No tree is built.

Links need no tree, and building one is quadratic in the depth of nesting, can take gigabytes, and drops tags that
stand out of place. So one pattern follows the HTML tokenizer through the document and passes over the tags that cannot
matter. Of the distinct ones that remain, lexbor gets those that need decoding, as a flat row of void elements.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import pcre2
from selectolax.lexbor import LexborHTMLParser

from harvester import lazy_re
from harvester.extract.common.collector import Collector, CpuClock, LimitReached
from harvester.extract.markup import pcre
from harvester.patterns import many

MAX_ATTRIBUTES = 256  # Lexbor compares each attribute with all before it, which is quadratic.
MAX_TAG_BYTES = 1_000_000

NAME = rb"[a-zA-Z][^\t\n\f\r />]*+"
COMMENT = rb"<!--(?:-?>|" + many(rb"[^-]++", rb"-(?!-!?>)") + rb"(?:--!?>)?)"
BOGUS = rb"<[!?/][^>]*+>?"
_VALUE = rb"""(?:"[^"]*+"?|'[^']*+'?|[^\t\n\f\r >]*+)"""
_ATTRIBUTE_NAME = rb"[^\t\n\f\r />][^\t\n\f\r />=]*+"
_EQUALS = rb"[\t\n\f\r ]*+=[\t\n\f\r ]*+"
REST = many(rb"[\t\n\f\r /]++", rb"%b(?:%b%b)?" % (_ATTRIBUTE_NAME, _EQUALS, _VALUE))  # It runs from the name to ">".
ATTRIBUTE = lazy_re.compile(rb"(%b)(?:%b(%b))?" % (_ATTRIBUTE_NAME, _EQUALS, _VALUE))
TOKEN = lazy_re.compile(rb"%b|<(/?)(%b)(%b)>?|%b" % (COMMENT, NAME, REST, BOGUS))  # This matches any tag or comment.

# Old versions of Internet Explorer read what follows as markup, and pages keep their style sheets there.
CONDITION = rb"<!--\[if[^>\]]{0,200}+\]>"

_JSON = rb"\s*+(?:\{|\[\s*+[\[{&'\d])"  # A value that begins so may be data.
# A plain value is neither data nor a stream's manifest, whose address may also end in a query or in "(format=mpd)".
_PLAIN_VALUE = rb'(?!%b)[^"?={]*+(?<!\.m3u8)(?<!\.mpd)' % _JSON
_PLACE = rb'(?:#(?![/!][^"])[^"]*+)?'  # This is a fragment that is no route.
_TEXT_ELEMENTS = (b"script", b"style", b"textarea", b"title", b"xmp")
_TIDY = re.compile(r'(?:[ \n]+[a-z][a-z:-]*="[^"&\r]*")*[ \n]*/?')
_TIDY_ATTRIBUTE = re.compile(r'([a-z:-]+)="([^"]*)"')
_TIDY_BYTES = 500
_REPLACEMENT = "\ufffd".encode()  # HTML puts this in place of a zero byte, which leaves that byte to separate tokens.
_BYTES_IN_ONE_CALL = 4_000_000
_BATCH_BYTES = 65_536
_TOKENS_AT_ONCE = 64
_OPENING = ord("<")
_REMEMBERED = 20_000

Attributes = Mapping[str, str | None]


class Tag(NamedTuple):
    """A start tag with its decoded attributes."""

    name: str
    attributes: Attributes
    text: bytes = b""  # Only script and style elements have their text here.


class Scanner:
    """Finds the tags with an attribute that may hold JSON or a manifest, or whose name has one of the prefixes."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        wanted = b"|".join(re.escape(prefix).encode() for prefix in sorted({*prefixes, "href"}))
        # Only tidily written tags are passed over, which is quick to decide.
        linkless = many(
            rb' class="[^"]*+"',
            rb'[ \n]++(?!%b)[a-z][a-z:-]*+="%b"' % (wanted, _PLAIN_VALUE),
            rb' style="[a-z][^"(&]*+"',
        )
        not_text = rb"(?!%b)" % b"|".join(_TEXT_ELEMENTS)
        linkless_tags = (
            rb"/[a-z0-9]++>",
            # The commonest forms come first, since the general one takes longer.
            rb'span class="[^"]*+">',
            rb'a (?:class="[^"]*+" )?href="#(?![/!][^"])[^"]*+"(?: title="[^"]*+")?>',  # A fragment leads nowhere new.
            rb"%b[a-z][a-z0-9]*+%b[ \n]*+/?>" % (not_text, linkless),
            rb"title>[^<]*+(?=</title>)",
            rb"(?![a-zA-Z!?/])",
        )
        passed_over = rb"[^<]*+" + many(rb"<(?:%b)[^<]*+" % b"|".join(linkless_tags))
        # Most links are anchors with nothing to decode or interpret.
        anchor = rb'<a%b href="([!$%%(-9;=?-z~]++|https?:[!$%%(-;=?-z~]*+)%b"%b[ \n]*+>' % (linkless, _PLACE, linkless)
        # <script/> is empty in XHTML, which is often served as HTML.
        with_text = (
            rb"<(?i:%b)(?=[\t\n\f\r />])%b(?<!/)>" % (name, REST)
            + many(rb"[^<]++", rb"<(?!/(?i:%b)[\t\n\f\r />])" % name)
            for name in _TEXT_ELEMENTS
        )
        tag = rb"(%b|<%b%b>)" % (b"|".join(with_text), NAME, REST)
        ignored = rb"%b|%b|</?%b%b>?|%b" % (CONDITION, COMMENT, NAME, REST, BOGUS)
        self._pattern = rb"%b(?:%b|%b|%b|$)" % (passed_over, anchor, tag, ignored)

    def scan(self, markup: bytes, collector: Collector) -> Iterator[Tag | list[str]]:
        """Yield tags in document order. Plain anchors come as lists of just their references, and may come early."""
        batch: list[bytes] = []
        batch_bytes, clock = 0, collector.clock
        try:
            for tokens in self._tokens(markup.replace(b"\0", _REPLACEMENT), clock):
                yield [token.decode() for token in tokens if token[0] != _OPENING]
                tags = [token for token in tokens if token[0] == _OPENING]
                batch += tags
                batch_bytes += sum(map(len, tags)) + 40 * len(tags)
                clock.tick(len(tokens))
                if batch_bytes > _BATCH_BYTES:
                    full, batch, batch_bytes = batch, [], 0
                    yield from _parse(full, collector)
        except LimitReached:
            yield from _parse(batch, collector)
            raise
        yield from _parse(batch, collector)

    def _tokens(self, markup: bytes, clock: CpuClock) -> Iterable[list[bytes]]:
        """Return, a few at a time, each plain anchor's reference and each other tag with the text that belongs to it.

        PCRE2 takes a fifth of the time of `re`, in one call. But it cannot be interrupted, it gives up on a match after
        ten million steps, and some systems forbid it to compile machine code. So `re` reads what PCRE2 does not.
        """
        if len(markup) <= _BYTES_IN_ONE_CALL:
            with contextlib.suppress(pcre2.LibraryError):
                found = pcre.compiled(self._pattern).sub(b"$1$2\0", markup).split(b"\0")
                tokens = list(filter(None, dict.fromkeys(found)))
                return (tokens[start : start + _TOKENS_AT_ONCE] for start in range(0, len(tokens), _TOKENS_AT_ONCE))
        return ([token] for token in self._tokens_in_turn(markup, clock))

    def _tokens_in_turn(self, markup: bytes, clock: CpuClock) -> Iterator[bytes]:
        seen: set[bytes] = set()
        for found in re.finditer(self._pattern, markup):
            clock.tick()
            if (token := found[1] or found[2]) and token not in seen:
                if len(seen) < _REMEMBERED:
                    seen.add(token)
                yield token


def _parts(token: bytes) -> tuple[str, bytes, bytes]:
    """Return a tag's name, what follows the name, and its text."""
    tag = TOKEN.match(token)
    assert tag
    name = tag[2].lower().decode("latin-1")
    return name, tag[3], token[tag.end() :] if name in ("script", "style") else b""


def _within_limits(rest: bytes, collector: Collector) -> bytes:
    """Return a tag's attributes without those beyond MAX_ATTRIBUTES and MAX_TAG_BYTES."""
    if len(rest) <= 2 * MAX_ATTRIBUTES:
        return rest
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


def _parse(batch: list[bytes], collector: Collector) -> Iterable[Tag]:
    """Decode a batch of tags."""
    tags = {token: _if_tidy(token) if len(token) <= _TIDY_BYTES else None for token in batch}
    if untidy := {token: _parts(token) for token, tag in tags.items() if tag is None}:
        decoded = _with_lexbor([_within_limits(rest, collector) for _, rest, _ in untidy.values()], collector)
        for (token, (name, _, text)), attributes in zip(untidy.items(), decoded, strict=True):
            tags[token] = Tag(name, attributes, text)
    return filter(None, tags.values())


@functools.lru_cache(maxsize=2048)  # The pages of a site have many tags in common.
def _if_tidy(token: bytes) -> Tag | None:
    """Read a tag that has nothing to decode, which spares most pages the cost of starting lexbor."""
    name, rest, text = _parts(token)
    if not _TIDY.fullmatch(written := rest.decode(errors="replace")):
        return None
    pairs = _TIDY_ATTRIBUTE.findall(written)
    attributes = dict(pairs)
    return Tag(name, attributes, text) if len(attributes) == len(pairs) else None


def _with_lexbor(rests: list[bytes], collector: Collector) -> list[Attributes]:
    try:
        body = LexborHTMLParser(b"".join([b"<br%b>" % rest for rest in rests])).body
        parsed: list[Attributes] = [node.attributes for node in body.iter()] if body else []
    except Exception:  # Lexbor's errors have no common base class.
        parsed = []
    if len(parsed) != len(rests):
        from harvester.extract.markup import soup

        collector.note("parser:fallback")
        parsed = [soup.attributes(rest) for rest in rests]
    return parsed
