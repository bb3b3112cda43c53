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
    left_out = subrequests.not_by_get(database, file)  # under the URL's own key, replay would give them to a GET
    for one in closing.captures_in(database, file):
        if one.record_length and one.id not in left_out and one.url.startswith(urls.WEB_SCHEMES):
            kind = "warc/revisit" if one.original_id else one.media_type
            yield (
                f"{pywb_key(one.url)} {compact_time(one.fetched_at)[:14]} {one.url} {kind} {one.status} "
                f"{one.digest.removeprefix('sha1:')} {one.redirect or '-'} - "
                f"{one.record_length} {one.record_offset} {file.name}\n"
            )
