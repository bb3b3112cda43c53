"""Comparing runs, and the seeds that are replaced or vanish."""

import gzip
import json
import socket

import pytest

from harvester.policy.limits import surplus
from harvester.postcrawl.qa import review
from harvester.reports.attention import Attention
from harvester.reports.job import pruning
from tests.support.indexes import add_rule
from tests.support.samples.documents import pdf
from tests.support.shifts import scalars
from tests.support.web import Reply, links, prose, redirect

CHALLENGE = "<title>Just a moment...</title><p>Checking your browser before accessing the site.</p>"


def story(key, *more, run=1):
    passing = f"<div class=advert>Buy {run}</div><small>Served at 12:0{run}:00</small><p>token {f'{run}a' * 10}</p>"
    return "".join(f"<p>{text}</p>" for text in (prose(key), *more)) + passing


def packed(data, moment):
    return Reply(gzip.compress(data, mtime=moment), headers={"Content-Encoding": "gzip"}, kind="image/png")


def feed(run):
    return Reply(
        f"<rss>\n<built>2027-01-0{run}T06:00:00Z</built>\n<title>Ours</title></rss>", kind="application/rss+xml"
    )


def votes(bridge, ferry):
    return f"<table><tr><td>Bridge</td><td>{bridge}</td></tr><tr><td>Ferry</td><td>{ferry}</td></tr></table>"


FIRST = {
    "/same": story("same"),
    "/edited": story("edited", "We support the <b>bridge</b>."),
    "/shortened": story("shortened", "Free lunch."),
    "/long": story("long", *(prose(n, 2000) for n in range(100)), "End."),
    "/gone": story("gone"),
    "/moved": story("moved"),
    "/redirect": redirect("/same"),
    "/steady": redirect("/same"),
    "/broken": story("broken"),
    "/guarded": story("guarded"),
    "/unlinked": story("unlinked"),
    "/back": Reply(status=404),
    "/packed": packed(b"a picture", 1),
    "/picture": packed(b"a picture", 1),
    "/feed": feed(1),
    "/votes": votes("Yes", "No"),
    "/repeated": story("repeated", "Free lunch.", "Schools", "Free lunch."),
    "/programme.pdf": Reply(pdf("We support it.", title="First"), kind="application/pdf"),
    "/saved.pdf": Reply(pdf("As ever.", title="First"), kind="application/pdf"),
    "/secured": '<p>Our logo</p><img src="http://a.test/packed">',
    "/www": redirect("http://a.test/same"),
}
SECOND = FIRST | {
    "/same": story("same", run=2),
    "/edited": story("edited", "We oppose the bridge &lt;script&gt;.", run=2),
    "/shortened": story("shortened", run=2),
    "/long": FIRST["/long"].replace("End.", "Another end."),
    "/gone": Reply(status=410),
    "/moved": redirect("/same"),
    "/redirect": redirect("/edited"),
    "/broken": Reply(status=500),
    "/guarded": CHALLENGE,
    "/back": story("back"),
    "/packed": packed(b"a picture", 2),
    "/picture": packed(b"another picture", 1),
    "/feed": feed(2),
    "/votes": votes("No", "Yes"),
    "/repeated": story("repeated", "Schools", "Free lunch."),
    "/programme.pdf": Reply(pdf("We oppose it.", title="First"), kind="application/pdf"),
    "/saved.pdf": Reply(pdf("As ever.", title="Second"), kind="application/pdf"),
    "/secured": '<p>Our logo</p><img src="//www.a.test/packed">',
    "/www": redirect("http://www.a.test/same"),
    "/new": story("new"),
}
del SECOND["/unlinked"]
CHANGED = ("/edited", "/shortened", "/long", "/moved", "/redirect", "/picture", "/votes", "/repeated", "/programme.pdf")
EXPECTED = dict.fromkeys(CHANGED, "changed") | {"/": "changed", "/gone": "gone", "/back": "new", "/new": "new"}


def by_path(rows):
    return {
        row["url"].removeprefix("http://a.test"): row["change"] + ("?" if row["beyond_limit"] else "") for row in rows
    }


def listed(place, *job_ids):
    return by_path(place.json("compare", *job_ids))


@pytest.fixture
def two_runs(place, serve):
    site = {}
    web = serve(lambda hit: site.get(hit.path, Reply(status=404)))
    place.apply('name = "news"\nseeds = ["http://a.test/"]\nactive = false\n', web, patience=0)
    for pages in (FIRST, SECOND):
        site.clear()
        site.update(pages | {"/": links(*pages)})
        place.run("news")
    return place


