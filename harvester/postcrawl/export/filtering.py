"""Copying a job's WARC files without the records that access rules hide.

The other records keep their bytes. Replay tools find a revisit's original only if the index offers it as a capture, so
a visible revisit whose original is hidden is replaced by a whole response, under the revisit's own URL and date.
"""

from __future__ import annotations

import contextlib
import gzip
import io
import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import IO

from harvester.access.gate import Gate, Hidden
from harvester.archive import records
from harvester.archive.storage import Storage
from harvester.policy.completeness.misses import role_of
from harvester.postcrawl.export.parts import PIECE, Part
from harvester.postcrawl.index.screening import HiddenEntries
from harvester.postcrawl.records import originals, playable, record_heads
from harvester.postcrawl.records.current import CurrentRecords
from harvester.postcrawl.records.inspection import Summed
from harvester.postcrawl.records.record_heads import Head
from harvester.urls.index_keys import pywb_key
from harvester_db.archive.verification import Source


class Filter:
    """Filters the files of one job and its patches, and counts what it leaves out."""

    def __init__(
        self, storage: Storage, gate: Gate, current: CurrentRecords, hidden: HiddenEntries, scratch: Path
    ) -> None:
        self._storage, self._gate, self._current, self._scratch = storage, gate, current, scratch
        self._hidden, self._hidden_keys = hidden, {pywb_key(entry.url) for entry, _ in hidden.values()}
        # Another crawler's files may have the text or the screenshot of a page whose capture is elsewhere.
        self._may_drop = bool(hidden or (current.job.is_import and gate.withdrawn))
        self.left_out = 0

    def applied_to(self, part: Part, file_id: int, to_fill: Mapping[int, Source]) -> Part:
        """Return the part itself if nothing in it is hidden. `to_fill` has the hidden original of each revisit."""
        heads = list(record_heads.read(part.name, part.open)) if self._may_drop or to_fill else []
        dropped = self._dropped(heads, file_id)
        if not (dropped or to_fill):
            return part
        self.left_out += len(dropped)
        # It gets another name, so that nobody takes it for a damaged copy of the archive's file.
        stem, _, ending = Path(part.name).name.rpartition(".warc")
        path, withheld = self._scratch / f"{stem}-filtered.warc{ending}", set[int]()
        with part.open() as stream, path.open("xb") as target:
            source = Summed(stream)
            for head in heads:
                pieces = _next_bytes(source, head.offset + head.length - source.length)
                if head.offset in dropped:
                    for _ in pieces:
                        pass
                    continue
                if head.offset in part.withheld:
                    withheld.add(target.tell())
                if head.offset in to_fill:
                    self._write_whole(b"".join(pieces), to_fill[head.offset], target, part.name)
                else:
                    target.writelines(pieces)
            part.check(source.finish())
        return Part.at(path)._replace(withheld=frozenset(withheld))

    def _dropped(self, heads: list[Head], file_id: int) -> set[int]:
        """Return the offsets of the hidden captures, and of the records that tell of them."""
        dropped, of_hidden, of_shown = set[int](), set[str](), set[str]()
        for head in heads:
            if (file_id, head.offset) in self._hidden or (head.url and self._gate.withdraws(head.url, head.time)):
                dropped.add(head.offset)
            if head.is_capture:
                (of_hidden if head.offset in dropped else of_shown).update(filter(None, (head.id, *head.ties)))
        for head in heads:
            ids = (head.id, *head.ties)
            if head.is_capture:
                continue
            is_about_hidden = not of_hidden.isdisjoint(ids) or (head.url and pywb_key(head.url) in self._hidden_keys)
            if (is_about_hidden and of_shown.isdisjoint(ids)) or (head.is_rendering and self._has_withdrawn_parts):
                dropped.add(head.offset)
        return dropped

    @cached_property
    def _has_withdrawn_parts(self) -> bool:
        """Any rendering may show a withdrawn picture, frame or data file: only the first page to use one is known."""
        withdrawn = {place: entry for place, (entry, why) in self._hidden.items() if why == Hidden.WITHDRAWN}
        if any(entry.media_type.startswith(("image/", "video/")) for entry in withdrawn.values()):
            return True
        rows = (row for job in self._current.jobs for row in self._current.captures(job)) if withdrawn else ()
        return any(
            (row["file_id"], row["record_offset"]) in withdrawn for row in rows if role_of(row["hops"]) == "embed"
        )

    def _write_whole(self, revisit: bytes, source: Source, target: IO[bytes], name: str) -> None:
        [own] = playable.in_file(Summed(io.BytesIO(revisit)), name, self._scratch)
        original = originals.read(self._storage, source, self._scratch)
        record = records.whole_copy(own.fields, own.response, original)
        with contextlib.ExitStack() as stack:
            member = stack.enter_context(gzip.GzipFile("", "wb", 6, target, 0)) if name.endswith(".gz") else target
            member.writelines(itertools.chain([record.head], record.block, [record.end]))


def _next_bytes(stream: Summed, size: int) -> Iterator[bytes]:
    while size > 0 and (piece := stream.read(min(size, PIECE))):
        size -= len(piece)
        yield piece
