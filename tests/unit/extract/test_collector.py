import random

import pytest

from harvester import urls
from harvester.extract.common.collector import SCHEMES, Collector, CpuClock, Options
from harvester.urls.hops import EMBED, LINK

PIECES = ("a", "b.html", "_", "-", ".", "..", "../", "./", "/", "//", "?", "#", "#/", ":", " ", "%2e", "\\", "é")
BASES = (
    "http://site.test/",
    "https://site.test:8/a/b.html?c/d",
    "http://site.test/a//b/",
    "http://site.test/app#/a/b",
    "ftp://site.test/a/b",
)


def references():
    rng = random.Random(1)
    return ["".join(rng.choices(PIECES, k=rng.randrange(6))) for _ in range(3000)]


@pytest.mark.parametrize("base", BASES)
def test_the_caches_resolve_a_reference_as_the_parser_does(base):
    for reference in references():
        collector = Collector("http://other.test/", Options())
        collector.add(reference, LINK, "a/@href", base)
        url = urls.resolve(reference.partition("#")[0].strip(), base)
        assert [link.url for link in collector.found().links] == ([url] if url and url.startswith(SCHEMES) else [])


@pytest.mark.parametrize("base", BASES)
def test_references_give_the_same_links_together_as_one_by_one(base):
    rng = random.Random(2)
    given = {(reference, rng.choice((LINK, EMBED)), rng.random() < 0.3): "img/@src" for reference in references()}
    together, in_turn = Collector(base, Options(routes=True)), Collector(base, Options(routes=True))
    together.add_all(given, base, "windows-1252", CpuClock())
    for (reference, hop, nofollow), context in given.items():
        in_turn.add(reference, hop, context, base, "windows-1252", nofollow)
    assert together.found() == in_turn.found()
