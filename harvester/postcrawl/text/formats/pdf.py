"""The text and links of a PDF file, through PDFium."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.formats import arabic_lines, hyphens

_MEDIA_TYPE = "application/pdf"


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
                text = words.get_text_range()
                texts.append(arabic_lines.text_of(page, words) if arabic_lines.LETTER.search(text) else text)
                references += _links(file, page, words)
                if (length := length + len(texts[-1])) > 2 * most_text:  # White space has yet to be taken out.
                    break
        title = file.get_metadata_value("Title")
    text = hyphens.mended("\n".join(texts))
    problem = "" if text.strip() else "it has no text, and may be a scan"
    is_cut = length > 2 * most_text
    return Document(title, text, media_type=_MEDIA_TYPE, problem=problem, is_cut=is_cut, references=references)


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
