"""What indexing for search costs, and how long a query takes in a large archive."""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import running, sites
from benchmarks.running import HARVESTER, scratch
from benchmarks.server import Server
from harvester import services
from harvester.access import rules
from harvester.archive.records import label
from harvester.archive.storage import FolderStorage
from harvester.planning.harvests import harvest_file
from harvester.planning.harvests import store as harvests
from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.search import indexing
from harvester.postcrawl.search.conditions import Between
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Document
from harvester.services.caller import Caller
from harvester.urls.index_keys import pywb_key
from harvester_db import schema
from harvester_db.archive import entries, texts
from harvester_db.archive.entries import Entry
from harvester_db.core import tables
from harvester_db.core.database import Database
from harvester_db.model.access import Rule

_VOCABULARY, _WORDS_ON_A_PAGE, _PAGES_OF_A_HOST, _PAGES_IN_A_FILE, _HARVESTS = 200_000, 400, 200, 5000, 10
_LANGUAGES = ("da", "da", "da", "en", "de")
_YEAR = 365 * 86400
_QUERIES = 40
# Each has the query's form, and the ranks in the vocabulary from which its words are drawn.
_KINDS = {
    "a rare word": ("{}", 10_000, 100_000),
    "an ordinary word": ("{}", 1000, 10_000),
    "a common word": ("{}", 100, 1000),
    "two common words": ("{} {}", 100, 1000),
    "a common word without another": ("{} -{}", 100, 1000),
    "a phrase of common words": ('"{} {}"', 100, 1000),
    "one of the ten commonest words": ("{}", 0, 10),
    "the beginning of a common word": ("{:.4}*", 100, 1000),
    "two of the ten commonest words": ("{} {}", 0, 10),
    "a phrase of two of the ten commonest words": ('"{} {}"', 0, 10),
}


def search() -> Iterator[str]:
    """Indexing three real sites, and queries among $PAGES made-up pages (1,000,000), which $KEPT may keep."""
    kept = os.environ.get("KEPT")
    with contextlib.nullcontext(Path(kept).absolute()) if kept else scratch() as folder:
        if not (folder / "harvester.db").exists():
            yield from _indexing()
            yield _made_up(folder, int(os.environ.get("PAGES", 1_000_000)))
        yield from _querying(folder)


def _indexing() -> Iterator[str]:
    pages, cpu = 0, 0.0
    for package in sites.MANUALS:
        count, words, cost = _indexed(package)
        pages, cpu = pages + count, cpu + cost
        yield f"{package}: {count:,} pages of {words / count:,.0f} words, {count / cost:.0f} per CPU second"
    start = _indexed("postgresql-doc-15", "--max-objects", "2")[2]
    yield f"{pages / cpu:.0f} pages per CPU second, with extraction and three starts of the command"
    yield f"{pages / (cpu - len(sites.MANUALS) * start):.0f} without the starts, each of which takes {start:.2f} s"


def _indexed(package: str, *options: str) -> tuple[int, int, float]:
    """Crawl a manual, and return how many pages and words are then indexed, and in how many CPU seconds."""
    with Server(sites.folder(sites.manual(package))) as web, scratch() as folder:
        running.crawl(folder, "http://manual.test/index.html", "--proxy", web.origins[0], *options)
        cost = running.run(HARVESTER, "search", "--update", "--workspace", folder, cwd=folder)
        with contextlib.closing(Database(folder / "harvester.db")) as database:
            with indexing.engine_of(database).reader() as reader:
                count = sum(reader.counts(Between("place", 0), {"type": 10})["type"].values())
            view = services.reading.captures.view_for(_caller(database, folder))
            found = store.with_documents(database, view.captures(Selection()))
            words = sum(len(document.text.split()) for _, document in found if document)
    assert count, "nothing was indexed"
    return count, words, cost.cpu


def _made_up(folder: Path, pages: int) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Database(folder / "harvester.db")) as database:
        _fill(database, pages, _vocabulary(random.Random(1)))
    cost = running.run(HARVESTER, "search", "--update", "--workspace", folder, cwd=folder)
    size = sum(path.stat().st_size for path in (folder / "search").rglob("*"))
    return (
        f"{pages:,} pages of {_WORDS_ON_A_PAGE} words, already extracted: {pages / cost.cpu:,.0f} indexed per "
        f"CPU second in {cost.megabytes:.0f} MB of memory, {size / pages:,.0f} bytes of index for each"
    )


