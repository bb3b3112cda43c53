"""Reading a stored file through, and saying where it differs from what was sealed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from harvester.archive.storage import Damaged, Storage
from harvester.postcrawl.records import inspection
from harvester.postcrawl.records.inspection import CheckedRecord, Summed

_WARC_OR_ARC = re.compile(r"\.w?arc(?:\.gz)?$")


class Flaw(NamedTuple):
    offset: int
    text: str  # it continues "the record ..."
    about: str = ""  # This is the record's URL, or else its type.

    def __str__(self) -> str:
        about = f" ({self.about})" if self.about else ""
        return f"the record at offset {self.offset}{about} {self.text}"


@dataclass
class FileCheck:
    length: int = 0
    sha256: str = ""
    records: int = 0
    answers: dict[int, CheckedRecord] = field(default_factory=dict)  # The key is the capture's offset.
    flaws: list[Flaw] = field(default_factory=list)
    unreadable_from: int | None = None

    def change_since_sealed(self, length: int, sha256: str | None) -> str | None:
        """Say in one line how the file has changed, if it has."""
        if self.length != length:
            change = f"it has {self.length:,} bytes, and was sealed with {length:,}"
        elif self.sha256 != sha256:
            change = "its SHA-256 checksum is not the one that it was sealed with"
        else:
            return None
        return f"{change}; {self.flaws[0]}" if self.flaws else change


def has_records(name: str) -> bool:
    """Tell whether the file is a WARC or an ARC. Of a plug-in's format only the checksum can be checked."""
    return bool(_WARC_OR_ARC.search(name))


def read(storage: Storage, name: str) -> FileCheck:
    """Raise StorageError if the bytes cannot be had, which says nothing of whether they are sound."""
    reading = FileCheck()
    with storage.open(name, 0) as stream:
        summed = Summed(stream)
        if has_records(name):
            _read_records(summed, reading)
        reading.sha256 = summed.finish()
    reading.length = summed.length
    return reading


def _read_records(stream: Summed, reading: FileCheck) -> None:
    try:
        for record in inspection.records(stream):
            if record.fault:
                reading.flaws.append(Flaw(record.offset, record.fault, record.url or record.kind))
            if not reading.records and record.kind not in ("warcinfo", "arc_header"):
                reading.flaws.append(Flaw(record.offset, "is the first, but is no warcinfo record"))
            if record.is_capture:
                reading.answers[record.offset] = record
            reading.records += 1
    except Damaged as damage:
        reading.flaws.append(Flaw(damage.offset, f"is damaged: {damage.cause}"))
        reading.unreadable_from = damage.offset
