import pytest

from tests.support.web import Reply, in_turn, links, redirect

HOME = "http://www.a.test"
SPREAD = (
    '<a href="/d/in"></a><a href="/up"></a><a href="http://shop.a.test/"></a><a href="http://b.test/"></a>'
    '<img src="http://b.test/i.png">'
)


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("page", []),
        ("path", [f"{HOME}/d/in"]),
        ("host", [f"{HOME}/d/in", f"{HOME}/up"]),
        ("site", [f"{HOME}/d/in", f"{HOME}/up", "http://shop.a.test/"]),
    ],
)
def test_each_scope_takes_its_pages_and_all_embeds(crawl, serve, kind, more):
    crawl(f"{HOME}/d/", via=serve({"/d/": SPREAD}), settings={"scope.kind": kind})
    assert crawl.captured == sorted([f"{HOME}/d/", "http://b.test/i.png", *more])


def test_a_url_refused_as_a_link_is_still_taken_as_an_embed(crawl, serve):
    web = serve({f"{HOME}/": links("http://b.test/i.png", "/next"), "/next": '<img src="http://b.test/i.png">'})
    crawl(HOME, via=web)
    assert crawl.logged("i.png")[4] == "LE"


def test_a_url_behind_nofollow_is_taken_when_another_page_links_to_it(crawl, serve):
    front = '<a rel=nofollow href="/a"></a><a rel=nofollow href="/b"></a><a href="/c"></a>'
    crawl(HOME, via=(web := serve({"/": front, "/c": links("/a")})))
    assert web.paths == ["/", "/c", "/a"]


@pytest.mark.parametrize(
    "front",
    [
        Reply('<meta name=robots content=nofollow><a href="/a"></a><img src="/i">'),
        Reply('<a href="/a"></a><img src="/i">', headers={"X-Robots-Tag": "nofollow"}),
    ],
)
@pytest.mark.parametrize(("policy", "paths"), [("obey", ["/", "/i"]), ("ignore", ["/", "/i", "/a"])])
def test_a_page_that_says_nofollow_keeps_its_embeds(crawl, serve, front, policy, paths):
    crawl(HOME, via=(web := serve({"/": front})), settings={"robots.policy": policy})
    assert web.paths == paths


def test_a_session_id_is_sent_but_makes_no_new_page(crawl, serve):
    first, second = (f"/p?PHPSESSID={letter * 32}" for letter in "ab")
    crawl(HOME, via=(web := serve({"/": links(first, second)})))
    assert web.paths == ["/", first]


def test_a_redirect_to_the_same_page_with_a_session_id_is_followed(crawl, serve):
    web = serve({"/": redirect("/;jsessionid=1"), "/;jsessionid=1": links("/in")})
    crawl(HOME, via=web)
    assert web.paths == ["/", "/;jsessionid=1", "/in"]


def test_a_cookie_wall_that_sends_the_crawler_back_is_passed(crawl, serve):
    web = serve(
        {
            "/": lambda hit: links("/in") if "cookie" in hit.headers else redirect("/wall"),
            "/wall": redirect("/", **{"Set-Cookie": "seen=1"}),
        }
    )
    assert not crawl(HOME, via=web).failed_seeds
    assert web.paths == ["/", "/wall", "/", "/in"]


def test_redirects_end_in_a_circle_and_at_their_cap(crawl, serve):
    def site(hit):
        if hit.path == "/robots.txt":
            return None
        return redirect({"/a": "/b", "/b": "/a"}.get(hit.path, f"{hit.path}0"))

    summary = crawl("http://circle.test/a", "http://chain.test/1", via=(web := serve(site)))
    assert [sum(host in url for url in web.pages) for host in ("circle", "chain")] == [2, 11]
    assert "circle" in summary.failed_seeds["http://circle.test/a"].split(": ")[-1]
    assert "too-many-redirects" in summary.failed_seeds["http://chain.test/1"]


def test_a_seed_that_moved_brings_its_new_site_and_one_that_points_deep_is_flagged(crawl, serve):
    web = serve(
        {
            "http://old.test/": redirect("http://new.test/"),
            "http://new.test/": links("/more"),
            "http://club.test/": redirect("http://platform.test/club"),
            "http://platform.test/club": links("/other"),
        }
    )
    summary = crawl("http://old.test/", "http://club.test/", via=web)
    assert "http://new.test/more" in crawl.captured
    assert "http://platform.test/other" not in web.pages
    assert summary.redirected_seeds == {"http://club.test/": "http://platform.test/club"}


def test_a_seed_without_a_scheme_is_tried_in_its_other_spellings(crawl, serve):
    web = serve(lambda hit: links("/in") if hit.host == "www.a.test" else Reply(status=502))
    summary = crawl("a.test", via=web, settings={"scope.kind": "host"})
    assert crawl.captured == [f"{HOME}/", f"{HOME}/in"]
    assert not summary.failed_seeds


