from harvester.planning.jobs import lifecycle
from harvester_db.core.database import Database
from harvester_db.planning import jobs
from tests.support.web import Reply, links, prose

CHALLENGE = "<title>Just a moment...</title>Checking your browser"
PAGES = [f"/{number}" for number in range(20)]


def test_a_domain_that_shuts_us_out_is_paused_and_loses_no_more_pages(crawl, serve):
    is_shut = [True]

    def site(hit):
        if is_shut[0] and hit.host == "a.test" and sum(url.startswith("http://a.") for url in web.pages) > 4:
            return CHALLENGE
        return links(*PAGES) if hit.path == "/" else prose(hit.url)

    summary = crawl("http://a.test/", "http://b.test/", via=(web := serve(site)))
    assert summary.captured == 4 + 21
    assert summary.challenges == 0
    assert summary.stopped_domains == {"a.test": "challenged"}

    is_shut[0] = False
    database = Database(crawl.folder / "harvester.db")
    lifecycle.run_again(database, jobs.get(database, summary.job), {})
    database.close()
    assert crawl(via=web).captured == 42
    assert not [record.url for record in crawl.captures if b"Just a moment" in record.block]


def test_a_wall_around_some_paths_pauses_nothing_and_is_no_original_and_no_success(crawl, serve):
    walled = [f"/admin{path}" for path in PAGES[:12]]
    site = {
        "/": links(*walled, *PAGES[:5]),
        **dict.fromkeys(walled, CHALLENGE),
        **{path: prose(path) for path in PAGES},
    }
    site["/admin/0"] = Reply("", 202, {"x-amzn-waf-action": "challenge"})
    web, settings = serve(site), {"quota.domain.ok_objects": 6}
    crawl("http://a.test/", via=web, settings=settings)
    summary = crawl("http://a.test/", via=web, settings=settings)
    assert summary.captured == 18
    assert summary.challenges == 12
    assert summary.revisits == 6


def test_a_domain_that_lets_us_have_only_its_front_page_is_paused_too(crawl, serve):
    summary = crawl("http://a.test/", via=serve({"/": links(*PAGES), **dict.fromkeys(PAGES, CHALLENGE)}))
    assert summary.challenges == 15
    assert summary.stopped_domains == {"a.test": "challenged"}
    assert "challenge-page" in crawl.logged("a.test/3")[-1]
