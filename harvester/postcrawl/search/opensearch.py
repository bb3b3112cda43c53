"""The index in an OpenSearch cluster, which all of a fleet's machines share."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import requests

from harvester.environment import OPENSEARCH_URL
from harvester.errors import HarvesterError, InputError
from harvester.formatting import one_line
from harvester.postcrawl.search import engine
from harvester.postcrawl.search.conditions import All, Between, Condition, Either, Merit, OneOf, Phrase, StartsWith
from harvester.postcrawl.search.engine import FIELDS, Indexed, Kind, Record
from harvester_db.archive import search_lock
from harvester_db.core.database import Database

_LOGIN, _HOST, _INDEX = r"[\w.~%!$&'()*+,;=:@-]*@", r"[\w.-]+|\[[0-9a-f:]+\]", r"[a-z0-9][a-z0-9_-]{0,99}"
_URL = re.compile(rf"https?://({_LOGIN})?({_HOST})(:\d{{1,5}})?(/{_INDEX})?/?", re.ASCII)
_BULK_SIZE = 5_000_000
_PAGE = 10_000
_WAIT_TO_CONNECT, _WAIT_TO_READ, _WAIT_TO_WRITE = 5, 30, 600
_TERMS = {"type": "text", "analyzer": "whitespace"}
_MAPPINGS: dict[Kind, dict[str, Any]] = {
    Kind.NUMBER: {"type": "long"},
    Kind.LABEL: {"type": "keyword"},
    Kind.KEYS: {"type": "keyword", "doc_values": False},
    Kind.TERMS: _TERMS | {"index_options": "docs", "norms": False},
    Kind.COUNTED_TERMS: _TERMS | {"index_options": "freqs"},
    Kind.PLACED_TERMS: _TERMS,
    Kind.STORED: {"type": "text", "index": False},
}
_SETTINGS = {"auto_expand_replicas": "0-1", "max_terms_count": 10_000_000, "max_regex_length": 2000}


class OpenSearch(engine.Engine):
    """An index on an OpenSearch server, which all of a fleet's processes share."""

    def __init__(self, url: str, database: Database) -> None:
        if not _URL.fullmatch(url):
            raise InputError(f"{OPENSEARCH_URL}: must look like http://host:9200 or https://user:password@host/index")
        parts, self._database = urlsplit(url), database
        self._server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        # requests encodes a login as Latin-1, which gives back the bytes that the URL's escapes stand for.
        self._login = parts.username and (unquote(parts.username, "latin-1"), unquote(parts.password or "", "latin-1"))
        # Records are written through an alias. A plain name would make a new index if this one were deleted meanwhile.
        self._alias = parts.path.strip("/") or "harvester"
        self._index = f"{self._alias}-text"
        self.name = f"{self._server}/{self._alias}"

    @contextlib.contextmanager
    def reader(self) -> Iterator[engine.Reader]:
        with self._client(_WAIT_TO_READ) as client:
            yield _Reader(client, self._alias)

    def try_lock(self) -> contextlib.AbstractContextManager[bool]:
        return search_lock.try_lock(self._database)

    @contextlib.contextmanager
    def writer(self) -> Iterator[engine.Writer]:
        fields = {name: _MAPPINGS[kind] for name, kind in FIELDS.items()}
        mappings = {"dynamic": "strict", "_source": {"includes": ["entry"]}, "properties": fields}
        with self._client(_WAIT_TO_WRITE) as client:
            index = {"settings": _SETTINGS, "mappings": mappings}
            client.ask("PUT", self._index, index, unless="resource_already_exists_exception")
            # The alias comes once the index is ready, since a search of one that is not would fail.
            client.ask("PUT", f"{self._index}/_alias/{self._alias}")
            yield _Writer(client, self._alias)

    def delete(self) -> None:
        with self._client(_WAIT_TO_WRITE) as client:
            client.ask("DELETE", self._index, unless="index_not_found_exception")

    @contextlib.contextmanager
    def _client(self, wait: float) -> Iterator[_Client]:
        with requests.Session() as session:
            session.auth = self._login or None
            yield _Client(session, self._server, wait)


