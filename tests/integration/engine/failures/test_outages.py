"""Sites that go away and come back, with the default waits and patience. The clock skips the waiting."""

import gzip
import itertools
import socket
import uuid

import pytest

from harvester_db.core.database import Database
from harvester_db.crawl import outages
from tests.support.crawling import OWN
from tests.support.web import Reply, in_turn, links, prose, redirect, tree, tree_urls

SEED = "http://a.test/0"
DEFAULTS = {"http.retry_waits": OWN, "http.patience": OWN}
NOTICE = "<title>Vedligehold</title><h1>Vi er snart tilbage</h1>"


def changing_notice(hit):
    body = f"<h1>メンテナンス中です</h1><p>{hit.url} 時刻{hit.began} Ray ID: {uuid.uuid4().hex}</p><a href='/0'>top</a>"
    return Reply(gzip.compress(body.encode()), headers={"Content-Encoding": "gzip"})


SYMPTOMS = {
    "500": Reply(NOTICE, 500),
    "522": Reply(NOTICE, 522),
    "403": Reply(NOTICE, 403),
    "404": Reply(NOTICE, 404),
    "hang-ups": b"",
    "a notice with 200": Reply(NOTICE),
    "a notice that differs in its ids": changing_notice,
    "a notice in plain text": lambda hit: Reply(f"Down for maintenance since {hit.began}", kind="text/plain"),
    "a notice with a pixel": lambda hit: Reply(f'{NOTICE}<img src="http://count.test/{uuid.uuid4().hex}.gif">'),
    "a redirect": lambda hit: redirect(f"http://status.test/?from={hit.path}"),
}


class Away:
    """A site that gives `symptom` to everything for `seconds`, from its request number `after`."""

    def __init__(self, site, symptom, clock, seconds=45, after=12, host="a.test"):
        self.site, self.symptom, self.clock, self.seconds, self.after, self.host = (
            site,
            symptom,
            clock,
            seconds,
            after,
            host,
        )
        self.asked, self.refused = 0, []

    def __call__(self, hit):
        if self.host not in (None, hit.host):
            return self.site(hit)
        self.asked += 1
        if self.asked == self.after or (self.refused and self.clock() < self.refused[0] + self.seconds):
            self.refused.append(self.clock())
            return self.symptom(hit) if callable(self.symptom) else self.symptom
        return self.site(hit)


def chain(length):
    return {f"/{n}": links(f"/{(n + 1) % length}", "/0", "/1", text=prose(n)) for n in range(length)}


def as_site(table):
    return lambda hit: table.get(hit.path)


def statuses(crawl, host="a.test"):
    """Of the captures that stand; a URL that had two would fail the comparison."""
    return sorted((record.url, record.status) for record in crawl.captures if f"//{host}/" in record.url)


def whole(size, host="a.test"):
    return sorted((url, 200) for url in tree_urls([host], size))


def assert_real_pages(crawl, size):
    assert statuses(crawl) == whole(size)
    assert all(b"link</a>" in record.block for record in crawl.captures if "//a.test/" in record.url)


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_an_outage_is_waited_out_and_costs_no_page(crawl, serve, clock, symptom):
    site = Away(tree(30), SYMPTOMS[symptom], clock, seconds=10)
    summary = crawl(SEED, via=serve(site), settings=DEFAULTS)
    assert_real_pages(crawl, 30)
    assert summary.failed == 0
    assert len(site.refused) < 15


@pytest.mark.parametrize("symptom", ["500", "403", "404", "a notice with 200", "a redirect"])
def test_an_outage_is_noticed_in_a_chain_of_pages_where_it_gives_one_bad_answer(crawl, serve, clock, symptom):
    site = Away(as_site(chain(9)), SYMPTOMS[symptom], clock, seconds=15 if symptom == "500" else 2, after=7)
    crawl(SEED, via=serve(site), settings=DEFAULTS)
    assert_real_pages(crawl, 9)


@pytest.mark.parametrize("symptom", [links("/0", "/1", text=NOTICE), Reply(status=301, headers={"Location": "/0"})])
def test_a_notice_with_the_sites_menu_or_a_permanent_redirect_does_not_end_a_chain(crawl, serve, clock, symptom):
    crawl(SEED, via=serve(Away(as_site(chain(12)), symptom, clock, seconds=2, after=10)), settings=DEFAULTS)
    assert_real_pages(crawl, 12)