def test_only_what_a_reader_would_call_a_change_is_listed_even_after_pruning(two_runs):
    place = two_runs
    assert listed(place, 2) == EXPECTED
    assert listed(place, 1, 2)["/unlinked"] == "new"
    assert "[- support-]{+ oppose+}" in place.cli("compare", 2, "--url", "a.test/edited").stdout
    assert "name the job" in place.cli("compare", 1, status=2).stderr
    assert "itself" in place.cli("compare", 2, 2, status=2).stderr
    for job in (1, 2):
        assert pruning.prune(place.database, place.workspace.storage, place.folder, job, True)
    assert listed(place, 2) == EXPECTED


def test_the_console_shows_each_seeds_changes_and_obeys_a_later_withdrawal(two_runs, console_on):
    viewer = console_on(two_runs.database, two_runs.workspace.warcs).client("viewer")
    found = viewer.all_of("/jobs/2/comparison", limit=4)
    assert sorted(found, key=lambda row: row["change"]) == two_runs.json("compare", 2)
    page = viewer.get("/jobs/2/compare", params={"seed": "http://a.test/", "change": "gone"}).text
    assert "a.test/gone" in page
    assert "a.test/edited" not in page
    page = viewer.get("/jobs/2/difference", params={"url": "http://a.test/edited"}).text
    assert "<del> support</del><ins> oppose</ins>" in page
    assert "&lt;script&gt;" in page
    assert page.count('href="/replay?') == 2

    add_rule(two_runs.database, "a.test/edited")
    assert "a.test/edited" not in viewer.get("/jobs/2/compare").text
    assert viewer.get("/jobs/2/difference", params={"url": "http://a.test/edited"}).status_code == 404


def test_a_replaced_or_vanished_seed_leads_qa_until_it_is_accepted(place, serve):
    def front(name, stories):
        return links("about", "contact", text=f"<title>{name}</title><p>{prose(stories, 200)}</p>")

    fronts = {host: front(host[:-5] * 2, host) for host in ("news.test", "busy.test", "sold.test", "lost.test")}
    casino = Reply(f"<title>Casino</title><p>{prose('casino', 200)}</p>")
    web = serve(lambda hit: fronts.get(hit.host, casino) if hit.path == "/" else Reply(status=404))
    seeds = [f"http://{host}/" for host in fronts]
    place.apply(f'name = "parties"\nseeds = {seeds}\nactive = false\n', web, patience=0)

    def alerts_after_a_run():
        place.run("parties")
        job = scalars(place.database, "SELECT max(id) FROM jobs")[0]
        return [(seed["seed"][7:11], seed["alert"]) for seed in review.of_job(place.database, job)["seeds"]]

    def on_front_page():
        return [alert.text for alert in Attention(place.database, None).concerns() if alert.kind == "front-page"]

    assert {alert for _, alert in alerts_after_a_run()} == {None}
    fronts["news.test"] = front("newsnews", "other stories")
    fronts |= {
        "busy.test": Reply(status=403),
        "sold.test": redirect("http://bets.test/"),
        "lost.test": Reply(status=404),
    }
    place.cli("webhook", "add", "http://127.0.0.2/")
    expected = [("lost", "vanished"), ("sold", "replaced"), ("busy", None), ("news", None)]
    assert alerts_after_a_run() == expected
    [event] = map(json.loads, scalars(place.database, "SELECT body FROM deliveries"))
    told = [(alert["seed"], alert["alert"], alert["last_good_job"]) for alert in event["data"]["alerts"]]
    assert told == [("http://sold.test/", "replaced", 1), ("http://lost.test/", "vanished", 1)]
    assert "replaced by something unrelated since job 1" in on_front_page()[0]
    assert scalars(place.database, "SELECT count(*) FROM texts") == [0]

    assert alerts_after_a_run() == expected
    review.decide(place.database, None, 3, "accept", [], "", "us")
    assert not on_front_page()
    assert {alert for _, alert in alerts_after_a_run()} == {None}


def test_a_front_page_that_forwards_to_the_site_is_not_replaced(place, serve):
    ours = f"<title>Harbour Party</title><p>{prose('ours')}</p>"
    site = {"/": ours, "/da/": ours}
    place.apply('name = "party"\nseeds = ["http://a.test/"]\nactive = false\n', serve(site), patience=0)
    alerts, deep = [], "<title>Loans</title>" + "<div>" * 150_000
    for front in (ours, '<meta http-equiv="Refresh" content="0; url=/da/">', ours, deep):
        site["/"] = front
        place.run("party")
        alerts.append(review.of_job(place.database, len(alerts) + 1)["seeds"][0]["alert"])
    assert alerts == [None, None, None, "replaced"]


