"""Defines what an extractor is and what it is given. Plug-ins rely on all of this."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol


class Document(Protocol):
    """The body of a response with a 2xx status."""

    @property
    def url(self) -> str: ...

    @property
    def media_type(self) -> str:
        """The type as the server gave it, in lower case and without parameters; "unknown" if it gave none."""

    @property
    def start(self) -> bytes:
        """The first 64 KiB of what `chunks` gives."""

    def chunks(self) -> Iterator[bytes]:
        """The body from its start, decompressed, up to `extract.max_streamed_size`."""

    def add(
        self, reference: str, *, embed: bool = False, base: str | None = None, modified: float | None = None
    ) -> None:
        """Report a URL, which may be relative to `base` or else to the document.

        An embed is something that the document needs in order to display. `modified` is in seconds since 1970.
        At a limit this raises, as `chunks` does; let that pass.
        """


class Extractor(Protocol):
    """A class named by an entry point in the group `harvester.extractors`.

    It is made once in each process, with no arguments, and may be called from several threads.
    """

    def accepts(self, document: Document) -> bool: ...

    def extract(self, document: Document) -> None: ...
