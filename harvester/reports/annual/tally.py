"""What one stored file holds from each year, and the compact form in which that is kept."""

from __future__ import annotations

import json
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

UNDATED = 0  # This is the year of a file with no captures, such as a job's metadata.

_SETS = ("hosts", "targets")


@dataclass
class Tally:
    """Counts that can be added, and the names that count once however often they recur."""

    counts: Counter[str] = field(default_factory=Counter)
    # The keys of these two are a distribution's name, a space and a value, such as "statuses 404".
    urls: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)
    hosts: set[str] = field(default_factory=set)
    targets: set[str] = field(default_factory=set)

    def count(self, distribution: str, value: object, size: int) -> None:
        self.urls[key := f"{distribution} {value}"] += 1
        self.bytes[key] += size

    def add(self, other: Tally) -> None:
        """Add all but the targets, whose year depends on the other files of their run."""
        self.counts.update(other.counts)
        self.urls.update(other.urls)
        self.bytes.update(other.bytes)
        self.hosts |= other.hosts


ByYear = dict[int, Tally]


def year_of(moment: float) -> int:
    return time.gmtime(moment).tm_year


def spans(records: Iterable[tuple[int, int]], length: int) -> Iterator[tuple[int, int]]:
    """Cut a file where the year changes, given each capture's offset and time. Yield each part's year and length.

    Requests, metadata and the like go with the capture before them, and the file's head with its first capture.
    """
    year, start = UNDATED, 0
    for offset, moment in records:
        its_year = year_of(moment)
        if year not in (UNDATED, its_year):
            yield year, offset - start
            start = offset
        year = its_year
    yield year, length - start


def packed(by_year: ByYear) -> bytes:
    plain = {year: vars(tally) | {name: sorted(vars(tally)[name]) for name in _SETS} for year, tally in by_year.items()}
    return zlib.compress(json.dumps(plain, separators=(",", ":")).encode())


def unpacked(data: bytes) -> ByYear:
    return {
        int(year): Tally(
            Counter(fields["counts"]),
            Counter(fields["urls"]),
            Counter(fields["bytes"]),
            set(fields["hosts"]),
            set(fields["targets"]),
        )
        for year, fields in json.loads(zlib.decompress(data)).items()
    }