@pytest.mark.parametrize(("target", "is_probed"), [("/5", False), ("/1", True)])
def test_a_short_last_page_is_doubted_only_if_it_has_nothing_but_the_menu(crawl, serve, target, is_probed):
    children = {0: ["/1", "/2"], 1: ["/5", "/8"]}
    pages = {f"/{n}": links("/0", "/1", *children.get(n, ()), text=prose(n, 300 + 100 * n)) for n in (0, 1, 2, 5)}
    web = serve(pages | {"/8": links("/0", target, text="Short")})
    crawl(SEED, via=web, settings=DEFAULTS)
    assert any(hit.is_probe for hit in web.hits) is is_probed


def test_a_notice_in_place_of_a_sitemap_is_noticed(crawl, serve, clock):
    pages = {
        "/robots.txt": Reply("Sitemap: http://a.test/map.xml", kind="text/plain"),
        "/map.xml": Reply("<urlset><url><loc>http://a.test/1</loc></url></urlset>", kind="application/xml"),
        "/0": links("/", text=prose(0)),
        "/": links("/", text=prose("front")),
        "/1": prose(1),
    }
    site = as_site(pages)
    away = Away(site, Reply(NOTICE), clock, seconds=2, after=1)
    crawl(SEED, via=serve(lambda hit: (away if away.asked or hit.path == "/map.xml" else site)(hit)), settings=DEFAULTS)
    assert "http://a.test/1" in crawl.captured


@pytest.mark.parametrize("symptom", ["404", "a notice with 200", "a redirect"])
def test_a_cached_front_page_does_not_hide_an_outage(crawl, serve, clock, symptom):
    away = Away(tree(30), SYMPTOMS[symptom], clock, seconds=3)
    crawl(SEED, via=serve(lambda hit: tree(30)(hit) if hit.path == "/0" else away(hit)), settings=DEFAULTS)
    assert_real_pages(crawl, 30)


def test_a_short_run_of_404s_is_noticed_on_a_site_with_broken_links_of_its_own(crawl, serve):
    paths, numbers = [f"/{n}" for n in range(1, 40)], itertools.count()
    pages = {path: links("/1", "/2", text=prose(path)) for path in paths}
    pages["/0"] = links(*paths[:5], "/x", "/y", "/z", *paths[5:], text=prose(0))
    web = serve(lambda hit: None if 25 <= next(numbers) < 31 else pages.get(hit.path))
    crawl(SEED, via=web)
    assert [url for url, status in statuses(crawl) if status != 200] == [f"http://a.test/{name}" for name in "xyz"]


def test_a_shell_with_a_banner_in_its_first_answer_is_no_outage(crawl, serve, clock, caplog):
    banner = in_turn("We use cookies", "")
    routes = [f"/{n}" for n in range(30)]
    web = serve({path: lambda hit: links(*routes, text=banner(hit)) for path in routes})
    assert crawl(SEED, via=web, settings=DEFAULTS).captured == 30
    assert "away" not in caplog.text


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_link_that_is_good_for_one_use_is_no_sign_of_an_outage(crawl, serve, clock, caplog, status):
    once = in_turn(links("/0", text=prose(1)), Reply(status=status))
    crawl(SEED, via=serve({"/0": links("/form?t=a", "/x", "/y", "/z"), "/form?t=a": once}), settings=DEFAULTS)
    assert "away" not in caplog.text


@pytest.mark.parametrize("status", [403, 404])
def test_nor_is_a_pixel_that_is_good_for_one_use_beside_a_broken_image(crawl, serve, clock, caplog, status):
    page = '<img src="http://b.test/pixel?t=a"><img src="http://b.test/gone.png">'
    pixel = in_turn(Reply("GIF89a", kind="image/gif"), Reply(status=status))
    crawl(SEED, via=serve({"/0": page, "/pixel?t=a": pixel}), settings=DEFAULTS)
    assert "away" not in caplog.text


