"""Puts the Arabic lines of a PDF's page in the order in which they are read.

PDFium gives some words backwards or out of turn, and it begins a new word or line at a vowel mark. So such lines are
put together anew from the places of their glyphs.
"""

from __future__ import annotations

import codecs
import ctypes
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pypdfium2 import raw

_LETTERS = "\u0621-\u065f\u066e-\u06d3"
LETTER = re.compile(f"[{_LETTERS}]")
_OTHER_LETTER = re.compile(rf"[^\W\d{_LETTERS}]")
# In a line that has been written out with a letter for each glyph, these run against its direction.
_LEFT_TO_RIGHT = re.compile(r"L(?:[^R]*L)?(?:[ .]?[LN])*|N(?:\.?[LN])*")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")
_OPENING, _CLOSING = re.compile(r"(?<!\S)\)(?=\w)"), re.compile(r"(?<=\w)\((?!\w)")
_ALEF_LAM = re.compile("[آأإا]ل")
_WORD_GAP, _LINE_GAP = 0.2, 0.7  # These are shares of the font's size.
_OF_A_SPACE = 0.7  # In a font with wide spaces, a gap must also be this share of one.

_Point = tuple[float, float]


class _Glyph(NamedTuple):
    """A ligature is one glyph, and so is a letter with its marks if the file says that they belong together."""

    text: str
    start: float  # Places are measured along the line and across it, since the page may be turned.
    end: float
    level: float
    size: float


class _Span(NamedTuple):
    """Some text, with its place on the page."""

    text: str
    corners: list[_Point]
    origin: _Point


def text_of(page: Any, words: Any) -> str:
    text = "\r\n".join(filter(None, map(_in_order, _lines(_glyphs(page, words)))))
    # A character beyond the first plane takes two entries.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _glyphs(page: Any, words: Any) -> Iterator[_Glyph]:
    spans, seen = _spans(page), set[int]()
    characters = {index: chr(raw.FPDFText_GetUnicode(words, index)) for index in range(words.count_chars())}

    def place(index: int) -> tuple[_Span | None, Any, bool]:
        is_space = characters[index].isspace()
        span = None if is_space else spans.get(_address(raw.FPDFText_GetTextObject(words, index)))
        return span, words.get_charbox(index, loose=True), is_space

    for (span, box, is_space), group in itertools.groupby(characters, place):
        indexes = list(group)
        if not span:
            text = " " if is_space else "".join(characters[index] for index in indexes)
            x, y = ctypes.c_double(), ctypes.c_double()
            raw.FPDFText_GetCharOrigin(words, indexes[0], x, y)
            # PDFium reverses the two letters of the glyph لا.
            glyph = _Span(text[::-1] if _ALEF_LAM.fullmatch(text) else text, _corners(box), (x.value, y.value))
            yield _along_line(glyph, words, indexes[0])
        elif id(span) not in seen:
            seen.add(id(span))
            yield _along_line(span, words, indexes[0])


def _along_line(span: _Span, words: Any, index: int) -> _Glyph:
    raw.FPDFText_GetMatrix(words, index, matrix := raw.FS_MATRIX())
    scale = math.hypot(matrix.a, matrix.b) or 1.0
    cos, sin = matrix.a / scale, matrix.b / scale
    along = [x * cos + y * sin for x, y in span.corners]
    level = span.origin[1] * cos - span.origin[0] * sin
    return _Glyph(span.text, min(along), max(along), level, abs(raw.FPDFText_GetFontSize(words, index)) * scale)


def _spans(page: Any) -> dict[int, _Span]:
    """Return the spans that state their own text, by the addresses of their text objects.

    Chromium makes such a span of a letter and its marks, and PDFium gives them all the place of the first mark.
    """
    members = dict[tuple[int, str], list[Any]]()
    for shown in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        for number in range(raw.FPDFPageObj_CountMarks(shown)):
            if text := _actual_text(mark := raw.FPDFPageObj_GetMark(shown, number)):
                members.setdefault((_address(mark), text), []).append(shown)
    spans = dict[int, _Span]()
    for (_, text), objects in members.items():
        corners = [_on_page(shown, corner) for shown in objects for corner in _corners(shown.get_bounds())]
        origin = _on_page(objects[-1], objects[-1].get_matrix().on_point(0, 0))  # The letter comes after its marks.
        spans |= dict.fromkeys((_address(shown.raw) for shown in objects), _Span(text, [*corners, origin], origin))
    return spans


def _actual_text(mark: Any) -> str:
    length = ctypes.c_ulong()
    raw.FPDFPageObjMark_GetParamBlobValue(mark, b"ActualText", None, 0, length)
    value = (ctypes.c_ubyte * length.value)()
    raw.FPDFPageObjMark_GetParamBlobValue(mark, b"ActualText", value, length.value, length)
    return bytes(value).decode("utf-16", "ignore") if bytes(value).startswith(codecs.BOM_UTF16_BE) else ""


def _corners(box: tuple[float, float, float, float]) -> list[_Point]:
    return [(x, y) for x in box[::2] for y in box[1::2]]


def _on_page(shown: Any, point: _Point) -> _Point:
    """An object may be within forms, each of which has coordinates of its own."""
    while shown := shown.container:
        point = shown.get_matrix().on_point(*point)
    return point


def _address(handle: Any) -> int:
    return ctypes.cast(handle, ctypes.c_void_p).value or 0


def _lines(glyphs: Iterable[_Glyph]) -> Iterator[list[_Glyph]]:
    line, level = list[_Glyph](), math.inf
    for glyph in glyphs:
        is_on_baseline = not glyph.text.isspace() and not all(map(unicodedata.combining, glyph.text))
        if is_on_baseline and abs(glyph.level - level) > _LINE_GAP * glyph.size:
            yield line
            line, level = [], glyph.level
        line.append(glyph)
    yield line


def _width(glyph: _Glyph) -> float:
    return glyph.end - glyph.start


def _in_order(line: list[_Glyph]) -> str:
    text = "".join(glyph.text for glyph in line)
    if not (arabic := len(LETTER.findall(text))):
        return text.strip()
    pieces = list(_from_the_left(line))
    directions = "".join(map(_direction, pieces))
    is_arabic = arabic >= len(_OTHER_LETTER.findall(text))
    for run in (_LEFT_TO_RIGHT if is_arabic else _RIGHT_TO_LEFT).finditer(directions):
        pieces[run.start() : run.end()] = reversed(pieces[run.start() : run.end()])
    text = "".join(reversed(pieces) if is_arabic else pieces)
    # PDFium mirrors only some brackets, so their neighbours show which way they face.
    return _CLOSING.sub(")", _OPENING.sub("(", text))


def _from_the_left(line: list[_Glyph]) -> Iterator[str]:
    """The spaces that PDFium adds have no width, and are left out. Real spaces and gaps part the words."""
    reached = math.inf
    space = min(filter(None, (_width(glyph) for glyph in line if glyph.text.isspace())), default=0.0)
    for glyph in sorted(line, key=lambda glyph: glyph.start + glyph.end):
        if _width(glyph) or not glyph.text.isspace():
            if glyph.start - reached > max(_WORD_GAP * glyph.size, _OF_A_SPACE * space):
                yield " "
            yield glyph.text
            reached = glyph.end if reached == math.inf else max(reached, glyph.end)


def _direction(piece: str) -> str:
    """Return R or L for a letter, N for a digit, a space for a space, and a full stop for anything else."""
    if LETTER.search(piece):
        return "R"
    return "N" if piece.isdigit() else " " if piece.isspace() else "L" if piece.isalnum() else "."
