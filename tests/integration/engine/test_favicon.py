"""/favicon.ico, which other tests' crawls do not ask for."""

import pytest

from tests.support.crawling import OWN
from tests.support.web import Reply, links, redirect

A, B = "http://a.test", "http://b.test"
DEFAULT = {"extract.favicon": OWN}
PAGES = {"/": links("/a", "http://www.a.test/a"), "/a": "<p>A page", "/b": "<p>Another page"}


def test_it_is_asked_for_once_on_each_seeds_host_that_names_no_icon(crawl, serve):
    icon = Reply(b"\0\0\1\0", kind="image/x-icon")
    moved = {"http://old.test/": redirect("http://new.test/"), "http://new.test/": "<p>Moved here"}
    web = serve(PAGES | moved | {"/favicon.ico": icon, f"{B}/": '<link rel="icon" href="/i.png">'})
    crawl(f"{A}/", f"{A}/b", f"{B}/", "http://old.test/", via=web, settings=DEFAULT)
    icons = [f"{A}/favicon.ico", "http://new.test/favicon.ico"]
    assert sorted(url for url in web.pages if "favicon" in url) == icons
    assert set(icons) <= set(crawl.captured)


@pytest.mark.parametrize(
    "site",
    [
        {},
        {"/favicon.ico": Reply(status=403)},
        {"/favicon.ico": Reply(status=500)},
        {"/favicon.ico": PAGES["/"]},
        {"/robots.txt": Reply("User-agent: *\nDisallow: /favicon.ico", kind="text/plain")},
    ],
)
def test_a_job_lacks_nothing_without_it(crawl, serve, site):
    assert crawl(f"{A}/", via=serve(PAGES | site), settings=DEFAULT).missing == {}
    assert f"{A}/a" in crawl.captured


def test_it_keeps_the_delay_and_raises_no_doubt(crawl, serve):
    web = serve(PAGES)
    crawl(f"{A}/b", via=web, settings=DEFAULT | {"politeness.delay": 0.2})
    assert [hit.path for hit in web.hits] == ["/robots.txt", "/b", "/favicon.ico"]
    assert min(web.gaps()) >= 0.2


@pytest.mark.parametrize("limit", ["quota.domain.objects", "limits.objects"])
def test_it_takes_no_pages_place_under_a_tight_quota(crawl, serve, limit):
    web = serve(PAGES)
    assert crawl(f"{A}/", via=web, settings=DEFAULT | {limit: 3}).missing == {}
    assert sorted(web.paths) == ["/", "/a", "/a"]
