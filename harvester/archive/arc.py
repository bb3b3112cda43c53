"""ARC 1 records, as bytes. The format has only responses: no requests, metadata or revisits."""

from __future__ import annotations

import time

from harvester.archive.records import Record
from harvester.formatting import compact_time

_COLUMNS = b"1 0 Harvester\nURL IP-address Archive-date Content-type Archive-length\n"


def opening(file_name: str) -> Record:
    block = Record("", b"", (_COLUMNS,), len(_COLUMNS))
    return record(block, f"filedesc://{file_name.removesuffix('.gz')}", None, time.time(), "text/plain")


def record(like: Record, url: str, address: str | None, fetched_at: float, media_type: str) -> Record:
    """Return an ARC record with the same block as the WARC record `like`."""
    line = f"{url} {address or '0.0.0.0'} {compact_time(fetched_at)[:14]} {media_type} {like.size}\n"
    return like._replace(id="", head=line.encode(), end=b"\n")
