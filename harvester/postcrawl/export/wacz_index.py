"""A WACZ's index: gzip blocks of sorted lines, and a summary by which a reader loads only the block that it needs."""

from __future__ import annotations

import bisect
import gzip
import hashlib
import heapq
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from harvester.postcrawl.records import cdxj
from harvester.urls.index_keys import replayweb_key

BLOCKS, SUMMARY = "index.cdx.gz", "index.idx"
LINES_PER_BLOCK = 1000


def write(sorted_index: Path, folder: Path) -> None:
    """Make `BLOCKS` and `SUMMARY` in the folder, from a plain CDXJ file."""
    firsts = list(itertools.islice(_lines(sorted_index), 0, None, LINES_PER_BLOCK))
    lines = heapq.merge(_lines(sorted_index), cdxj.in_order(_aliases(sorted_index, firsts)))
    with (folder / BLOCKS).open("xb") as blocks, (folder / SUMMARY).open("x", encoding="ascii") as summary:
        summary.write(f"!meta 0 {json.dumps({'format': 'cdxj-gzip-1.0', 'filename': BLOCKS})}\n")
        for _, group in itertools.groupby(lines, lambda line: bisect.bisect(firsts, line)):
            text = "".join(group)
            block = gzip.compress(text.encode(), 6, mtime=0)
            digest = f"sha256:{hashlib.sha256(block).hexdigest()}"
            place = {"offset": blocks.tell(), "length": len(block), "digest": digest}
            summary.write(f"{text.partition(' {')[0]} {json.dumps(place)}\n")
            blocks.write(block)


def _aliases(sorted_index: Path, firsts: list[str]) -> Iterator[str]:
    """Repeat, under ReplayWeb.page's key, each line that it would seek in another block than pywb's key gives."""
    for line in _lines(sorted_index):
        _, time, fields = line.split(" ", 2)
        alias = f"{replayweb_key(cdxj.looked_up_as(json.loads(fields)))} {time} {fields}"
        if bisect.bisect(firsts, alias) != bisect.bisect(firsts, line):
            yield alias


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="ascii") as file:
        yield from file
