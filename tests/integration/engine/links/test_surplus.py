"""Floods of links: a queue lists only what its cap can use, and the crawl is the same as if it listed them all."""

import contextlib
import gzip
import json
import random
import shutil
from collections import Counter

import pytest
import sqlalchemy as sa

from harvester.engine import pipeline
from harvester.engine.links import candidates
from harvester.engine.network import download, responses
from harvester.engine.output import batches
from harvester.engine.shift import Shift
from harvester.engine.state import turns
from harvester.errors import HarvesterError
from harvester.planning.domains import registry
from harvester.planning.jobs import control, lifecycle, steering
from harvester.policy.limits import surplus
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError
from harvester_db.planning import jobs
from tests.support import archive
from tests.support.crawling import Crawler, typed
from tests.support.shifts import new_job, scalars, shift_env
from tests.support.web import Reply, links, prose, redirect

SEED = "http://a.test/"
CAP = "quota.domain.objects"
MARGIN = 6


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(surplus, "MARGIN", MARGIN)
    monkeypatch.setattr(surplus, "PART", 7)


@pytest.fixture
def strict_order(monkeypatch):
    """Commits each page's links before the next URL is chosen, so that timing has no say in the order."""
    monkeypatch.setattr(
        pipeline, "AFTER_FETCH", (*pipeline.AFTER_FETCH, lambda uri: uri.queue.await_links(uri.pending.id))
    )


def sitemap(paths, entry="url", host="a.test"):
    root = "urlset" if entry == "url" else "sitemapindex"
    entries = "".join(f"<{entry}><loc>http://{host}{path}</loc></{entry}>" for path in paths)
    return Reply(f"<{root}>{entries}</{root}>", kind="application/xml")


def feed(paths):
    items = "".join(f"<item><link>http://a.test{path}</link></item>" for path in paths)
    return Reply(f"<rss><channel>{items}</channel></rss>", kind="application/rss+xml")


def site(table):
    return lambda hit: table.get(hit.url) or table.get(hit.path) or links(text=prose(hit.url))


def pages(count):
    return [f"/p/{number}" for number in range(count)]


def with_sitemap(reply):
    return {"/robots.txt": Reply("Sitemap: http://a.test/map", kind="text/plain"), "/map": reply}


def fetched(web):
    return [hit.url for hit in web.hits if hit.path != "/robots.txt" and not hit.is_probe]


def scalar(folder, query):
    with contextlib.closing(Database(folder / "harvester.db")) as database:
        return database.scalar(sa.text(query))


def retry(crawl, key, value):
    typed("job", "retry", 1, "--set", f"{key}={value}", "--workspace", crawl.folder)
    crawl()


def random_site(chance):
    paths = pages(90)
    table = with_sitemap(sitemap(chance.sample(paths, 60)))
    table["/"] = links(*chance.sample(paths, 2), text=prose("/"))
    for path in paths:
        picture = f'<img src="{path}.png">' if chance.random() < 0.1 else ""
        table[path] = links(*chance.sample(paths, chance.choice((0, 3, 3, 12))), text=prose(path) + picture)
    return site(table)


@pytest.mark.parametrize("seed", range(3))
def test_raising_a_cap_gives_the_crawl_of_the_high_cap_with_every_link_listed(
    tmp_path, serve, monkeypatch, strict_order, seed
):
    chance = random.Random(seed)
    web = serve(random_site(chance))
    caps = sorted(chance.sample(range(2, 45), 3))
    stepwise = Crawler(tmp_path / "stepwise")
    stepwise(SEED, via=web, settings={CAP: caps[0]})
    assert scalar(stepwise.folder, "SELECT count(*) FROM surplus WHERE links IS NULL")
    for cap in caps[1:]:
        retry(stepwise, CAP, cap)
    order = fetched(web)
    web.hits.clear()
    monkeypatch.setattr(surplus, "MARGIN", 10_000)
    at_once = Crawler(tmp_path / "at-once")
    at_once(SEED, via=web, settings={CAP: caps[-1]})
    assert not scalar(at_once.folder, "SELECT count(*) FROM surplus")
    assert order == fetched(web)
    assert stepwise.summary.missing == at_once.summary.missing


