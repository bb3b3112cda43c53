"""The news template fetches an article again when a feed or a sitemap dates it later."""

import datetime
import email.utils
import json

import pytest

from harvester.policy.recrawl.listed_dates import has_changed
from tests.support.shifts import new_job, run_shifts
from tests.support.web import Reply, links, redirect

HOME = "http://a.test/"
LONG_AGO = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)


def now():
    return datetime.datetime.now(datetime.UTC)


def rss(dates, then=None):
    items = "".join(
        f"<item><link>{path}</link><pubDate>{email.utils.format_datetime(date)}</pubDate></item>"
        for path, date in dates.items()
    )
    onward = f'<atom:link rel="next" href="{then}"/>' if then else ""
    return Reply(f"<rss><channel>{onward}{items}</channel></rss>", kind="application/rss+xml")


def atom(dates):
    entries = "".join(
        f'<entry><link href="{path}"/><published>2019-01-01T00:00:00Z</published>'
        f"<updated>{date.isoformat()}</updated></entry>"
        for path, date in dates.items()
    )
    return Reply(f'<feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>', kind="application/atom+xml")


def json_feed(dates):
    items = [{"id": path, "url": path, "date_modified": date.isoformat()} for path, date in dates.items()]
    feed = {"version": "https://jsonfeed.org/version/1.1", "items": items}
    return Reply(json.dumps(feed), kind="application/feed+json")


def sitemap_with(element):
    def sitemap(dates):
        entries = "".join(f"<url><loc>{path}</loc>{element(date)}</url>" for path, date in dates.items())
        return Reply(f"<urlset>{entries}</urlset>", kind="text/xml")

    return sitemap


sitemap = sitemap_with(lambda date: f"<lastmod>{date.isoformat()}</lastmod>")
LISTS = {
    "rss": rss,
    "atom": atom,
    "json": json_feed,
    "sitemap": sitemap,
    "days": sitemap_with(lambda date: f"<lastmod>{date:%Y-%m-%d}</lastmod>"),
    "news": sitemap_with(
        lambda date: f"<news:news><news:publication_date>{date.isoformat()}</news:publication_date></news:news>"
    ),
}


@pytest.fixture
def run(crawl, serve):
    """Run the template on a site, and return the articles that were fetched."""
    web = serve({})

    def run(site, seed=HOME):
        web.site = {"/a1": "one", "/a2": "two", "/a3": "three"} | site
        web.hits.clear()
        crawl(seed, via=web, template="news")
        return sorted(path for path in web.paths if path.startswith("/a"))

    return run


def test_an_article_that_has_changed_since_its_capture_is_fetched_again(run):
    """Each kind of list dates one article that changes and one that does not."""
    changing, steady = [f"/a/{kind}" for kind in LISTS], [f"/a/{kind}/steady" for kind in LISTS]

    def site(date):
        lists = {
            f"/list/{kind}": made({f"/a/{kind}": date, f"/a/{kind}/steady": LONG_AGO}) for kind, made in LISTS.items()
        }
        return {"/": links(*changing, *steady, *lists)} | lists | {path: path for path in changing + steady}

    run(site(LONG_AGO))
    assert run(site(now())) == sorted(changing)


@pytest.mark.parametrize("front", [("/list", "/a1"), ("/a1", "/list")], ids=["list first", "link first"])
def test_a_date_that_has_moved_counts_even_if_it_is_before_the_capture(run, front):
    """The capture may have come from a cache, and a site may be wrong about its time zone."""

    def site(days):
        return {"/": links(*front), "/list": rss({"/a1": LONG_AGO + datetime.timedelta(days)})}

    assert [run(site(days)) for days in (0, 0, 1, 1)] == [["/a1"], [], ["/a1"], []]


def test_an_article_that_proved_to_be_unchanged_is_not_fetched_on_every_run(database, tmp_path, serve):
    web = serve({"/": links("/short", "/list"), "/short": redirect("/a1"), "/a1": "one"})
    later = LONG_AGO + datetime.timedelta(1)
    for date in (LONG_AGO, later, later):
        web.site["/list"] = atom({"/short": date})
        job = new_job(database, [HOME], **{"http.proxy": web.url, "dedup.only_new": True})
        run_shifts(database, tmp_path, job, 1)
    assert web.paths.count("/a1") == 2


NOON, DAY_END = 1_000 * 86_400 + 43_200, 1_001 * 86_400 - 1


@pytest.mark.parametrize(
    ("modified", "fetched_at", "modified_then", "is_due"),
    [
        pytest.param(NOON - 60, NOON - 59.5, None, True, id="in the second of its capture"),
        pytest.param(NOON - 60, NOON - 90, NOON - 60, True, id="between its capture and the reading of the feed"),
        pytest.param(DAY_END, NOON - 60, DAY_END, True, id="at some time today"),
        pytest.param(DAY_END - 86_400, NOON - 60, DAY_END - 86_400, False, id="at some time yesterday"),
        pytest.param(NOON + 3600, NOON - 60, NOON + 3600, False, id="in the future, as before"),
    ],
)
def test_whether_a_date_calls_for_another_fetch(modified, fetched_at, modified_then, is_due):
    assert has_changed(modified, fetched_at, modified_then, NOON) == is_due


def test_the_later_of_two_lists_counts(run):
    site = {"/": links("/a1", "/feed"), "/robots.txt": Reply("Sitemap: /map", kind="text/plain")}
    run(site | {"/feed": rss({"/a1": LONG_AGO}), "/map": sitemap({"/a1": LONG_AGO})})
    assert run(site | {"/feed": atom({"/a1": now()}), "/map": sitemap({"/a1": LONG_AGO})}) == ["/a1"]
    assert run(site | {"/feed": rss({"/a1": LONG_AGO}), "/map": sitemap({"/a1": now()})}) == ["/a1"]


def test_a_date_reaches_an_article_behind_a_redirect_that_was_followed_already(run):
    def site(date):
        feed = rss({"/short": date})
        feed.wait = 0.5
        return {"/": links("/short", "http://feeds.a.test/list"), "/short": redirect("/a1"), "/list": feed}

    run(site(LONG_AGO))
    assert run(site(now())) == ["/a1"]


@pytest.mark.parametrize("waits", [(0, 0.3), (0.3, 0)], ids=["link first", "list first"])
def test_a_date_counts_even_if_its_feed_is_too_many_hops_out_to_lead_to_the_article(run, waits):
    def site(date):
        feed = rss({f"{HOME}a1": date, f"{HOME}a2": date})
        feed.wait, section = waits[1], f"/section/{date.year}"
        return {
            "/": links(section, "http://feeds.a.test/moved"),
            section: links("/a1", wait=waits[0]),
            "/moved": redirect("/list"),
            "/list": feed,
        }

    run(site(LONG_AGO))
    assert run(site(now())) == ["/a1"]


def test_a_feed_is_read_on_while_its_last_entry_has_changed(run):
    def site(date):
        return {"/list": rss({"/a1": date}, then="/more"), "/more": rss({"/a2": date, "/a3": LONG_AGO})}

    run(site(LONG_AGO), f"{HOME}list")
    assert run(site(now()), f"{HOME}list") == ["/a1", "/a2"]
