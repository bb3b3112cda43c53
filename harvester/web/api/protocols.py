"""The routes that other programs know how to ask: the CDX API, the records that its lines name, and WASAPI."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Header, Path, Query, Request, Response
from typing_extensions import TypedDict

from harvester.postcrawl.replay import cdx, cdx_query, records
from harvester.services.common import Name
from harvester.services.reading import captures, transfers
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.downloads import attachment
from harvester.web.replay import answers
from harvester.web.streaming import Streamed, range_headers, wanted_range

Key = Annotated[str, Path(max_length=2000, description="The first part of a CDX line's `filename`")]
Range = Annotated[str, Header(alias="Range")]

FileSet = TypedDict(
    "FileSet",
    {
        "count": int,
        "next": str | None,
        "previous": str | None,
        "includes-extra": bool,
        "files": list[transfers.WebdataFile],
    },
)

_PAGE_COUNT = {"schema": {"type": "object", "additionalProperties": {"type": "integer"}}}

routes = Routes("protocols")


def _giving(*media_types: str, status: int = 200) -> dict[str, Any]:
    content = {media_type: _PAGE_COUNT if media_type == "application/json" else {} for media_type in media_types}
    return {"response_class": Response, "status_code": status, "responses": {status: {"content": content}}}


@routes("GET /cdx", "visitor", **_giving(*cdx.MEDIA_TYPES.values(), "application/json"))
def query_cdx(request: Request, caller: CurrentCaller, query: Annotated[cdx_query.Query, Query()]) -> Response:
    """List captures as pywb's CDX server does, up to 10,000 at a time. A `Link` header leads to the next ones."""
    return answers.cdx_lines(captures.view_for(caller), query, request.url)


@routes("GET /records/{key}/{name}", "visitor", **_giving("application/octet-stream", status=206))
def read_record(caller: CurrentCaller, key: Key, name: Name, wanted: Range = "") -> Response:
    """Read one record as it is stored. The range begins at a CDX line's `offset`, and ends with the record."""
    return answers.stored_record(captures.view_for(caller), key, name, wanted)


@routes("GET /records/{key}/{name}/{offset}", "visitor", **_giving(answers.RECORD))
def read_playable_record(
    caller: CurrentCaller, key: Key, name: Name, offset: Annotated[int, Path(ge=0, le=2**62)]
) -> Response:
    """Read a capture as one WARC record that pywb can play: a revisit with its payload, or a stand-in if need be."""
    return answers.playable_record(captures.view_for(caller), key, name, offset)


@routes("GET /wasapi/v1/webdata", "viewer")
def list_webdata(request: Request, caller: CurrentCaller, query: Annotated[transfers.WebdataQuery, Query()]) -> FileSet:
    """List stored files as WASAPI does, the oldest first."""
    base = request.url.replace(query="")
    found, count = transfers.list_webdata(caller, query, lambda name: f"{base}/{quote(name, safe='')}")

    def page(number: int) -> str:
        return str(request.url.include_query_params(page=number))

    return {
        "count": count,
        "next": page(query.page + 1) if query.page * query.page_size < count else None,
        "previous": page(query.page - 1) if query.page > 1 else None,
        # A file that was begun within a period may go on beyond it.
        "includes-extra": bool(query.time_before),
        "files": found,
    }


@routes("GET /wasapi/v1/webdata/{name}", "viewer", **_giving("application/octet-stream"))
def fetch_webdata(
    caller: CurrentCaller, name: Name, wanted: Range = "", if_range: Annotated[str, Header()] = ""
) -> Response:
    """Fetch a stored file, or one range of it. A file that holds hidden records goes only to an admin."""
    file = transfers.file_to_fetch(caller, name)
    headers = attachment(name) | {"Accept-Ranges": "bytes", "ETag": f'"{file.sha256}"'}
    if if_range in ("", headers["ETag"]) and (part := wanted_range(wanted, file.length)):
        pieces = records.bytes_at(caller.storage(), name, part.start, len(part))
        return Streamed(pieces, 206, headers | range_headers(part, file.length))
    pieces = records.bytes_at(caller.storage(), name, 0, file.length)
    return Streamed(pieces, 200, headers | {"Content-Length": str(file.length)})