@pytest.mark.parametrize("trouble", ["outage", "limit"])
def test_what_the_run_before_missed_is_held_against_the_one_before_that(place, serve, trouble):
    site = {"/": links("/same", "/edited"), "/same": story("same"), "/edited": story("edited")}
    is_down = False
    web = serve(lambda hit: Reply(status=403) if is_down and hit.path == "/" else site.get(hit.path))
    harvest = 'name = "party"\nseeds = ["http://a.test/"]\nactive = false\n'
    for run in (1, 2, 3):
        is_down, is_cut = (run == 2 and trouble == kind for kind in ("outage", "limit"))
        place.apply(harvest, web, "max_objects = 2" if is_cut else "", patience=0)
        place.run("party")
        site["/edited"] = story("edited", "We oppose the bridge.") if run == 2 else site["/edited"]
    assert listed(place, 3) == {"/edited": "changed"}
    assert listed(place, 3, 2).get("/edited") == ("new" if trouble == "outage" else "new?")


def test_a_new_cache_buster_or_token_makes_no_url_new(place, serve):
    site = {}
    web = serve(lambda hit: site.get(hit.path.partition("?")[0], Reply(status=404)))
    place.apply('name = "party"\nseeds = ["http://a.test/"]\nactive = false\n', web, patience=0)
    for run in (1, 2):
        site["/"] = f'<img src="/logo.png?v={run}"><a href="/join?csrf={run}">Join</a><a href="/topic?t={run}">Talk</a>'
        site |= {"/logo.png": packed(b"a logo", 1), "/join": story("join", f"It costs {run} kr."), "/topic": story("t")}
        place.run("party")
    assert listed(place, 2) == {"/": "changed", "/join?csrf=2": "changed", "/topic?t=2": "new"}
    assert "[- 1-]{+ 2+}" in place.cli("compare", 2, "--url", "a.test/join?csrf=2").stdout


def test_a_checksum_in_a_files_name_is_no_change_but_other_bytes_are(place, serve):
    site = {}
    place.apply('name = "party"\nseeds = ["http://a.test/"]\nactive = false\n', serve(site), patience=0)
    for run in (1, 2):
        logo, script, style = f"/logo.8d7e{run}.png", f"/app.3f9a1c{run}.js", f"/site-3f9a1c{run}.css"
        site["/"] = f'<p>Ours<img src="{logo}"><script src="{script}"></script><link rel=stylesheet href="{style}">'
        site |= {logo: packed(b"a logo", 1), script: Reply("go()", kind="text/javascript")}
        site[style] = Reply(f"p {{ order: {run} }}", kind="text/css")
        place.run("party")
    assert listed(place, 2) == {"/site-3f9a1c2.css": "changed"}
    assert "[- 1-]{+ 2+}" in place.cli("compare", 2, "--url", "a.test/site-3f9a1c2.css").stdout


def test_what_was_fetched_only_for_an_advert_is_not_listed(place, serve):
    site = {}
    web = serve(lambda hit: site.get(hit.path, Reply(status=404)))
    place.apply('name = "party"\nseeds = ["http://a.test/"]\nactive = false\n', web, patience=0)
    for run in (1, 2):
        site["/"] = (
            f"<p>Ours<img src=/photo{run}.png></p><div class=ad><iframe src=/slot></iframe></div>"
            f"<div class=ad><a href=/offer{run}><img src=/soap{run}.png></a><img src=/photo{run}.png></div>"
            f"<a href=/adclick{run}>Cars</a>"
        )
        site |= {"/slot": f"<img src=/cars{run}.png>", f"/offer{run}": story(run), f"/shop{run}": story("shop")}
        site |= {f"/{name}{run}.png": packed(name.encode(), run) for name in ("photo", "soap", "cars")}
        site[f"/adclick{run}"] = redirect(f"http://shop.test/shop{run}")
        place.run("party")
    assert {"/slot", "/soap2.png", "/cars2.png", "/adclick2", "/shop2"} <= {hit.path for hit in web.hits}
    expected = {"/": "changed", "/photo2.png": "new", "/offer2": "new"}
    assert listed(place, 2) == expected
    assert pruning.prune(place.database, place.workspace.storage, place.folder, 2, True)
    assert listed(place, 2) == expected


def test_a_site_that_has_moved_to_https_shows_only_its_real_changes(place, serve, tls_for):
    site = {"/": links("/same", "/edited", "/gone", "/short"), "/short": redirect("/same")}
    site |= {path: story(path) for path in ("/same", "/edited", "/gone")}

    def answer(hit):
        has_moved = "/gone" not in site and hit.url.startswith("http:")
        return redirect(f"https://a.test{hit.path}") if has_moved else site.get(hit.path)

    web = serve(answer, tunnel_tls=tls_for("a.test"))
    place.apply('name = "party"\nseeds = ["http://a.test/"]\nactive = false\n', web, patience=0)
    place.run("party")
    del site["/gone"]
    site["/edited"] = story("/edited", "We oppose the bridge.")
    place.run("party")
    assert listed(place, 2) == {"https://a.test/edited": "changed", "https://a.test/gone": "gone"}
    assert "{+We oppose the bridge.+}" in place.cli("compare", 2, "--url", "http://a.test/edited").stdout


