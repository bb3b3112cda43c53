"""What a job lacks: each cause is counted, every view agrees, and the suggested command mends it."""

import contextlib
import json
import logging
import shlex
import time

import pytest
import sqlalchemy as sa

from harvester.archive.writer import Writer
from harvester.cli.support import describe
from harvester.cli.support.backends import Where
from harvester.cli.support.console import Console
from harvester.cli.support.job_progress import Watcher
from harvester.errors import InputError
from harvester.planning.harvests import firing, store
from harvester.planning.jobs import lifecycle, restraints
from harvester.policy.completeness import lacks
from harvester.policy.completeness.lacks import Cause
from harvester.postcrawl.closing import metadata
from harvester.postcrawl.qa import patches, review
from harvester.postcrawl.qa.patches import Wanted
from harvester.reports import explain, live
from harvester.reports import harvests as views
from harvester.reports.attention import Attention
from harvester.reports.job import lacks as wording
from harvester.reports.job import pruning, remedies
from harvester.reports.job.report import JobReport
from harvester.seeds import Seed
from harvester.services.caller import Caller
from harvester.template import load
from harvester_db.core import tables
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.planning import jobs, runs
from harvester_db.postcrawl import closing
from harvester_db.reporting import missing
from tests.support.crawling import command
from tests.support.web import Reply, links, prose, redirect

CHALLENGE = "<title>Just a moment...</title>Checking your browser"
SHELL = '<div id="root"></div><script src="/app.js"></script>'
PAGES = {"/": links("a", "b", "c"), "/a": links("a/deep"), "/a/deep": prose("deep"), "/b": prose("b"), "/c": prose("c")}


def robots(path):
    return {"/robots.txt": Reply(f"User-agent: *\nDisallow: {path}", kind="text/plain")}


def harvested(place, web, options="", seeds='"http://a.test/"'):
    place.apply(f'name = "news"\nseeds = [{seeds}]\n', web, options)
    [job] = runs.jobs_of(place.database, place.run("news").id)
    return job


def lacking(place, job):
    return JobReport(place.database, job.id, None).missing


def mend(place, job, cause):
    remedy = remedies.for_job(place.database, job, lacking(place, job))[cause]
    patch_id, _ = patches.start(place.database, job.id, Wanted(settings=remedy.settings, causes=remedy.causes), "us")
    place.serve(lambda: closing.is_done(place.database, patch_id), fires=False)


def listed(place, job):
    return list(review.listed(place.database, place.workspace.storage, job.id))


def test_every_cause_has_a_meaning():
    assert list(wording.MEANINGS) == list(Cause)


@pytest.mark.parametrize(
    ("role", "status", "notes", "cause"),
    [
        ("page", 404, "", None),
        ("page", 522, "3t", "server-error"),
        ("guess", 500, "", None),
        ("page", 200, "challenge-page", "blocked-by-site"),
        ("embed", 429, "", "blocked-by-site"),
        ("page", 401, "login-failed", "login-failed"),
        ("page", 200, "internal-error", "links-unread"),
        ("page", 200, "links-cut:time", "links-unread"),
        ("page", 200, "sentToAMQP,browser:action-refused,links-cut:held", "needs-steps"),
        ("embed", 200, "links-cut:guesses", None),
        ("page", 200, "links-cut:guesses,links-cut:count", "links-cut"),
        ("page", 200, "list-ended:hops", "hop-limit"),
        ("page", 200, "needs-browser", "needs-browser"),
        ("page", 200, "needs-browser,sentToAMQP", None),
        ("page", 200, "needs-browser,sentToAMQP,browser:crashed", "links-unread"),
    ],
)
def test_the_cause_of_a_capture(role, status, notes, cause):
    assert lacks.of_capture(role, status, notes, job_renders=False) == cause


@pytest.mark.parametrize(
    ("role", "state", "status", "reason", "ending", "cause"),
    [
        ("page", "failed", -1, "no answer from DNS", "completed", "failed"),
        ("page", "failed", -6, "no such name", "completed", None),
        ("seed", "failed", -6, "no such name", "completed", "failed"),
        ("page", "pending", None, "", "cancelled", "cancelled"),
        ("guess", "pending", None, "", "time-limit", "job-limit"),
        ("page", "pending", None, "challenged", "completed", "blocked-by-site"),
        ("page", "trapped", None, "learned-trap: a.test/{n}", "completed", "trap"),
        ("guess", "refused", -9998, "robots.txt: Disallow: /", "completed", None),
        ("page", "refused", None, "out-of-scope", "completed", None),
        ("embed", "refused", None, "skipped-type", "completed", "excluded"),
        ("embed", "refused", None, "session-id", "completed", None),
    ],
)
def test_the_cause_of_a_url_without_a_capture(role, state, status, reason, ending, cause):
    assert lacks.of_uncaptured(role, state, status, reason, ending) == cause


