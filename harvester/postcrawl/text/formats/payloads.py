"""Chooses how to read a payload by its content, since servers label documents as anything, and tidies the result."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import replace

from harvester import urls
from harvester.extract.decoding import charsets, codings, media, signatures
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.formats import html
from harvester.postcrawl.text.formats.language import language_of
from harvester.postcrawl.text.payload import MAX_BYTES, TOO_LARGE, Payload

MAX_MARKUP = 16_000_000
MAX_TEXT = 2_000_000  # The unit is characters.
MAX_LINKS = 20_000
MAX_LABEL = 500  # A title or a link's text is cut at this length.

_START = 4096
# Postgres refuses a NUL, a terminal obeys an escape, and soft hyphens and the like would split words.
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u2060\ud800-\udfff\ufeff\ufffe\uffff]")
_BINARY = re.compile(rb"(?:[\0-\x08\x0e-\x19][^\0-\x08\x0e-\x19]{0,100}+){3}")  # A text may have a stray one of these.


def read(payload: Payload) -> Document | None:
    """Return None if the payload is no document, but a picture or a program, say."""
    content, note = codings.decode([payload.content], payload.content_encoding, MAX_BYTES)
    found = _read(payload, content, is_cut=payload.is_cut or note == codings.CUT)
    return found and _tidied(replace(found, is_rendered=payload.is_rendered))


def _read(payload: Payload, content: bytes, is_cut: bool) -> Document | None:
    declared, start = media.media_type(payload.content_type), content[:_START]
    kind = signatures.kind_of(start, start, declared)
    if kind in ("pdf", "zipped-office", "binary-office", "rtf") or start.startswith(b"PK\x03\x04"):
        return _read_file(kind, content, declared, is_cut)
    is_cut |= len(content) > MAX_MARKUP
    content = content[:MAX_MARKUP]
    is_page = kind in ("html", "xhtml") or signatures.is_plainly_html(start)
    if not (is_page or declared.startswith("text/")) or (not is_page and kind not in ("other", "text-sitemap", "json")):
        return None
    form: media.BodyFormat = "xhtml" if kind == "xhtml" else "html" if is_page else "undeclared"
    encoding = charsets.encoding_of(content, payload.content_type, form, payload.url)
    content = charsets.to_utf8(content, encoding, 4 * MAX_MARKUP)[0]
    if _BINARY.search(content, 0, _START) and not (is_page and media.looks_like_html(start)):
        return None
    if is_page:
        return replace(html.read(content, is_xml=kind == "xhtml"), encoding=encoding, is_cut=is_cut)
    return Document(text=content.decode(errors="replace"), media_type="text/plain", is_cut=is_cut)


def _read_file(kind: signatures.Kind, content: bytes, declared: str, is_cut: bool) -> Document | None:
    if is_cut:  # These formats keep their table of contents at the end.
        return None if kind == "other" else Document(media_type=declared, problem=TOO_LARGE)
    if kind == "pdf":
        from harvester.postcrawl.text.formats import pdf

        return pdf.read(content, MAX_TEXT)
    from harvester.postcrawl.text.formats import office

    return office.read(content) or (
        None if kind != "zipped-office" else Document(media_type=declared, problem="it is damaged")
    )


def _tidied(found: Document) -> Document:
    text = "\n".join(filter(None, map(" ".join, map(str.split, _plain(found.text).splitlines()))))
    title = _label(found.title)
    written = dict.fromkeys((to.strip(), label) for to, label in found.references)
    references = [(to, _label(label)) for to, label in written if to and len(to) <= urls.MAX_LENGTH]
    return replace(
        found,
        title=title,
        text=text[:MAX_TEXT],
        language=language_of(f"{title}\n{text[:MAX_TEXT]}", found.language),
        references=references[:MAX_LINKS],
        base=found.base[: urls.MAX_LENGTH],
        is_cut=found.is_cut or len(text) > MAX_TEXT or len(references) > MAX_LINKS,
    )


def _label(text: str) -> str:
    return " ".join(_plain(text).split())[:MAX_LABEL]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text if text.isprintable() else _INVISIBLE.sub("", text))
