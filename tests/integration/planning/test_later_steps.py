"""What a later step of a snapshot tries again."""

import pytest

from harvester.planning.domains import registry
from tests.support.web import Reply, links

PAGES = {"/": links("/a", "/b"), "/a": links("/a/inner"), "/b": links(), "/a/inner": links()}
WHOLE = set(PAGES)


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_later_step_fetches_what_an_outage_cost_and_no_more(place, serve, is_pruned):
    sitemap = "<urlset><url><loc>http://front.test/b</loc></url></urlset>"
    trouble = {
        "gateway.test": dict.fromkeys(["/robots.txt", "/"], Reply(status=502)),
        "errors.test": {"/": Reply('<img src="/b">', status=500)},
        "forbidden.test": {"/": Reply(status=403)},
        "partly.test": {"/a": Reply(status=500)},
        "hangs-up.test": {"/a": b""},
        "front.test": {"/": b"", "/robots.txt": "Sitemap: http://front.test/map", "/map": sitemap},
        "broken-link.test": {"/a": Reply(status=404)},
        "dead-embed.test": {"/b": Reply('<img src="http://gateway.test/i.png">')},
        "whole.test": {},
    }
    web = serve(lambda hit: trouble.get(hit.host.removeprefix("www."), {}).get(hit.path, PAGES.get(hit.path)))
    registry.import_bytes(place.database, "\n".join(trouble).encode(), "list", None)
    place.apply('name = "one"\nkind = "snapshot"\n', web, patience=0)
    place.run("one")
    if is_pruned:
        place.cli("db", "prune", "--older-than", "0")
    trouble.clear()
    web.hits.clear()
    place.apply('name = "two"\nkind = "snapshot"\ncontinues = "one"\n', web, patience=0)
    place.run("two")
    fetched = {}
    for hit in web.hits:
        if hit.path in PAGES:
            fetched.setdefault(hit.host, set()).add(hit.path)
    assert fetched == {
        "gateway.test": WHOLE,
        "errors.test": WHOLE - {"/b"},
        "forbidden.test": WHOLE,
        "front.test": WHOLE - {"/b"},
        "partly.test": {"/a", "/a/inner"},
        "hangs-up.test": {"/a", "/a/inner"},
    }