FLOODS = {
    "sitemap": with_sitemap(sitemap(pages(60))),
    "gzipped": with_sitemap(Reply(gzip.compress(sitemap(pages(60)).body.encode()), kind="application/gzip")),
    "index": with_sitemap(sitemap([f"/map{n}" for n in range(30)], "sitemap"))
    | {f"/map{n}": sitemap(pages(60)[2 * n : 2 * n + 2]) for n in range(30)},
    "elsewhere": {"/robots.txt": Reply("Sitemap: http://cdn.test/map", kind="text/plain"), "/map": sitemap(pages(60))},
    "feed": {"/": links("/feed"), "/feed": feed(pages(60))},
    "page": {"/": links(*pages(60))},
}


@pytest.mark.parametrize(
    ("kind", "key", "cap"),
    [*((kind, CAP, 4) for kind in FLOODS), ("page", "quota.domain.bytes", 3000), ("page", "limits.objects", 4)],
)
def test_a_flood_is_bounded_under_a_cap_and_whole_without_it(crawl, serve, kind, key, cap):
    web = serve(site(FLOODS[kind]))
    crawl(SEED, via=web, settings={key: cap})
    assert scalar(crawl.folder, "SELECT count(*) FROM urls") < 25
    assert not scalar(crawl.folder, "SELECT count(links) FROM surplus")
    if kind != "index":
        assert sum(crawl.summary.missing.values()) == 60 - sum("/p/" in url for url in crawl.captured)
    retry(crawl, key, "unlimited")
    assert [url for url in crawl.captured if "/p/" in url] == sorted(f"http://a.test{path}" for path in pages(60))
    assert len(fetched(web)) == len(set(fetched(web)))
    assert crawl.summary.missing == {}


def test_embeds_and_redirects_are_queued_although_the_queue_is_full(crawl, serve, strict_order):
    table = {
        "/": links(*pages(40)),
        "/p/0": redirect("/moved"),
        "/moved": Reply('<a href="/new"></a><img src="/i.png">'),
    }
    crawl(SEED, via=serve(site(table)), settings={CAP: 15})
    assert {"http://a.test/moved", "http://a.test/i.png"} < set(crawl.captured)
    assert not scalar(crawl.folder, "SELECT count(*) FROM urls WHERE url LIKE '%/new'")


def test_a_menu_on_every_page_counts_once_and_explain_names_the_cap(crawl, serve):
    web = serve(lambda hit: links(*pages(50), text=prose(hit.url)))
    crawl(SEED, via=web, settings={CAP: 3})
    retry(crawl, CAP, 5)
    assert crawl.summary.missing == {"quota": 46}
    for is_pruned in (False, True):
        if is_pruned:
            typed("db", "prune", "--older-than", 0, "--workspace", crawl.folder)
        [answer] = json.loads(typed("explain", "http://a.test/p/49", "--json", "--workspace", crawl.folder))
        assert (answer["verdict"], answer["chain"]) == ("parked", [SEED])
        assert "a.test has reached its quota (object-limit), at 5 URLs" in answer["why"]


@pytest.mark.parametrize(("linked", "asked"), [("%c3%a6", "æ"), ("æ", "%c3%a6")])
def test_explain_finds_a_surplus_link_whose_escapes_have_the_other_case(crawl, serve, linked, asked):
    front = Reply("<meta charset=utf-8>" + "".join(f'<a href="/{linked}/{number}"></a>' for number in range(50)))
    crawl(SEED, via=serve(site({"/": front})), settings={CAP: 3})
    [answer] = json.loads(typed("explain", f"http://a.test/{asked}/49", "--json", "--workspace", crawl.folder))
    assert answer["verdict"] == "parked"


