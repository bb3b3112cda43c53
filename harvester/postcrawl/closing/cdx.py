"""The index of a file, in the CDX format of eleven fields."""

from __future__ import annotations

from collections.abc import Iterator

from harvester import urls
from harvester.formatting import compact_time
from harvester.urls.index_keys import pywb_key
from harvester_db.core.database import Database
from harvester_db.crawl import subrequests
from harvester_db.model import File
from harvester_db.postcrawl import closing


def lines(database: Database, file: File) -> Iterator[str]:
    yield " CDX N b a m s k r M S V g\n"
    left_out = subrequests.not_by_get(database, file)  # Replay would serve these in answer to a GET.
    for capture in closing.captures_in(database, file):
        if capture.record_length and capture.id not in left_out and capture.url.startswith(urls.WEB_SCHEMES):
            kind = "warc/revisit" if capture.original_id else capture.media_type
            yield (
                f"{pywb_key(capture.url)} {compact_time(capture.fetched_at)[:14]} {capture.url} {kind} "
                f"{capture.status} {capture.digest.removeprefix('sha1:')} {capture.redirect or '-'} - "
                f"{capture.record_length} {capture.record_offset} {file.name}\n"
            )
