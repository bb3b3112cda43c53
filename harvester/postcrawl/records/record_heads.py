"""Which page each record of a WARC file is about, for applying access rules to records that are no captures."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import IO, Any, NamedTuple

from harvester import urls
from harvester.archive.reader import url_of
from harvester.archive.storage import Damaged
from harvester.errors import Problem, StorageError
from harvester.postcrawl.records.inspection import Summed

_ABOUT_A_PAGE = re.compile(r"^urn:[\w-]+:")  # We and Browsertrix name screenshots and rendered pages so.


class Head(NamedTuple):
    """What the WARC header of a record says."""

    offset: int
    length: int
    id: str
    ties: tuple[str, ...]  # The record belongs with the records that have these ids.
    url: str  # This is empty if the record is about no web address.
    time: float
    is_capture: bool
    is_rendering: bool  # It shows a page as a browser did, with all that the page embeds.


def read(name: str, open_file: Callable[[], IO[bytes]]) -> Iterator[Head]:
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    try:
        with open_file() as stream, strict_reader.reading(Summed(stream)) as reader:
            for record in reader:
                offset = reader.get_record_offset()
                yield _head(record, offset, reader.offset - offset)
    except Damaged as damage:
        raise StorageError(f"{name} has changed since it was sealed: {damage}", Problem.ARCHIVE_DAMAGED) from None


def _head(record: Any, offset: int, length: int) -> Head:
    fields, named = record.rec_headers, url_of(record)
    url = _ABOUT_A_PAGE.sub("", named)
    url = url if url.startswith(urls.HARVESTED_SCHEMES) else ""
    # A revisit refers to the record of another capture, and a conversion or metadata to that of its own.
    tying = ("warc-concurrent-to",) if record.rec_type == "revisit" else ("warc-concurrent-to", "warc-refers-to")
    try:
        time = datetime.fromisoformat(fields.get_header("WARC-Date", "")).timestamp()
    except ValueError:
        time = 0
    return Head(
        offset=offset,
        length=length,
        id=fields.get_header("WARC-Record-ID", "").strip("<>"),
        ties=tuple(value.strip("<>") for name, value in fields.headers if name.lower() in tying),
        url=url,
        time=time,
        is_capture=record.rec_type in ("response", "revisit", "resource") and url == named,
        is_rendering=bool(url) and url != named,
    )
