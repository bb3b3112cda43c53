import io
import re
import socket
import zipfile
from urllib.parse import unquote

import pytest

from harvester.reports.job.pruning import prune
from harvester.web.replays import Replays
from harvester_db.planning import harvests
from harvester_db.postcrawl import closing, replay_checks
from tests.support.console import agreement
from tests.support.web import Reply, links

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def finished(console_on, place, serve):
    site = {
        "/": "<img src=flaky.png><img src=gone.png>",
        "/flaky.png": Reply(status=403),
        "/robots.txt": Reply(f"# {MARKUP}", kind="text/plain"),
    }
    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', serve(site))
    place.run("one")
    site["/flaky.png"] = "image"
    return console_on(place.database, place.workspace.warcs)


def release(curator, site):
    return curator.submit("/complaints", site=site, agreed=agreement(curator.submit("/complaints", site=site)))


def test_a_job_is_checked_patched_accepted_and_handed_over(finished, place):
    admin = finished.client("admin")
    assert "whsec_" in admin.submit("/webhooks", url="http://ingest.test/").text
    assert "status 403" in admin.get("/jobs/1/misses?kind=failed&seed=a.test").text
    for settings in ("mirror.basedir=/tmp", "http.cookies_file=/etc/passwd", "frontier.queue_by=host", "nonsense"):
        assert admin.submit("/jobs/1/verdicts", verdict="patch", settings=settings).status_code == 400
    assert admin.submit("/jobs/1/verdicts", verdict="patch-urls", urls="http://a.test/flaky.png").status_code == 303
    assert "what it mended" in admin.get("/jobs/1/qa").text
    place.serve(lambda: closing.is_done(place.database, 2), fires=False)
    assert admin.get("/jobs/2/qa").headers["Location"] == "/jobs/1/qa"
    assert [miss["kind"] for miss in admin.all_of("/jobs/1/misses")] == ["broken"]

    admin.submit("/jobs/1/verdicts", verdict="accept", seeds="http://a.test/", note=MARKUP)
    assert admin.ask("GET /jobs/1/qa")["items"][0]["verdict"]["by"] == "admin"
    assert "&lt;script&gt;" in admin.get("/jobs/1/qa").text
    assert "/jobs/1/indexes" in admin.get("/jobs/1/files").text
    assert admin.submit("/jobs/1/indexes").status_code == 303
    assert admin.ask("POST /jobs/1/indexes") == {"indexes": 2, "failures": {}}
    assert "all is well" in admin.submit("/jobs/1/verification").text
    bag = zipfile.ZipFile(io.BytesIO(admin.get("/jobs/1/exports/bag").content))
    assert b'"accepted"' in bag.read("job-1-bag/data/qa.json")
    assert "datapackage.json" in zipfile.ZipFile(io.BytesIO(admin.get("/api/jobs/1/exports/wacz").content)).namelist()
    assert "ingest.test" in admin.get("/webhooks").text
    assert admin.ask("POST /webhooks/1/retry")["events"] == 2
    admin.submit("/webhooks/1/remove")
    assert admin.all_of("/webhooks") == []
    assert admin.all_of("/audit")[0]["text"] == "removed the webhook to http://ingest.test/"


def test_what_a_job_lacks_is_shown_and_mended_with_a_button(finished, place):
    curator = finished.client("curator")
    for path in ("/jobs/1", "/jobs/1/summary", "/jobs/1/qa", "/runs/1"):
        assert curator.ask(f"GET {path}")["missing"] == {"blocked-by-site": 1}
    for path in ("/jobs", "/jobs/1", "/jobs/1/qa", "/runs/1", "/harvests/one"):
        assert "lacks 1 URL (blocked-by-site)" in curator.get(path).text
    assert "harvester qa" not in curator.get("/jobs/1/qa").text
    assert "error answer</span>" in curator.get("/explain?url=a.test/flaky.png").text
    assert "flaky.png" in curator.get("/jobs/1/misses?cause=blocked-by-site").text
    assert "Nothing is missing" not in curator.get("/jobs/1/misses?cause=quota").text

    assert curator.submit("/jobs/1/remedies/quota").status_code == 400
    assert curator.submit("/jobs/1/remedies/blocked-by-site").status_code == 303
    place.serve(lambda: closing.is_done(place.database, 2), fires=False)
    assert "Nothing is missing" in curator.get("/jobs/1").text


def test_a_refused_job_is_called_blocked_until_a_patch_has_mended_it(console_on, place, serve):
    def patch(number):
        assert curator.submit("/jobs/1/remedies/blocked-by-site").status_code == 303
        place.serve(lambda: closing.is_done(place.database, number), fires=False)
        return {alert["job"] for alert in curator.ask("GET /overview")["attention"] if alert["kind"] == "blocked"}

    site = {"/": links(*"abc"), **{f"/{name}": Reply(status=403) for name in "abc"}}
    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', serve(site))
    place.run("one")
    curator = console_on(place.database, place.workspace.warcs).client("curator")
    assert patch(2) == {1, 2}
    shown = curator.get("/jobs/1/qa").text
    assert "retried</span>" in shown
    assert "patched" not in shown
    site |= {f"/{name}": name for name in "abc"}
    assert patch(3) == set()


