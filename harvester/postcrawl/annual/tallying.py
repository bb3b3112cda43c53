"""Counting what each stored file holds, so that a year's figures need not go through the captures.

A file is counted from its entries in the index, and again when those change or more of its text has been extracted. A
compressed one is also read through, once, for its uncompressed size. Any number can do this at once, and die.
"""

from __future__ import annotations

import functools
import io
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from typing import IO, Any

from isal import igzip, isal_zlib

from harvester import urls
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.postcrawl import background
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Document
from harvester.reports.annual.tally import ByYear, Tally, packed, spans, unpacked, year_of
from harvester.urls.domains import is_address
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import entries, texts
from harvester_db.archive.entries import MAX_KEY, Entry
from harvester_db.core.database import Database
from harvester_db.reporting import tallies
from harvester_db.reporting.tallies import HeldFile

_UNKNOWN = "(unknown)"
_SAVED = "saved_by_compression"
_PIECE = 1024 * 1024
_LOOK_EVERY = 60.0


def catch_up(
    database: Database,
    storage: Storage,
    harvest_id: int | None = None,
    goes_on: Callable[[], bool] = lambda: True,
    progress: Callable[[int, int], object] = lambda *_: None,
    passed_over: Container[str] = (),
) -> dict[str, str]:
    """Count and measure the files that are due, while `goes_on`. Return why any could not be measured, by name.

    `progress` is given the steps that are done, and the number of all. The files in `passed_over` are not read.
    """
    due, failures = tallies.due(database, harvest_id), dict[str, str]()
    # All are counted before any is measured, which takes longer and gives only one figure.
    count, measure = functools.partial(_count, database), functools.partial(_measure, database, storage, goes_on)
    steps = [(count, file) for file in due if not file.is_counted]
    steps += [(measure, file) for file in due if file.name.endswith(".gz") and file.name not in passed_over]
    for done, (step, file) in enumerate(steps):
        if not goes_on():
            break
        progress(done, len(steps))
        try:
            step(file)
        except StorageError as error:
            failures[file.name] = str(error)
    return failures


def keep_up(
    database: Database,
    storage: Callable[[], Storage],
    stopping: threading.Event,
    leads: Callable[[], bool] = lambda: True,
) -> None:
    """Tally files as they become due, until stopped. One that cannot be read is left for a report to try again."""
    unreadable: dict[str, str] = {}

    def look() -> None:
        if leads():
            failures = catch_up(database, storage(), None, lambda: not stopping.is_set(), passed_over=unreadable)
            unreadable.update(failures)

    background.repeat("counting", look, stopping, _LOOK_EVERY)


def _count(database: Database, file: HeldFile) -> None:
    imports_seen, records = tallies.imports_seen(database), entries.in_file(database, file.id)
    by_year, standing = defaultdict[int, Tally](Tally), [entry for entry in records if entry.stands]
    for year, length in _spans(records, file):
        by_year[year].counts["compressed_bytes"] += length
    by_year[min(by_year)].counts["files"] = 1
    captures = [_with_type(database, entry) for entry in standing]
    for entry in captures:
        _count_capture(by_year[year_of(entry.time)], entry)
    content = [entry for entry in captures if entry.url.split("/", 3)[3:] != ["robots.txt"]]
    for year, target in _targets(database, file, content):
        by_year[year].targets.add(target)
    lacks_originals = any(entry.is_revisit and not entry.media_type for entry in captures)
    for entry, language in _languages(database, content):
        tally = by_year[year_of(entry.time)]
        if language is None and entry.offset >= file.text_offset:
            tally.counts["unread_documents"] += 1
            continue
        tally.count("languages", language or _UNKNOWN, entry.length)
        lacks_originals |= language is None
    is_measured = not file.name.endswith(".gz") or _keep_measures(database, file, by_year)
    tallies.save(database, file, packed(by_year), is_measured, imports_seen if lacks_originals else None)


def _spans(records: Sequence[Entry], file: HeldFile) -> Iterator[tuple[int, int]]:
    return spans(((entry.offset, entry.time) for entry in records), file.length)


def _with_type(database: Database, entry: Entry) -> Entry:
    """A revisit that does not say what its payload is has the type of its original."""
    if entry.media_type or not entry.is_revisit:
        return entry
    key = pywb_key(entry.refers_to or entry.url)[:MAX_KEY]
    originals = entries.originals(database, key, entry.digest)
    return entry._replace(media_type=originals[0].media_type) if originals else entry


