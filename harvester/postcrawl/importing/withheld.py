"""Which records in Harvester's own files were no captures. The database knew that, and may be lost."""

from __future__ import annotations

import array
import bisect
import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from harvester.archive import strict_reader
from harvester.archive.reader import url_of
from harvester.postcrawl.records import cdxj
from harvester_db.archive.foreign_revisits import NO_DIGEST

METADATA_NAME = re.compile(r"-metadata-\d+\.warc\.gz$")

_LOG = re.compile(r"metadata://[^/]*/crawl/logs/superseded\.log\b")
_MAX_LINE = 100_000


def superseded_in(stream: IO[bytes]) -> Iterator[tuple[str, str]]:
    """Yield the id of each record that a metadata WARC calls superseded, with the cause. Raise Damaged."""
    with strict_reader.reading(stream) as records:
        for record in records:
            for line in _lines(record.raw_stream) if _LOG.match(url_of(record)) else ():
                if len(words := line.decode(errors="replace").rstrip("\n").split(" ", 4)) == 5:
                    yield words[3], words[4]


class Listing:
    """The captures that a CDXJ index offers, in eight bytes each."""

    def __init__(self, index: Any) -> None:
        self._marks = array.array("q", (int(mark, 16) for mark in cdxj.in_order(_marks(_lines(index)))))

    def __contains__(self, entry: cdxj.CdxjEntry) -> bool:
        if entry.digest == NO_DIGEST:  # Its line has the digest that was worked out for it.
            return True
        mark = int(_mark(entry.url, entry.time, entry.digest), 16)
        place = bisect.bisect_left(self._marks, mark)
        return place < len(self._marks) and self._marks[place] == mark


def _lines(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.readline(_MAX_LINE), b"")


def _marks(lines: Iterable[bytes]) -> Iterator[str]:
    for line in lines:
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            _, time, text = line.decode().split(" ", 2)
            fields = json.loads(text)
            yield _mark(fields["url"], time, fields["digest"])


def _mark(url: str, time: str, digest: str) -> str:
    """A stand-in's line keeps these three, though it names another file."""
    return hashlib.sha256(ascii((url, time[:14], digest)).encode()).hexdigest()[:15]
