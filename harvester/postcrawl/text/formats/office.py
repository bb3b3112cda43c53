"""The text and links of Office, OpenDocument, RTF and EPUB files, through anydoc."""

from __future__ import annotations

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

import anydoc

from harvester.postcrawl.text.document import Document

_OOXML, _ODF = "application/vnd.openxmlformats-officedocument", "application/vnd.oasis.opendocument"
_MEDIA_TYPES = {
    "doc": "application/msword",
    "ppt": "application/vnd.ms-powerpoint",
    "xls": "application/vnd.ms-excel",
    "docx": f"{_OOXML}.wordprocessingml.document",
    "pptx": f"{_OOXML}.presentationml.presentation",
    "xlsx": f"{_OOXML}.spreadsheetml.sheet",
    "odt": f"{_ODF}.text",
    "odp": f"{_ODF}.presentation",
    "ods": f"{_ODF}.spreadsheet",
    "rtf": "application/rtf",
    "epub": "application/epub+zip",
}
_PROPERTIES = ("docProps/core.xml", "meta.xml")
_TITLE = ".//{http://purl.org/dc/elements/1.1/}title"
_WORD_MARGIN = re.compile(r"word/(?:header|footer)\d*\.xml")
_RTF_MARGIN = re.compile(rb"\{\s*(?:\\\*\s*)?\\(?:header|footer)[flr]?(?![a-z])")
_SPACES = ("s", "tab", "ptab", "br", "cr", "line-break")
_UNSEEN = ("instrText", "delText", "posOffset", "align", "binary-data", "pPr")


def read(content: bytes) -> Document | None:
    """Return None for a file of another kind, such as a ZIP file of pictures."""
    kind = anydoc.format_from_bytes(content)
    is_package = content.startswith(b"PK")
    media_type = _MEDIA_TYPES.get("xls" if kind == "xlsx" and not is_package else kind or "", "")
    if kind == "rtf":  # anydoc skips headers and footers, but reads footnotes, which have the same form.
        content = _RTF_MARGIN.sub(rb"{\\footnote", content)
    try:
        file = anydoc.to_document(content)
    except anydoc.UnsupportedError:
        return None
    except anydoc.EncryptedError:
        return Document(media_type=media_type, problem="it needs a password")
    except anydoc.ResourceLimitError:
        return Document(media_type=media_type, problem="it unpacks to too much")
    except anydoc.ConvertError:
        return Document(media_type=media_type, problem="it is damaged")
    found = _Contents()
    found.add(file.blocks)
    for note in file.notes:
        found.add(note.blocks)
    if kind in ("docx", "odt"):
        found.lines += dict.fromkeys(_headers_and_footers(content))
    heading = "" if kind in ("xlsx", "ods") else found.first_heading  # A sheet's is its name, such as Sheet1.
    title = (is_package and _stated_title(content)) or heading
    return Document(title, "\n".join(found.lines), media_type=media_type, references=found.references)


def _stated_title(content: bytes) -> str:
    with contextlib.suppress(zipfile.BadZipFile, ElementTree.ParseError), zipfile.ZipFile(io.BytesIO(content)) as file:
        for name in set(_PROPERTIES).intersection(file.namelist()):
            return ElementTree.fromstring(file.read(name)).findtext(_TITLE, "").strip()
    return ""


def _headers_and_footers(content: bytes) -> Iterator[str]:
    """Yield their lines, which anydoc leaves out. A damaged one does not cost the document its text."""
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as file:
        for name in sorted(file.namelist()):
            if name == "styles.xml" or _WORD_MARGIN.fullmatch(name):
                with contextlib.suppress(zipfile.BadZipFile, zlib.error, ElementTree.ParseError):
                    root = ElementTree.fromstring(file.read(name))
                    for margin in root.iterfind(".//{*}master-page/*") if name == "styles.xml" else [root]:
                        yield from "".join(_pieces(margin)).splitlines()


def _pieces(element: ElementTree.Element) -> Iterator[str]:
    """Yield the text within an element of Word's or OpenDocument's XML."""
    name = element.tag.rpartition("}")[2]
    is_hidden = any(key.endswith("}display") and value == "false" for key, value in element.items())
    if name in _UNSEEN or is_hidden:
        return
    edge = "\n" if name in ("p", "h") else " " if name in _SPACES else ""
    yield edge + _unindented(element.text)
    for child in element:
        yield from _pieces(child)
        yield _unindented(child.tail)
    yield edge


def _unindented(text: str | None) -> str:
    return "" if not text or (text.isspace() and "\n" in text) else text


class _Contents:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.references: list[tuple[str, str]] = []
        self.first_heading = ""

    def add(self, blocks: Iterable[anydoc.Block]) -> None:
        for block in blocks:
            self.lines.append(line := block.text or self._text(block.content or ()))
            if block.kind == "heading":
                self.first_heading = self.first_heading or line
            self.add(block.blocks or ())
            for item in block.list.items if block.list else ():
                self.add(item.blocks)
            for row in block.table.grid if block.table else ():
                self.add(inner for slot in row if slot.cell for inner in slot.cell.blocks)

    def _text(self, inlines: Iterable[anydoc.Inline]) -> str:
        pieces = []
        for inline in inlines:
            pieces.append("\n" if inline.kind == "line_break" else inline.text or self._text(inline.content or ()))
            if inline.target and inline.target.kind != "anchor":
                self.references.append((inline.target.value, pieces[-1]))
        return "".join(pieces)
