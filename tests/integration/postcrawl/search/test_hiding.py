"""Search shows and counts exactly what the gate allows, whatever the rules, and with no indexing in between."""

import collections
import random
import time

import pytest
import sqlalchemy as sa

from harvester.access.gate import Audience
from harvester.access.rules import add
from harvester.formatting import iso_time
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.postcrawl.qa import review
from harvester.postcrawl.search import conditions, indexing
from harvester.postcrawl.search.embedded import Embedded
from harvester.reports.job import misses
from harvester.services.reading import search
from harvester_db.access import rules
from harvester_db.model.access import Rule
from tests.support.indexes import add_rule, view_of
from tests.support.searching import archive_of, ask, caller_of, harvest, page
from tests.support.web import Reply, links, prose, redirect

DAY = 86400
LONG = "x" * conditions.MAX_PREFIX
DEEP = "/".join("abcdefghij")
LETTER = page("Letter", f"needle {prose('letter', 400)}")
PATHS = ["news/", "news/1", "news/1?utm_source=x", "newsletter", "News/2", "b/index.html", "%7Eann/(a)+b.c", "letter"]
PATHS += [f"{LONG}1", f"{LONG}2", f"{DEEP}/1", f"{DEEP}x", "w?title=Ann&action=print"]
SEEDS = {
    "one": ["http://a.test/", "http://b.test/", "http://d.test/", "http://a.test/news/", "http://cdn.test/a.test"],
    "two": ["http://c.test/", "http://www.sub.a.test:81/"],
}
ADDRESSES = [f"{host}/{path}" for host in ("a.test", "https://www.new.test") for path in PATHS]
ADDRESSES += ["a.test/news", "a.test/b/", "a.test/~ann", f"a.test/{DEEP}/", "a.test/n", "sub.a.test:81/news/"]
ADDRESSES += ["a.test/w?title=Ann", "a.test/w?title=A", "a.test/w?title=Bob"]
HOSTS = ["a.test", "b.test", "c.test", "sub.a.test", "new.test", "cdn.test"]


def site(hit):
    if hit.path == "/robots.txt":
        return None
    if hit.host in ("b.test", "d.test"):
        return redirect("http://new.test/")
    if hit.host == "c.test" or hit.path == "/letter":
        return LETTER
    if hit.path == "/":
        return links(*PATHS, text=f"needle {hit.host} <iframe src=http://cdn.test/{hit.host}></iframe>")
    return Reply(f"needle {prose(hit.url, 400)} {time.time() if 'news' in hit.path else ''}")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Job n was captured 55 - 10n days ago. Jobs 3 and 4 have revisits of other URLs, and job 5 is a test."""
    with archive_of(tmp_path_factory.mktemp("archive"), site) as (place, web):
        harvest(place, web, "one", SEEDS["one"])
        harvest(place, web, "two", SEEDS["two"], 'set.dedup.match = "digest"')
        for name, is_test in (("one", False), ("one", False), ("two", False), ("one", True)):
            place.run(name, is_test)
        view_of(place)
        job = "(SELECT job_id FROM files WHERE id = file_id)"
        place.database.write_one(sa.text(f"UPDATE entries SET time = time - (55 - 10 * {job}) * {DAY}"))
        yield place


def some_rule(chance, database, times):
    def moment():
        return chance.choice(times) + chance.choice([0, 0.5, 1, -DAY, DAY])

    kind = chance.choice(["withdrawal", "embargo"])
    match = chance.choice(["url", "prefix", "prefix", "domain"])
    address = chance.choice(HOSTS if match == "domain" or chance.random() < 0.3 else ADDRESSES)
    limits = {
        "harvest_id": chance.choice([1, 2]),
        "job_id": chance.choice([1, 2, 3]),
        "since": moment(),
        "until": moment(),
        "seconds": chance.choice([10, 30, 40]) * DAY,
        "expires_at": time.time() + chance.choice([-DAY, DAY]),
    }
    # A new kind of condition must be tried here, since search has to put it to its engine.
    assert set(Rule._field_defaults) - set(limits) == {"id", "made_at", "lifted_at"}
    likelihood = {"harvest_id": 0.8 if kind == "embargo" else 0.2}
    limits = {name: value for name, value in limits.items() if chance.random() < likelihood.get(name, 0.2)}
    return add_rule(database, "" if chance.random() < 0.08 else address, match, kind, **limits)


def test_search_agrees_with_the_gate(archive, engine, monkeypatch):
    database, storage = archive.database, archive.workspace.storage
    everything = view_of(archive, has_tests=True).captures(Selection())
    pages = [entry for entry in everything if entry.status == 200]
    assert any(entry.refers_to for entry in pages)
    assert ask(archive, "needle").complete
    monkeypatch.setattr(indexing, "Indexer", None)
    audiences = [Audience()] * 5 + [Audience(frozenset({number})) for number in (1, 2)] + [Audience(has_tests=True)]
    audiences += [Audience(job_id=job, is_checking=is_checking) for job in (2, 5) for is_checking in (False, True)]
    causes = collections.Counter()
    for seed in range(100 if isinstance(engine, Embedded) else 40):
        chance = random.Random(seed)
        made = [some_rule(chance, database, [entry.time for entry in pages]) for _ in range(chance.randint(1, 4))]
        job = chance.randint(1, 4)
        rejected = [seed for seed in misses.seeds_of(database, job).values() if chance.random() < 0.3]
        if rejected:
            review.decide(database, None, job, "reject", rejected, "", "us")
        view = ArchiveView(database, storage, audience := chance.choice(audiences))
        allowed = list(filter(view.gate.allows, pages))
        causes.update(map(view.gate.why_hidden, pages))

        found = search.search_archive(caller_of(archive, visiting=audience), "needle", limit=100)
        versions = sorted((version.url, version.time, version.job) for hit in found.items for version in hit.versions)
        assert versions == sorted((e.url, f"{iso_time(e.time)[:19]}Z", view.file_of(e).job_id) for e in allowed), seed
        assert sum(hit.captures for hit in found.items) == found.counts.captures == len(allowed)
        for name, value_of in {
            "harvest": lambda entry, view=view: view.file_of(entry).harvest,
            "domain": lambda entry: ".".join(entry.key.split(")")[0].split(":")[0].split(",")[1::-1]),
            "time": lambda entry: iso_time(entry.time)[:10],
        }.items():
            counted = {its.value: its.captures for its in getattr(found.counts, name) if its.captures}
            assert counted == collections.Counter(map(value_of, allowed))
        assert sum(its.captures for its in found.counts.language) == len(allowed)

        rules.lift(database, [rule.id for rule in made])
        if rejected:
            review.decide(database, None, job, "accept", rejected, "", "us")
    assert min(causes[cause] for cause in (None, "withdrawn", "embargoed", "rejected", "closed")) > 20


def test_thousands_of_rules_hold_for_a_search_and_an_export(archive, engine):

    before = ask(archive, "needle").counts.captures
    addresses = ["http://a.test/newsl", *(f"http://a.test/news/{number}.html" for number in range(1100))]
    made = add(archive.database, [Rule("withdrawal", address, "prefix", "asked for", "us") for address in addresses])
    try:
        assert ask(archive, "needle").counts.captures == before - 2
        exported = search.matching_entries(caller_of(archive), view_of(archive), "needle", Selection())
        assert sum(1 for _ in exported) == before - 2
    finally:
        rules.lift(archive.database, [rule.id for rule in made])
