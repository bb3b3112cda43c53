"""The answers of the CDX API and of record reads, which the REST API and the replay server both give."""

from __future__ import annotations

from starlette.datastructures import URL
from starlette.responses import JSONResponse, Response

from harvester.errors import InputError
from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.replay import cdx, records
from harvester.postcrawl.replay.cdx_query import MAX_LINES, Query
from harvester.web.streaming import Streamed, range_headers, wanted_range

RECORD = "application/warc"


def cdx_lines(view: ArchiveView, query: Query, asked: URL) -> Response:
    if query.counts_pages:
        pages = cdx.count_pages(view, query)
        return JSONResponse({"pages": pages, "pageSize": MAX_LINES, "blocks": pages})
    fields, found = query.chosen_fields(), cdx.answer(view, query)
    response = Response(cdx.written(found.lines, query.output, fields), media_type=cdx.MEDIA_TYPES[query.output])
    if found.resume_key:
        following = asked.remove_query_params("page").include_query_params(resumeKey=found.resume_key)
        response.headers["Link"] = f'<{following}>; rel="next"'
    return response


def stored_record(view: ArchiveView, key: str, name: str, range_header: str) -> Response:
    if not ((asked := wanted_range(range_header, 2**62)) and range_header.strip().lower() != f"bytes=-{len(asked)}"):
        raise InputError("Range: must begin at a record's offset, such as bytes=1024-2047")
    entry = cdx.entry_named(view, key, name, asked.start)
    part = asked[: entry.length]
    return Streamed(records.stored(view, entry, len(part)), 206, range_headers(part, view.file_of(entry).length))


def playable_record(view: ArchiveView, key: str, name: str, offset: int) -> Response:
    return Streamed(records.playable_form(view, cdx.entry_named(view, key, name, offset)), media_type=RECORD)