def test_what_lay_beyond_a_domains_limit_is_marked(place, serve):
    site = {"/": links("/a", "/b", "/c"), "/a": story("a"), "/b": story("b"), "/c": links("/d"), "/d": story("d")}
    web, harvest = serve(site), 'name = "party"\nseeds = ["http://a.test/"]\nactive = false\n'

    def run(is_cut):
        place.apply(harvest, web, "set.quota.domain.objects = 2" if is_cut else "", patience=0)
        place.run("party")

    run(is_cut=True)
    site |= {"/": links("/a", "/b", "/c", "/new"), "/new": story("new")}
    run(is_cut=False)
    expected = {"/": "changed", "/new": "new"} | dict.fromkeys(("/b", "/c", "/d"), "new?")
    assert listed(place, 2) == expected
    assert "stopped at a limit: 3 URLs" in place.cli("compare", 2).stdout
    run(is_cut=True)
    site["/d"] = story("d", "We oppose the bridge.")
    run(is_cut=False)
    assert listed(place, 4) == {"/d": "changed"}
    for job in (1, 2):
        assert pruning.prune(place.database, place.workspace.storage, place.folder, job, True)
    assert listed(place, 2) == expected


def test_links_that_a_queue_had_no_room_for_are_marked_and_counted_by_the_access_rules(
    either, serve, console_on, monkeypatch
):
    monkeypatch.setattr(surplus, "MARGIN", 2)
    monkeypatch.setattr(surplus, "PART", 3)
    site = {f"/{number}": story(number) for number in range(20)}
    site["/"] = links(*site)
    web, database = serve(site), either.database

    def run(options=""):
        either.apply('name = "party"\nseeds = ["http://a.test/"]\nactive = false\n', web, options, patience=0)
        either.run("party")

    run("set.quota.domain.objects = 3")
    assert scalars(database, "SELECT count(*) FROM surplus") != [0]
    site |= {"/0": story(0, "We oppose the bridge.") + "<a href=/new>New</a>", "/19": links("/beyond")}
    site |= {"/new": story("new"), "/beyond": story("beyond")}
    run()
    viewer = console_on(database, either.workspace.warcs).client("viewer")
    rows = viewer.all_of("/jobs/2/comparison")
    assert by_path(rows) == {"/0": "changed", "/new": "new"} | dict.fromkeys(
        ["/beyond", *(f"/{number}" for number in range(2, 20))], "new?"
    )
    page = viewer.get("/jobs/2/compare", params={"change": "new"}).text
    assert "19 new URLs may be old" in page
    assert "a.test/beyond" in page
    add_rule(database, "a.test/beyond")
    page = viewer.get("/jobs/2/compare").text
    assert "18 new URLs may be old" in page
    assert "a.test/beyond" not in page


def test_each_way_of_vanishing_reaches_qa_the_front_page_and_the_webhook(place, serve):
    fronts, unknown = {}, set()

    def answer(hit):
        name = hit.host.partition(".")[0]
        ours = f"<title>{name * 2}</title><p>{prose(name, 200)}</p>"
        return fronts.get(name, ours) if hit.path == "/" else fronts.get(name) if name == "busy" else None

    def lookup(host):
        if host in unknown:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return ["127.0.0.1"]

    web, closing, hook = serve(answer), serve(answer), serve(lambda hit: Reply())
    expected = dict.fromkeys(("unnamed", "refusing", "missing", "removed"), "vanished") | {"parked": "replaced"}
    seeds = [f"http://{name}.test:{(closing if name == 'refusing' else web).port}/" for name in (*expected, "busy")]
    place.apply(f'name = "parties"\nseeds = {seeds}\nactive = false\n', patience=0)
    place.run("parties", lookup=lookup)
    unknown.add("unnamed.test")
    closing.close()
    fronts |= {"missing": Reply(status=404), "removed": Reply(status=410), "busy": Reply(status=503)}
    fronts |= {"parked": redirect(f"http://broker.test:{web.port}/"), "broker": "This domain is for sale"}
    place.cli("webhook", "add", f"{hook.url}/")
    place.run("parties", lookup=lookup)

    def by_name(rows):
        return {row["seed"][7:].partition(".")[0]: row["alert"] for row in rows}

    assert by_name(review.of_job(place.database, 2)["seeds"][:5]) == expected
    place.serve(lambda: hook.hits, lookup, fires=False)
    assert by_name(json.loads(hook.hits[0].body)["data"]["alerts"]) == expected
    [told] = (its.text for its in Attention(place.database, None).concerns() if its.kind == "front-page")
    assert "unnamed.test" in told
    assert "4 more seeds replaced or vanished" in told
