"""Finds what the records in an OAI-PMH answer link to, in any metadata format, and the answer's next page."""

from __future__ import annotations

import zlib

from harvester.extract.common import guesses
from harvester.extract.common.collector import LimitReached, Listing
from harvester.extract.decoding.body import Body
from harvester.extract.documents import xml_files
from harvester.extract.listings import dates
from harvester.extract.streaming import elements
from harvester.extract.streaming.elements import StreamedElement
from harvester.policy.recrawl import oai
from harvester.urls.hops import LINK, NEXT, Link

_LISTS = {verb.lower(): verb for verb in ("ListRecords", "ListIdentifiers", "ListSets")}
_EMPTY = ("noRecordsMatch", "noSetHierarchy")
_ERRORS = (
    "badArgument",
    "badResumptionToken",
    "badVerb",
    "cannotDisseminateFormat",
    "idDoesNotExist",
    "noMetadataFormats",
)


def read(body: Body) -> None:
    body.collector.note(oai.NOTE)
    _Answer(body).read()


class _Answer:
    """Reads one OAI-PMH answer record by record, and sums it up in a `Listing`."""

    def __init__(self, body: Body) -> None:
        self._body, self._collector = body, body.collector
        self._entries = self._checksum = self._deleted = 0
        self._answered: float | None = None
        self._has_token = False
        # The rest describes the record that is being read, whose header comes first.
        self._modified: float | None = None
        self._is_deleted = False

    def read(self) -> None:
        for element in elements.read(self._body):
            name, parent = element.name, element.parent
            if holder := _holder(element):
                if holder == "metadata":
                    self._read_metadata(element)
            elif name == "identifier" or (name == "setspec" and parent.name == "set"):
                self._entries += 1
                self._checksum = zlib.crc32(element.raw, self._checksum)
            elif name == "datestamp":
                self._modified = dates.seconds(element.text)
            elif name == "header":
                self._is_deleted = element.attributes.get("status") == "deleted"
                if self._is_deleted:
                    self._deleted += 1
            elif name == "record":
                self._modified, self._is_deleted = None, False
            elif name == "responsedate":
                self._answered = dates.seconds(element.text)
            elif name == "resumptiontoken" and element.text:
                self._resume(element)
            elif name == "error":
                self._read_error(element.attributes.get("code", ""))
            elif name == "identify":
                self._begin()
            elif name in _LISTS and element.is_whole and not self._has_token:
                self._collector.note(oai.END)
        if self._deleted:
            self._collector.note(f"oai:deleted:{self._deleted}")
        self._collector.listing = Listing(self._entries, self._checksum, answered=self._answered)

    def _read_metadata(self, element: StreamedElement) -> None:
        if self._is_deleted:
            return
        found = [reference for reference, _ in xml_files.references(element)]
        # The text may be like "application/pdf http://...", or a URL whose file name has spaces.
        if not found and element.name in ("identifier", "relation", "format", "source") and b"://" in element.raw:
            first, *others = element.text.split() or [""]
            is_one_url = (
                guesses.is_whole_url(first) and others and "://" not in "".join(others) and "." in others[-1][-5:-2]
            )
            found = [element.text] if is_one_url else [word for word in (first, *others) if guesses.is_whole_url(word)]
        try:
            for reference in found:
                self._collector.take(reference, LINK, "oai/metadata", element.base, self._modified)
        except LimitReached as limit:
            self._collector.note(limit.note)  # Reading goes on, since the resumptionToken comes last.

    def _resume(self, token: StreamedElement) -> None:
        url = self._body.url
        verb = _LISTS.get(token.parent.name) or oai.arguments(url).get("verb", "ListRecords")
        following = None if self._has_token else oai.request(url, verb=verb, resumptionToken=token.text)
        self._has_token = True
        if following == url:
            self._collector.note("list-ended:repeats")
        elif following:
            self._collector.keep(Link(following, NEXT, "oai/resumptionToken"))

    def _read_error(self, code: str) -> None:
        if code in _EMPTY:
            self._collector.note(oai.END)
        elif code in ("badVerb", "badArgument") and not oai.arguments(self._body.url):
            self._begin()
        else:
            self._collector.note(oai.ERROR + (code if code in _ERRORS else "unknown"))

    def _begin(self) -> None:
        """Lead from the repository's bare address or its Identify answer to the list that all must have."""
        self._collector.take(oai.request(self._body.url, verb="ListRecords", metadataPrefix="oai_dc"), LINK, "oai")


def _holder(element: StreamedElement) -> str | None:
    """Return the container of foreign XML that the element lies in, where "record" may be MARC's own element."""
    outermost = None
    while (element := element.parent).name:
        if element.name in ("metadata", "about", "description", "setdescription"):
            outermost = element.name
    return outermost
