"""Extracting the documents of an archive's captures."""

from dataclasses import replace

import sqlalchemy as sa

from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Link
from harvester.postcrawl.text.extraction import Extraction
from harvester_db.archive import stored_files, texts
from harvester_db.planning import runs
from tests.support.indexes import view_of
from tests.support.web import Reply, links

TWIN = Reply('<title>Twin</title><p>The same words are here twice.<p><a href="next">Go <b>on</b></a>')
SITE = {
    "/": links("a/twin", "b/twin", "dot.png", "lost"),
    "/a/twin": TWIN,
    "/b/twin": TWIN,
    "/dot.png": Reply(b"\x89PNG\0", kind="image/png"),
}


def harvest(place, serve, site=SITE):
    web = serve(lambda hit: site.get(hit.path, Reply("Not here", status=404)))
    place.apply('name = "news"\nseeds = ["http://a.test/"]\nactive = false\n', web)
    place.run("news")


def extracted(place, **audience):
    """Return how many payloads were read, and the documents by job and path."""
    view = view_of(place, **audience)
    entries = list(view.captures(Selection()))
    with Extraction(place.database, place.workspace.storage) as extraction:
        extraction.of_entries(entries)
    assert not extraction.failures
    found = store.documents(place.database, entries).items()
    return extraction.read, {(view.file_of(entry).job_id, entry.url[13:]): document for entry, document in found}


def test_a_payload_is_read_once_and_its_links_start_from_each_url(place, serve):
    harvest(place, serve)
    read, found = extracted(place)
    assert (read, set(found)) == (2, {(1, "/"), (1, "/a/twin"), (1, "/b/twin")})
    twin = found[1, "/a/twin"]
    assert (twin.title, twin.text, twin.language) == ("Twin", "The same words are here twice.\nGo on", "en")
    assert twin.links == [Link("http://a.test/a/next", "Go on")]
    assert found[1, "/b/twin"].links == [Link("http://a.test/b/next", "Go on")]

    place.run("news")
    read, found = extracted(place)
    assert (read, found[2, "/a/twin"]) == (0, twin)


def test_a_file_out_of_reach_is_tried_again(place, serve):
    harvest(place, serve)
    entries = list(view_of(place).captures(Selection()))
    file = stored_files.get(place.database, entries[0].file_id)
    path = place.workspace.warcs / file.name
    moved = path.rename(place.folder / "away")
    with Extraction(place.database, place.workspace.storage) as extraction:
        assert not extraction.of_file(file.id)
    assert "No such file" in extraction.failures[file.name]
    assert not store.documents(place.database, entries)

    moved.rename(path)
    seen = []
    with Extraction(place.database, place.workspace.storage, seen.append) as extraction:
        assert extraction.of_file(file.id)
    assert (extraction.failures, extraction.read, sum(seen)) == ({}, 2, len(entries))
    path.unlink()
    assert len(extracted(place)[1]) == 3


def test_an_unchanged_page_finds_its_text_in_the_earlier_job(place, serve):
    def site(hit):
        is_known = "if-none-match" in hit.headers
        return (
            Reply(status=304) if is_known else replace(SITE.get(hit.path, Reply(status=404)), headers={"ETag": '"1"'})
        )

    place.apply(
        'name = "news"\nseeds = ["http://a.test/"]\nactive = false\n', serve(site), "set.dedup.conditional = true"
    )
    place.run("news")
    place.run("news")
    assert {entry.media_type for entry in view_of(place, job_id=2).captures(Selection()) if entry.is_revisit} >= {""}
    found = extracted(place, job_id=2)[1]
    assert (set(found), found[2, "/a/twin"].title) == ({(2, "/"), (2, "/a/twin"), (2, "/b/twin")}, "Twin")


def test_a_spell_that_is_cut_short_is_taken_up_where_it_ended(place, serve, monkeypatch):
    monkeypatch.setattr(store, "_BATCH", 2)
    harvest(place, serve, {"/": links(*range(6))} | {f"/{number}": Reply(f"Page {number}") for number in range(6)})
    [file_id] = {entry.file_id for entry in view_of(place).captures(Selection())}
    seen = []
    with Extraction(place.database, place.workspace.storage, seen.append) as extraction:
        outcomes = [extraction.of_file(file_id, lambda: False) for _ in range(4)]
    assert (outcomes, seen, extraction.read) == ([False, False, False, True], [2, 2, 2, 2], 7)


def test_discarding_a_test_run_takes_its_text_and_no_other(place, serve):
    harvest(place, serve)
    extracted(place)
    run = place.run("news", is_test=True)
    assert len(extracted(place, job_id=2)[1]) == 3
    runs.delete(place.database, run.id)
    assert place.database.scalar(sa.text("SELECT count(*) FROM texts")) == 2
    assert extracted(place)[0] == 0


def test_a_scheduler_extracts_what_a_closed_job_captured(place, serve, monkeypatch):
    monkeypatch.setattr(texts, "_PAUSE", 0)
    harvest(place, serve)
    assert not place.database.scalar(sa.text("SELECT count(*) FROM texts"))
    place.serve(lambda: not place.database.scalar(sa.text("SELECT count(text_due_at) FROM files")))
    assert len(store.documents(place.database, list(view_of(place).captures(Selection())))) == 3


def test_the_command_extracts_reports_and_rebuilds(place, serve):
    harvest(place, serve, SITE | {"/lost": Reply(b"%PDF-1.4 and no more", kind="application/pdf")})
    counts = {"read": 3, "unreadable": {"it is damaged": 1}, "failures": {}}
    assert place.json("text", "extract") == counts
    assert place.json("text", "extract") == {"read": 0, "unreadable": {}, "failures": {}}
    assert place.json("text", "extract", "--again") == counts


def test_a_rendered_page_has_the_text_that_it_showed_in_each_run(place, serve):
    script = "fetch('/api' + location.pathname).then((r) => r.text()).then((t) => (root.innerHTML = t))"
    shell = Reply(f'<title>App</title><div id="root"></div><script>{script}</script>')
    said = {"/api/": '<p>The front page</p><a href="/two">Two</a>', "/api/two": "<p>The first edition</p>"}
    web = serve(lambda hit: Reply(said[hit.path], kind="application/json") if hit.path in said else shell)
    place.apply('name = "app"\nseeds = ["http://a.test/"]\nactive = false\n', web)
    place.run("app")
    said["/api/two"] = "<p>The second edition</p>"
    place.run("app")
    assert any(entry.is_revisit and entry.url.endswith("t/two") for entry in view_of(place).captures(Selection()))
    found = extracted(place)[1]
    assert (found[1, "/two"].text, found[2, "/two"].text) == ("The first edition", "The second edition")
    assert (found[2, "/"].is_rendered, found[2, "/"].links) == (True, [Link("http://a.test/two", "Two")])
    assert extracted(place)[0] == 0
    assert not place.json("verify")["faults"]
