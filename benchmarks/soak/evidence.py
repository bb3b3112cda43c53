"""What a soak leaves behind, read from the archive's files with none of the crawler's code."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.server import Hit
from benchmarks.soak.faults import Fault
from tests.support import archive


class Capture(NamedTuple):
    """A response or revisit record."""

    id: str
    run: int
    url: str
    status: int
    body: bytes
    refers_to: str | None


class Evidence(NamedTuple):
    harvests: dict[int, str]  # by run
    captures: list[Capture]
    indexed: list[tuple[str, str]]  # For each line of an index: its URL, and the id of the record that it leads to.
    superseded: set[str]  # the ids that the metadata WARCs list
    hits: list[Hit]
    faults: list[Fault]
    memory: dict[str, list[float]]  # megabytes over time, for each process that lived through the faults


def captures(folder: Path, run_of_job: Mapping[int, int]) -> Iterator[Capture]:
    """This also checks that every file is sealed, and that every record's digest and reference is true."""
    records = archive.read(folder)
    warcinfos = (record for record in records if record.type == "warcinfo")
    runs = {record.file: run_of_job[_job_of(record.block.decode())] for record in warcinfos}
    for record in archive.captures(records):
        body, original = record.block.partition(b"\r\n\r\n")[2], record.fields.get("WARC-Refers-To")
        yield Capture(record.fields["WARC-Record-ID"], runs[record.file], record.url, record.status, body, original)


def indexed(folder: Path) -> Iterator[tuple[str, str]]:
    for index in folder.glob("*.cdxj"):
        for line in index.read_text().splitlines():
            entry = json.loads(line.split(" ", 2)[2])
            with (folder / entry["filename"]).open("rb") as file:
                file.seek(int(entry["offset"]))
                [record] = archive.parse(file.read(int(entry["length"])), entry["filename"])
            if not entry["url"].endswith("/robots.txt"):
                yield entry["url"], record.fields["WARC-Record-ID"]


def superseded(folder: Path) -> Iterator[str]:
    for path in folder.glob("*-metadata-*.warc.gz"):
        for record in archive.parse(path.read_bytes(), path.name):
            if "/logs/superseded.log" in record.url:
                yield from (f"<{line.split()[3]}>" for line in record.block.decode().splitlines())


def _job_of(warcinfo: str) -> int:
    return int(warcinfo.partition("harvestInfo.jobId:")[2].split()[0])
