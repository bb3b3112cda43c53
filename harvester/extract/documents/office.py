"""Finds the links of Office and OpenDocument files, and the URLs that are written out in them.

A ZIP file is read member by member from the front, which needs no seeking and works on one that is cut short.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator

from harvester.extract.common import guesses
from harvester.extract.common.collector import Collector
from harvester.extract.decoding.body import Body
from harvester.extract.streaming import elements, streams
from harvester.urls.hops import EMBED, LINK

_LONGEST = 20_000
_MEMBER = re.compile(rb"PK\x03\x04")
_HEADER = struct.Struct("<2xHH16xHH")  # It gives the flags, the method, and the lengths of the name and extra field.
_STORED, _DEFLATED, _ENCRYPTED = 0, 8, 1
_WITH_TEXT = re.compile(
    rb"(?:word/(?:document|footnotes|endnotes|comments|header|footer)|xl/(?:sharedStrings|worksheets/[^/]+|comments)"
    rb"|ppt/(?:slides|notesSlides)/[^/]+|content|styles)\d*\.xml"
)
_RELATIONSHIP = re.compile(rb"<(?:\w{1,20}:)?Relationship\s[^<]{0,%d}" % _LONGEST)
_ATTRIBUTE = re.compile(rb"""\s([\w:]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_LINKING_TAG = re.compile(rb"""<([\w:-]++)\s[^<]*?(?:xlink:href|w:instr|table:formula)=(?:"([^"<]*+)"|'([^'<]*+)')""")
# Text is cut into runs anywhere, even inside a URL. Only these tags end a word.
_BREAK = re.compile(
    rb"</?(?:\w++:)?(?:p|h|a|si|c|f|s|tab|br|cr|line-break|fldChar|hyperlink|drawing)(?:[\s/][^<>]*+)?>"
)
_TAG = re.compile(rb"<[^<>]*+>?")
_WRITTEN = re.compile(rb"""HYPERLINK[ (]{1,9}"([^"\0-\x1f]{1,8000})"|https?://[^\0- "<>\\{}\x7f]{1,8000}""")
_NARROW_OR_WIDE = re.compile(
    rb"https?://[!#-;=?-\[\]-z|~]{1,8000}|h\0t\0t\0p\0(?:s\0)?:\0/\0/\0(?:[!#-;=?-~\xc0-\xff]\0){1,8000}"
)
_RTF_CHARACTER = re.compile(rb"\\'([0-9a-fA-F]{2})")
_LOCAL_PATH = re.compile(r"[A-Za-z]:|\\\\")


def read(body: Body) -> None:
    if body.kind == "zipped-office":
        _read_package(body)
    elif body.kind == "rtf":
        _read_written(map(_rtf_text, streams.cut_before(b"\\", body.chunks(), _LONGEST)), body.collector)
    else:
        for found in streams.matches(_NARROW_OR_WIDE, body.chunks(), _LONGEST):
            _take_written(_in_binary(found), body.collector)
        if "EncryptedPackage".encode("utf-16le") in body.start:
            body.collector.note("links-cut:encrypted")


def _in_binary(found: re.Match[bytes]) -> str:
    """Cut a URL to its length. Excel puts each string after its length, so the next length may pass for a letter."""
    text, before = found[0].replace(b"\0", b"").decode("latin-1"), found.string[found.start() - 3 : found.start()]
    length = int.from_bytes(before[:2], "little") if before[2:] in (b"\0", b"\1") else 0
    return text[:length] if len(text) - 2 <= length < len(text) else text


def _read_package(body: Body) -> None:
    collector, cursor = body.collector, streams.Cursor(body.chunks())
    inflater = streams.Inflater(collector)
    has_member = cursor.skip_past(_MEMBER)
    while has_member and len(header := cursor.read(_HEADER.size)) == _HEADER.size:
        collector.clock.tick()
        flags, method, name_length, extra_length = _HEADER.unpack(header)
        if method in (_STORED, _DEFLATED) and name_length < 1000:  # Otherwise the signature was there by chance.
            name = cursor.read(name_length).replace(b"\\", b"/")
            cursor.read(extra_length)
            reader = _read_relationships if name.endswith(b".rels") else _WITH_TEXT.fullmatch(name) and _read_part
            if reader and flags & _ENCRYPTED:
                collector.note("links-cut:encrypted")
            elif reader and method == _STORED:
                reader(cursor.until(_MEMBER), collector)
                has_member = not cursor.has_ended
                continue
            elif reader:
                reader(inflater.inflate(cursor, has_header=False), collector)
        has_member = cursor.skip_past(_MEMBER)


def _read_relationships(pieces: Iterable[bytes], collector: Collector) -> None:
    for found in streams.matches(_RELATIONSHIP, pieces, _LONGEST + 50):
        collector.clock.tick()
        given = {name: double or single for name, double, single in _ATTRIBUTE.findall(found[0])}
        if given.get(b"TargetMode") == b"External" and not given.get(b"Type", b"").endswith(b"Template"):
            is_shown = given.get(b"Type", b"").endswith((b"/image", b"/video", b"/audio"))
            _take(_value(given.get(b"Target", b"")), EMBED if is_shown else LINK, collector)


def _read_part(pieces: Iterable[bytes], collector: Collector) -> None:
    def texts() -> Iterator[bytes]:
        for piece in streams.cut_before(b"<", pieces, elements.MAX_TEXT):
            if b"xlink:href" in piece or b"HYPERLINK" in piece:
                _read_attributes(piece, collector)
            text = _TAG.sub(b"", _BREAK.sub(b"\n", piece))
            yield _value(text).encode(errors="replace") if b"&" in text else text

    _read_written(texts(), collector)


def _read_attributes(piece: bytes, collector: Collector) -> None:
    for found in _LINKING_TAG.finditer(piece):
        collector.clock.tick()
        value = _value(found[2] or found[3] or b"")
        if "HYPERLINK" in value:
            _read_written([value.encode(errors="replace")], collector)
        # In OpenDocument the package counts as a folder, so only a path that leaves it leads anywhere.
        elif "://" in value or value.startswith(("../", "/")):
            _take(value.removeprefix("../"), EMBED if found[1] == b"draw:image" else LINK, collector)


def _read_written(pieces: Iterable[bytes], collector: Collector) -> None:
    for found in streams.matches(_WRITTEN, pieces, _LONGEST):
        if found[1]:
            _take(found[1].decode(errors="replace"), LINK, collector)
        else:
            _take_written(found[0].decode(errors="replace").split()[0], collector)


def _take_written(text: str, collector: Collector) -> None:
    """Collect a URL from running text, without the punctuation of the sentence around it."""
    collector.clock.tick()
    text = text.rstrip(".,;:!?'”’»")
    if text.endswith(")") and "(" not in text:
        text = text.rstrip(".)")
    if guesses.is_whole_url(text):
        collector.take(text, LINK, "office")


def _take(reference: str, hop: str, collector: Collector) -> None:
    if not _LOCAL_PATH.match(reference) or "://" in reference:
        collector.take(f"http://{reference}" if reference.startswith("www.") else reference, hop, "office")


def _value(raw: bytes) -> str:
    return elements.unescaped(raw.decode(errors="replace"))


def _rtf_text(piece: bytes) -> bytes:
    """Undo RTF's character escapes and drop its line ends, which mean nothing and may stand anywhere."""
    piece = piece.translate(None, b"\r\n")
    return _RTF_CHARACTER.sub(
        lambda found: bytes.fromhex(found[1].decode()).decode("cp1252", "replace").encode(), piece
    )