@pytest.mark.parametrize(
    ("trouble", "options", "expected"),
    [
        ({"/a": b""}, "", {"failed": 1}),
        ({"/a": Reply(status=500)}, "", {"server-error": 1}),
        ({"/a": CHALLENGE}, "", {"blocked-by-site": 1}),
        ({}, "max_hops = 1", {"hop-limit": 1}),
        ({}, "objects_per_domain = 1", {"quota": 3}),
        ({}, "set.quota.host.objects = 1", {"quota": 3}),
        ({}, "max_objects = 1", {"job-limit": 3}),
        (robots("/a"), "", {"robots.txt": 1}),
        ({"/a": "<a rel=nofollow href=a/deep>more</a>"}, "", {"nofollow": 1}),
        ({}, "set.extract.max_links = 2", {"links-cut": 1}),
        ({"/b": Reply("x" * 5000, kind="text/plain")}, 'set.http.max_size = "4kB"', {"truncated": 1}),
    ],
)
def test_a_harvest_counts_each_cause_and_its_remedy_mends_it(place, serve, trouble, options, expected):
    web = serve(PAGES | trouble)
    job = harvested(place, web, options)
    assert lacking(place, job) == expected
    assert [miss["counted_as"] for miss in listed(place, job)] == [*expected] * sum(expected.values())

    [cause] = expected
    if cause in ("failed", "server-error", "blocked-by-site"):
        web.site = PAGES
    mend(place, job, cause)
    assert lacking(place, job) == {}
    assert {f"http://a.test{path}" for path in PAGES} <= set(web.pages)
    assert views.run(place.database, runs.get(place.database, job.run_id))["missing"] == {}


def test_other_sites_and_broken_links_are_no_lacks(place, serve):
    far = "http://other.test" + "/x/y/z" * 3 + "".join(f"/{n}" for n in range(20))
    site = robots("/private") | {
        "/": links("gone", "a", "out", far, text="<img src=gone.png><script>load('/private/a.json')</script>"),
        "/a": links("http://other.test/past-the-limit"),
        "/out": redirect("http://other.test/private"),
    }
    job = harvested(place, serve(site), "max_hops = 1")
    assert lacking(place, job) == {}
    assert [(miss["url"], miss["counted_as"]) for miss in listed(place, job)] == [("http://a.test/gone.png", None)]


def test_the_commands_of_a_crawl_s_summary_mend_it_as_they_are_printed(crawl, serve):
    web = serve(PAGES | {"/b": Reply(status=500), "/c": Reply(status=404)})
    summary = crawl("http://a.test/", via=web, settings={"scope.max_hops": 1})
    assert summary.missing == {"server-error": 1, "hop-limit": 1}
    assert summary.reason == "completed"
    assert summary.captured == 4
    assert summary.errors == 2
    first, *lines = describe.closing(summary.as_dict(), Where(crawl.folder))
    assert "with 2 URLs missing" in first
    assert "2 URLs captured" in first
    assert "2 error answers" in first
    assert "completed, but lacks 2 URLs" in command("job", "list", "--workspace", crawl.folder).stdout
    assert "othing is missing" not in command("qa", "misses", "--workspace", crawl.folder).stdout

    web.site = PAGES
    for line in lines[lines.index("Missing:") + 1 :]:
        done = command(*shlex.split(line.partition(": harvester ")[2]))
        assert done.returncode == 0, done.stderr
    assert json.loads(command("job", "show", 1, "--json", "--workspace", crawl.folder).stdout)["missing"] == {}
    assert command("qa", "misses", "--workspace", crawl.folder).stdout == "Nothing is missing\n"


