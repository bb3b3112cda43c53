"""What each export of a selection is given, and what it reports."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field

from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.extraction import Extraction, Progress
from harvester_db.archive.entries import Entry


@dataclass
class Exported:
    captures: int = 0
    rows: dict[str, int] = field(default_factory=dict)  # Each table of a dataset has this many rows.
    embeds: int = 0  # These further captures were added since the pages need them.
    without_original: int = 0  # These revisits cannot be replayed, since their originals are in another archive.
    failures: dict[str, str] = field(default_factory=dict)  # This says by a file's name why some text is lacking.


@dataclass
class Chosen:
    view: ArchiveView
    entries: Iterable[Entry]  # The view may show all of these. They can be gone through once.
    conditions: str  # This says in words how they were chosen.
    progress: Progress

    def with_documents(self, done: Exported) -> Generator[tuple[Entry, Document | None]]:
        """Extract what is missing on the way. A document that is out of reach has that as its problem."""
        database = self.view.database
        with Extraction(database, self.view.storage) as extraction:
            done.failures = extraction.failures
            for batch in store.batches(self.entries):
                unreached = extraction.of_entries(batch)
                found = store.documents(database, batch) | dict.fromkeys(unreached, _OUT_OF_REACH)
                yield from ((entry, found.get(entry)) for entry in batch)
                self.progress(len(batch))


_OUT_OF_REACH = Document(problem="its record could not be reached")
