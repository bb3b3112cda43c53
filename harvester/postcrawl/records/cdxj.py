"""Lines of a CDXJ index, which replay tools search by URL and time."""

from __future__ import annotations

import base64
import contextlib
import itertools
import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_plus, urlencode

from harvester.urls.index_keys import pywb_key

REVISIT = "warc/revisit"  # A revisit's line has this in place of a media type.

_MAX_QUERY = 4096


class CdxjEntry(NamedTuple):
    url: str
    time: str  # The time has fourteen digits.
    media_type: str
    status: str
    digest: str
    offset: int
    length: int
    method: str = "GET"
    body: str = ""  # The request's body is written as a query.


def line(entry: CdxjEntry, file_name: str, key_of: Callable[[str], str] = pywb_key) -> str:
    fields = {"url": entry.url, "mime": entry.media_type, "status": entry.status, "digest": entry.digest}
    fields |= {"length": str(entry.length), "offset": str(entry.offset), "filename": file_name}
    if entry.method != "GET":
        fields |= {"method": entry.method, "requestBody": entry.body}
    return f"{key_of(looked_up_as(fields))} {entry.time} {json.dumps(fields)}\n"


def looked_up_as(fields: dict[str, str]) -> str:
    """The URL that a line's key is made from. Replay tools add to its query any method but GET, and the body."""
    url = fields["url"]
    if "method" not in fields:
        return url
    url += f"{'&' if '?' in url else '?'}__wb_method={fields['method']}"
    return f"{url}&{fields['requestBody']}" if fields["requestBody"] else url


def with_request(entry: CdxjEntry, method: str, content_type: str, body: bytes) -> CdxjEntry:
    return entry._replace(method=method, body=as_query(content_type, body))


def in_order(lines: Iterable[str]) -> Iterator[str]:
    """Sort lines in SQLite, which spills to disk what does not fit in its cache."""
    with contextlib.closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE lines (text)")
        scratch.executemany("INSERT INTO lines VALUES (?)", zip(lines))
        yield from (text for (text,) in scratch.execute("SELECT text FROM lines ORDER BY text"))


def as_query(content_type: str, body: bytes) -> str:
    """Spell a request's body as pywb and ReplayWeb.page do, so that they find it."""
    if not body:
        return ""
    try:
        if content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())[:_MAX_QUERY]
        if content_type.startswith("multipart/"):
            return urlencode(list(_form_fields(content_type, body)))[:_MAX_QUERY]
        if content_type.startswith(("application/json", "text/plain")):
            return urlencode(list(_leaves("", json.loads(body), Counter())))[:_MAX_QUERY]
    except (ValueError, RecursionError):
        if content_type.startswith("application/json"):
            return ""
    return f"__wb_post_data={base64.b64encode(body[:_MAX_QUERY]).decode()}"[:_MAX_QUERY]


def _form_fields(content_type: str, body: bytes) -> Iterator[tuple[str, Any]]:
    import email
    import email.policy

    message = f"Content-Type: {content_type}\r\n\r\n".encode("latin-1") + body
    form = email.message_from_bytes(message, policy=email.policy.HTTP)
    if not form.is_multipart():
        raise ValueError("the form has no boundary")
    for part in form.iter_parts():
        yield str(part.get_param("name", header="content-disposition")), part.get_payload(decode=True)


def _leaves(name: str, value: Any, seen: Counter[str]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else zip(itertools.repeat(name), value):
            yield from _leaves(key, inner, seen)
    elif name:
        seen[name] += 1
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # JavaScript prints 2.0 as 2.
        yield (
            name if seen[name] == 1 else f"{name}.{seen[name]}_",
            value if isinstance(value, str) else json.dumps(value),
        )
