"""What a capture says, in the form in which two are compared. Nothing here asks the gate."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from harvester import urls
from harvester.access.gate import Audience, Gate
from harvester.archive.reader import read_response
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.extract.content import pieces
from harvester.extract.content.prose import Prose, is_textual
from harvester.extract.decoding import charsets, codings, media
from harvester.fetch.wire import Response
from harvester.policy.failures import challenges
from harvester.postcrawl.compare import versions
from harvester.postcrawl.compare.versions import Content
from harvester.postcrawl.index.view import payload_place
from harvester.postcrawl.text import store
from harvester.postcrawl.text.records import Records
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database

if TYPE_CHECKING:
    from harvester.postcrawl.text.extraction import Extraction

GONE = (404, 410)
MAX_BYTES = 20_000_000  # A larger capture has changed if any of its bytes has.


class Contents:
    """Reads captures for one comparison."""

    def __init__(self, database: Database, storage: Storage, scratch: Path) -> None:
        self._database, self._storage, self._scratch = database, storage, scratch
        self._gate, self._records = Gate(database, Audience()), Records(database, storage)
        self._extraction: Extraction | None = None

    def close(self) -> None:
        self._records.close()
        if self._extraction:
            self._extraction.close()

    def response(self, entry: Entry, most: int) -> Response:
        return read_response(*payload_place(self._gate, self._database, self._storage, entry), most, self._scratch)

    def redirect(self, entry: Entry) -> str | None:
        if not 300 <= entry.status < 400:
            return None
        # A revisit has a head of its own, and only the payload of its original.
        head = read_response(self._storage, self._file_name(entry), entry.offset, 1, self._scratch)
        location = head.header("location")
        return urls.resolve(location, entry.url) if location else None

    def rendered_markup(self, entry: Entry) -> bytes | None:
        """Return what a browser showed, if the page was rendered."""
        page = self._records.rendered(entry, self._file_name(entry))
        return page.content if page else None

    def adverts_in(self, entry: Entry) -> set[str]:
        """Return the URLs that only a page's adverts show or lead to."""
        if (markup := self.rendered_markup(entry)) is None:
            response = self.response(entry, MAX_BYTES)
            content_type, body = response.header("content-type") or "", response.decoded(MAX_BYTES).content
            markup = charsets.page_as_utf8(body, content_type, 4 * MAX_BYTES) if is_page(content_type, body) else b""
        references = pieces.read(markup, entry.url, by_row=True).adverts
        return {url for reference in references if (url := urls.resolve(reference, entry.url))}

    def of_both(self, before: Entry, now: Entry) -> tuple[Content, Content] | None:
        """Return what two captures say, or None if they are the same byte for byte."""
        # A page that only one of the runs rendered is compared as it was sent.
        if (new := self.rendered_markup(now)) and (old := self.rendered_markup(before)):
            return versions.of_page(before.url, before.time, old), versions.of_page(now.url, now.time, new)
        if now.digest == before.digest and now.status < 300 and before.status < 300:
            return None
        return self._as_sent(before), self._as_sent(now)

    def _as_sent(self, entry: Entry) -> Content:
        url, captured = entry.url, entry.time
        if target := self.redirect(entry):
            return versions.of_redirect(url, captured, target)
        response = self.response(entry, MAX_BYTES)
        content_type, body = response.header("content-type") or "", response.decoded(MAX_BYTES)
        kind = media.media_type(content_type)
        if body.note or response.block.size >= MAX_BYTES:
            return Content(url, captured, digest=entry.digest.encode())
        if is_page(content_type, body.content):
            page = versions.of_page(url, captured, charsets.page_as_utf8(body.content, content_type, 4 * MAX_BYTES))
            return page._replace(is_challenge=_is_challenge(body, content_type))
        if lines := self._document_lines(entry):
            return versions.of_document(url, captured, lines)
        if kind != "unknown" and (is_textual(kind) or media.format_of(kind)):
            return versions.of_lines(url, captured, body.content.decode(errors="backslashreplace").splitlines())
        return Content(url, captured, digest=hashlib.sha256(body.content).digest())

    def _document_lines(self, entry: Entry) -> list[str]:
        """Return the text of a PDF or the like, which gets a new date inside whenever it is saved or generated."""
        from harvester.postcrawl.text.extraction import Extraction  # Closing a job needs none of this.

        if not store.may_have_text(entry):
            return []
        self._extraction = self._extraction or Extraction(self._database, self._storage)
        self._extraction.of_entries([entry])
        document = store.documents(self._database, [entry]).get(entry)
        return document.text.splitlines() if document and not (document.problem or document.is_cut) else []

    def _file_name(self, entry: Entry) -> str:
        if not (file := self._gate.file(entry.file_id)):
            raise StorageError(f"the file that had {entry.url} is no longer in the archive")
        return file.name


def is_page(content_type: str, content: bytes) -> bool:
    kind = media.media_type(content_type)
    return media.format_of(kind) in ("html", "xhtml") or (kind == "unknown" and media.looks_like_html(content))


def _is_challenge(body: codings.Decoded, content_type: str) -> bool:
    if len(body.content) > challenges.MOST_BYTES or not challenges.may_be_challenge(body.content):
        return False
    prose = Prose(body, content_type)
    is_bare = len(prose.anchors()) <= challenges.MOST_LINKS
    return is_bare and challenges.reads_as_challenge(body.content, prose.visible, 200)
