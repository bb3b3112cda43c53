"""Extracting the documents of an archive's captures."""

from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.text import store
from harvester.postcrawl.text.document import Link
from harvester.postcrawl.text.extraction import Extraction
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