def test_guessing_stops_where_it_keeps_failing_but_real_links_go_on(crawl, serve):
    script = "".join(f'load("/data/{number}.json");' for number in range(40))
    web = serve({"/": f'<script>{script}</script><a href="/a"></a>', "/a": links("/b"), "/b": links("/data/39.json")})
    crawl(HOME, via=web)
    assert [path for path in web.paths if "data" in path] == [f"/data/{n}.json" for n in (*range(10), 39)]


def test_urls_that_cannot_be_fetched_are_logged(crawl, serve):
    crawl(HOME, via=serve({"/": links("sftp://a.test/file", "/" + "x" * 9000, "mailto:a@a.test")}))
    assert [crawl.logged(end)[1::10] for end in ("/file", "xxx")] == [["-7", "unsupported-scheme"], ["-7", "too-long"]]


def test_robots_txt_is_obeyed_through_redirects(crawl, serve):
    rules = Reply("User-agent: harvester\nDisallow: /no", kind="text/plain")
    web = serve({"/": links("/no", "/yes"), "/robots.txt": redirect("http://b.test/rules"), "/rules": rules})
    crawl(HOME, via=web)
    assert f"{HOME}/no" not in web.pages
    assert crawl.logged("/no")[1] == "-9998"
    assert f"{HOME}/yes" in crawl.captured


def test_a_robots_txt_that_redirects_to_the_front_page_leaves_one_capture_of_it(crawl, serve):
    crawl(HOME, via=serve({"/": links("/a"), "/robots.txt": redirect("/")}))
    assert crawl.captured == [f"{HOME}/", f"{HOME}/a"]


def test_nothing_is_fetched_while_robots_txt_is_unreachable(crawl, serve):
    failing = Reply(status=500)
    web = serve({"http://down.test/robots.txt": failing, "http://flaky.test/robots.txt": in_turn(failing, None)})
    summary = crawl("http://down.test/", "http://flaky.test/", via=web)
    assert web.pages == ["http://flaky.test/"]
    assert summary.failed_seeds["http://down.test/"] == "robots.txt: status 500"
    assert crawl.logged("down.test/")[1] == "-61"


def test_robots_txt_is_read_again_when_it_is_old(crawl, serve):
    rules = in_turn(None, Reply("User-agent: *\nDisallow: /b"))
    web = serve({"/robots.txt": rules, "/": links("/b", wait=0.4)})
    crawl(HOME, via=web, settings={"robots.max_age": 0.3})
    assert web.paths == ["/"]


def test_robots_txt_that_forbids_session_ids_does_not_cost_the_page(crawl, serve):
    rules = "User-agent: *\nDisallow: /*PHPSESSID\nDisallow: /no"
    web = serve({"/robots.txt": rules, "/": links("/p?PHPSESSID=1", "/no?PHPSESSID=1", "/a"), "/a": links("/p")})
    crawl(HOME, via=web)
    assert web.paths == ["/", "/p", "/a"]


def test_a_shorter_route_to_a_captured_page_brings_in_its_links(crawl, serve):
    site = {
        f"{HOME}/": links("/s"),
        "/s": links("/t"),
        "/t": links("/u"),
        "http://b.test/": links(f"{HOME}/t", wait=1.5),
    }
    crawl(HOME, "http://b.test/", via=serve(site), settings={"scope.max_hops": 2})
    assert crawl.logged("/u")[4] == "LL"


def test_a_captured_page_that_becomes_a_seed_brings_in_its_links(crawl, serve):
    moved = Reply(status=301, headers={"Location": "http://new.test/"}, wait=1.5)
    site = {f"{HOME}/": '<iframe src="http://new.test/">', "http://new.test/": links("/p"), "http://old.test/": moved}
    crawl(HOME, "http://old.test/", via=serve(site))
    assert crawl.logged("new.test/p")[4] == "RL"


def test_a_circle_that_sets_no_cookie_is_archived_once(crawl, serve):
    site = {"/": links("/a", headers={"Set-Cookie": "id=1"}), "/a": redirect("/b"), "/b": redirect("/a")}
    crawl(HOME, via=(web := serve(site)))
    assert web.paths == ["/", "/a", "/b"]


@pytest.mark.parametrize("target", ["/", "/rules.txt"])
def test_where_robots_txt_redirects_to_takes_no_quota_and_widens_no_scope(crawl, serve, target):
    site = {"/robots.txt": redirect(target), "/": "front", "/rules.txt": Reply("", kind="text/plain")}
    assert crawl(f"{HOME}/p", via=serve(site), settings={"scope.kind": "page"}).captured == 1
    assert f"{HOME}/" not in crawl.captured
