"""Chooses the character encoding of a response as browsers do, by the WHATWG rules for what it declares."""

from __future__ import annotations

import codecs
import functools
import io
import re
from collections.abc import Callable, Iterable, Iterator

from harvester import lazy_re, text_encoding
from harvester.extract.decoding.media import BodyFormat
from harvester.extract.markup import tags
from harvester.patterns import many
from harvester.text_encoding import UTF8

WESTERN = "windows-1252"
# Browsers look at 1,024 bytes first, but start again if the parser meets a later declaration.
META_BYTES = 65_536

_STEP = 1 << 20
# The detector reads about 10 MB a second, so it is shown only this much, from just before the first non-ASCII byte.
_SAMPLE_BYTES = 4096
_ESCAPE = b"\x1b"  # ISO-2022-JP is written in ASCII with escape characters.
_TLD = lazy_re.compile(r"https?://[^/]*\.([a-z][a-z0-9-]*)(?::\d+)?/")
_UTF16_XML_DECLARATIONS = {b"<\0?\0x\0": "utf-16le", b"\0<\0?\0x": "utf-16be"}
_PARAMETER = lazy_re.compile(r"""charset\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s;,"'][^\s;,]*+))""", re.IGNORECASE)
_XML_DECLARATION = lazy_re.compile(rb"""<\?xml[^>]{0,200}?encoding\s*=\s*["']([^"'>]{1,40})["']""")
_CSS_RULE = lazy_re.compile(rb'@charset "([^"]{1,40})";')
_NEXT_META = lazy_re.compile(
    many(rb"[^<]++", tags.COMMENT, rb"<(?!meta[\s/])/?" + tags.NAME + tags.REST + b">?", tags.BOGUS, rb"<(?![a-z])")
    + rb"<meta(%b)>" % tags.REST
)


def encoding_of(body: bytes, content_type: str, kind: BodyFormat, url: str = "") -> str:
    """Return the encoding that a byte order mark, the header or the content declares, or else a guess."""
    if declared := text_encoding.from_bom(body) or _from_header(content_type, body) or _from_content(body, kind):
        return declared
    if body.isascii() and _ESCAPE not in body:
        # There is nothing to guess from, but a character reference in a query is sent in the page's encoding.
        return WESTERN if kind == "html" else UTF8
    return _guess(body, url)


def page_as_utf8(body: bytes, content_type: str, limit: int) -> bytes:
    """Return at most about `limit` bytes of an HTML page, converted to UTF-8."""
    return to_utf8(body, encoding_of(body, content_type, "html"), limit)[0]


def to_utf8(body: bytes, encoding: str, limit: int) -> tuple[bytes, bool]:
    """Return the body in UTF-8, and whether that outgrew the limit.

    The parsers read UTF-8 because most pages then need no copy, and one emoji makes a `str` four times the size.
    """
    if encoding == UTF8 or (encoding == WESTERN and body.isascii()):
        return body, False
    decoder = text_encoding.codec(encoding).incrementaldecoder("replace")
    text = io.BytesIO()
    for offset in range(0, len(body), _STEP):
        text.write(decoder.decode(body[offset : offset + _STEP]).encode(errors="replace"))
        if text.tell() > limit:
            text.truncate(limit)
            return text.getvalue(), True
    return text.getvalue(), False


def ascii_compatible(pieces: Iterable[bytes], start: bytes, content_type: str) -> Iterator[bytes]:
    """Yield the stream that begins with `start` without its byte order mark, and as UTF-8 if it is UTF-16 or UTF-32."""
    declared = text_encoding.from_bom(start) or _UTF16_XML_DECLARATIONS.get(start[:6])
    encoding = declared or _from_header(content_type, start) or UTF8
    decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding.startswith(("utf-16", "utf-32")) else None
    opening: bytes | None = b""
    for piece in pieces:
        if decoder:
            piece = decoder.decode(piece).encode(errors="replace")
        if opening is None:
            yield piece
        elif len(opening := opening + piece) >= len(codecs.BOM_UTF8):
            yield opening.removeprefix(codecs.BOM_UTF8)
            opening = None
    yield opening or b""


def value_decoder(start: bytes, content_type: str) -> Callable[[bytes], str]:
    """Return a function that decodes the values found in an `ascii_compatible` stream.

    XML and JSON are UTF-8 by default, and their labels are often wrong. A label therefore counts only for a value
    that is not UTF-8.
    """
    labels = (_from_opening(_XML_DECLARATION, start.lstrip()), _from_parameter(content_type))
    declared = next((label for label in labels if label and not label.startswith("utf-")), None)

    def decode(value: bytes) -> str:
        try:
            return value.decode()
        except UnicodeDecodeError:
            return text_encoding.decode(value, declared or text_encoding.guess(value[:_SAMPLE_BYTES]))

    return decode


def _guess(body: bytes, url: str) -> str:
    start = max(_end_of_ascii(body) - 16, 0)
    tld = _TLD.match(url)
    sample = body[start : start + _SAMPLE_BYTES]
    return text_encoding.guess(sample, is_whole=False, tld=tld[1].encode() if tld else None)


def _end_of_ascii(body: bytes) -> int:
    """Return the offset of the first byte that says something about the encoding."""
    try:
        body.decode("ascii")  # This is many times as fast as a regular expression.
    except UnicodeDecodeError as error:
        return error.start
    return body.find(_ESCAPE)


def _from_parameter(content_type: str) -> str | None:
    found = _PARAMETER.search(content_type)
    return text_encoding.from_label(found[1] or found[2] or found[3] or "") if found else None


def _from_header(content_type: str, body: bytes) -> str | None:
    encoding = _from_parameter(content_type)
    # Markup in UTF-16 is full of zero bytes; without them the label is false.
    return None if encoding and encoding.startswith("utf-16") and 0 not in body[:1024] else encoding


def _from_content(body: bytes, kind: BodyFormat) -> str | None:
    if wide := _UTF16_XML_DECLARATIONS.get(body[:6]):
        return wide
    if kind == "html":
        encoding = _from_meta(body) or _from_opening(_XML_DECLARATION, body)
    elif kind == "xhtml":
        encoding = _from_opening(_XML_DECLARATION, body) or _from_meta(body)
    else:
        encoding = _from_opening(_CSS_RULE, body) if kind == "css" else None
    if encoding and encoding.startswith("utf-16"):
        return UTF8  # The label must be false, since the declaration was just read as ASCII.
    return WESTERN if encoding == "x-user-defined" else encoding


def _from_opening(declaration: re.Pattern[bytes], body: bytes) -> str | None:
    found = declaration.match(body)
    return text_encoding.from_label(found[1].decode("latin-1")) if found else None


def _from_meta(body: bytes) -> str | None:
    for size in (1024, META_BYTES):
        start = body[:size].lower()
        position, last = 0, start.rfind(b"charset")
        while position < last and (meta := _NEXT_META.match(start, position)):
            position = meta.end()
            if b"charset" in meta[1] and (encoding := _declared_by(meta[1])):
                return encoding
    return None


@functools.lru_cache(maxsize=16)  # Most pages declare it in the same words.
def _declared_by(meta: bytes) -> str | None:
    values: dict[bytes, str] = {}
    for name, value in tags.ATTRIBUTE.findall(meta):
        values.setdefault(name, (value[1:-1] if value[:1] in b"\"'" else value).decode("latin-1"))
    if b"charset" in values:
        return text_encoding.from_label(values[b"charset"])
    return _from_parameter(values.get(b"content", "")) if values.get(b"http-equiv") == "content-type" else None