def test_no_button_offers_a_retry_past_a_limit_or_a_patch_without_its_passwords(console, crawl, serve, saved):
    template = saved("logins = {host = 'http://a.test', user = 'u', password = 'p'}\nlimits.objects = 1", "ours.toml")
    crawl("http://a.test/", via=serve(lambda hit: links(*"abcdefghij")), template=str(template))
    curator = console.client("curator")
    shown = curator.get("/jobs/1/qa").text
    assert "has not kept its passwords" in shown
    assert "Raise its limit" in shown
    assert not re.search(r'/remedies/|value="patch|/actions/retry', shown + curator.get("/jobs/1/misses").text)


def test_a_job_at_its_time_limit_offers_to_raise_it(console, crawl, serve, saved):
    web = serve(lambda hit: links(*range(500), wait=0.05))
    crawl("http://a.test/", via=web, template=str(saved("limits.time = 1", "ours.toml")))
    shown = console.client("curator").get("/jobs/1").text
    assert "Raise its limit" in shown
    assert "/actions/retry" not in shown


def test_a_seed_that_is_gone_is_not_belied_and_its_alert_goes_with_its_harvest(console_on, place, serve):
    web = serve({})
    place.apply('name = "one"\nseeds = ["http://a.test/"]\n', web, "set.http.headers.X-Key = 's3cret'")
    place.run("one")
    curator = console_on(place.database, place.workspace.warcs).client("curator")
    assert "Seeds that failed" in curator.get("/jobs/1").text
    for path in ("/jobs/1", "/jobs/1/qa", "/jobs/1/misses?kind=failed"):
        assert not re.search('Nothing is missing|value="patch"', curator.get(path).text)
    assert [alert["kind"] for alert in curator.ask("GET /overview")["attention"] if alert["job"]] == ["seeds"]

    curator.ask("DELETE /harvests/one")
    assert not [alert for alert in curator.ask("GET /overview")["attention"] if alert["job"]]
    [deleted] = harvests.every(place.database, deleted=True)
    assert not any(deleted.terms.secrets.values())
    assert "passwords" in curator.submit("/harvests/one (deleted)/copy", new_name="two").text
    curator.ask("POST /jobs/1/patches", {"urls": ["http://a.test/"]})
    place.serve(lambda: closing.is_done(place.database, 2), fires=False)
    assert [hit.headers["x-key"] for hit in web.hits if hit.path == "/" and not hit.is_probe] == ["s3cret"] * 2


def test_a_verdict_is_replaced_only_after_a_question(finished):
    curator = finished.client("curator")
    finished.client("admin").ask("POST /jobs/1/verdicts", {"verdict": "reject", "note": "no images"})
    asked = curator.submit("/jobs/1/verdicts", verdict="accept", seeds="http://a.test/")
    assert "rejected by admin (no images)" in asked.text
    assert curator.ask("GET /jobs/1/qa")["state"] == "rejected"
    assert "/remedies/" not in curator.get("/jobs/1/qa").text
    curator.submit("/jobs/1/verdicts", seeds="http://a.test/", agreed=agreement(asked))
    assert curator.ask("GET /jobs/1/qa")["state"] == "accepted"


def test_a_bad_filter_is_refused_above_its_form(finished):
    viewer = finished.client("viewer")
    for path, refusal, kept in (
        ("/jobs/1?domain=a+b", "is not a domain name", 'value="a b"'),
        ("/reports?since=2027-02-01&until=2026-01-01", "must begin before it ends", 'value="2027-02-01"'),
    ):
        shown = viewer.get(path).text
        assert refusal in shown
        assert kept in shown


def test_a_refused_connection_is_told_in_words(console_on, place):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))  # The port is ours, and refuses connections since it does not listen.
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/"
        admin = console_on(place.database, place.workspace.warcs).client("admin")
        admin.ask("POST /webhooks", {"url": url})
        place.apply(f'name = "one"\nseeds = ["{url}"]\n')
        place.run("one")
        place.serve(lambda: admin.all_of("/webhooks")[0]["problem"], fires=False)
    for path in ("/", "/webhooks", "/jobs/1", "/jobs/1/log", "/jobs/1/qa", "/jobs/1/misses", f"/explain?url={url}"):
        shown = admin.get(path).text
        assert "refused" in shown, path
        assert "Errno" not in shown, path


def test_a_block_is_named_in_the_log_and_its_release_promises_nothing_of_a_finished_job(finished, place):
    curator = finished.client("curator")
    curator.ask("POST /domains/a.test/block", {"reason": "case 12"})
    place.run("one")
    assert "Its site is blocked" in curator.get("/jobs/2/log").text
    said = unquote("".join(release(curator, "a.test").cookies.values()))
    assert "“Fetch what it missed” on job 2" in said
    assert "queued again" not in said


