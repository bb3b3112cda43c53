"""What a search engine must do, and the fields of its records."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from harvester.errors import HarvesterError
from harvester.postcrawl.search.conditions import All, Condition, Merit, OneOf

Record = dict[str, Any]


class Kind(Enum):
    """How an engine indexes a field."""

    NUMBER = auto()
    LABEL = auto()  # The field is one string, whose values can be counted.
    KEYS = auto()  # The field holds any number of strings.
    TERMS = auto()  # The field holds terms between spaces.
    COUNTED_TERMS = auto()  # These also have their frequencies, for ranking.
    PLACED_TERMS = auto()  # These also have their positions, for phrases.
    STORED = auto()  # This is given back, and cannot be searched.


# There is a record for each capture that has text, and one for each file that has been indexed to its end.
FIELDS = {
    "file": Kind.NUMBER,
    "edition": Kind.NUMBER,
    "row": Kind.NUMBER,  # Only a file's own record has this and the next.
    "unread": Kind.NUMBER,
    "awaits": Kind.NUMBER,  # A revisit whose original is not in the archive has this in place of all that follows.
    "place": Kind.NUMBER,
    "page": Kind.NUMBER,
    "original": Kind.NUMBER,
    "time": Kind.NUMBER,
    "day": Kind.NUMBER,
    "harvest": Kind.NUMBER,
    "job": Kind.NUMBER,
    "source": Kind.NUMBER,
    "domain": Kind.LABEL,
    "type": Kind.LABEL,
    "language": Kind.LABEL,
    "key": Kind.KEYS,
    "addresses": Kind.KEYS,
    "seed": Kind.KEYS,
    "forms": Kind.TERMS,
    "stems": Kind.COUNTED_TERMS,
    "title_stems": Kind.COUNTED_TERMS,
    "words": Kind.PLACED_TERMS,
    "title_words": Kind.PLACED_TERMS,
    "entry": Kind.STORED,
}
_CANDIDATES = 10_000  # Each part of an index puts forward so many of its commonest values, of which the top are taken.


class IndexDamaged(HarvesterError):
    """The engine failed in a way that damage would explain. `Engine.is_sound` tells whether it does."""


class Indexed(NamedTuple):
    """What the index has of a file."""

    row: int  # This hash of the file's row changes whenever its entries may have.
    edition: int  # Each of the file's records carries this hash of the entries and their text.
    unread: int  # This is 1 if some of the file could not be read, and otherwise 0.


class Writer(abc.ABC):
    """Adds and removes the records of an index."""

    @abc.abstractmethod
    def clear(self, file_id: int) -> None:
        """Remove what the index has of a file."""

    @abc.abstractmethod
    def add(self, record: Record) -> None: ...

    @abc.abstractmethod
    def finish(self, file_id: int, indexed: Indexed) -> None:
        """Note that a file's records are all there. The note must never be seen, or survive, without them."""

    @abc.abstractmethod
    def commit(self) -> None: ...


class Reader(abc.ABC):
    """Serves one search, whose threads may ask at the same time."""

    @abc.abstractmethod
    def files(self) -> dict[int, Indexed]: ...

    @abc.abstractmethod
    def best_pages(self, condition: Condition, merits: Sequence[Merit], count: int) -> list[int]:
        """Return distinct values of `page`, in the order of their best records."""

    @abc.abstractmethod
    def firsts(self, condition: Condition, field: str, count: int) -> list[tuple[int, str]]:
        """Return a number's lowest values in order, each with the `entry` of one record that has it.

        They are at least those of the first `count` records.
        """

    @abc.abstractmethod
    def versions(self, condition: Condition, pages: Collection[int], count: int) -> dict[int, tuple[int, list[int]]]:
        """Return for each page how many records it has, and the places of the newest."""

    @abc.abstractmethod
    def aggregate(self, condition: Condition, aggregations: Mapping[str, Any]) -> Mapping[str, Any]:
        """Tantivy has taken the form of its aggregations from Elasticsearch, as OpenSearch has."""

    def counts(self, condition: Condition, most: Mapping[str, int]) -> dict[str, dict[Any, int]]:
        """Count the records for each field's commonest values."""
        asked = {
            field: {"terms": {"field": field, "size": size, "shard_size": max(size, _CANDIDATES)}}
            for field, size in most.items()
        }
        answer = self.aggregate(condition, asked)
        found = {field: {bucket["key"]: bucket["doc_count"] for bucket in answer[field]["buckets"]} for field in most}
        for field, values in found.items():
            # A value that some part did not put forward lacks that part's records, so the top are counted again alone.
            if answer[field].get("doc_count_error_upper_bound"):
                again = self.aggregate(All([OneOf(field, list(values)), condition]), {field: asked[field]})
                found[field] = {bucket["key"]: bucket["doc_count"] for bucket in again[field]["buckets"]}
        return found


class Engine(abc.ABC):
    """What search needs of an index, so that Tantivy and OpenSearch can take each other's place."""

    name: str  # This says where the index is, and has no password.

    @abc.abstractmethod
    def reader(self) -> contextlib.AbstractContextManager[Reader]:
        """An index that does not exist reads as an empty one."""

    @abc.abstractmethod
    def try_lock(self) -> contextlib.AbstractContextManager[bool]:
        """Hold the right to write, if nobody else does. It ends with its process."""

    @abc.abstractmethod
    def writer(self) -> contextlib.AbstractContextManager[Writer]:
        """Hold the lock. What is not committed may be lost."""

    def is_sound(self) -> bool:
        """Hold the lock. A server looks after its own files."""
        return True

    @abc.abstractmethod
    def delete(self) -> None:
        """Hold the lock."""


def version_aggregation(pages: Collection[int], count: int, **options: Any) -> dict[str, Any]:
    newest = {"size": count, "sort": [{"time": "desc"}, {"place": "desc"}], "docvalue_fields": ["place"], **options}
    return {"pages": {"terms": {"field": "page", "size": len(pages)}, "aggs": {"newest": {"top_hits": newest}}}}


def buckets_of(answer: Mapping[str, Any]) -> Iterator[tuple[int, int, Any]]:
    return ((bucket["key"], bucket["doc_count"], bucket["newest"]["hits"]) for bucket in answer["pages"]["buckets"])
