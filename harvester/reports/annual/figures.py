"""Adding up the tallies of the stored files. Neither the archive's index nor any file is read."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from typing_extensions import TypedDict

from harvester.reports.annual.tally import UNDATED, ByYear, Tally, unpacked, year_of
from harvester.urls.domains import registered_domain
from harvester_db.core.database import Database
from harvester_db.reporting import tallies
from harvester_db.reporting.tallies import HeldFile


class Share(TypedDict):
    urls: int
    bytes: int


class Figures(TypedDict):
    targets: int
    target_captures: int
    urls: int
    revisits: int
    urls_after_deduplication: int
    domains: int
    hosts: int
    files: int
    compressed_bytes: int
    uncompressed_bytes: int
    documents: int
    unread_documents: int
    statuses: dict[str, Share]
    formats: dict[str, Share]
    languages: dict[str, Share]
    top_level_domains: dict[str, Share]


class Growth(TypedDict):
    year: int
    urls: int
    compressed_bytes: int


class AnnualReport(TypedDict):
    year: int
    harvest: str | None
    collected: Figures
    total: Figures
    years: list[Growth]
    uncounted_files: int
    unmeasured_files: int


def report(database: Database, year: int, harvest_id: int | None, harvest: str | None) -> AnnualReport:
    held, first_steps = tallies.held(database, harvest_id), tallies.first_steps(database)

    def crawl_of(file: HeldFile) -> tuple[bool, bool, int]:
        """A target is captured once by a run with its patches, and once by all the steps of a snapshot."""
        if file.is_imported or file.run_id is None:
            return file.is_imported, False, file.main_job_id
        return False, True, first_steps.get(file.run_id, file.run_id)

    sums = _Sums(year)
    found = tallies.of_files(database, sorted(held, key=crawl_of))
    for (is_imported, *_), of_crawl in itertools.groupby(found, key=lambda pair: crawl_of(pair[0])):
        sums.add_crawl(((file, unpacked(data)) for file, data in of_crawl), is_imported)
    return {
        "year": year,
        "harvest": harvest,
        "collected": _figures(sums.collected),
        "total": _figures(sums.total),
        "years": [
            {"year": its_year, "urls": counts["urls"], "compressed_bytes": counts["compressed_bytes"]}
            for its_year, counts in sorted(sums.by_year.items())
        ],
        "uncounted_files": sum(not file.is_counted for file in held),
        "unmeasured_files": len(sums.unmeasured),
    }


class _Sums:
    """The figures of one year, and those of all years up to its end."""

    def __init__(self, year: int) -> None:
        self.collected, self.total, self._year = Tally(), Tally(), year
        self.by_year = defaultdict[int, Counter[str]](Counter)
        self.unmeasured = set[int]()

    def add_crawl(self, files: Iterable[tuple[HeldFile, ByYear]], is_imported: bool) -> None:
        targets = defaultdict[int, set[str]](set)
        for file, year, tally in _dated(files):
            if year > self._year:
                continue
            if not file.is_measured:
                self.unmeasured.add(file.id)
            targets[year] |= tally.targets
            self.by_year[year].update(tally.counts)
            for sums in self._including(year):
                sums.add(tally)
        begun = set[str]()
        for year, found in sorted(targets.items()):
            # An import's job may hold the crawls of many years, and nothing says where one of them ends.
            new = found if is_imported else found - begun
            begun |= new
            for sums in self._including(year):
                sums.targets |= new
                sums.counts["target_captures"] += len(new)

    def _including(self, year: int) -> tuple[Tally, ...]:
        return (self.total, self.collected) if year == self._year else (self.total,)


def _dated(files: Iterable[tuple[HeldFile, ByYear]]) -> Iterator[tuple[HeldFile, int, Tally]]:
    """Give a file with no captures the last year of its job's captures, or failing that the year of the job's end."""
    last_year, undated = dict[int, int](), list[tuple[HeldFile, Tally]]()
    for file, by_year in files:
        for year, tally in by_year.items():
            if year == UNDATED:
                undated.append((file, tally))
                continue
            last_year[file.job_id] = max(year, last_year.get(file.job_id, year))
            yield file, year, tally
    for file, tally in undated:
        yield file, last_year.get(file.job_id) or year_of(file.job_time), tally


def _figures(tally: Tally) -> Figures:
    counts, shares = tally.counts, defaultdict[str, dict[str, Share]](dict)
    for key in sorted(tally.urls, key=lambda key: (-tally.urls[key], key)):
        distribution, _, value = key.partition(" ")
        shares[distribution][value] = {"urls": tally.urls[key], "bytes": tally.bytes[key]}
    return {
        "targets": len(tally.targets),
        "target_captures": counts["target_captures"],
        "urls": counts["urls"],
        "revisits": counts["revisits"],
        "urls_after_deduplication": counts["urls"] - counts["revisits"],
        "domains": len(set(map(registered_domain, tally.hosts))),
        "hosts": len(tally.hosts),
        "files": counts["files"],
        "compressed_bytes": counts["compressed_bytes"],
        "uncompressed_bytes": counts["compressed_bytes"] + counts["saved_by_compression"],
        "documents": sum(share["urls"] for share in shares["languages"].values()),
        "unread_documents": counts["unread_documents"],
        "statuses": shares["statuses"],
        "formats": shares["formats"],
        "languages": shares["languages"],
        "top_level_domains": shares["top_level_domains"],
    }
