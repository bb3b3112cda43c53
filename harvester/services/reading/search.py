"""Searching the text of the archive."""

import contextlib
import dataclasses
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import Field

from harvester.errors import InputError
from harvester.formatting import compact_time, counted, iso_time, one_line
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.postcrawl.search import indexing, query, records, snippets, timeline
from harvester.postcrawl.search.engine import IndexDamaged
from harvester.postcrawl.search.finding import Finder, Page
from harvester.postcrawl.search.indexing import Indexer, Progress, Scrutiny
from harvester.postcrawl.search.matching import Search
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Document
from harvester.services.caller import Caller
from harvester.services.common import After, Name, Paging, Text
from harvester.services.reading.captures import audience_of, selection_of
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile

TYPES = tuple(records.TYPES)
DEEPEST = 1000
_WAIT_ON_WEB = 3.0
_WORTH_WAITING = 20_000_000  # Files of so many bytes may be indexed in that time.
_POLL = 0.1


@dataclass(frozen=True)
class Filters:
    harvest: Text = ""
    domain: Text = ""
    since: Text = ""
    until: Text = ""
    type: Name = ""
    language: Name = ""


@dataclass
class Version:
    url: str
    time: str
    harvest: str | None
    job: int
    replay: str  # This is a path in the console.


@dataclass
class Hit:
    """A URL, shown by the newest of its captures that match. The title and the snippet are plain text."""

    url: str
    title: str
    time: str
    snippet: str
    title_marks: list[tuple[int, int]]  # Each word that was asked for has a start and an end, in code points.
    snippet_marks: list[tuple[int, int]]
    type: str
    language: str
    harvest: str | None
    job: int
    replay: str
    captures: int
    versions: list[Version]  # Only the ten newest captures are listed.


@dataclass
class Count:
    value: str
    captures: int


@dataclass
class Counts:
    """The matching captures by each filter's commonest values, and by the day, month or year in UTC."""

    captures: int
    harvest: list[Count]
    domain: list[Count]
    type: list[Count]
    language: list[Count]
    time: list[Count]


@dataclass
class Results:
    items: list[Hit]
    next: str | None
    counts: Counts
    complete: bool  # This is false while some files have yet to be indexed.


@dataclass
class IndexReport:
    index: str
    files: int
    failures: dict[str, str]


def search_archive(
    caller: Caller,
    q: Text,
    filters: Filters = Filters(),
    after: After = "",
    limit: Annotated[int, Field(ge=1, le=100)] = 10,
    *,
    progress: Progress | None = None,
) -> Results:
    """Find the URLs whose text has all the words and "phrases" in `q`, and none after a minus, the best first.

    A word* also finds those that begin so. Dates are in UTC.
    What is new in the archive is indexed meanwhile, and until then `complete` is false.
    """
    asked, in_utc = query.parse(q), dataclasses.replace(caller, zone=UTC)
    selection = selection_of(in_utc, filters.domain, "domain", filters.harvest, None, filters.since, filters.until)
    search = Search(asked, selection, _type(filters.type), _language(filters.language))
    if (start := Paging(after).number or 0) >= DEEPEST:
        raise InputError(f"only the first {DEEPEST:,} hits are given; add a word or a filter")
    limit = min(limit, DEEPEST - start)

    def answer(finder: Finder, view: ArchiveView) -> Results:
        with finder.counting() as counts:
            pages = finder.pages(start, limit + 1)
            hits = _hits(view, finder, pages[:limit], asked)
        following = str(start + limit) if len(pages) > limit and start + limit < DEEPEST else None
        return Results(hits, following, _counts(finder, counts.result()), not finder.pending)

    return _searching(caller, search, answer, progress)


def matching_entries(
    caller: Caller,
    view: ArchiveView,
    words: str,
    selection: Selection,
    progress: Progress | None = None,
    type: str = "",
    language: str = "",
) -> Iterator[Entry]:
    """Index what is new, however long that takes, and yield every capture that matches and that the view may show.

    They come in the order of the files and their records, and few are in memory at a time.
    """
    search = Search(query.parse(words), selection, _type(type), _language(language))
    _catch_up(caller, progress, Scrutiny.CHECK)

    def found() -> Iterator[Entry]:
        with indexing.engine_of(caller.database).reader() as reader:
            finder = Finder(view, reader, search)
            if finder.pending:
                caller.warn(
                    f"the matches in {counted(len(finder.pending), 'file')} may be left out, as not yet indexed"
                )
            yield from finder.entries()

    return found()


