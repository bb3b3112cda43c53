"""Finds the elements of an XML stream, however it is broken.

An XML parser must stop at the first bare ampersand, and those that recover drop the rest of the URL's parameter.
This one reads on. It knows no DTD, so it cannot expand an entity or load anything (XXE). It ignores namespaces,
since so many files get theirs wrong.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from html.entities import html5

from harvester import urls
from harvester.extract.common.collector import MAX_REFERENCE
from harvester.extract.decoding.body import Body
from harvester.extract.streaming import streams
from harvester.patterns import many
from harvester.urls.hops import EMBED

MAX_DEPTH = 200
MAX_TEXT = 4_000_000  # This limits one tag, and also the text of all the open elements together.

_NAME = rb"[A-Za-z_\x80-\xff][^\s<>/]*+"
_REST = many(rb"""[^<>"']++""", rb'"[^<"]*+"', rb"'[^<']*+'", rb"""["']""")
_TOKEN = re.compile(
    rb"([^<]*+)(?:<(%b)(%b)>(?:(?<!/>)([^<]*+)</\2>)?|</(%b)\s*+>|<(!--|!\[CDATA\[|![^<>\[]*+\[)|<([?!][^<>]*+)>|(<)|\Z)"
    % (_NAME, _REST, _NAME)
)
_CDATA_END, _COMMENT_END, _DTD_END = re.compile(rb"\]\]>"), re.compile(rb"-->"), re.compile(rb"\]\s*+>")
_ATTRIBUTE = re.compile(rb"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S+?)(?=\s|/?\Z)))?""")
_REFERENCE = re.compile(r"&(#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[A-Za-z_][\w.-]{0,60});")


class StreamedElement:
    """An XML element that has ended. Names are in lower case, and the element's own is without its prefix.

    The parent of the root is a nameless element.
    """

    __slots__ = ("_reader", "_rest", "base", "is_whole", "name", "parent", "raw")

    def __init__(self, reader: _Reader, name: str, rest: bytes, parent: StreamedElement | None) -> None:
        self._reader, self.name, self._rest = reader, name, rest
        self.parent: StreamedElement = parent or self
        self.base: str = parent.base if parent else reader.url
        self.raw: bytes | bytearray = b""  # This is the element's own text, not yet decoded.
        self.is_whole = True  # An element is not whole if the file ends inside it.
        if b"xml:base" in rest:
            self.base = urls.resolve(self.attributes.get("xml:base", "")[:MAX_REFERENCE], self.base) or self.base
            self.base = self.base[:MAX_REFERENCE]

    @property
    def text(self) -> str:
        """Return the element's own text, or nothing if it is cut off, since half a URL leads somewhere else."""
        return self._reader.decode(self.raw).strip() if self.raw and self.is_whole else ""

    @property
    def attributes(self) -> dict[str, str]:
        if b"=" not in self._rest:
            return {}
        decode = self._reader.decode
        return {
            name.decode("latin-1").lower(): decode(double or single or bare).strip()
            for name, double, single, bare in _ATTRIBUTE.findall(self._rest)
        }


def read(body: Body) -> Iterator[StreamedElement]:
    """Yield each element as it ends, children first. An xml-stylesheet instruction goes to the collector."""
    return _Reader(body).elements()


class _Reader:
    """Tokenises one XML stream and keeps the stack of its open elements."""

    def __init__(self, body: Body) -> None:
        self.url = body.url
        self._body, self._decode = body, body.decoder()
        self._has_dtd = False
        self._open = [StreamedElement(self, "", b"", None)]
        self._held = 0
        self._names: dict[bytes, str] = {}

    def decode(self, raw: bytes | bytearray) -> str:
        text = self._decode(bytes(raw))
        if "&" not in text:
            return text
        if text.count("&") == text.count("&amp;"):
            return text.replace("&amp;", "&")
        if self._has_dtd and any(name[0] != "#" and f"{name};" not in html5 for name in _REFERENCE.findall(text)):
            return ""  # The text uses an entity from the DTD, so its real value is unknown.
        return unescaped(text)

    def elements(self) -> Iterator[StreamedElement]:
        stack, names, tick = self._open, self._names, self._body.collector.clock.tick
        ending: re.Pattern[bytes] | None = None  # This ends the comment, CDATA section or DTD that is being read.
        for piece in streams.cut_before(b"<", self._body.text_chunks(), MAX_TEXT):
            position = 0
            while position < len(piece):
                tick()
                if ending:
                    end = ending.search(piece, position)
                    if ending is _CDATA_END:
                        self._hold(piece[position : end.start() if end else None].replace(b"&", b"&amp;"))
                    position, ending = (end.end(), None) if end else (len(piece), ending)
                    continue
                token = _TOKEN.match(piece, position)
                assert token
                position = token.end()
                before, opened, rest, text, closed, section, instruction, stray = token.groups()
                if before and (stack[-1].raw or not before.isspace()):
                    self._hold(before)
                if opened:
                    element = StreamedElement(self, names.get(opened) or self._name(opened), rest, stack[-1])
                    if text is not None:
                        element.raw = text
                        yield element
                    elif rest.endswith(b"/"):
                        yield element
                    else:
                        if len(stack) > MAX_DEPTH:  # The likely cause is tags that are never closed.
                            yield self._close()
                            element.parent = stack[-1]
                        stack.append(element)
                elif closed:
                    name = names.get(closed) or self._name(closed)
                    if stack[-1].name == name or any(ancestor.name == name for ancestor in stack):
                        while (element := self._close()).name != name:
                            yield element
                        yield element
                elif section:
                    ending = _COMMENT_END if section == b"!--" else _CDATA_END if section == b"![CDATA[" else _DTD_END
                    if ending is _DTD_END:
                        self._has_dtd = True
                elif stray:
                    self._hold(stray)
                elif instruction and instruction.startswith(b"?xml-stylesheet"):
                    href = StreamedElement(self, "", instruction[1:].rstrip(b"?"), None).attributes.get("href", "")
                    self._body.collector.take(href, EMBED, "xml-stylesheet")
        while len(stack) > 1:
            element = self._close()
            element.is_whole = False
            yield element

    def _name(self, written: bytes) -> str:
        name = written.rpartition(b":")[2][:100].decode("latin-1").lower() or ":"
        if len(self._names) < 1000 and len(written) < 100:
            self._names[written] = name
        return name

    def _hold(self, text: bytes) -> None:
        element = self._open[-1]
        if self._held + len(text) > MAX_TEXT:
            if b"http" in text or b"href" in text:
                self._body.collector.note("links-cut:text")
        elif element.name:
            element.raw = element.raw or bytearray()
            element.raw += text
            self._held += len(text)

    def _close(self) -> StreamedElement:
        element = self._open.pop()
        self._held -= len(element.raw)
        return element


def unescaped(text: str) -> str:
    """Replace character references. HTML's names need their semicolon, so that &copy=2 in a query stays."""
    return _REFERENCE.sub(_character, text)


def _character(reference: re.Match[str]) -> str:
    return html.unescape(reference[0]) if reference[1][0] == "#" else html5.get(f"{reference[1]};", reference[0])
