"""A dataset for researchers: captures, text and links as Parquet files in a folder, with a description."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from collections import Counter
from pathlib import Path

from harvester import urls
from harvester.formatting import iso_to_second
from harvester.postcrawl.export.packages import beside
from harvester.postcrawl.export.selections import columns
from harvester.postcrawl.export.selections.chosen import Chosen, Exported
from harvester.postcrawl.export.selections.parquet import TableWriter
from harvester.postcrawl.export.selections.scratch_database import scratch_database
from harvester.postcrawl.text.document import Document
from harvester.system.disk import open_synced, sync_folder
from harvester.urls.domains import registered_domain
from harvester.version import __version__
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile

_PAIRS = "CREATE TABLE pairs (source, target, links, captures, first, last, PRIMARY KEY (source, target)) WITHOUT ROWID"
_ADD_TO_PAIR = """INSERT INTO pairs VALUES (?1, ?2, ?3, 1, ?4, ?4) ON CONFLICT DO UPDATE
    SET links = links + ?3, captures = captures + 1, first = min(first, ?4), last = max(last, ?4)"""


def write(chosen: Chosen, path: Path) -> Exported:
    done = Exported()
    with beside(path) as scratch:
        (folder := scratch / "dataset").mkdir()
        with scratch_database(scratch, _PAIRS) as pairs, _Tables(folder, pairs) as tables:
            with contextlib.closing(chosen.with_documents(done)) as found:
                for entry, document in found:
                    tables.add(entry, chosen.view.file_of(entry), document)
            tables.add_host_links()
        done.rows = {table.name: writer.count for table, writer in tables.writers.items()}
        done.captures = done.rows[columns.CAPTURES.name]
        facts = {"Selection": chosen.conditions, "Made": f"{iso_to_second(time.time())} by Harvester {__version__}"}
        with open_synced(folder / "README.md", "xb") as readme:
            readme.writelines(f"{line}\n".encode() for line in columns.readme(facts, done.rows))
        sync_folder(folder)
        folder.rename(path)
    return done


class _Tables(contextlib.ExitStack):
    def __init__(self, folder: Path, pairs: sqlite3.Connection) -> None:
        super().__init__()
        self._pairs = pairs
        self.writers = {table: self.enter_context(TableWriter(table, folder)) for table in columns.TABLES}
        self._captures, self._text, self._links, self._host_links = self.writers.values()

    def add(self, entry: Entry, file: StoredFile, document: Document | None) -> None:
        resolved = urls.resolve(entry.url)  # Another archive may have spelt it in any way.
        number, host = self._captures.count + 1, urls.split(resolved).host if resolved else ""
        self._captures.add(
            number,
            entry.url,
            host,
            registered_domain(host),
            entry.time,
            (entry.request or "GET").partition(" ")[0],
            entry.status,
            entry.media_type or (document and document.media_type) or None,
            entry.digest,
            entry.is_revisit,
            file.harvest,
            file.main_job_id,
            file.name,
            entry.offset,
            entry.length,
            (document and document.problem) or None,
        )
        if document and not document.problem:
            self._add_text(number, entry, host, document)
            self._add_links(number, entry, host, document)

    def add_host_links(self) -> None:
        for source, target, *figures in self._pairs.execute("SELECT * FROM pairs ORDER BY source, target"):
            self._host_links.add(source, registered_domain(source), target, registered_domain(target), *figures)

    def _add_text(self, number: int, entry: Entry, host: str, document: Document) -> None:
        self._text.add(
            number,
            entry.url,
            host,
            entry.time,
            entry.digest,
            document.media_type,
            document.language or None,
            document.title or None,
            document.text,
            document.is_rendered,
            document.is_cut,
        )

    def _add_links(self, number: int, entry: Entry, host: str, document: Document) -> None:
        targets = Counter[str]()
        for link in document.links:
            targets[target := urls.split(link.url).host] += 1
            self._links.add(number, entry.time, entry.url, host, link.url, target, link.text or None)
        self._pairs.executemany(_ADD_TO_PAIR, ((host, target, count, entry.time) for target, count in targets.items()))