def test_a_pruned_jobs_qa_offers_only_what_can_be_done(finished, place, tmp_path):
    prune(place.database, place.workspace.storage, tmp_path, 1, True)
    curator = finished.client("curator")
    shown = curator.get("/jobs/1/qa").text
    assert "/misses" in shown
    assert 'value="patch"' not in shown
    assert 'value="accept"' in shown
    assert "gone.png" in curator.get("/jobs/1/log").text
    for tab in ("changes", "frontier"):
        assert 'action="/jobs/1/' not in curator.get(f"/jobs/1/{tab}").text
    [answer] = curator.all_of("/explain", url="a.test/flaky.png", job=1)
    assert "status 403" in answer["why"]
    assert "an error answer" in answer["why"]
    assert "&amp;job=1" in curator.get("/explain?url=a.test/flaky.png").text
    assert "error answer</span>" in curator.get("/explain?url=a.test/flaky.png&job=1").text


def test_a_complaint_is_answered(finished):
    curator = finished.client("curator")
    assert "say why" in curator.submit("/complaints", action="block", site="a.test").text
    curator.submit("/complaints", action="slow", site="a.test", reason=MARKUP, expires="7d", delay="20s")
    shown = curator.get("/complaints?site=a.test").text
    assert "every 20 s" in shown
    assert "at least 20 s, since it is slowed" in curator.get("/jobs/1").text
    assert shown.count("&lt;script&gt;") == 2
    assert MARKUP not in shown
    assert "4 answered" in curator.get("/complaints/extract?site=a.test").text
    curator.ask("POST /domains/a.test/block", {"reason": "case 12"})
    assert [restraint["kind"] for restraint in curator.all_of("/restraints")] == ["block"]
    assert (
        "end the block early"
        in curator.submit("/complaints", action="block", site="a.test", reason="r", expires="1d").text
    )
    assert 'value="release"' in shown
    assert 'value="slow"' in shown
    assert 'value="slow"' not in curator.get("/complaints?site=a.test").text
    release(curator, "a.test")
    assert 'value="release"' not in curator.get("/complaints?site=a.test").text
    assert [restraint["standing"] for restraint in curator.ask("GET /domains/a.test/report")["restraints"]] == [
        False,
        False,
    ]

    assert "HARVESTER_REPLAY_URL" in curator.ask("GET /jobs/1/replay", status=400)
    assert "Replay" not in curator.get("/jobs/1/qa").text
    finished.site.replays = Replays("https://replay.test/all/")
    assert "/jobs/1/replay/start" in curator.get("/jobs/1/qa").text
    assert curator.get("/jobs/1/replay/start?url=a.test").headers["Refresh"] == "0; url=/jobs/1/replay?url=a.test"
    assert curator.get("/jobs/1/replay").headers["Location"].startswith("https://replay.test/all/20")
    led = curator.get("/replay?url=http://a.test/?q&time=20270131060412").headers["Location"]
    assert led == "https://replay.test/all/20270131060412/http://a.test/?q"


def test_the_qa_tab_shows_each_replayed_page_beside_the_last_runs(finished, place):
    place.run("one")
    failed = {"url": f"http://a.test/?{MARKUP}", "method": "GET", "type": "xhr", "cause": MARKUP, "is_lack": True}
    whole = {"url": "http://a.test/", "seed": "http://a.test/", "is_seed": True, "is_blank": False, "trouble": None}
    whole |= {"share": 1, "answered": 2, "failed": [], "analytics_and_adverts": []}
    holed = whole | {"share": 0.5, "failed": [failed | {"counted_as": "replay"}]}
    replay_checks.store(place.database, 1, [(whole, b"before")], [], 0)
    replay_checks.store(place.database, 2, [(whole | {"url": "http://a.test/fine"}, None), (holed, b"now")], [], 0)
    viewer, curator = finished.client("viewer"), finished.client("curator")

    shown = viewer.get("/jobs/2/qa").text
    assert [viewer.get(path).content for path in re.findall(r'<img src="(/jobs/[^"]+)', shown)] == [b"now", b"before"]
    assert shown.index("50% there") < shown.index("a.test/fine")
    assert MARKUP not in shown
    assert "Patch what is lacking" not in shown
    assert viewer.get("/jobs/2/screenshots/99").status_code == 404
    assert "Patch what is lacking" in curator.get("/jobs/2/qa").text
    assert curator.submit("/jobs/2/replay-check", patch="true").status_code == 303
    assert replay_checks.get(place.database, 2).patches
    assert curator.ask("POST /jobs/1/replay-check", {})["state"] == "waiting"
    assert viewer.ask("GET /jobs/2/replay-check")["lacking"] == 1
