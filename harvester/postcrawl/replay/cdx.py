"""Answers of the CDX API: which captures a query finds, and their lines."""

from __future__ import annotations

import base64
import heapq
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from harvester.errors import InputError, NotFound
from harvester.formatting import compact_time
from harvester.postcrawl.index.view import ArchiveView, whole_key
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.replay.cdx_query import FIELDS, MAX_LINES, Line, Query, seconds
from harvester_db.archive import entries, stored_files
from harvester_db.archive.entries import Entry, Position
from harvester_db.model.access import Match

MAX_READ = 200_000  # One answer may read this many entries.
MEDIA_TYPES = {"cdxj": "text/x-cdxj", "json": "application/x-ndjson", "text": "text/plain"}

_TOO_WIDE = "this query reads more than {:,} captures; narrow it, or follow its next links without sort or page"


class Answer(NamedTuple):
    lines: list[Line]
    resume_key: str | None = None  # There may be more, from here on.


class _Found(NamedTuple):
    entry: Entry
    line: Line


class _ReadTooMany(InputError):
    def __init__(self, last_shown: Entry | None) -> None:
        super().__init__(_TOO_WIDE.format(MAX_READ))
        self.last_shown = last_shown


def answer(view: ArchiveView, query: Query) -> Answer:
    found, limit, skipped = _matching(view, query), min(query.limit, MAX_LINES), query.page * MAX_LINES
    if query.closest or query.sort == "reverse":
        return Answer([hit.line for hit in _sorted(found, query, min(skipped + limit, MAX_READ))[skipped:]])
    page: list[_Found] = []
    try:
        for hit in itertools.islice(found, skipped, None):
            if len(page) == limit:
                return Answer([hit.line for hit in page], _resume_key(page[-1].entry))
            page.append(hit)
    except _ReadTooMany as stop:
        # A key names a URL, so the answer can go on only from a capture that this audience may see.
        if skipped or not stop.last_shown:
            raise
        return Answer([hit.line for hit in page], _resume_key(stop.last_shown))
    return Answer([hit.line for hit in page])


def count_pages(view: ArchiveView, query: Query) -> int:
    return math.ceil(sum(1 for _ in _matching(view, query)) / MAX_LINES)


def written(lines: Iterable[Line], output: str, fields: Sequence[str] = ()) -> str:
    """Write lines as pywb does."""
    if output == "text":
        rows = (" ".join(_as_word(line.get(name, "")) for name in fields or FIELDS) for line in lines)
    elif output == "json" or fields:
        rows = (json.dumps({name: line[name] for name in fields or line if name in line}) for line in lines)
    else:
        rows = (f"{line['urlkey']} {line['timestamp']} {json.dumps(dict([*line.items()][2:]))}" for line in lines)
    return "".join(f"{row}\n" for row in rows)


def entry_named(view: ArchiveView, key: str, file_name: str, offset: int) -> Entry:
    """Find the capture that a line's `filename` and `offset` stand for. A hidden one is no different from none."""
    file = stored_files.named(view.database, file_name)
    entry = file and entries.at(view.database, _decoded(key), file.id, offset)
    if not (entry and entry.stands and view.gate.allows(entry)):
        raise NotFound("there is no such record")
    return entry


def _matching(view: ArchiveView, query: Query) -> Iterator[_Found]:
    tests, collapsing = query.tests(), query.collapsing()
    found = (_Found(entry, _line(view, entry, query.playable)) for entry in _shown(view, query))
    passed = (hit for hit in found if all(test(hit.line) for test in tests))
    if not collapsing:
        return passed
    return (next(group) for _, group in itertools.groupby(passed, lambda hit: collapsing(hit.line)))


def _shown(view: ArchiveView, query: Query) -> Iterator[Entry]:
    selection, last_shown = query.selection(), None
    # One URL must replay however often it was captured.
    is_bounded = not (selection.target and selection.target.match == Match.URL)
    for count, entry in enumerate(view.standing(selection, _position(query.resume_key))):
        if is_bounded and count == MAX_READ:
            raise _ReadTooMany(last_shown)
        if view.gate.allows(entry):
            yield (last_shown := entry)


def _sorted(found: Iterable[_Found], query: Query, most: int) -> list[_Found]:
    if not query.closest:
        return heapq.nlargest(most, found, lambda hit: hit.entry.position)
    wanted = seconds(query.closest)
    # Of two within a second, the one with the very URL comes first, and then the later.
    return heapq.nsmallest(
        most, found, lambda hit: (abs(hit.entry.time - wanted), hit.entry.url != query.url, -hit.entry.file_id)
    )


def _line(view: ArchiveView, entry: Entry, is_playable: bool) -> Line:
    """The index finds a record by its key, so the `filename` begins with that."""
    key, name = _encoded(entry.key), quote(view.file_of(entry).name, safe="")
    line = {
        "urlkey": whole_key(entry),
        "timestamp": compact_time(entry.time)[:14],
        "url": entry.url,
        "mime": cdxj.REVISIT if entry.is_revisit and not is_playable else entry.media_type or "unk",
        "status": str(entry.status),
        "digest": entry.digest,
    }
    if is_playable:
        # A playable record is made when it is asked for. Given no length, pywb asks for the whole of it.
        line |= {"offset": "0", "filename": f"{key}/{name}/{entry.offset}"}
    else:
        line |= {"length": str(entry.length), "offset": str(entry.offset), "filename": f"{key}/{name}"}
    if entry.request:
        line["method"], _, line["requestBody"] = entry.request.partition(" ")
    return line


def _as_word(value: str) -> str:
    return "".join(quote(letter) if letter.isspace() else letter for letter in value) or "-"


def _resume_key(entry: Entry) -> str:
    return f"{_encoded(entry.key)}.{entry.time}.{entry.file_id}.{entry.offset}"


def _position(resume_key: str) -> Position | None:
    if not resume_key:
        return None
    try:
        key, *numbers = resume_key.split(".")
        time, file_id, offset = map(int, numbers)
    except ValueError:
        key = ""
    if not (_decoded(key) and abs(time) < 2**62 and 0 <= file_id < 2**31 and 0 <= offset < 2**62):
        raise InputError("resumeKey: must come from the Link header of an earlier answer")
    return _decoded(key), time, file_id, offset


def _encoded(key: str) -> str:
    return base64.urlsafe_b64encode(key.encode()).decode().rstrip("=")


def _decoded(text: str) -> str:
    """Return the empty key, which nothing has, for a text that is not ours."""
    try:
        return base64.urlsafe_b64decode(f"{text}==").decode()
    except ValueError:
        return ""