def _count_capture(tally: Tally, entry: Entry) -> None:
    tally.counts["urls"] += 1
    tally.counts["revisits"] += 1 if entry.is_revisit else 0
    tally.count("statuses", entry.status, entry.length)
    tally.count("formats", entry.media_type or _UNKNOWN, entry.length)
    host, top_level = _host_and_top_level("/".join(entry.url.split("/", 3)[:3]))
    tally.count("top_level_domains", top_level, entry.length)
    if host:
        tally.hosts.add(host)


@functools.lru_cache(maxsize=4096)
def _host_and_top_level(origin: str) -> tuple[str, str]:
    """Another crawler's records may spell a host in capitals or in its own script, or have none."""
    if not (href := urls.resolve(origin)):
        return "", _UNKNOWN
    host = urls.split(href).host.removesuffix(".")
    return host, "(IP address)" if is_address(host) else host.rpartition(".")[2] or _UNKNOWN


def _targets(database: Database, file: HeldFile, content: Sequence[Entry]) -> set[tuple[int, str]]:
    """Return each year and seed that has a capture other than an error. A seed's key unites its spellings."""
    good = [entry for entry in content if entry.status < 400]
    # A capture whose seed was lost with its job's pruned rows may still be that of a seed itself.
    listed = {} if all(entry.seed_id for entry in good) else tallies.seeds_of_job(database, file.job_id)
    by_key = {pywb_key(url)[:MAX_KEY]: seed_id for url, seed_id in listed.items()}
    found = {(year_of(entry.time), entry.seed_id or by_key.get(entry.key, 0)) for entry in good}
    given = tallies.given_seeds(database, list({seed_id for _, seed_id in found}))
    return {(year, pywb_key(given[seed_id])) for year, seed_id in found if seed_id in given}


def _languages(database: Database, content: Sequence[Entry]) -> Iterator[tuple[Entry, str | None]]:
    """Yield each capture that is a document or may be one, with its language, or None if it has not been read."""
    for batch in store.batches(filter(store.may_have_text, content)):
        keys = store.keys_of(database, batch)
        found = texts.get(database, store.all_of(keys))
        for entry, entry_keys in keys.items():
            data = found.get(entry_keys.own, found.get(entry_keys.of_payload))
            if data != b"":  # An empty one has proved to be no document.
                yield entry, Document.unpacked(data, entry.url).language if data else None


def _keep_measures(database: Database, file: HeldFile, by_year: ByYear) -> bool:
    """Carry the uncompressed sizes over from the file's last tally, if that has them for the same parts."""

    def parts(by_year: ByYear) -> dict[int, int]:
        return {year: tally.counts["compressed_bytes"] for year, tally in by_year.items()}

    before = next((unpacked(data) for _, data in tallies.of_files(database, [file])), {})
    if parts(before) != parts(by_year) or not _is_measured(before):
        return False
    for year, tally in by_year.items():
        tally.counts[_SAVED] = before[year].counts[_SAVED]
    return True


def _is_measured(by_year: ByYear) -> bool:
    return all(_SAVED in tally.counts for tally in by_year.values())


def _measure(database: Database, storage: Storage, goes_on: Callable[[], bool], file: HeldFile) -> None:
    [(_, before)] = tallies.of_files(database, [file])
    by_year, saved = unpacked(before), Counter[int]()
    if _is_measured(by_year):
        return
    parts = [*_spans(entries.in_file(database, file.id), file)] if len(by_year) > 1 else [(*by_year, file.length)]
    with storage.open(file.name, 0) as stream:
        for year, length in parts:
            saved[year] -= length
            for size in _unzipped_sizes(stream, length, file.name):
                saved[year] += size
                if not goes_on():
                    return
    for year, tally in by_year.items():
        tally.counts[_SAVED] = saved[year]
    tallies.note_measured(database, file.id, before, packed(by_year))


def _unzipped_sizes(stream: IO[bytes], length: int, name: str) -> Iterator[int]:
    """Decompress the next `length` bytes, which are whole records, and yield the size of each piece."""
    part = _Part(stream, length)
    try:
        with igzip.IGzipFile(fileobj=part) as unzipped:  # type: ignore[no-untyped-call]
            while piece := unzipped.read(_PIECE):
                yield len(piece)
    except (EOFError, igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]
        raise StorageError(f"{name} cannot be decompressed") from None
    if part.left:
        raise StorageError(f"{name} is shorter than when it was sealed")


class _Part(io.RawIOBase):
    """The next so many bytes of a stream."""

    def __init__(self, stream: IO[bytes], length: int) -> None:
        self._stream, self.left = stream, length

    def readinto(self, buffer: Any, /) -> int:
        data = self._stream.read(min(len(buffer), self.left))
        buffer[: len(data)] = data
        self.left -= len(data)
        return len(data)