def _querying(folder: Path) -> Iterator[str]:
    chance = random.Random(1)
    vocabulary = _vocabulary(chance)
    with contextlib.closing(Database(folder / "harvester.db")) as database:
        caller, ordinary = _caller(database, folder), list[float]()
        for kind, (form, first, beyond) in _KINDS.items():
            seconds, matches, cpu = [], [], time.process_time()
            for _ in range(_QUERIES):
                typed = form.format(*chance.sample(vocabulary[first:beyond], 2))
                began = time.perf_counter()
                found = services.reading.search.search_archive(caller, typed)
                seconds.append(time.perf_counter() - began)
                matches.append(found.counts.captures)
                assert found.complete
                assert all(hit.snippet_marks or hit.title_marks for hit in found.items)
            ordinary += seconds if first else []
            cost = f"{_summary(seconds)}, {1000 * (time.process_time() - cpu) / _QUERIES:.0f} ms of CPU"
            yield f"  {kind}, in {statistics.median(matches):,.0f} pages: {cost}"
        yield f"all but the commonest words, with ten hits, snippets, counts and 120 rules: {_summary(ordinary)}"


def _summary(seconds: list[float]) -> str:
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    return f"median {1000 * median:.0f} ms, 95th percentile {1000 * slow:.0f} ms"


def _caller(database: Database, folder: Path) -> Caller:
    return Caller(database, lambda: FolderStorage(folder / "warcs"))


def _vocabulary(chance: random.Random) -> list[str]:
    made = ("".join(chance.choices("eeaaioutnrsldgkmbv", k=chance.randint(4, 10))) for _ in range(2 * _VOCABULARY))
    return list(dict.fromkeys(made))[:_VOCABULARY]


def _fill(database: Database, pages: int, vocabulary: list[str]) -> None:
    """Store pages whose words follow Zipf's law, from ten harvests over ten years, and some rules of each kind."""
    schema.upgrade(database)
    chance, now = random.Random(2), int(time.time())
    weights = list(itertools.accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
    for harvest in range(1, _HARVESTS + 1):
        _add_harvest(database, harvest)
    for file_id, start in enumerate(range(0, pages, _PAGES_IN_A_FILE), 1):
        file = {"id": file_id, "job_id": file_id % _HARVESTS + 1, "name": f"{file_id}.warc.gz", "state": "stored"}
        file |= {"disk": "", "length": 10**8, "text_offset": 10**8, "text_due_at": None}
        database.write_one(tables.files.insert().values(file))
        moment, found = now - 10 * _YEAR * (pages - start) // pages, []
        for number in range(start, min(pages, start + _PAGES_IN_A_FILE)):
            url, digest = _url(number), label(chance.randbytes(20))
            found.append(Entry(pywb_key(url), moment, file_id, number - start, 1, url, 200, "text/html", digest))
        entries.replace(database, file_id, 1, found)
        documents = {}
        for keys in store.keys_of(database, found).values():
            words = chance.choices(vocabulary, cum_weights=weights, k=_WORDS_ON_A_PAGE)
            document = Document(" ".join(words[:6]), " ".join(words), chance.choice(_LANGUAGES), "text/html")
            documents[keys.of_payload] = document.packed()
        texts.add(database, documents)

    def some(kind: str, match: str, count: int, **limits: Any) -> list[Rule]:
        urls = [_url(chance.randrange(pages)) for _ in range(count)]
        addresses = [url.split("/")[2] for url in urls] if match == "domain" else urls
        return [Rule(kind, address, match, "a benchmark", "us", **limits) for address in addresses]

    withdrawals = some("withdrawal", "prefix", 100) + some("withdrawal", "domain", 8)
    withdrawals += some("withdrawal", "domain", 1, until=now - 5 * _YEAR)
    embargoes = some("embargo", "domain", 10, harvest_id=2, seconds=5 * _YEAR)
    rules.add(database, [*withdrawals, *embargoes, Rule("embargo", "", "prefix", "", "us", 1, seconds=2 * _YEAR)])


def _add_harvest(database: Database, number: int) -> None:
    text = f"name = 'harvest {number}'\nactive = false\nseeds = ['http://a.test/']\n"
    harvests.apply(database, harvest_file.read(database, text, "the benchmark", Path()))
    run = {"id": number, "harvest_id": number, "number": 1, "created_at": 0, "last_domain": 0}
    database.write_one(tables.runs.insert().values(run | {"is_test": False, "is_cancelled": False}))
    job = {"id": number, "run_id": number, "state": "finished", "template": {}, "secrets": {}, "channel": ""}
    job |= {"priority": 0, "max_shifts": 1, "reported": True, "closed": True, "is_overtime": False, "created_at": 0}
    database.write_one(tables.jobs.insert().values(job))


def _url(number: int) -> str:
    host, page = divmod(number, _PAGES_OF_A_HOST)
    return f"https://www.site-{host}.test/section-{page % 10}/page-{page}.html"