def test_a_removal_counts_and_keeps_out_the_links_that_have_no_rows_yet(database, serve, tmp_path):
    web = serve(lambda hit: links(*pages(60), text=prose(hit.url)))
    job_id = new_job(database, [SEED], **{"http.proxy": web.url, CAP: 3})
    with shift_env(database, tmp_path) as env:
        Shift(env, "first").run(lambda: [job_id], lambda: None)
        pattern, target = r".*/p/5\d", steering.RemovalTarget(job_id)
        assert steering.preview(database, pattern, target).urls == 10
        assert steering.remove(database, pattern, target)[1].urls == 10
        jobs.finish(database, job_id, lambda _: lifecycle.COMPLETED)
        control.act(database, job_id, "retry", {CAP: "unlimited"})
        Shift(env, "second").run(lambda: [job_id], lambda: None)
    assert jobs.get(database, job_id).objects == 1 + 50


def test_links_past_the_hop_limit_do_not_count_as_over_the_quota(crawl, serve):
    table = {"/": links(*pages(20)), "/p/0": links(*(f"/far/{n}" for n in range(30)))}
    crawl(SEED, via=serve(site(table)), settings={CAP: 3, "scope.max_hops": 1})
    assert crawl.summary.missing == {"quota": 18, "hop-limit": 30}


def test_links_outside_the_scope_do_not_count_as_over_the_quota(crawl, serve):
    paths = [f"/{part}/{number}" for number in range(20) for part in ("news", "shop", "shop/more")]
    crawl(f"{SEED}news/", via=serve(site({"/news/": links(*paths)})), settings={CAP: 3, "scope.kind": "path"})
    assert scalar(crawl.folder, "SELECT count(*) FROM surplus")
    assert crawl.summary.missing == {"quota": 18}


@pytest.mark.parametrize("status", [200, 404])
def test_a_page_that_a_retry_fetches_for_its_links_keeps_its_one_capture(crawl, serve, tmp_path, status):
    pages_of, away = site(FLOODS["page"]), []

    def answer(hit):
        if hit.url == SEED and away:
            shutil.move(away.pop(), crawl.folder / "warcs")  # The file is back in time for the audit.
            return pages_of(hit) if status == 200 else Reply(status=status)
        return pages_of(hit)

    web = serve(answer)
    crawl(SEED, via=web, settings={CAP: 4})
    first = scalar(crawl.folder, f"SELECT record_id FROM captures WHERE url = '{SEED}'")
    away += [shutil.move(file, tmp_path) for file in crawl.folder.glob("warcs/*-00001.warc.gz")]
    retry(crawl, CAP, "unlimited")
    assert fetched(web).count(SEED) == 2
    assert scalar(crawl.folder, f"SELECT group_concat(record_id) FROM captures WHERE url = '{SEED}'") == first
    assert (len(set(fetched(web))) == 61) == (status == 200)
    assert crawl.summary.missing == ({} if status == 200 else {"failed": 1})


def test_a_patch_takes_over_the_surplus(crawl, serve):
    web = serve(site(FLOODS["sitemap"]))
    crawl(SEED, via=web, settings={CAP: 4})
    typed("qa", "patch", 1, "--url", "http://a.test/p/59", "--workspace", crawl.folder)
    assert fetched(web)[-1] == "http://a.test/p/59"
    for cap, left in ((10, 47), ("unlimited", 0)):
        typed("qa", "patch", 1, "--cause", "quota", "--set", f"{CAP}={cap}", "--workspace", crawl.folder)
        missing = json.loads(typed("job", "show", 1, "--json", "--workspace", crawl.folder))["missing"]
        assert sum(missing.values()) == left
    assert len(fetched(web)) == len(set(fetched(web))) == 62


