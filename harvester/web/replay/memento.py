"""Memento's TimeGate and TimeMap (RFC 7089). pywb serves the mementos themselves.

pywb's own TimeMap does not tell its index who is asking, and its TimeGate answers with a frame, not a redirect.
"""

from __future__ import annotations

import email.utils
from datetime import UTC
from urllib.parse import quote

from starlette.responses import Response

from harvester.errors import InputError, NotFound
from harvester.formatting import compact_time
from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.replay import cdx
from harvester.postcrawl.replay.cdx_query import Line, Query, seconds

LINK_FORMAT = "application/link-format"


def time_gate(view: ArchiveView, base: str, url: str, accept_datetime: str | None) -> Response | None:
    """Lead to the capture that is nearest in time, or to the latest. `base` is the address of the collection."""
    closest = "now" if accept_datetime is None else _digits(accept_datetime)
    query = Query.model_validate({"url": url, "matchType": "exact", "closest": closest, "limit": 1})
    if not (lines := cdx.answer(view, query).lines):
        return None
    links = [_link(url, "original"), _map_link(base, "link", url, "timemap"), _memento_link(base, lines[0], "memento")]
    headers = {"Location": _escaped(_address(base, lines[0])), "Link": ", ".join(links), "Vary": "accept-datetime"}
    return Response(status_code=302, headers=headers)


def time_map(view: ArchiveView, base: str, form: str, url: str) -> Response:
    """List a URL's captures. `form` is link, json or cdxj, and after a semicolon may have where a later page begins."""
    output, _, resume_key = form.partition(";")
    if output not in ("link", "json", "cdxj"):
        raise NotFound("a TimeMap comes as link, json or cdxj")
    found = cdx.answer(view, Query.model_validate({"url": url, "matchType": "exact", "resumeKey": resume_key}))
    if not found.lines:
        raise NotFound("the archive has no capture of this URL")
    following = [_map_link(base, f"{output};{found.resume_key}", url, "timemap")] if found.resume_key else []
    if output != "link":
        headers = {"Link": following[0]} if following else {}
        return Response(cdx.written(found.lines, output), headers=headers, media_type=cdx.MEDIA_TYPES[output])
    period = f'; from="{_date(found.lines[0])}"; until="{_date(found.lines[-1])}"'
    links = [_link(url, "original"), _link(f"{base}/{url}", "timegate"), _map_link(base, form, url, "self") + period]
    # Captures within one second share an address.
    links += dict.fromkeys(_memento_link(base, line, "memento") for line in found.lines)
    return Response(",\n".join([*links, *following]) + "\n", media_type=LINK_FORMAT)


def _digits(http_date: str) -> str:
    try:
        moment = email.utils.parsedate_to_datetime(http_date)
        return compact_time(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())[:14]
    except (ValueError, OverflowError):
        raise InputError("Accept-Datetime: must be a date such as Sun, 31 Jan 2027 06:04:12 GMT") from None


def _date(line: Line) -> str:
    return email.utils.formatdate(seconds(line["timestamp"]), usegmt=True)


def _address(base: str, line: Line) -> str:
    return f"{base}/{line['timestamp']}mp_/{line['url']}"


def _memento_link(base: str, line: Line, relation: str) -> str:
    return f'{_link(_address(base, line), relation)}; datetime="{_date(line)}"'


def _map_link(base: str, form: str, url: str, relation: str) -> str:
    return f'{_link(f"{base}/timemap/{form}/{url}", relation)}; type="{LINK_FORMAT}"'


def _link(address: str, relation: str) -> str:
    return f'<{_escaped(address)}>; rel="{relation}"'


def _escaped(address: str) -> str:
    return quote(address, safe="%/:?=&;@!$'()*+,[]")
