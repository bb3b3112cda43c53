"""A file that has been checked, with its captures set aside on disk until they can all be recorded at once."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harvester.archive.extents import Extent
from harvester.archive.foreign import starts_with_records
from harvester.archive.info import DISPOSABLE
from harvester.archive.storage import Damaged
from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.postcrawl.importing import rows, sources
from harvester.postcrawl.importing.checking import HARVEST_FIELD, Checked, Reading
from harvester.postcrawl.importing.sources import Source
from harvester.postcrawl.importing.withheld import METADATA_NAME, Listing
from harvester.postcrawl.records.inspection import Summed
from harvester.postcrawl.records.playable import href_of
from harvester.system.disk import storage_errors
from harvester.template.model import Template
from harvester_db.archive.import_jobs import NewCapture

_BATCH = 1000
_NOT_OFFERED = "its index does not offer it"


class StagedFile:
    """Reads the bytes at `extent`, which are those of `source`. Raises Damaged or InputError."""

    def __init__(
        self,
        source: Source,
        extent: Extent,
        sha256: str,
        scratch: Path,
        template: Template,
        superseded: Mapping[str, str],
        on_read: Callable[[int], None],
    ) -> None:
        self.source, self.extent, self.sha256 = source, extent, sha256
        self.captures = self.unusable = 0  # A record is unusable if its URL is none that a reader could ask for.
        self._path, self._reading = scratch / "captures", Reading()
        self._template, self._superseded = template, superseded
        self._beside: Listing | None = None
        with sources.reading(), extent.open() as stream:
            self.is_arc, self.is_compressed = starts_with_records(stream)
            stream.seek(0)
            summed = Summed(stream)
            found = self._found(summed, scratch, on_read)
            with storage_errors(scratch), self._path.open("wb") as file:
                while batch := list(itertools.islice(found, _BATCH)):
                    pickle.dump(batch, file)
            checksum = summed.finish()
        if checksum != sha256:
            raise InputError("it changed while it was being read")

    @property
    def info(self) -> Mapping[str, str]:
        return self._reading.info

    @property
    def is_ours(self) -> bool:
        return self.info.get("software", "").startswith("Harvester/")

    @property
    def is_metadata(self) -> bool:
        return self.is_ours and not self.captures and bool(METADATA_NAME.search(self.source.name))

    @property
    def crawl(self) -> str:
        """Name the crawl that wrote the file, if it says. Harvester and NetarchiveSuite number their jobs."""
        name = self.info.get("harvestInfo.jobId") or self.info.get("isPartOf", "")
        return one_line(name.removeprefix("job "), 200)

    @property
    def harvest(self) -> str | None:
        """Return the name of the harvest that a file of our own was written for."""
        return self.info.get(HARVEST_FIELD) if self.is_ours else None

    @property
    def seeds(self) -> list[str]:
        marked = filter(None, map(href_of, self._reading.seeds))
        return self.source.package.seeds or list(dict.fromkeys(marked))

    def batches(self) -> Iterator[list[NewCapture]]:
        with storage_errors(self._path.parent), self._path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)

    def _found(self, stream: Summed, scratch: Path, on_read: Callable[[int], None]) -> Iterator[NewCapture]:
        reported = 0
        for checked in self._reading.captures(stream, scratch):
            on_read(stream.length - reported)
            reported = stream.length
            if checked.answer.entry.url.startswith("urn:"):  # A screenshot or a page's text is no capture.
                continue
            if not (href := href_of(checked.answer.entry.url)):
                self.unusable += 1
                continue
            try:
                new = rows.of_record(checked, href, self._template, self.sha256, DISPOSABLE not in self.info)
            except ValueError:
                raise Damaged(checked.answer.entry.offset, "it has no date that can be read") from None
            if self.is_arc:  # The reader makes up an id for each record of an ARC.
                original = new.original and new.original._replace(record_id="")
                new = new._replace(capture=new.capture._replace(record_id=""), original=original)
            self.captures += 1
            yield new._replace(cause=self._why_no_capture(checked, new))

    def _why_no_capture(self, checked: Checked, new: NewCapture) -> str | None:
        if cause := self._superseded.get(new.capture.record_id):
            return one_line(cause, 500)
        listing = self.source.package.listing
        # Only the index beside a file tells of the failures that a patch has mended.
        if not listing and self.is_ours and new.capture.status >= 300:
            listing = self._beside = self._beside or _listing_beside(self.source)
        return _NOT_OFFERED if listing and checked.answer.entry not in listing else None


def _listing_beside(source: Source) -> Listing | None:
    path = source.path.with_name(f"{source.name.rpartition('.warc')[0]}.cdxj")
    if source.member or not path.is_file():
        return None
    with path.open("rb") as index:
        return Listing(index)