@pytest.mark.parametrize("fate", ["pruned", "a revisit", "not modified", "taken away"])
def test_a_later_step_finds_the_surplus_again(place, serve, fate):
    listing = sitemap(pages(40))
    listing.headers["ETag"] = '"1"'
    table = site(with_sitemap(listing))
    web = serve(lambda hit: Reply(status=304) if "if-none-match" in hit.headers else table(hit))
    registry.import_bytes(place.database, b"a.test", "list", None)
    options = f"set.dedup.conditional = {str(fate == 'not modified').lower()}\n"
    for name in ("before", "one") if fate in ("a revisit", "not modified") else ("one",):
        place.apply(f'name = "{name}"\nkind = "snapshot"\n', web, f"{options}objects_per_domain = 5")
        web.hits.clear()
        place.run(name)
    is_revisit = "SELECT original_id IS NOT NULL FROM captures WHERE url LIKE '%/map' ORDER BY id DESC"
    assert place.database.scalar(sa.text(is_revisit)) == (fate in ("a revisit", "not modified"))
    place.cli("db", "prune", "--older-than", "0")
    if fate == "taken away":
        shutil.move(place.workspace.warcs, place.folder / "tape")
        place.workspace.warcs.mkdir()
    place.apply('name = "two"\nkind = "snapshot"\ncontinues = "one"\n', web, options)
    place.run("two")
    assert [url for url in fetched(web) if "/p/" in url] == [f"http://a.test{path}" for path in pages(40)]
    assert fetched(web).count("http://a.test/map") == (2 if fate == "taken away" else 1)


def test_a_page_stays_pending_until_all_the_parts_of_its_links_are_committed(crawl, serve, monkeypatch):
    monkeypatch.setattr(batches, "_LINKS_PER_COMMIT", 10)
    monkeypatch.setattr(candidates, "MANY_LINKS", 10)
    commit, sizes = batches.stored.commit, []

    def failing(database, lease, batch):
        if batch.candidates:
            sizes.append(len(batch.candidates))
            if len(sizes) == 3:
                raise DatabaseError("the connection is lost")
        return commit(database, lease, batch)

    monkeypatch.setattr(batches.stored, "commit", failing)
    web = serve(site(FLOODS["page"]))
    with pytest.raises(HarvesterError):
        crawl(SEED, via=web)
    assert scalar(crawl.folder, "SELECT count(*) FROM urls WHERE state = 'pending'") == 21
    crawl(SEED, via=web)
    assert max(sizes) == 10
    assert len([url for url in crawl.captured if "/p/" in url]) == 60


def test_jobs_take_turns_at_floods_and_get_their_surplus_back(database, tmp_path, serve, monkeypatch):
    monkeypatch.setattr(responses, "_LARGE_IF_STREAMED", 0)
    monkeypatch.setattr(download, "MANY_LINKS", 10)
    links_of, commit, uncommitted, most = responses.links_of, batches.stored.commit, {}, Counter()

    def counting(context, item, response, turn):
        found = links_of(context, item, response, turn)
        if not item.pending.hops:  # The sitemaps are the seeds.
            uncommitted[item.pending.id] = context.job_id
            most["process"] = max(most["process"], len(uncommitted))
            most["job"] = max(most["job"], *Counter(uncommitted.values()).values())
        return found

    def discounting(database, lease, batch):
        done = commit(database, lease, batch)
        for outcome in batch.outcomes:
            uncommitted.pop(outcome.url.id, None)
        return done

    monkeypatch.setattr(responses, "links_of", counting)
    monkeypatch.setattr(batches.stored, "commit", discounting)
    web = serve(lambda hit: sitemap(pages(16), host=hit.host) if hit.path == "/map" else links(text=prose(hit.url)))
    hosts = [[f"site{job}{number}.test" for number in range(3)] for job in range(3)]
    settings = {"http.proxy": web.url, CAP: 2}
    job_ids = [new_job(database, [f"http://{host}/map" for host in own], **settings) for own in hosts]
    with shift_env(database, tmp_path) as env:
        Shift(env, "first").run(lambda: job_ids, lambda: None)
        assert most["job"] <= turns.PER_JOB
        assert 1 < most["process"] <= turns.PER_PROCESS
        jobs.finish(database, job_ids[0], lambda _: lifecycle.COMPLETED)
        assert set(scalars(database, "SELECT DISTINCT job_id FROM surplus WHERE links IS NULL")) == {job_ids[0]}
        control.act(database, job_ids[0], "retry", {CAP: "unlimited"})
        Shift(env, "second").run(lambda: job_ids, lambda: None)
    assert [jobs.get(database, job_id).objects for job_id in job_ids] == [3 * 17, 3 * 2, 3 * 2]
    archive.assert_agrees(database, tmp_path / "warcs")
