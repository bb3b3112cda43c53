"""Feeds and repositories, over many pages and several runs."""

import pytest

from tests.support.sites.repository import HOME, LIST, Repository
from tests.support.web import Reply, in_turn, links, redirect


def feed(*articles, then=None, kind="application/rss+xml"):
    items = "".join(f"<item><link>{article}</link></item>" for article in articles)
    onward = f'<atom:link rel="next" href="{then}"/>' if then else ""
    return Reply(f"<rss><channel>{onward}{items}</channel></rss>", kind=kind)


def test_a_feed_is_followed_past_the_limits_on_hops_and_redirects(crawl, serve):
    site = {"/": links("/old/0")}
    for n in range(6):
        site |= {f"/old/{n}": redirect(f"/feed/{n}"), f"/feed/{n}": feed(f"/a{n}", then=f"/old/{n + 1}")}
    crawl(HOME, via=(web := serve(site)), settings={"scope.max_hops": 4, "scope.max_redirects": 2})
    assert {f"/a{n}" for n in range(6)} < set(web.paths)


def test_a_feed_that_repeats_itself_for_ever_is_left(crawl, serve):
    web = serve(lambda hit: feed("/a", then=f"{hit.path}x") if hit.path.startswith("/f") else None)
    crawl(f"{HOME}f", via=web)
    assert sorted(web.paths) == ["/a", "/f", "/fx", "/fxx"]
    assert "list-ended:repeats" in crawl.logged("/fxx")[11]


def test_an_embedded_feed_of_another_site_is_not_paged_through(crawl, serve):
    web = serve({"/": '<iframe src="http://b.test/feed">', "/feed": feed("/a", then="/2")})
    crawl(HOME, via=web)
    assert web.paths == ["/", "/feed"]


@pytest.mark.parametrize("kind", ["application/rss+xml", "text/html"])
def test_news_takes_front_pages_and_feeds_always_and_articles_once(crawl, serve, kind):
    site = {"/": links("/feed", "/a"), "/feed": feed("/b", then="/more", kind=kind), "/more": feed("/c", kind=kind)}
    site |= {"/robots.txt": Reply("Sitemap: /s.xml", kind="text/plain"), "/s.xml": "<urlset><loc>/d</loc></urlset>"}
    web = serve(site | {f"/{name}": name for name in "abcdef"})
    crawl(HOME, via=web, template="news")
    assert sorted(web.paths) == ["/", "/a", "/b", "/c", "/d", "/feed", "/more", "/s.xml"]
    web.hits.clear()
    web.site["/feed"] = feed("/e", "/b", then="/more", kind=kind)
    web.site["/s.xml"] = "<urlset><loc>/d</loc><loc>/f</loc></urlset>"
    crawl(HOME, via=web, template="news")
    assert sorted(web.paths) == ["/", "/e", "/f", "/feed", "/s.xml"]


def documents(web):
    found = sorted(path[1:] for path in web.paths if not path.startswith("/oai"))
    web.hits.clear()
    return found


def test_a_list_is_harvested_to_its_end_and_its_tokens_go_first(crawl, serve):
    web = serve(Repository(**{f"r{n}": "2020-01-01" for n in range(30)}))
    crawl(LIST, via=web, settings={"scope.max_hops": 1})
    assert web.paths[1].endswith("resumptionToken=%2F1")
    assert len(documents(web)) == 30


def test_later_runs_ask_for_what_is_new(crawl, serve):
    web = serve(repository := Repository(a="2020-01-01", b="2020-01-02"))
    taken = []
    for today, added in [
        ("02-01", {}),
        ("03-01", {"c": "2020-02-01", "d": "2020-02-09"}),
        ("04-01", {}),
        ("05-01", {}),
    ]:
        repository.today, repository.records = f"2020-{today}", repository.records | added
        crawl(LIST, via=web)
        taken.append(documents(web))
    assert taken == [["a", "b"], ["c", "d"], [], []]
    assert repository.asked_since == [None, "2020-02-01", "2020-03-01", "2020-04-01"]
    crawl(LIST, via=web, settings={"dedup.match": "off"})
    assert documents(web) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("mishap", ["token expired", "server error", "quota", "no documents"])
def test_a_run_that_did_not_get_through_does_not_move_the_date(crawl, serve, mishap):
    web = serve(repository := Repository(a="2020-01-01"))
    crawl(LIST, via=web)
    repository.today, repository.records = "2020-03-01", {"b": "2020-02-05", "c": "2020-02-06"}
    answer = {"token expired": repository.error("badResumptionToken"), "server error": Reply(status=500)}.get(mishap)
    repository.trouble = {"2020-02-01/1": lambda hit: answer}
    settings = {"quota": {"quota.domain.objects": 3}, "no documents": {"scope.max_hops": 0}}.get(mishap, {})
    crawl(LIST, via=web, settings=settings)
    repository.today, repository.trouble = "2020-04-01", {}
    web.hits.clear()
    crawl(LIST, via=web, fresh=True)
    assert repository.asked_since[-1] == "2020-02-01"
    assert documents(web) == ["b", "c"]


def test_a_list_whose_token_has_expired_is_noted_as_cut_short(crawl, serve):
    repository = Repository(a="2020-01-01", b="2020-01-02")
    repository.trouble = {"/1": lambda hit: repository.error("badResumptionToken")}
    crawl(LIST, via=serve(repository))
    assert "links-cut:error" in crawl.logged("%2F1")[11]


def test_a_document_that_failed_is_asked_for_in_one_more_run(crawl, serve):
    repository = Repository(a="2020-01-01")
    web = serve(lambda hit: Reply(status=500) if hit.path == "/a" else repository(hit))
    for today in ("2020-02-01", "2020-02-02", "2020-02-03"):
        repository.today = today
        crawl(LIST, via=web, settings={"http.retry_waits": [], "http.patience": 0})
    assert repository.asked_since == [None, None, "2020-02-02"]


def test_a_repository_that_refuses_the_date_is_harvested_in_full_next_time(crawl, serve):
    web = serve(repository := Repository(a="2020-01-01"))
    repository.trouble = {"2020-02-01": lambda hit: repository.error("badArgument")}
    for _ in range(3):
        crawl(LIST, via=web)
    assert repository.asked_since == [None, "2020-02-01", None]


def test_a_repository_may_ask_for_patience_more_often_than_a_failure_is_retried(crawl, serve):
    web = serve(repository := Repository(a="2020-01-01", b="2020-01-02"))
    busy = Reply(status=503, headers={"Retry-After": "1"})
    repository.trouble = {"/1": in_turn(busy, busy, None)}
    crawl(LIST, via=web, settings={"http.retry_waits": [], "http.retry_errors": False})
    assert min(web.gaps(lambda hit: "Token" in hit.path)) >= 1
    assert documents(web) == ["a", "b"]
