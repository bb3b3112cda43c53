"""The text and links of a PDF file, through PDFium."""

from __future__ import annotations

import contextlib
import ctypes
import re
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from harvester.postcrawl.text.document import Document

_MEDIA_TYPE = "application/pdf"
# PDFium puts U+FFFE or U+0002 in place of an ASCII hyphen at the end of a line, and leaves the other hyphens.
_BROKEN_WORD = re.compile(r"[\ufffe\x02]|[\xad\u2010]\r\n")
_ARABIC_WORD = re.compile("[\u0621-\u065f\u066e-\u06d3]{2,}")
_ALEF_LAM = re.compile("[آأإا]ل")


def read(content: bytes, most_text: int) -> Document:
    try:
        file = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        return Document(media_type=_MEDIA_TYPE, problem="it needs a password" if is_locked else "it is damaged")
    texts, references, length = list[str](), list[tuple[str, str]](), 0
    with contextlib.closing(file):
        for number in range(len(file)):
            # One damaged page does not cost the others.
            with contextlib.suppress(pypdfium2.PdfiumError), contextlib.closing(file[number]) as page:
                words = page.get_textpage()
                texts.append(_BROKEN_WORD.sub(_joint, _text(words)))
                references += _links(file, page, words)
                if (length := length + len(texts[-1])) > 2 * most_text:  # White space has yet to be taken out.
                    break
        title = file.get_metadata_value("Title")
    text = "\n".join(texts)
    problem = "" if text.strip() else "it has no text, and may be a scan"
    is_cut = length > 2 * most_text
    return Document(title, text, media_type=_MEDIA_TYPE, problem=problem, is_cut=is_cut, references=references)


def _joint(hyphen: re.Match[str]) -> str:
    """A hyphen is the word's own if it stands beside a digit or before a new capital, as in Baden-Württemberg."""
    before, after = hyphen.string[hyphen.start() - 1], hyphen.string[hyphen.end() : hyphen.end() + 2]
    is_own = before.isdigit() or after[:1].isdigit() or (after[:1].isupper() and (before.islower() or after.istitle()))
    return "-" if is_own else ""


def _text(words: Any) -> str:
    """PDFium gives some Arabic words backwards, and the two letters of the glyph لا too. Their places show which."""
    if not _ARABIC_WORD.search(text := words.get_text_range()):
        return str(text)
    # Places are given by the index in this list, in which some characters take two entries.
    text = "".join(chr(raw.FPDFText_GetUnicode(words, index)) for index in range(words.count_chars()))

    def along_line(index: int) -> float:
        box, matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        raw.FPDFText_GetLooseCharBox(words, index, box)
        raw.FPDFText_GetMatrix(words, index, matrix)
        return float((box.left + box.right) * matrix.a + (box.top + box.bottom) * matrix.b)

    def in_order(word: re.Match[str]) -> str:
        def unswapped(pair: re.Match[str]) -> str:
            first = word.start() + pair.start()
            return pair[0][::-1] if along_line(first) == along_line(first + 1) else pair[0]

        is_backwards = along_line(word.start()) < along_line(word.end() - 1)
        return word[0][::-1] if is_backwards else _ALEF_LAM.sub(unswapped, word[0])

    return _ARABIC_WORD.sub(in_order, text).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _links(file: Any, page: Any, words: Any) -> Iterator[tuple[str, str]]:
    position, link, box = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if action and (size := raw.FPDFAction_GetURIPath(file, action, None, 0)):
            address = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(file, action, address, size)
            raw.FPDFLink_GetAnnotRect(link, box)
            yield (
                address.value.decode(errors="replace"),
                words.get_text_bounded(box.left, box.bottom, box.right, box.top),
            )
