"""The crawl log, in Heritrix's twelve columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import cast

from typing_extensions import TypedDict

from harvester.formatting import compact_time, iso_time
from harvester_db.core.database import Database
from harvester_db.reporting import reports
from harvester_db.reporting.reports import LogEntry

_SEPARATORS = re.compile(r'[\s,"]+')


class LogLine(TypedDict):
    time: str
    status: int
    size: int | None
    url: str
    hops: str | None
    via: str | None
    type: str | None
    file: str | None
    fetch: str | None
    digest: str | None
    seed: str | None
    annotations: str | None


def lines(database: Database, job_id: int) -> Iterator[str]:
    return map(line, reports.log(database, job_id))


def line(entry: LogEntry) -> str:
    if entry.fetched_at is None:
        size = began = digest = "-"
        media, writer = "unknown", 0
        cause, mark, _ = entry.notes.partition(reports.RECEIVED_NOTE)
        reason = _SEPARATORS.sub("_", cause.replace(": ", ":")) + mark
        notes = f"{entry.tries}t,{reason}" if entry.tries > 1 else reason
    else:
        size, digest, media = str(entry.payload_size), entry.digest or "-", entry.media_type or "unknown"
        began = f"{compact_time(entry.fetched_at)}+{entry.milliseconds}"
        # There are no threads to number, so this column tells which file holds the capture.
        writer = (entry.file_id or 0) % 1000
        notes = f"{entry.notes}{',' if entry.notes else ''}content-size:{entry.size}"
    return (
        f"{iso_time(entry.logged_at)} {entry.status:5} {size:>10} {entry.url} {entry.hops or '-'} {entry.via or '-'} "
        f"{media} #{writer:03} {began} {digest} {entry.seed} {notes or '-'}\n"
    )


def fields(text: str) -> LogLine:
    """Return a line's columns by name."""
    columns = zip(LogLine.__annotations__, text.split(), strict=True)
    found = {name: None if value == "-" else value for name, value in columns}
    return cast(LogLine, found | {name: int(value) for name in ("status", "size") if (value := found[name])})