def test_a_crawl_with_a_written_password_is_patched_by_naming_its_template_again(crawl, serve, tmp_path):
    def site(hit):
        if hit.path != "/robots.txt" and hit.headers.get("authorization") != "Basic dTpnb29k":
            return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="r"'})
        return PAGES.get(hit.path)

    template = tmp_path / "template.toml"
    login = '[[logins]]\nhost = "{}"\nrealm = "r"\nuser = "u"\npassword = "{}"\n'
    template.write_text(login.format("a.test", "wrong"))
    summary = crawl("http://a.test/", via=serve(site), template=template)
    assert summary.remedies == {"login-failed": ["harvester qa patch 1 --cause login-failed --template FILE"]}

    patch = ("qa", "patch", 1, "--cause", "login-failed", "--workspace", crawl.folder)
    assert "--template FILE" in command(*patch).stderr
    template.write_text(login.format("other.test", "good"))
    assert "are not those of job 1" in command(*patch, "--template", template).stderr
    template.write_text(login.format("a.test", "good"))
    assert command(*patch, "--template", template).stdout.endswith("Nothing is missing\n")


def test_a_blocked_site_is_lacking_until_it_is_released_and_patched(place, serve):
    def site(hit):
        if hit.path == "/" and not web.site_was_blocked:
            web.site_was_blocked = True
            with contextlib.closing(Database(place.workspace.folder / "harvester.db")) as database:
                restraints.impose(database, "a.test", None, "a complaint", None, "us")
            time.sleep(0.6)  # so that the shift has heard of it
        return PAGES.get(hit.path)

    web = serve(site)
    web.site_was_blocked = False
    job = harvested(place, web)
    report = JobReport(place.database, job.id, None)
    assert set(report.missing) == {"blocked"}
    assert report.remedies["blocked"][0] == "harvester domain release a.test"
    assert list(report.lines("domains"))[1].split()[-1] == "blocked"
    restraints.release(place.database, "a.test", "", "us")
    mend(place, job, "blocked")
    assert lacking(place, job) == {}


def test_a_cancelled_job_lacks_what_was_queued(place, serve):
    place.apply('name = "news"\nseeds = ["http://a.test/", "http://b.test/"]\n', serve(PAGES))
    [job] = runs.jobs_of(place.database, firing.start(place.database, store.named(place.database, "news")))
    assert lacking(place, job) == {"unfinished": 2}
    lifecycle.cancel(place.database, job.id)
    place.workspace.close_jobs()
    job = jobs.get(place.database, job.id)
    assert live.statuses(place.database, [job])[0]["missing"] == {"cancelled": 2}
    mend(place, job, "cancelled")
    assert lacking(place, job) == {}


def test_a_patch_without_a_browser_does_not_mend_an_empty_page(place, serve):
    job = harvested(place, serve({"/": SHELL}), "browser = false")
    patch_id, _ = patches.start(place.database, job.id, Wanted(urls=["http://a.test/"]), "us")
    place.serve(lambda: closing.is_done(place.database, patch_id), fires=False)
    reviewed = review.of_job(place.database, job.id)
    assert reviewed["missing"] == {"needs-browser": 1}
    assert reviewed["totals"]["failed_seeds"] == 0
    assert reviewed["remedies"] == {"needs-browser": ["harvester qa patch 1 --cause needs-browser --browser"]}


def test_a_page_that_another_seed_led_to_can_be_patched(place, serve):
    site = {"http://a.test/": links("http://b.test/page"), "http://b.test/": prose("b"), "/page": Reply(status=500)}
    job = harvested(place, serve(site), seeds='"http://a.test/", "http://b.test/"')
    site["/page"] = prose("page")
    mend(place, job, "server-error")
    assert lacking(place, job) == {}


def test_refusals_that_there_was_no_room_to_list_are_counted(place, serve):
    job = harvested(place, serve(PAGES), "max_hops = 0\nset.frontier.max_refused = 1")
    assert lacking(place, job) == {"hop-limit": 3}
    assert len(listed(place, job)) == 1


@pytest.mark.parametrize("was_counted", [True, False])
def test_the_account_and_its_urls_outlast_pruning(place, serve, tmp_path, was_counted):
    job = harvested(place, serve(PAGES | {"/b": Reply(status=500)}), "max_hops = 1")
    before = listed(place, job)
    if not was_counted:  # as the last release left it
        place.database.write_one(tables.jobs.update().values(missing=None))
    pruning.prune(place.database, place.workspace.storage, tmp_path, job.id, True)
    assert lacking(place, job) == {"server-error": 1, "hop-limit": 1}
    assert listed(place, job) == before


