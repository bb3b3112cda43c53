"""The index in a folder, by Tantivy. A commit is atomic, and a reader sees one commit throughout."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import math
import mmap
import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import tantivy
from tantivy import Occur, Query

from harvester.errors import StorageError
from harvester.formatting import one_line
from harvester.postcrawl.search import engine, pairs, tantivy_queries
from harvester.postcrawl.search.conditions import All, Between, Condition, Merit, OneOf
from harvester.postcrawl.search.engine import FIELDS, IndexDamaged, Indexed, Kind, Record
from harvester.postcrawl.search.records import TITLE_ENDS
from harvester.system.disk import storage_errors, try_lock

_PARTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")
_MEMORY = 128_000_000
_FAULTS_OF_DISK = ("No space left", "Permission denied", "Read-only file", "quota exceeded", "Too many open files")


class Embedded(engine.Engine):
    """A Tantivy index in a folder, which needs no server."""

    def __init__(self, folder: Path) -> None:
        self.name, self._folder, self._index = str(folder), folder, folder / "index"

    @contextlib.contextmanager
    def reader(self) -> Iterator[engine.Reader]:
        with self._errors():
            yield _Reader(_searcher(self._index, _stamps(self._index)))

    @contextlib.contextmanager
    def try_lock(self) -> Iterator[bool]:
        with storage_errors(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            lock = (self._folder / "lock").open("ab")
        with lock:
            yield try_lock(lock)

    @contextlib.contextmanager
    def writer(self) -> Iterator[engine.Writer]:
        with self._errors():
            if not (self._index / "meta.json").exists():
                self.delete()
                with storage_errors(self._folder):
                    self._index.mkdir()
                tantivy.Index(tantivy_queries.schema(), str(self._index))
            index = _opened(self._index)
            writer = index.writer(_MEMORY, num_threads=1)
            try:
                yield _Writer(writer, index.searcher().num_docs)
            finally:
                writer.wait_merging_threads()  # This also lets go of Tantivy's own lock.

    def is_sound(self) -> bool:
        try:
            with self.reader() as reader:
                reader.files()
        except IndexDamaged:
            return False
        with storage_errors(self._folder):
            if not (meta := self._index / "meta.json").exists():
                return True
            segments = (segment["segment_id"].replace("-", "") for segment in json.loads(meta.read_bytes())["segments"])
            return all(_has_its_checksum(path) for name in segments for path in self._files_of(name))

    def delete(self) -> None:
        with storage_errors(self._folder), contextlib.suppress(FileNotFoundError):
            (self._index / "meta.json").unlink(missing_ok=True)  # If this is cut short, what is left is no index.
            shutil.rmtree(self._index)

    def _files_of(self, segment: str) -> Iterator[Path]:
        return (self._index / f"{segment}.{part}" for part in _PARTS)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # Tantivy raises ValueError for all that it detects. Damage that it does not detect makes it panic.
            if type(error) is not ValueError and type(error).__name__ != "PanicException":
                raise
            cause = one_line(str(error), 200)
            if any(fault in str(error) for fault in _FAULTS_OF_DISK):
                raise StorageError(f"cannot use the search index in {self._folder}: {cause}") from error
            raise IndexDamaged(f"the search index in {self._folder} cannot be read: {cause}") from error


def _opened(folder: Path) -> tantivy.Index:
    index = tantivy.Index.open(str(folder))
    if index.schema != tantivy_queries.schema():
        raise ValueError("it is of another version")
    return index


@functools.lru_cache(1)
def _searcher(folder: Path, _state: object) -> tantivy.Searcher:
    """Mapping the files anew takes a quarter of an ordinary search's time, so they stay open until one changes."""
    return (_opened(folder) if (folder / "meta.json").exists() else tantivy.Index(tantivy_queries.schema())).searcher()


def _stamps(folder: Path) -> object:
    """Return something that is equal the next time only if no file has changed. Tantivy's locks begin with a dot."""
    try:
        return frozenset((path.name, (stat := path.stat()).st_size, stat.st_ctime_ns) for path in folder.glob("[!.]*"))
    except OSError:  # A writer has just removed a file.
        return object()


