import pytest

from harvester import InputError
from harvester.policy.ordering.policies import Focused, Page
from tests.support.web import Reply, links, prose, tree

SEED = "http://a.test/"


def order(crawl, serve, site, seeds=(SEED,), **settings):
    web = serve(lambda hit: site.get(hit.path, "") if isinstance(site, dict) else site(hit))
    crawl(*seeds, via=web, settings={key.replace("__", "."): value for key, value in settings.items()})
    return web.paths if len(seeds) == 1 else [hit.host for hit in web.hits if hit.path != "/robots.txt"]


TREE = {"/": links("/a", "/b"), "/a": links("/a1", "/a2"), "/b": links("/b1"), "/a1": links("/a11")}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("breadth-first", "/ /a /b /a1 /a2 /b1 /a11"), ("depth-first", "/ /a /a1 /a11 /a2 /b /b1")],
)
def test_breadth_first_and_depth_first(crawl, serve, policy, expected):
    assert order(crawl, serve, TREE, frontier__policy=policy) == expected.split()


@pytest.mark.parametrize("policy", ["opic", "pagerank"])
def test_a_page_that_many_link_to_overtakes_those_found_before_it(crawl, serve, policy):
    sections = [f"/s{number}" for number in range(12)]
    site = {"/": links(*sections)} | {
        section: links(*(f"{section}/{n}" for n in range(3)), "/hub") for section in sections
    }
    paths = order(crawl, serve, site, frontier__policy=policy)
    assert len(paths) == 50
    assert paths.index("/hub") < min(paths.index(f"{section}/0") for section in sections)
    assert paths.index("/hub") < paths.index(sections[-1])


def test_a_focused_crawl_follows_the_words_of_links_and_of_pages(crawl, serve):
    site = {
        "/": '<a href="/1">Sport</a><a href="/2">Weather</a><a href="/3">Old lighthouses</a><a href="/4">Food</a>',
        "/3": '<p>The lighthouse and its keeper</p><a href="/5">more</a>',
    }
    paths = order(crawl, serve, site, frontier__policy="focused", frontier__query="Lighthouse keepers")
    assert paths[:3] == ["/", "/3", "/5"]
    with pytest.raises(InputError, match=r"frontier\.query"):
        order(crawl, serve, site, frontier__policy="focused")
    with pytest.raises(InputError, match="breadth-first, depth-first"):
        order(crawl, serve, site, frontier__policy="best")


def test_a_word_of_the_query_that_is_on_every_page_counts_for_little():
    policy = Focused("the keeper")
    anchors = {"http://a.test/1": "the", "http://a.test/2": "keeper of lights"}
    for _ in range(5):
        common, rare = policy.share(Page(SEED, 1, [*anchors], lambda: "the sea and the sky", lambda: anchors))
    assert rare > 2 * common


def test_the_longest_queue_gets_the_connection(crawl, serve):
    def site(hit):
        return links(*map(str, range(60 if hit.host == "big.test" else 10)), wait=0.03, text=prose(hit.url))

    seeds = ["http://small.test/", "http://big.test/"]
    hosts = order(crawl, serve, site, seeds, frontier__policy="longest-queue", politeness__connections=1)
    assert hosts[20:50] == ["big.test"] * 30
    assert "small.test" in hosts[50:]


@pytest.mark.parametrize(("queue_order", "hosts_begun"), [("turns", 4), ("finish", 2)])
def test_queues_take_turns_or_are_finished_one_by_one(crawl, serve, queue_order, hosts_begun):
    seeds = [f"http://{name}.test/0" for name in "abcd"]
    hosts = order(crawl, serve, tree(12, 0.01), seeds, frontier__queue_order=queue_order, politeness__connections=1)
    assert len(hosts) == 48
    assert len(set(hosts[:20])) == hosts_begun


@pytest.mark.parametrize("limit", ["quota__domain__objects", "limits__objects"])
@pytest.mark.parametrize("policy", ["breadth-first", "opic"])
def test_a_limit_cuts_off_whole_pages(crawl, serve, limit, policy):
    def site(hit):
        if hit.path == "/":
            return links(*(f"/p{number}" for number in range(50)))
        return (
            Reply(hit.path, kind="image/gif")
            if "." in hit.path
            else f'<img src="{hit.path}.a"><img src="{hit.path}.b">'
        )

    paths = order(crawl, serve, site, frontier__policy=policy, **{limit: 31})
    assert paths == ["/", *(f"/p{number}{part}" for number in range(10) for part in ("", ".a", ".b"))]