def test_a_job_that_was_pruned_without_an_account_claims_nothing(place, serve, tmp_path):
    job = harvested(place, serve(PAGES))
    pruning.prune(place.database, place.workspace.storage, tmp_path, job.id, True)
    place.database.write_one(tables.jobs.update().values(missing=None))
    [status] = live.statuses(place.database, [jobs.get(place.database, job.id)])
    assert lacking(place, job) is None
    assert describe.why(status) == "completed, but what it lacks is not counted"
    with pytest.raises(InputError, match="was not counted"):
        listed(place, job)


def test_the_latest_closed_patch_has_the_account(database):
    ids = [lifecycle.create(database, load.load(), [Seed("http://a.test/", False)]) for _ in range(3)]
    accounts = [({"failed": 2}, None, True), ({"failed": 1}, ids[0], True), ({}, ids[0], False)]
    for job_id, (account, patch_of, closed) in zip(ids, accounts, strict=True):
        row = tables.jobs.update().where(tables.jobs.c.id == job_id)
        database.write_one(row.values(missing=account, patch_of=patch_of, closed=closed, ended_at=job_id))
    found = missing.of_jobs(database, [jobs.get(database, job_id) for job_id in ids])
    assert found == {ids[0]: {"failed": 1}, ids[1]: {"failed": 1}}


def test_a_harvest_whose_run_has_paused_itself_is_flagged(place, serve):
    place.apply('name = "news"\nseeds = ["http://a.test/"]\n', serve(PAGES))
    harvest = store.named(place.database, "news")
    [job] = runs.jobs_of(place.database, firing.start(place.database, harvest))
    jobs.pause(place.database, job.id, lifecycle.BY_OPERATOR)
    assert views.harvest(place.database, harvest)["problem"] is None
    lifecycle.run_again(place.database, job, {})
    jobs.pause(place.database, job.id, "the disk is full")
    assert "flagged: job 1 has paused itself (the disk is full)" in place.cli("harvest", "list").stdout


@pytest.mark.parametrize(("origin", "said"), [("http://a.test", "http://a.test is away"), ("", "our own proxy")])
def test_an_outage_is_shown_while_it_is_waited_out(database, capsys, monkeypatch, origin, said):
    job = jobs.get(database, lifecycle.create(database, load.load(), [Seed("http://a.test/", False)]))
    wait = {"origin": origin, "cause": "status 503", "since": job.now, "until": 4102444800, "probe_at": job.now}
    database.write_one(sa.insert(tables.outages).values(job_id=job.id, **wait))
    [status] = live.statuses(database, [job._replace(leases=1)])
    assert status["waiting_for"].startswith(said)
    assert status["waiting_for"].endswith("(status 503); waiting for it until 2100-01-01T00:00:00Z")
    assert [wait["site"] for wait in status["outages"]] == [origin or None]
    assert [concern.job for concern in Attention(database, None).concerns() if concern.kind == "outage"] == [job.id]

    # A console takes over the package's logger, which the other tests read.
    monkeypatch.setattr(logging.getLogger("harvester"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("harvester"), "propagate", True)
    watcher = Watcher(Caller(database), Console())
    watcher.show(job)
    watcher.show(job)
    assert capsys.readouterr().err == f"warning: {status['waiting_for']}\n"
    assert live.statuses(database, [jobs.pause(database, job.id, "by hand")])[0]["outages"] == []


def test_superseded_answers_are_explained_and_listed_in_the_metadata(place, serve, tmp_path):
    job = harvested(place, serve(PAGES))
    [file] = files.stored(place.database, job.id)
    answer = {"url": "http://a.test/b", "status": 503, "fetched_at": 0, "record_id": "<urn:uuid:1>", "cause": "outage"}
    place.database.write_one(
        tables.superseded.insert().values(job_id=job.id, file_id=file.id, record_offset=7, **answer)
    )
    [found] = explain.explain(place.database, None, "http://a.test/b", None, 1)
    assert [(earlier["status"], earlier["file"]) for earlier in found.superseded] == [(503, file.name)]

    report, template = JobReport(place.database, job.id, None), load.load()
    with contextlib.closing(Writer(tmp_path, "metadata.warc")) as writer:
        for record in metadata.records_of(place.database, report, template, "metadata.warc", tmp_path):
            writer.append(record)
        writer.sync()
    [written] = tmp_path.glob("metadata.warc*")
    assert b"1970-01-01T00:00:00.000Z 503 http://a.test/b <urn:uuid:1> outage\n" in written.read_bytes()
