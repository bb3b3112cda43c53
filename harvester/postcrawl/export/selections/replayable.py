"""A selection as a WARC file or a WACZ, which replays without the archive."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from harvester.archive import records
from harvester.archive.writer import Writer
from harvester.formatting import iso_to_second, one_line
from harvester.postcrawl.export import description, packages
from harvester.postcrawl.export.parts import Part
from harvester.postcrawl.export.selections import copying, embeds
from harvester.postcrawl.export.selections.chosen import Chosen, Exported
from harvester.postcrawl.export.selections.scratch_database import scratch_database
from harvester_db.archive.entries import Entry

_NAME = "selection"


def warc(chosen: Chosen, path: Path, with_embeds: bool) -> Exported:
    """The file is compressed unless its name ends in .warc."""
    done = Exported()

    def counted() -> Iterator[Entry]:
        for entry in chosen.entries:
            yield entry
            chosen.progress(1)

    with packages.beside(path) as scratch:
        written = scratch / (f"{_NAME}.warc" if path.suffix == ".warc" else f"{_NAME}.warc.gz")
        _write(chosen, counted(), written, path.name, with_embeds, done)
        written.rename(path)
    return done


def wacz(chosen: Chosen, path: Path, with_embeds: bool) -> Exported:
    done, described = Exported(), description.OfSelection(chosen.view)

    def about() -> dict[str, Any]:
        title = f"Captures: {chosen.conditions}"
        return described.for_datapackage(title)

    with packages.beside(path) as scratch, (scratch / "listed").open("x+b") as pages:
        written = scratch / f"{_NAME}.warc.gz"
        with contextlib.closing(_listing_pages(chosen, described, pages, done)) as entries:
            _write(chosen, entries, written, written.name, with_embeds, done)
        pages.seek(0)
        packages.write_wacz(packages.Contents([Part.at(written)], _NAME, pages, about), scratch / "package", scratch)
        (scratch / "package").rename(path)
    return done


def _write(chosen: Chosen, entries: Iterable[Entry], path: Path, name: str, with_embeds: bool, done: Exported) -> None:
    scratch = path.parent
    with (
        scratch_database(scratch, f"{copying.TABLES}; {embeds.TABLES}") as known,
        contextlib.closing(Writer(scratch, path.name)) as writer,
    ):
        writer.append(records.derived_warcinfo(one_line(name), f"Captures: {chosen.conditions}"))
        copier, needed = copying.Copier(chosen.view, writer, known, scratch), embeds.Embeds(chosen.view, known, scratch)
        for entry in entries:
            links = copier.copy(entry)
            done.captures += 1
            if with_embeds:
                needed.note(entry, links)
        for entry in needed.missing():
            needed.note(entry, copier.copy(entry), is_embed=True)
            done.embeds += 1
        done.without_original = copier.without_original
        writer.sync()
    writer.path.rename(path)


def _listing_pages(
    chosen: Chosen, described: description.OfSelection, pages: IO[bytes], done: Exported
) -> Generator[Entry]:
    """Yield the entries, and write a line of pages.jsonl for each that is a page or a document."""

    def write(fields: dict[str, Any]) -> None:
        pages.write(f"{json.dumps(fields)}\n".encode())

    write({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"})
    with contextlib.closing(chosen.with_documents(done)) as found:
        for number, (entry, document) in enumerate(found, 1):
            of_seed = described.note(entry)
            if document and document.media_type and not entry.request and not entry.url.endswith("/robots.txt"):
                moment = iso_to_second(entry.time)
                write(
                    {"id": str(number), "url": entry.url, "ts": moment, "title": document.title or entry.url} | of_seed
                )
            yield entry
