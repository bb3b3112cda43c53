"""Answering a search for one audience, from what the index has now."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from harvester.postcrawl.index.view import ArchiveView, whole_key
from harvester.postcrawl.search import hiding, indexing, matching, records
from harvester.postcrawl.search.conditions import All, Condition, OneOf
from harvester.postcrawl.search.engine import Reader
from harvester.postcrawl.search.matching import Search
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile

VERSIONS = 10
_COUNTED = {"harvest": 1000, "domain": 20, "type": 20, "language": 20, "day": 30_000}


class Page(NamedTuple):
    captures: int  # So many of a URL's captures match.
    newest: list[Entry]


class Finder:
    """Serves one search."""

    def __init__(self, view: ArchiveView, reader: Reader, search: Search) -> None:
        self._view, self._reader, self._search = view, reader, search
        self._states = [state for state in indexing.states(view.database, reader) if self._is_wanted(state.file)]
        self.files = {state.file.id: state.file for state in self._states}
        self.pending = [state.file for state in self._states if state.is_pending]  # Their captures may be lacking.
        self.has_all_files = all(state.edition is not None for state in self._states)  # Some may be only in part.

    def pages(self, start: int, count: int) -> list[Page]:
        """Return one for each URL, in the order of their best captures."""
        best = self._reader.best_pages(self._shown, matching.merits_of(self._search.query), start + count)[start:]
        if not best:
            return []
        versions = self._reader.versions(self._shown, best, VERSIONS)
        places = [place for _, of_page in versions.values() for place in of_page]
        stored = dict(self._reader.firsts(OneOf("place", places), "place", len(places) or 1))
        # A page has no versions if its file has been indexed again since it was ranked.
        found = [versions[page] for page in best if page in versions and stored.keys() >= set(versions[page][1])]
        return [Page(total, [records.entry_of(stored[place]) for place in of_page]) for total, of_page in found]

    @contextlib.contextmanager
    def counting(self) -> Iterator[Future[dict[str, dict[int | str, int]]]]:
        """Count the matching captures by harvest, domain, type, language and day, on another core during the block."""
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(self._reader.counts, self._shown, _COUNTED)

    def entries(self) -> Iterator[Entry]:
        """Yield every matching capture, in the order of the files and their records."""
        target = self._search.selection.target
        for _, entry in hiding.distinct(self._reader, self._matches, "place"):
            if self._view.gate.allows(entry) and (not target or target.has_key(whole_key(entry))):
                yield entry

    def _is_wanted(self, file: StoredFile) -> bool:
        selection = self._search.selection
        is_selected = selection.harvest_id in (None, file.harvest_id) and selection.job_id in (None, file.main_job_id)
        return is_selected and self._view.gate.audience.includes(file)

    @functools.cached_property
    def _matches(self) -> Condition:
        editions = [edition for state in self._states if (edition := state.edition) is not None]
        return All([matching.condition_of(self._search), OneOf("edition", editions)])

    @functools.cached_property
    def _shown(self) -> Condition:
        return hiding.without_hidden(self._view.database, self._view.gate, self._reader, self._matches)
