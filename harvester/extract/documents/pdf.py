"""Finds the links of a PDF file by going through it once.

A PDF library starts from the table at the end, so it needs the whole file at hand and undamaged, and cannot be
stopped half way. Link actions can be told by sight, in the open or in a compressed stream.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from harvester import text_encoding
from harvester.extract.common import guesses
from harvester.extract.common.collector import LimitReached
from harvester.extract.decoding.body import Body
from harvester.extract.streaming import streams
from harvester.urls.hops import LINK

_LONGEST = 40_000
_NEARBY = 300
_DICTIONARY = 2000
_IN_STRING = rb"[^()\\]|\\[\s\S]"
_STRING = rb"\((?:%b|\((?:%b){0,500}\)){0,9000}\)|<[0-9A-Fa-f\s]{2,36000}>" % (_IN_STRING, _IN_STRING)
_KEYED = rb"/(?P<key>URI|Base|U?F)\s{0,20}(?P<string>%b)|/(?P<encrypted>Encrypt)\s{0,20}[\d<]" % _STRING
# A string that is an object of its own is one that an action points to. In a page it would be a piece of text.
_IN_OPEN = re.compile(_KEYED + rb"|obj\s{0,20}(?=\(http|<68747470)(?P<alone>%b)" % _STRING)
_IN_OBJECTS = re.compile(_KEYED + rb"|(?=\(http|<68747470)(?P<alone>%b)" % _STRING)
_IN_PAGE = re.compile(rb"/(?P<key>URI)\s{0,20}(?P<string>%b)" % _STRING)
_STREAM = re.compile(rb">>\s{0,40}stream[ \t]{0,20}(?:\r\n|[\r\n])")
_STREAM_END = re.compile(rb"endstream")
_WITHOUT_LINKS = re.compile(rb"/Subtype\s*/(?:Image|Type1C|CIDFontType0C|OpenType|XML)|/Length1|/XRef|/EmbeddedFile")
_OTHER_FILTER = re.compile(rb"/(?:LZW|ASCII85|ASCIIHex|RunLength|Brotli)Decode")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|\r\n|([\s\S]))")
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"\n": b"", b"\r": b""}


def read(body: Body) -> None:
    document = _Pdf(body)
    try:
        document.read()
    finally:
        document.finish()


class _Pdf:
    """Scans one PDF file, both between its streams and inside those that may hold links."""

    def __init__(self, body: Body) -> None:
        self._collector, self._cursor = body.collector, streams.Cursor(body.chunks())
        self._inflater = streams.Inflater(body.collector)
        # Relative references wait until it is known whether the file has a base URL, and whether it is encrypted.
        self._relative: dict[str, None] = {}
        self._base: str | None = None
        self._is_encrypted = False
        self._tail = b""

    def read(self) -> None:
        cursor = self._cursor
        while True:
            self._collector.clock.tick()
            self._scan(_IN_OPEN, self._to_next_stream())
            if cursor.has_ended:
                return
            dictionary = self._tail.rpartition(b" obj")[2]
            pattern = _IN_OBJECTS if b"/ObjStm" in dictionary else _IN_PAGE
            if b"/Filter" not in dictionary and not _WITHOUT_LINKS.search(dictionary):
                self._scan(pattern, cursor.until(_STREAM_END))
                continue
            if b"/Fl" in dictionary and not _WITHOUT_LINKS.search(dictionary):
                self._scan(pattern, self._inflater.inflate(cursor, has_header=True))
            if b"/ObjStm" in dictionary and _OTHER_FILTER.search(dictionary):
                self._collector.note("links-cut:filter")
            cursor.skip_past(_STREAM_END)

    def finish(self) -> None:
        if self._is_encrypted:
            self._collector.note("links-cut:encrypted")
            return
        for reference in self._relative:
            self._collector.take(reference, LINK, "pdf", self._base)

    def _to_next_stream(self) -> Iterator[bytes]:
        self._tail = b""
        for piece in self._cursor.until(_STREAM):
            self._tail = (self._tail + piece[-_DICTIONARY:])[-_DICTIONARY:]
            yield piece

    def _scan(self, pattern: re.Pattern[bytes], pieces: Iterable[bytes]) -> None:
        collector = self._collector
        for found in streams.matches(pattern, pieces, _LONGEST):
            collector.clock.tick()
            if found.lastgroup == "encrypted":
                self._is_encrypted = True
                continue
            text = _text(found[found.lastgroup or 0])
            if found["key"] == b"Base":
                self._base = collector.resolve(text)
            elif text[:8].lower().startswith(("http://", "https://", "ftp://")):
                if found["key"] or guesses.is_whole_url(text):
                    collector.take(text, LINK, "pdf")
            elif text.isprintable() and (found["key"] == b"URI" or _opens_file(found)):
                if len(self._relative) >= collector.options.max_links:
                    raise LimitReached("count")
                self._relative[(f"http://{text}" if text.startswith("www.") else text)[: guesses.MAX_LENGTH]] = None


def _opens_file(found: re.Match[bytes]) -> bool:
    """Tell whether a file name belongs to a GoToR action, which opens another document, or to an attachment."""
    before = found.string[max(found.start() - _NEARBY, 0) : found.start()].rpartition(b"obj")[2]
    return b"/GoToR" in before + found.string[found.end() : found.end() + _NEARBY].partition(b"obj")[0]


def _text(string: bytes) -> str:
    if string.startswith(b"<"):
        digits = b"".join(string[1:-1].split())
        raw = bytes.fromhex((digits + b"0" * (len(digits) % 2)).decode())
    else:
        raw = _ESCAPE.sub(_unescape, string[1:-1])
    return text_encoding.decode(raw, text_encoding.of_file(raw)).strip("\0 ")


def _unescape(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8) & 0xFF]) if escape[1] else _ESCAPED.get(escape[2], escape[2] or b"")