@pytest.mark.parametrize(("symptom", "requests"), [("403", 1), ("403", 3), ("a notice with 200", 2), ("a redirect", 3)])
def test_an_outage_that_is_over_before_the_probe_costs_no_page(crawl, serve, symptom, requests):
    numbers, bad = itertools.count(), SYMPTOMS[symptom]

    def site(hit):
        if hit.host == "a.test" and 0 <= next(numbers) - 12 < requests:
            return bad(hit) if callable(bad) else bad
        return tree(30)(hit)

    crawl(SEED, via=serve(site))
    assert_real_pages(crawl, 30)


def test_a_notice_at_its_own_address_does_not_hide_the_outage(crawl, serve, clock):
    def symptom(hit):
        files = {"/notice": NOTICE + '<img src="/logo">', "/logo": Reply("png", kind="image/png")}
        return files.get(hit.path) or redirect("/notice")

    crawl(SEED, via=serve(Away(tree(30), symptom, clock, seconds=5)), settings=DEFAULTS)
    assert set(statuses(crawl)) >= set(whole(30))


def test_requests_in_flight_are_fetched_again_and_the_quota_is_met_by_real_pages(crawl, serve, clock):
    site = Away(tree(60, wait=0.01), Reply(NOTICE, wait=0.01), clock, seconds=5)
    settings = DEFAULTS | {"politeness.connections_per_domain": 4, "quota.domain.objects": 30}
    assert crawl(SEED, via=serve(site), settings=settings).captured == 30
    assert all(b"link</a>" in record.block for record in crawl.captures)


def test_an_outages_answer_is_no_original(crawl, serve, clock):
    crawl(SEED, via=(web := serve(Away(tree(20), Reply(NOTICE), clock, seconds=2))), settings=DEFAULTS)
    web.site = lambda hit: NOTICE
    assert crawl(*sorted(tree_urls(["a.test"], 20)), via=web, settings=DEFAULTS).revisits == 0


def test_probes_come_at_growing_gaps_for_an_hour_and_then_the_urls_fail(crawl, serve, clock):
    site, awaited = Away(tree(30), SYMPTOMS["500"], clock, seconds=10**6), []

    def watch(job):
        database = Database(crawl.folder / "harvester.db")
        awaited.extend(outages.awaited(database, [job.id]).get(job.id, ()))
        database.close()

    summary = crawl(SEED, via=(web := serve(site)), settings=DEFAULTS, watch=watch)
    assert summary.captured == 10
    assert summary.failed == 20
    assert summary.finished is True
    assert 3600 <= site.refused[-1] - site.refused[0] < 3660
    assert max(later - earlier for earlier, later in itertools.pairwise(site.refused)) == pytest.approx(300, abs=10)
    assert len(site.refused) < 60
    assert {(outage.origin, outage.cause) for outage in awaited} == {("http://a.test", "status 500")}
    assert len(web.pages) == 13


def test_a_job_that_is_stopped_in_an_outage_goes_on_waiting_when_it_is_resumed(crawl, serve, clock):
    site = Away(tree(30), SYMPTOMS["403"], clock, seconds=10**6)
    stops = []

    def stop(job):
        if len(site.refused) > 6 and not stops:
            stops.append(job)
            raise KeyboardInterrupt

    web = serve(site)
    assert not crawl(SEED, via=web, settings=DEFAULTS, watch=stop).finished
    site.seconds = clock() - site.refused[0] + 5
    crawl(SEED, via=web, settings=DEFAULTS)
    assert_real_pages(crawl, 30)


def test_a_job_that_is_stopped_before_its_last_answer_is_probed_probes_when_it_is_resumed(crawl, serve, clock):
    def hanging_probe(hit):
        return Reply(NOTICE, 404, wait=60 if len(site.refused) == 2 else 0)

    def stop(job):
        if len(site.refused) == 2 and not stops:
            stops.append(job)
            raise KeyboardInterrupt

    site, stops = Away(as_site(chain(6)), hanging_probe, clock, seconds=10**6, after=5), []
    web = serve(site)
    assert not crawl(SEED, via=web, settings=DEFAULTS, watch=stop).finished
    site.seconds = 0
    crawl(SEED, via=web, settings=DEFAULTS)
    assert_real_pages(crawl, 6)