def _has_its_checksum(path: Path) -> bool:
    """A file ends with some JSON, the length of that, and four bytes more. Tantivy's Python package never checks it."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
            with memoryview(data) as view:
                return bool(json.loads(data[end:-8])["crc"] == zlib.crc32(view[:end]))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return False


class _Writer(engine.Writer):
    def __init__(self, writer: tantivy.IndexWriter, records: int) -> None:
        self._writer = writer
        self._pairing = pairs.Pairing(self._add, records)

    def clear(self, file_id: int) -> None:
        self._pairing.end_file()
        self._writer.delete_documents_by_query(tantivy_queries.of_condition(OneOf("file", [file_id])))

    def add(self, record: Record) -> None:
        self._pairing.add(record)

    def finish(self, file_id: int, indexed: Indexed) -> None:
        self._pairing.end_file()
        self._writer.delete_documents_by_query(
            tantivy_queries.of_condition(All([OneOf("file", [file_id]), _IS_OF_FILE]))
        )
        self._add({"file": file_id, **indexed._asdict()})

    def commit(self) -> None:
        self._pairing.end_file()
        self._writer.commit()

    def _add(self, record: Record) -> None:
        stored = {name: value.encode() for name, value in record.items() if FIELDS[name] == Kind.STORED}
        self._writer.add_document(tantivy.Document.from_dict(record | stored, tantivy_queries.schema()))


_IS_OF_FILE = Between("row", 0)


class _Reader(engine.Reader):
    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self._paired = dict[tuple[str, str], set[int]]()

    def files(self) -> dict[int, Indexed]:
        # The column is nearly empty, and so the terms are the quicker way.
        query = Query.range_query(
            tantivy_queries.schema(), "row", tantivy.FieldType.Integer, 0, use_inverted_index=True
        )
        found = self._all(query)
        columns = [self._numbers(field, found) for field in ("file", *Indexed._fields)]
        return {file_id: Indexed._make(rest) for file_id, *rest in zip(*columns, strict=True)}

    def best_pages(self, condition: Condition, merits: Sequence[Merit], count: int) -> list[int]:
        scores = [(Occur.Should, self._score(merit)) for merit in merits]
        if len(leading := self._leading_pages(condition, scores, count)) >= count:
            return leading[:count]
        pages, limit = dict[int, None](), 20 * count
        while True:
            # A few pages may have so many versions that they fill the list, and then the rest are asked for.
            others = self._query(All([condition], [OneOf("page", list(pages))]) if pages else condition)
            found = self._top(Query.boolean_query([(Occur.Must, tantivy_queries.unscored(others)), *scores]), limit)
            pages |= dict.fromkeys(self._numbers("page", found))
            if len(pages) >= count or len(found) < limit:
                return list(pages)[:count]
            limit = min(10 * limit, 100_000)

    def firsts(self, condition: Condition, field: str, count: int) -> list[tuple[int, str]]:
        found = self._searcher.search(self._query(condition), count, False, field, order=tantivy.Order.Asc).hits
        return [(value, self._searcher.doc(address)["entry"][0].decode()) for value, address in dict(found).items()]

    def versions(self, condition: Condition, pages: Collection[int], count: int) -> dict[int, tuple[int, list[int]]]:
        answer = self.aggregate(All([OneOf("page", pages), condition]), engine.version_aggregation(pages, count))
        return {
            page: (total, [hit["docvalue_fields"]["place"][0] for hit in hits])
            for page, total, hits in engine.buckets_of(answer)
        }

    def aggregate(self, condition: Condition, aggregations: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._searcher.aggregate(self._query(condition), dict(aggregations))

    def _leading_pages(self, condition: Condition, scores: list[tuple[Occur, Query]], count: int) -> list[int]:
        """Return the first of the best pages, which may be fewer than `count`.

        Ranking is several times as fast without a condition, which is then put only to the few records that lead.
        """
        leaders = self._top(Query.boolean_query(scores), 20 * count)
        pages = self._numbers("page", leaders)
        few = set(itertools.islice(dict.fromkeys(pages), 3 * count))
        if len(few) < count:
            return []
        pages = list(itertools.takewhile(few.__contains__, pages))
        places = self._numbers("place", leaders[: len(pages)])
        meeting = tantivy_queries.unscored(self._query(All([OneOf("place", places), condition])))
        met = set(self._numbers("place", self._top(meeting, len(places))))
        return list(dict.fromkeys(page for page, place in zip(pages, places, strict=True) if place in met))

    def _all(self, query: Query) -> list[tantivy.DocAddress]:
        limit = 1000
        while len(found := self._top(query, limit)) == limit:
            limit *= 10
        return found

    def _top(self, query: Query, limit: int) -> list[tantivy.DocAddress]:
        return [address for _, address in self._searcher.search(query, limit, count=False).hits]

    def _numbers(self, field: str, addresses: list[tantivy.DocAddress]) -> list[int]:
        return cast(list[int], self._searcher.fast_field_values(field, addresses))

    def _score(self, merit: Merit) -> Query:
        return Query.boost_query(Query.disjunction_max_query([*map(self._query, merit.phrases)]), merit.weight)

    def _query(self, condition: Condition) -> Query:
        return tantivy_queries.of_condition(condition, self._paired_phrase)

    def _paired_phrase(self, field: str, words: tuple[str, ...]) -> Query:
        """Find and score a phrase as `of_phrase` does, but from its pairs in the files that have them."""
        query = tantivy_queries.of_phrase(field, words)
        for pair in dict.fromkeys(itertools.pairwise(words)) if field == "words" else ():
            if not (paired := self._files_with(pair)):
                continue
            has_pair = tantivy_queries.of_word(field, pairs.term(*pair))
            in_others = tantivy_queries.unscored(tantivy_queries.of_condition(OneOf("file", self._files - paired)))
            if len(words) == 2:
                weight = sum(map(self._idf, pair)) / self._idf(pairs.term(*pair))
                return Query.boost_query(has_pair, weight).or_should_match(in_others.and_must_match(query))
            query = tantivy_queries.unscored(has_pair.or_should_match(in_others)).and_must_match(query)
        return query

    @functools.cached_property
    def _files(self) -> set[int]:
        return set(self.files())

    def _files_with(self, pair: tuple[str, str]) -> set[int]:
        if pair not in self._paired:
            self._paired[pair] = set(
                self._numbers("file", self._all(tantivy_queries.of_condition(pairs.lists_with(*pair))))
            )
        return self._paired[pair]

    def _idf(self, term: str) -> float:
        """This is BM25's weight for a term. Tantivy counts deleted records too, which only `doc_freq` shows."""
        having, pages = (self._searcher.doc_freq("words", word) for word in (term, TITLE_ENDS))
        return math.log((max(pages, self._searcher.num_docs) + 1) / (having + 0.5))
