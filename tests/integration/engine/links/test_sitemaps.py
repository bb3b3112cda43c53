import gzip

import pytest

from tests.support.web import Reply, links, redirect

HOME = "http://a.test/"


def robots(*sitemaps):
    return Reply("".join(f"Sitemap: {sitemap}\n" for sitemap in sitemaps), kind="text/plain")


def urlset(*pages, image=""):
    entries = (f"<url><loc>{page}</loc>{image.format(page.rpartition('/')[2])}</url>" for page in pages)
    return Reply(f"<urlset>{''.join(entries)}</urlset>", kind="text/xml")


def index(*sitemaps):
    entries = "".join(f"<sitemap><loc>{sitemap}</loc></sitemap>" for sitemap in sitemaps)
    return Reply(f"<sitemapindex>{entries}</sitemapindex>", kind="text/xml")


@pytest.mark.parametrize("policy", ["obey", "ignore"])
def test_a_sitemap_may_be_anywhere_but_its_pages_must_be_in_scope(crawl, serve, policy):
    packed = gzip.compress(urlset(f"{HOME}orphan", "http://cdn.test/page").body.encode())
    site = {f"{HOME}robots.txt": robots("http://cdn.test/index"), "/index": index("/s.gz"), "/": "front"}
    web = serve(site | {"/s.gz": Reply(packed, kind="application/gzip")})
    crawl(HOME, via=web, settings={"robots.policy": policy})
    assert web.pages == [HOME, "http://cdn.test/index", "http://cdn.test/s.gz", f"{HOME}orphan"]
    assert crawl.logged("/orphan")[4] == "MML"


def test_a_path_takes_its_own_pages_and_their_images_from_the_root_sitemap(crawl, serve):
    sitemap = urlset("/in/a", "/out/b", image="<image><loc>http://cdn.test/{}.png</loc></image>")
    web = serve({f"{HOME}robots.txt": robots("/s.xml"), "/s.xml": sitemap})
    crawl(f"{HOME}in/", via=web, settings={"scope.kind": "path"})
    assert sorted(web.paths) == ["/a.png", "/in/", "/in/a", "/s.xml"]


@pytest.mark.parametrize(
    ("settings", "fetched"),
    [
        ({"scope.kind": "page"}, []),
        ({"scope.max_hops": 0}, []),
        ({"scope.max_hops": 1}, []),
        ({"extract.sitemaps": False}, []),
        ({"scope.max_hops": 2}, ["/index"]),
        ({"scope.max_hops": 3}, ["/index", "/s.xml", "/a"]),
    ],
)
def test_no_sitemap_is_fetched_whose_pages_could_not_be(crawl, serve, settings, fetched):
    web = serve({"/robots.txt": robots("/index"), "/index": index("/s.xml"), "/s.xml": urlset("/a")})
    crawl(HOME, via=web, settings=settings)
    assert web.paths == ["/", *fetched]


def test_only_servers_of_pages_have_their_sitemaps_read_whatever_fetched_robots_txt(crawl, serve):
    images = "".join(f'<img src="http://{host}/i.png">' for host in ("cdn.test", "static.a.test", "blog.a.test"))
    web = serve({"/robots.txt": robots("/s.xml"), HOME: f'{images}<a href="http://blog.a.test/">'})
    crawl(HOME, via=web)
    assert {hit.host for hit in web.hits if hit.path == "/s.xml"} == {"a.test", "blog.a.test"}


def test_a_sitemap_that_redirects_does_not_widen_the_scope(crawl, serve):
    site = {f"{HOME}robots.txt": robots("/s.xml"), "/s.xml": redirect("http://b.test/"), "http://b.test/": links("/no")}
    crawl(HOME, via=(web := serve(site)))
    assert web.pages == [HOME, f"{HOME}s.xml", "http://b.test/"]


def test_a_quota_goes_to_the_front_page_and_then_to_the_newest_pages(crawl, serve):
    dated = "".join(f"<url><loc>/{year}</loc><lastmod>{year}-01-01</lastmod></url>" for year in range(2000, 2020))
    site = {"/robots.txt": robots("/index"), "/": '<a href="/a"><img src="/i.png">', "/s0": f"<urlset>{dated}</urlset>"}
    web = serve(
        site | {"/index": index(*(f"/s{n}" for n in range(50)))},
    )
    crawl(HOME, via=web, settings={"quota.domain.objects": 8, "politeness.delay": 0.3})
    assert web.paths[:5] == ["/", "/i.png", "/a", "/index", "/s0"]
    assert web.paths.index("/2019") + 1 == web.paths.index("/2018")