def test_a_server_that_is_away_holds_up_no_other_in_its_queue(crawl, serve, clock):
    def pages(hit):
        if hit.host == "files.a.test":
            return Reply(hit.path, kind="image/png")
        reply = tree(30)(hit)
        return reply and Reply(f'{reply.body}<img src="http://files.a.test{hit.path}">')

    site = Away(pages, SYMPTOMS["403"], clock, seconds=20, after=5, host="files.a.test")
    crawl(SEED, via=(web := serve(site)), settings=DEFAULTS)
    assert statuses(crawl, "files.a.test") == whole(30, "files.a.test")
    assert web.pages[-1].startswith("http://files.a.test/")
    assert web.pages.index("http://a.test/29") < 45


def test_a_page_that_gets_us_banned_costs_only_itself(crawl, serve, clock):
    pages, banned_until = tree(12), [0.0]

    def site(hit):
        if hit.path == "/5":
            banned_until[0] = clock() + 1
        return Reply(status=403) if clock() < banned_until[0] else pages(hit)

    assert crawl(SEED, via=serve(site), settings=DEFAULTS).failed == 1
    assert statuses(crawl) == [entry for entry in whole(12) if entry[0] != "http://a.test/5"]


def test_errors_that_are_the_pages_own_are_archived_once_and_nothing_waits(crawl, serve, caplog):
    bad = {f"/{status}/{n}": Reply(f"no {n}", status) for status in (403, 404, 500) for n in range(25)}
    web = serve({"/0": links(*bad, text=prose(0)), **bad})
    summary = crawl(SEED, via=web, settings={"http.patience": OWN})
    assert len(crawl.captures) == summary.captured == 76
    assert len(web.probes) < len(web.pages) / 5
    assert "away" not in caplog.text


def test_one_shell_for_every_url_is_no_outage_and_costs_no_probe(crawl, serve):
    web = serve(lambda hit: links(*(f"/{n}" for n in range(30)), text=f"<!-- {uuid.uuid4()} -->For sale"))
    assert crawl(SEED, via=web, settings={"http.patience": OWN}).captured == 30
    assert web.probes == []


def test_a_healthy_site_is_not_probed(crawl, serve):
    crawl(SEED, via=(web := serve(tree(100))), settings=DEFAULTS)
    assert web.probes == []


def test_without_patience_nothing_is_probed(crawl, serve, clock):
    web = serve(Away(tree(30), SYMPTOMS["403"], clock))
    crawl(SEED, via=web, settings={"http.patience": 0})
    assert web.probes == []


@pytest.mark.parametrize("status", [429, 522])
def test_a_busy_page_gets_two_minutes(crawl, serve, clock, status):
    asked = []

    def busy(hit):
        asked.append(clock())
        return Reply(status=status, headers={"Retry-After": "1"} if status == 429 else {})

    crawl(SEED, via=serve({"/0": links("/1", "/2"), "/1": busy, "/2": ""}), settings=DEFAULTS)
    assert 100 < asked[-1] - asked[0] < 120
    assert crawl.capture("/1").status == status


def test_a_site_that_is_down_at_its_first_page_gets_two_minutes(crawl, serve, clock):
    crawl(SEED, via=serve(Away(tree(5), SYMPTOMS["500"], clock, after=1)), settings=DEFAULTS)
    assert_real_pages(crawl, 5)
    assert [record.status for record in crawl.records if record.type == "response" and "robots" in record.url] == [404]


@pytest.mark.parametrize("proxy_says", [None, Reply(status=502), Reply(status=503, headers={"X-Squid-Error": "DNS"})])
def test_a_mistyped_seed_fails_within_seconds(crawl, serve, clock, proxy_says):
    settings = DEFAULTS | {"politeness.max_retry_after": 0}
    web = proxy_says and serve(
        lambda hit: Reply(status=proxy_says.status, headers=proxy_says.headers | {"Retry-After": 0})
    )
    summary = crawl(SEED, via=web, settings=settings)
    assert summary.failed == 1
    assert summary.seconds < 20


def test_a_lookup_that_fails_for_now_is_told_from_a_name_that_does_not_exist(crawl):
    def lookup(host):
        raise socket.gaierror(socket.EAI_AGAIN if host == "a.test" else socket.EAI_NONAME, "no answer")

    crawl(SEED, "http://b.test/0", lookup=lookup)
    assert crawl.logged("a.test/0")[1] == "-1"
    assert crawl.logged("b.test/0")[1] == "-6"


