"""These assert only lower bounds on waits, which a slow machine cannot break."""

import pytest

from tests.support.web import Reply, in_turn, links, tree

SEED = "http://a.test/0"


@pytest.mark.parametrize("queue_by", ["domain", "seed"])
def test_the_hosts_of_a_domain_share_one_gap_across_workers(crawl, serve, queue_by):
    def site(hit):
        return "".join(f'<img src="http://{sub}.cdn.test/{hit.host}.png">' for sub in "xy") * (hit.path == "/")

    seeds = [f"http://site{number}.test/" for number in range(5)]
    crawl(
        *seeds, via=(web := serve(site)), settings={"politeness.delay": 0.08, "frontier.queue_by": queue_by}, workers=2
    )
    gaps = web.gaps(lambda hit: "cdn" in hit.host)
    assert len(gaps) == 11
    assert min(gaps) >= 0.08


def test_the_automatic_gap_follows_the_response_time(crawl, serve):
    settings = {"politeness.delay": "auto", "politeness.min_delay": 0.05, "politeness.delay_factor": 3}
    crawl(SEED, via=(web := serve(tree(3, wait=0.1))), settings=settings)
    after_robots, *after_pages = web.gaps()
    assert after_robots >= 0.05
    assert min(after_pages) >= 0.3


def test_crawl_delay_counts_from_robots_txt_on_and_is_capped(crawl, serve):
    site = {"/robots.txt": Reply("User-agent: *\nCrawl-delay: 86400"), "/0": links("/1", "/2"), "/1": "a", "/2": "b"}
    settings = {"robots.max_crawl_delay": 0.2, "politeness.connections_per_domain": 4}
    crawl(SEED, via=(web := serve(site)), settings=settings)
    assert len(web.gaps()) == 3
    assert min(web.gaps()) >= 0.2


def test_a_named_domain_gets_its_own_connections(crawl, serve):
    settings = {"politeness.domains.cdn.test.connections": 3}
    crawl(SEED, "http://cdn.test/0", via=(web := serve(tree(12, wait=0.15))), settings=settings)
    assert web.most_at_once(lambda hit: hit.host == "a.test") == 1
    assert web.most_at_once(lambda hit: hit.host == "cdn.test") == 3


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("key", ["connections_per_address", "connections"])
def test_connections_are_capped_per_address_and_in_all(crawl, serve, key, workers):
    web = serve(lambda hit: Reply(wait=0.02))
    seeds = [f"http://site{number}.test:{web.port}/" for number in range(70)]
    crawl(*seeds, settings={f"politeness.{key}": 2}, lookup=on_loopback, workers=workers)
    assert len(web.pages) == 70
    assert web.most_at_once() == 2


def on_loopback(host):
    return ["127.0.0.1"]


@pytest.mark.parametrize("status", [429, 503, 502])
def test_a_busy_domain_rests_while_others_go_on(crawl, serve, status):
    busy = in_turn(Reply(status=status, headers={"Retry-After": "2"}), "fine")
    others = tree(30, wait=0.01)
    web = serve(lambda hit: busy(hit) if hit.url == "http://a.test/1" else others(hit))
    crawl(SEED, "http://b.test/0", via=web)
    ours = [hit for hit in web.hits if hit.host == "a.test"]
    refused = next(hit for hit in ours if hit.path == "/1")
    resumed = ours[ours.index(refused) + 1]
    assert resumed.began - refused.ended >= 2
    assert any(refused.ended < hit.began < resumed.began for hit in web.hits)
    assert crawl.capture("a.test/1").status == 200
    assert crawl.logged("a.test/1")[11].startswith("2t,")


def test_a_long_retry_after_outlives_the_process(crawl, serve):
    web = serve({"/0": Reply(status=429, headers={"Retry-After": "3000"})})
    for _ in range(2):
        summary = crawl(SEED, via=web, watch=stop_after(2))
    assert web.paths == ["/0"]
    assert summary.finished is False
    assert summary.pending == 1
    web.site = tree(1)
    assert crawl(SEED, via=web, settings={"politeness.max_retry_after": 0}).captured == 1


def test_a_crawl_delay_outlives_the_process(crawl, serve):
    web = serve({"/robots.txt": "User-agent: *\nCrawl-delay: 3"})
    crawl(SEED, via=web, watch=stop_after(2))
    crawl(SEED, via=web)
    assert min(web.gaps()) >= 3


def test_pages_that_are_always_busy_do_not_hold_up_the_rest(crawl, serve):
    web = serve({"/0": links("/x", "/b"), "/x": Reply(status=503), "/b": ""})
    crawl(SEED, via=web)
    assert web.paths == ["/0", "/x", "/b", "/x", "/x", "/x", "/x"]


def stop_after(ticks):
    seen = []

    def watch(job):
        seen.append(job)
        if len(seen) == ticks:
            raise KeyboardInterrupt

    return watch


@pytest.mark.parametrize(("key", "seconds"), [("bandwidth_per_host", 0.5), ("bandwidth", 1.0)])
def test_bandwidth_is_capped(crawl, serve, key, seconds):
    web = serve({"/0": Reply(bytes(100_000) + b"", kind="image/png", headers={"Link": "</1>; rel=preload"})})
    crawl(SEED, "http://b.test/0", via=web, settings={f"politeness.{key}": "200kB"})
    began, *_ = (hit.began for hit in web.hits if hit.path == "/0")
    assert max(hit.began for hit in web.hits if hit.path == "/1") - began >= seconds


def test_requests_say_who_is_crawling_and_keep_cookies_to_their_domain(crawl, serve):
    front = Reply('<img src="/a"><img src="http://b.test/b">', headers={"Set-Cookie": "id=7"})
    settings = {"http.user_agent": "library/{version}", "http.contact": "web@library.test"}
    crawl(SEED, via=(web := serve({"/0": front, "/a": ""})), settings=settings)
    assert {(hit.headers["user-agent"][:8], hit.headers["from"]) for hit in web.hits} == {
        ("library/", "web@library.test")
    }
    assert {hit.path: hit.headers["cookie"] for hit in web.hits if "cookie" in hit.headers} == {"/a": "id=7"}
    assert {hit.path: hit.headers["referer"] for hit in web.hits if hit.path in ("/a", "/b")} == {
        "/a": SEED,
        "/b": "http://a.test/",
    }