def in_parts(text: str, marks: list[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """Yield a title or a snippet in parts, each with whether it is marked."""
    edges = itertools.pairwise([0, *(edge for mark in marks for edge in mark), len(text)])
    return ((text[start:end], number % 2 == 1) for number, (start, end) in enumerate(edges))


def update_index(caller: Caller, afresh: bool = False, progress: Progress | None = None) -> IndexReport:
    """Index what is new for search. If the index is damaged, or with `afresh`, make it all again."""
    engine = indexing.engine_of(caller.database)
    failures = Indexer(caller.database, caller.storage(), engine, progress).catch_up(
        Scrutiny.REBUILD if afresh else Scrutiny.CHECK
    )
    if afresh:
        caller.did("rebuilt the search index")
    with engine.reader() as reader:
        return IndexReport(engine.name, len(reader.files()), failures)


@contextlib.contextmanager
def keeping_up(caller: Caller) -> Iterator[None]:
    """Index new files in the background during the block, so that a server's searches seldom wait."""
    engine, stopping = indexing.engine_of(caller.database), threading.Event()
    if storage := caller.storage_if_known():
        threading.Thread(
            target=Indexer(caller.database, storage, engine).keep_up, args=(stopping,), daemon=True
        ).start()
    try:
        yield
    finally:
        stopping.set()


def _searching(
    caller: Caller, search: Search, answer: Callable[[Finder, ArchiveView], Results], progress: Progress | None
) -> Results:
    """Answer from the index as it is if that is whole and up to date, and otherwise see to it first."""
    engine, storage = indexing.engine_of(caller.database), caller.storage()

    @contextlib.contextmanager
    def opened() -> Iterator[tuple[Finder, ArchiveView]]:
        # The view is new each time, since a rule may have been made while the index caught up.
        view = ArchiveView(caller.database, storage, audience_of(caller))
        with engine.reader() as reader:
            yield Finder(view, reader, search), view

    def after_catching_up(scrutiny: Scrutiny, wait: float) -> Results:
        if not caller.is_on_web:
            _catch_up(caller, progress, scrutiny)
        else:
            Indexer(caller.database, storage, engine).in_background(scrutiny)
            deadline = time.monotonic() + wait
            while time.monotonic() < deadline:
                time.sleep(_POLL)
                with contextlib.suppress(IndexDamaged), opened() as (finder, view):
                    if finder.has_all_files:
                        return answer(finder, view)
        with opened() as (finder, view):
            return answer(finder, view)

    with contextlib.suppress(IndexDamaged):
        with opened() as (finder, view):
            if not finder.pending:
                return answer(finder, view)
        is_little = sum(file.length for file in finder.pending) <= _WORTH_WAITING
        return after_catching_up(Scrutiny.TRUST, _WAIT_ON_WEB if is_little else 0)
    return after_catching_up(Scrutiny.CHECK, _WAIT_ON_WEB)


def _catch_up(caller: Caller, progress: Progress | None, scrutiny: Scrutiny) -> None:
    indexer = Indexer(caller.database, caller.storage(), indexing.engine_of(caller.database), progress)
    for name, cause in indexer.catch_up(scrutiny).items():
        caller.warn(f"some of {name} cannot be searched: {cause}")


def _hits(view: ArchiveView, finder: Finder, pages: list[Page], asked: query.Query) -> list[Hit]:
    # The engine has applied the rules. Even so, no text is shown that the gate itself has not passed.
    pages = [page for page in pages if view.gate.allows(page.newest[0])]
    documents = store.documents(view.database, [page.newest[0] for page in pages])
    return [_hit(page, documents.get(page.newest[0], Document()), finder.files, asked) for page in pages]


def _hit(page: Page, document: Document, files: dict[int, StoredFile], asked: query.Query) -> Hit:
    versions = [_version(entry, files[entry.file_id]) for entry in page.newest]
    title = snippets.whole(document.title, document.language, asked)
    snippet = snippets.passage(document.text, document.language, asked)
    return Hit(
        title=title.text,
        snippet=snippet.text,
        title_marks=title.marks,
        snippet_marks=snippet.marks,
        type=records.type_of(document.media_type) or "text",
        language=document.language or records.UNKNOWN_LANGUAGE,
        captures=page.captures,
        versions=versions,
        **vars(versions[0]),
    )


def _version(entry: Entry, file: StoredFile) -> Version:
    replay = "/replay?" + urlencode({"url": entry.url, "time": compact_time(entry.time)[:14]})
    return Version(entry.url, f"{iso_time(entry.time)[:19]}Z", file.harvest, file.job_id, replay)


def _counts(finder: Finder, counts: dict[str, dict[Any, int]]) -> Counts:
    names = {file.harvest_id: file.harvest for file in finder.files.values()}
    counts["harvest"] = {names.get(harvest_id): count for harvest_id, count in counts["harvest"].items()}

    def commonest(field: str) -> list[Count]:
        found = [Count(value, count) for value, count in counts[field].items() if value]
        return sorted(found, key=lambda count: (-count.captures, count.value))[:20]

    over_time = [Count(period, count) for period, count in timeline.periods(counts["day"]).items()]
    by_filter = {field: commonest(field) for field in ("harvest", "domain", "type", "language")}
    return Counts(captures=sum(counts["type"].values()), time=over_time, **by_filter)


def _type(typed: str) -> str:
    name = typed.strip().lower()
    if not name or name in records.TYPES:
        return name
    if "/" in name and (found := records.type_of(name)):
        return found
    raise InputError(f"type: {one_line(typed, 40)!r} is not one of {', '.join(records.TYPES)}")


def _language(typed: str) -> str:
    if not (found := re.fullmatch(r"(?:([a-z]{2,3})(?:[-_][a-z0-9]+)*)?", typed.strip().lower())):
        raise InputError(f"language: {one_line(typed, 40)!r} is not a code such as da, de, ar or ja")
    return found[1] or ""
