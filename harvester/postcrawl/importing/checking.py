"""Reading a file of any crawler through, once: checking each record against its digests, and finding the captures."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harvester.archive.digests import StatedDigest
from harvester.archive.reader import DiscardingSpool, holds_payload, response_for, url_of
from harvester.archive.storage import Damaged
from harvester.fetch.wire import HeadTooLarge, Response
from harvester.postcrawl.importing.sources import MAX_SEEDS
from harvester.postcrawl.records import playable
from harvester.postcrawl.records.inspection import Summed
from harvester.postcrawl.records.playable import PlayableRecord

HARVEST_FIELD = "harvestInfo.origHarvestDefinitionName"

_HARVEST_TAG = re.compile(rb"<origHarvestDefinitionName>([^<]*)<")
_FIELDS_READ = 64 * 1024
_SEED_FIELD = re.compile(rb"^seed:", re.MULTILINE)  # Heritrix and Harvester mark a seed's metadata record so.


class Checked(NamedTuple):
    answer: PlayableRecord
    whole: Response  # This has been fed the whole block, and has kept only its head, its sizes and its digest.
    length: int  # The length counts the block alone.
    has_true_digest: bool  # It states no payload digest, or one that its payload has.


class Reading:
    """One pass over a file. `info` and `seeds` fill as it goes."""

    def __init__(self) -> None:
        self.info: dict[str, str] = {}  # These are the fields of its first warcinfo record.
        self.seeds: dict[str, None] = {}
        self._blocks: dict[int, _Block] = {}  # Records that may yet be yielded have their blocks here, by offset.

    def captures(self, stream: Summed, scratch: Path) -> Iterator[Checked]:
        """Raise Damaged at the first record that is not as it was written."""
        for answer in playable.answers(stream, scratch, watch=self._watch):
            block = self._blocks[answer.entry.offset]
            yield Checked(answer, block.response, block.length, block.has_true_digest)

    @contextlib.contextmanager
    def _watch(self, reader: Any, record: Any) -> Iterator[None]:
        offset, errors = reader.record_start, reader.err_count
        is_compressed = reader.reader.decompressor is not None
        record.raw_stream = block = _Block(record)
        # An answer is yielded at the latest when the record after it has been read.
        self._blocks = dict([*self._blocks.items()][-1:]) | {offset: block}
        yield
        reader.read_to_end()
        if reader.err_count > errors:
            raise Damaged(offset, "its length is wrong")
        if fault := block.fault(is_compressed):
            raise Damaged(offset, fault)
        if record.rec_type == "warcinfo" and not self.info:
            lines = (line.partition(":") for line in block.start.decode(errors="replace").splitlines())
            self.info = {name: value.strip() for name, _, value in lines}
        elif record.rec_type == "metadata" and _SEED_FIELD.search(block.start) and len(self.seeds) < MAX_SEEDS:
            self.seeds[url_of(record)] = None
        elif "/setup/harvestInfo.xml?" in url_of(record) and (tag := _HARVEST_TAG.search(block.start)):
            self.info[HARVEST_FIELD] = tag[1].decode(errors="replace")  # A metadata WARC names its harvest only here.


class _PayloadHashes:
    """Stands in for a response's own hash, so that the stated digest is fed the same bytes."""

    def __init__(self, own: Any, stated: StatedDigest) -> None:
        self.digest, self._own, self._stated = own.digest, own, stated

    def update(self, data: bytes) -> None:
        self._own.update(data)
        self._stated.update(data)


class _Block:
    """A record's block, which works out its digests while others read it."""

    def __init__(self, record: Any) -> None:
        get = record.rec_headers.get_header
        self._record, self._stream = record, record.raw_stream
        self.length, self.start = 0, b""
        self.response = response_for(record, DiscardingSpool())
        self._is_answer = holds_payload(record) or record.rec_type == "revisit"
        self._block = StatedDigest(get("WARC-Block-Digest"))
        # A revisit states its original's payload digest, and the first of several segments that of them all.
        stated = get("WARC-Payload-Digest") if holds_payload(record) and not get("WARC-Segment-Number") else None
        if self.response.is_ftp and record.rec_type == "response":  # A proxy has given it an HTTP head.
            stated = None
        # The standard's payload has no chunk framing. wget and warcio take all that follows the head.
        self._payload, self._body = StatedDigest(stated), StatedDigest(stated)
        hashes: Any = _PayloadHashes(self.response.payload_hash, self._payload)
        self.response.payload_hash = hashes
        self._early = b""  # These bytes came before it was known where the head ends.

    @property
    def limit(self) -> int:
        return int(self._stream.limit)

    @property
    def has_true_digest(self) -> bool:
        return not self._payload.is_stated or self._payload.holds or self._body.holds

    def read(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        self.length += len(data)
        self._block.update(data)
        if self._record.rec_type in ("warcinfo", "metadata", "resource"):
            self.start += data[: _FIELDS_READ - len(self.start)]
        if self._is_answer and data:
            self._feed(data)
        return data

    def _feed(self, data: bytes) -> None:
        response, has_head = self.response, bool(self.response.status)
        if not response.complete:
            try:
                response.feed(data)
            except HeadTooLarge:
                self._is_answer, self._payload = False, StatedDigest(None)
                return
        if has_head:
            self._body.update(data)
            return
        self._early += data
        if response.status:
            self._body.update(self._early[self._early.find(response.head) + len(response.head) :])
            self._early = b""

    def fault(self, is_compressed: bool) -> str | None:
        """Call this once, when the block has been read."""
        if self._is_answer and not self.response.complete:
            self.response.cut("disconnect")
        if self._block.holds or self._record.rec_type == "revisit":  # wget digests a revisit's block wrongly.
            return None
        # Tools that rewrite a record's HTTP head leave its block digest stale. gzip has a checksum of its own.
        is_vouched_for = is_compressed and self._payload.is_stated and self.has_true_digest
        if self._block.is_stated and not is_vouched_for:
            return "it does not match its block digest"
        is_cut = bool(self._record.rec_headers.get_header("WARC-Truncated"))
        return None if self.has_true_digest or is_cut else "it does not match its payload digest"