def test_a_server_that_refuses_connections_for_a_while_is_awaited(crawl, serve, clock):
    web, lookups = serve(tree(20)), itertools.count()

    def lookup(host):
        return ["127.0.0.2" if 8 < next(lookups) < 16 else "127.0.0.1"]

    web.site = lambda hit: (reply := tree(20)(hit)) and reply.wire()
    with socket.socket() as closed:
        closed.bind(("127.0.0.2", web.port))
        settings = DEFAULTS | {"http.dns_max_age": 1e-6}
        summary = crawl(f"http://a.test:{web.port}/0", lookup=lookup, networks=["127.0.0.0/8"], settings=settings)
    assert summary.captured == 20
    assert summary.failed == 0
    assert web.probes


class Members:
    """Its sessions last for so many pages. After that, pages answer with 200 and say so only in their text."""

    def __init__(self, public=()):
        self.left, self.public = {}, public

    def __call__(self, hit):
        if hit.path == "/in":
            self.left[name := f"session=s{len(self.left)}"] = 12
            return Reply(headers={"Set-Cookie": name})
        if hit.path not in (*self.public, "/robots.txt"):
            if self.left.get(name := hit.headers.get("cookie"), 0) <= 0:
                return "<p>Votre session a expiré.</p>"
            self.left[name] -= 1
        return tree(30)(hit)


@pytest.mark.parametrize("public", [(), ("/0", "/1", "/2")])
def test_a_session_that_expires_only_in_the_text_is_renewed(crawl, serve, public):
    login = {"host": "a.test", "url": "http://a.test/in", "fields": {"password": "s3cret"}}
    crawl(SEED, via=serve(Members(public)), settings={"logins": [login], "http.patience": OWN})
    assert_real_pages(crawl, 30)


def test_a_login_that_met_the_outage_is_not_taken_for_refused(crawl, serve, clock):
    members = Members()
    site = Away(members, SYMPTOMS["403"], clock, seconds=3, after=8)
    login = {"host": "a.test", "url": "http://a.test/in", "fields": {"password": "s3cret"}}
    crawl(SEED, via=serve(site), settings=DEFAULTS | {"logins": [login]})
    assert_real_pages(crawl, 30)
    assert "login-failed" not in "".join(crawl.report("crawl.log"))


FORM = '<form action="/in"><input type="password" name="password"></form>'


@pytest.mark.parametrize("answer", [redirect("/sign-in"), FORM])
def test_a_form_that_answers_200_has_failed_if_the_seed_still_leads_to_it(crawl, serve, caplog, answer):
    login = {"host": "a.test", "url": "http://a.test/in", "fields": {"password": "wrong"}}
    web = serve({"/in": "Wrong password", "/0": answer, "/sign-in": FORM})
    crawl(SEED, via=web, settings={"logins": [login]})
    assert "the login for a.test has failed" in caplog.text
    assert "login-failed" in crawl.logged("a.test/0")[-1]
    assert web.paths.count("/in") == 1


def test_a_login_box_on_every_page_is_no_sign_that_the_login_has_failed(crawl, serve):
    login = {"host": "a.test", "url": "http://a.test/in", "fields": {"password": "s3cret"}}
    web = serve({"/in": redirect("/0", **{"Set-Cookie": "s=1"}), "/0": links("/1", text=FORM), "/1": FORM + prose(1)})
    assert crawl(SEED, via=web, settings={"logins": [login]}).missing == {}


def test_a_cookie_that_expires_is_got_from_its_gate_again(crawl, serve):
    pages, passes = tree(30), in_turn("first", "second")
    valid = ["first"]

    def site(hit):
        if hit.path == "/gate":
            return redirect("/0", **{"Set-Cookie": f"pass={passes(hit)}"})
        if hit.path == "/15":
            valid[0] = "second"
        is_let_in = hit.path == "/robots.txt" or hit.headers.get("cookie") == f"pass={valid[0]}"
        return pages(hit) if is_let_in else redirect("/gate")

    crawl(SEED, via=serve(site), settings={"http.patience": OWN})
    assert statuses(crawl) == sorted([*whole(30), ("http://a.test/gate", 302)])