class _Client:
    def __init__(self, session: requests.Session, server: str, wait: float) -> None:
        self._session, self._server, self._wait = session, server, wait

    def ask(self, method: str, path: str, body: Mapping[str, Any] | bytes | None = None, unless: str = "") -> Any:
        """Return the answer, or None if it is the error that `unless` names."""
        try:
            response = self._session.request(
                method,
                f"{self._server}/{path}",
                data=body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
                headers={"Content-Type": "application/json"},
                timeout=(_WAIT_TO_CONNECT, self._wait),
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            raise self.failed("its certificate is not trusted, or it does not speak TLS") from None
        except requests.RequestException:
            raise self.failed("it does not answer") from None
        try:
            answer = response.json()
            error = answer.get("error")
        except (ValueError, AttributeError):
            raise self.failed(f"it answers {response.status_code} {response.reason}, and not in JSON") from None
        if response.status_code < 300:
            return answer
        if not isinstance(error, dict):
            raise self.failed(f"it answers {response.status_code} {response.reason}")
        if error.get("type") == unless:
            return None
        raise self.failed((error.get("root_cause") or [error])[0].get("reason"))

    def failed(self, cause: object) -> HarvesterError:
        return HarvesterError(f"OpenSearch at {self._server} cannot be used: {one_line(str(cause), 300)}")


class _Writer(engine.Writer):
    def __init__(self, client: _Client, index: str) -> None:
        self._client, self._index = client, index
        self._had = _Reader(client, index).files()
        self._waiting, self._finished = bytearray(), dict[int, Indexed]()

    def clear(self, file_id: int) -> None:
        # What a killed writer left of a file is overwritten, or else is of an edition that no search asks for.
        if self._had.pop(file_id, None):
            self._waiting += json.dumps({"delete": {"_id": f"file-{file_id}"}}).encode() + b"\n"
            self._send()
            query = {"query": _query(OneOf("file", [file_id]))}
            self._client.ask("POST", f"{self._index}/_delete_by_query?conflicts=proceed", query)

    def add(self, record: Record) -> None:
        self._put(str(record["place"]), record)

    def finish(self, file_id: int, indexed: Indexed) -> None:
        self._finished[file_id] = indexed

    def commit(self) -> None:
        self._refresh()
        for file_id, indexed in self._finished.items():
            self._put(f"file-{file_id}", {"file": file_id, **indexed._asdict()})
        self._finished.clear()
        self._refresh()

    def _put(self, name: str, record: Record) -> None:
        self._waiting += f"{json.dumps({'index': {'_id': name}})}\n{json.dumps(record, ensure_ascii=False)}\n".encode()
        if len(self._waiting) > _BULK_SIZE:
            self._send()

    def _send(self) -> None:
        if self._waiting:
            path = f"{self._index}/_bulk?require_alias=true&filter_path=error,items.*.error"
            answer = self._client.ask("POST", path, bytes(self._waiting))
            self._waiting.clear()
            if refused := answer.get("items"):
                raise self._client.failed(next(iter(refused[0].values()))["error"].get("reason"))

    def _refresh(self) -> None:
        self._send()
        self._client.ask("POST", f"{self._index}/_refresh")


class _Reader(engine.Reader):
    def __init__(self, client: _Client, index: str) -> None:
        self._client, self._index = client, index

    def files(self) -> dict[int, Indexed]:
        found = dict[int, Indexed]()
        while True:
            query = _query(All([Between("row", 0), Between("file", max(found, default=0) + 1)]))
            hits = self._hits(query, _PAGE, sort=["file"], docvalue_fields=Indexed._fields)
            found |= {hit["sort"][0]: Indexed._make(hit["fields"][name][0] for name in Indexed._fields) for hit in hits}
            if len(hits) < _PAGE:
                return found

    def best_pages(self, condition: Condition, merits: Sequence[Merit], count: int) -> list[int]:
        scores = [{"dis_max": {"queries": [*map(_query, phrases)], "boost": weight}} for phrases, weight in merits]
        query = {"bool": {"filter": _query(condition), "should": scores}}
        hits = self._hits(query, count, collapse={"field": "page"}, sort=["_score", "page"])
        return [hit["fields"]["page"][0] for hit in hits]

    def firsts(self, condition: Condition, field: str, count: int) -> list[tuple[int, str]]:
        hits = self._hits(_query(condition), count, collapse={"field": field}, sort=[field], _source=["entry"])
        return [(hit["sort"][0], hit["_source"]["entry"]) for hit in hits]

    def versions(self, condition: Condition, pages: Collection[int], count: int) -> dict[int, tuple[int, list[int]]]:
        asked = engine.version_aggregation(pages, count, _source=False)
        answer = self.aggregate(All([OneOf("page", pages), condition]), asked)
        return {
            page: (total, [hit["fields"]["place"][0] for hit in hits["hits"]])
            for page, total, hits in engine.buckets_of(answer)
        }

    def aggregate(self, condition: Condition, aggregations: Mapping[str, Any]) -> Mapping[str, Any]:
        answer = self._search({"query": _query(condition), "size": 0, "aggs": aggregations})
        return answer.get("aggregations") or {name: {"buckets": []} for name in aggregations}

    def _hits(self, query: Mapping[str, Any], size: int, **options: Any) -> list[Any]:
        return list(self._search({"query": query, "size": size, "_source": False, **options})["hits"]["hits"])

    def _search(self, body: Mapping[str, Any]) -> Any:
        path = f"{self._index}/_search?ignore_unavailable=true&allow_partial_search_results=false"
        answer = self._client.ask("POST", path, {**body, "track_total_hits": False})
        if "hits" not in answer:
            raise self._client.failed("its answer is not a search engine's")
        return answer


def _query(condition: Condition) -> dict[str, Any]:
    match condition:
        case OneOf(field, values):
            return {"terms": {field: list(values)}}
        case Between(field, first, beyond):
            return {"range": {field: {"gte": first, "lt": beyond}}}
        case StartsWith(field, prefixes):
            escaped = ("".join(c if c.isalnum() else f"\\{c}" for c in prefix) for prefix in prefixes)
            return {"regexp": {field: {"value": f"({'|'.join(escaped)}).*", "flags": "NONE"}}}
        case Phrase(field, [word]):
            return {"term": {field: word}}
        case Phrase(field, words):
            return {"match_phrase": {field: " ".join(words)}}
        case Either(parts):
            return {"bool": {"should": [*map(_query, parts)]}} if parts else {"match_none": {}}
        case All(parts, but_not):
            return {"bool": {"filter": [*map(_query, parts)], "must_not": [*map(_query, but_not)]}}
