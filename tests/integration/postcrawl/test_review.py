import json
import os
import re
import time
import zipfile

import pytest

from harvester.errors import InputError
from harvester.planning.harvests import firing, store
from harvester.planning.jobs import lifecycle, restraints
from harvester.postcrawl.export import packages
from harvester.postcrawl.export.mirror import export as mirror
from harvester.postcrawl.qa import patches, review
from harvester.postcrawl.qa.patches import Wanted
from harvester.postcrawl.replay import start
from harvester.postcrawl.verify import verification
from harvester.reports.attention import Attention
from harvester.reports.job import pruning
from harvester.reports.job.report import JobReport
from harvester.template import load
from harvester_db.planning import jobs, runs
from harvester_db.postcrawl import closing
from harvester_db.reporting import outcomes
from tests.support import archive
from tests.support.crawling import command
from tests.support.web import Reply, links, prose, redirect

CHALLENGE = "<title>Just a moment...</title>Checking your browser"
HARVEST = (
    'name = "news"\nseeds = ["http://fine.test/", "http://holes.test/", "http://walled.test/", "http://shrunk.test/"]\n'
)


class Sites:
    def __init__(self):
        self.is_ill, self.pages = False, 10

    def __call__(self, hit):
        if hit.path == "/robots.txt":
            return Reply("User-agent: *\nDisallow: /private", kind="text/plain")
        if hit.url == "http://holes.test/":
            return links(
                "dead", "a", text="<link rel=stylesheet href=flaky.css><img src=private.png><img src=gone.png>"
            )
        if hit.path == "/flaky.css":
            return b"" if self.is_ill else Reply("a{background:url(late.png)}", kind="text/css")
        if hit.host == "walled.test" and self.is_ill:
            return CHALLENGE
        if hit.path == "/":
            return links(*map(str, range(self.pages if hit.host == "shrunk.test" else 2)))
        return None if hit.path in ("/gone.png", "/dead") else prose(hit.url)


@pytest.fixture
def second(place, serve):
    """The job of a second run, which went badly. Without patience, its challenge page is archived as it came."""
    web = serve(sites := Sites())
    place.apply(HARVEST, web, patience=0)
    place.run("news")
    sites.is_ill, sites.pages = True, 2
    [job] = runs.jobs_of(place.database, place.run("news").id)
    sites.is_ill = False
    web.hits.clear()
    return job, web


def patched(place, job, **wanted):
    patch_id, _ = patches.start(place.database, job.id, Wanted(**wanted), "curator")
    place.serve(lambda: closing.is_done(place.database, patch_id), fires=False)
    return review.of_job(place.database, job.id)


def missing(place, job):
    return {miss["url"].partition(".test")[2]: miss["kind"] for miss in review.listed(place.database, None, job.id)}


def test_seeds_come_worst_first_beside_the_run_before_even_if_that_is_pruned(place, second, tmp_path):
    job, _ = second
    pruning.prune(place.database, place.workspace.storage, tmp_path, 1, True)
    walled, holes, shrunk, fine = review.of_job(place.database, job.id)["seeds"]
    assert walled["seed"] == "http://walled.test/"
    assert walled["captured"] == 0
    assert walled["challenges"] == 1
    assert "challenge" in walled["failure"]
    assert shrunk["captured"] == 3
    assert shrunk["previous"]["captured"] == 11
    assert shrunk["remarks"] == ["73% smaller than last time"]
    assert [holes[f"{kind}_embeds"] for kind in ("failed", "excluded", "broken")] == [1, 1, 1]
    assert fine["seed"] == "http://fine.test/"
    assert fine["remarks"] == []
    assert missing(place, job) == {
        "/": "failed",
        "/flaky.css": "failed",
        "/private.png": "excluded",
        "/gone.png": "broken",
    }
    assert JobReport(place.database, job.id, None).figures["challenges"] == 1


def test_a_seed_whose_challenge_outlasts_patience_is_flagged_and_patched(place, serve):
    place.apply(HARVEST, serve(sites := Sites()))
    place.run("news")
    sites.is_ill = True
    [job] = runs.jobs_of(place.database, place.run("news").id)
    worst = review.of_job(place.database, job.id)["seeds"][0]
    assert worst["seed"] == "http://walled.test/"
    assert "challenge" in worst["failure"]
    assert "blocked" in [concern.kind for concern in Attention(place.database, None).concerns()]
    sites.is_ill = False
    assert "blocked-by-site" not in patched(place, job)["missing"]


def test_a_patch_fetches_only_the_misses_and_what_they_lead_to(place, second, tmp_path):
    job, web = second
    sealed = {path: path.read_bytes() for path in place.workspace.warcs.glob("*.warc.gz")}
    [first] = patched(place, job)["patches"]
    assert sorted(web.pages) == [
        *("http://holes.test/flaky.css", "http://holes.test/late.png"),
        *("http://walled.test/", "http://walled.test/0", "http://walled.test/1"),
    ]
    changes = {
        key: (count, first["after"][key]) for key, count in first["before"].items() if count != first["after"][key]
    }
    del changes["bytes"]
    assert changes == {"captured": (8, 13), "failed_seeds": (1, 0), "challenges": (1, 0), "failed_embeds": (1, 0)}

    found = patched(place, job, settings={"robots.policy": "ignore"}, note="by legal deposit")
    assert web.pages[5:] == ["http://holes.test/private.png"]
    assert missing(place, job) == {"/gone.png": "broken"}
    assert found["patches"][1]["before"] == first["after"]
    assert [member.run_id for member in runs.jobs_of(place.database, job.run_id)] == [job.run_id] * 3
    assert jobs.template(place.database, job.id)["robots"]["policy"] == "obey"
    assert outcomes.latest(place.database, ["holes.test"])["holes.test"].job_id == job.id
    assert all(path.read_bytes() == content for path, content in sealed.items())
    place.audit()
    with pytest.raises(InputError, match="nothing to patch"):
        patched(place, job)

    packages.wacz(place.database, place.workspace.storage, job.id, tmp_path / "whole.wacz", True)
    assert sum(name.startswith("archive/harvest") for name in zipfile.ZipFile(tmp_path / "whole.wacz").namelist()) == 3


def test_verdicts_are_kept_by_seed_and_a_patch_holds_up_no_schedule(place, second):
    (job, _), database = second, place.database

    def decide(decision, *seeds, note=""):
        return review.decide(database, None, job.id, decision, seeds, note, "curator"), review.of_job(database, job.id)

    with pytest.raises(InputError, match="not a seed"):
        decide("reject", "other.test")
    assert decide("reject", "walled.test", note="ask\nthe owner")[1]["state"] == "open"
    patch_id, count = patches.start(database, job.id, Wanted(), "curator")
    assert count == 2
    with pytest.raises(InputError, match="has not finished"):
        decide("accept")
    with pytest.raises(InputError, match="has not finished"):
        patches.start(database, job.id, Wanted(), "curator")
    assert firing.start(database, store.named(database, "news"))
    place.serve(lambda: closing.is_done(database, patch_id), fires=False)
    count, found = decide("accept")
    assert count == 3
    assert found["state"] == "accepted"
    assert found["seeds"][0]["verdict"] | {"at": 0} == {
        "verdict": "reject",
        "note": "ask the owner",
        "by": "curator",
        "at": 0,
    }


def test_a_crawl_is_reviewed_and_patched_from_the_command_line(crawl, serve):
    sites = Sites()
    sites.is_ill, web = True, serve(sites)
    assert crawl("walled.test", "holes.test", via=web).challenges == 1
    sites.is_ill = False

    def qa(*arguments):
        done = command("qa", *arguments, "--workspace", crawl.folder, env=os.environ | {"LOGNAME": "curator"})
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert qa("show").splitlines()[2].startswith("http://walled.test/")
    assert "robots.txt forbids" in qa("misses", 1, "holes.test", "--kind", "excluded")
    assert ["Failed", "seeds", "1", "0"] in [line.split() for line in qa("patch", 1, "walled.test").splitlines()]
    assert json.loads(qa("patch", 1, "--url", "http://holes.test/a", "--json"))["job"] == 3
    assert web.pages[-1] == "http://holes.test/a"
    assert qa("accept", 1, "--note", "good") == "2 seeds accepted; job 1 is accepted\n"
    exported = command("export", "wacz", 3, "--to", crawl.folder / "all.wacz", "--workspace", crawl.folder, "--json")
    assert json.loads(exported.stdout)["job"] == 1
    assert json.loads(exported.stdout)["files"] == 3
    crawl.audit()


@pytest.fixture
def shut_out(place, serve):
    """A job that met a firewall's redirects, an expired signature and a pause; and its server, which is well again."""
    ill = [True]

    def site(hit):
        if hit.path in ("/robots.txt", "/captcha"):
            return CHALLENGE if hit.path == "/captcha" else None
        if hit.host == "paused.test" and ill and sum("paused" in url for url in web.pages) > 1:
            return CHALLENGE
        if hit.host == "gate.test" and ill:
            return redirect("/captcha")
        if hit.path.startswith("/pic"):
            return Reply(status=403 if hit.path[-1] == "1" else 200) if "?" in hit.path else redirect(f"?{len(ill)}")
        if hit.url == "http://signed.test/":
            return "<img src=pic><img src=http://cdn.test/logo>"
        return links(*map(str, range(8))) if hit.path == "/" else prose(hit.url)

    web = serve(site)
    place.apply('name = "news"\nseeds = ["http://gate.test/", "http://signed.test/", "http://paused.test/"]\n', web)
    [job] = runs.jobs_of(place.database, place.run("news").id)
    ill.clear()
    web.hits.clear()
    return job, web


def test_a_patch_gets_what_redirects_and_a_pause_kept_from_us_and_counts_it_once(place, shut_out, tmp_path):
    job, web = shut_out
    assert missing(place, job) == dict.fromkeys(["/captcha", "/pic?1", *(f"/{n}" for n in range(8))], "failed")
    restraints.impose(place.database, "paused.test", None, "a complaint", None, "curator")
    assert patched(place, job)["totals"]["failed_pages"] == 8
    assert not [url for url in web.pages if url.endswith(("captcha", "?1"))]
    restraints.release(place.database, "paused.test", "", "curator")
    found = patched(place, job)
    assert missing(place, job) == {}
    assert found["totals"]["failed_seeds"] == 0
    assert found["totals"]["captured"] == 9 + 4 + 9

    web.site = {"/": "<img src=http://cdn.test/logo>", "/logo": Reply(status=403)}
    again = patched(place, job, urls=["http://signed.test/"])["totals"]
    assert again | {"bytes": 0} == found["totals"] | {"bytes": 0}
    place.audit()

    assert verification.verify(place.database, place.workspace.storage, job.id, "2020-01-01").files == 2 * 4
    packages.wacz(place.database, place.workspace.storage, job.id, tmp_path / "whole.wacz", True)
    pages = zipfile.ZipFile(tmp_path / "whole.wacz").read("pages/pages.jsonl").splitlines()[1:]
    first = [json.loads(page)["url"] for page in pages[: len(found["seeds"])]]
    assert sorted(first) == sorted(seed["seed"] for seed in found["seeds"])


@pytest.mark.parametrize("failure", [b"", CHALLENGE])
def test_seeds_that_redirect_to_one_page_are_all_mended_with_it(place, serve, failure):
    site = {"http://new.test/": failure, "/": redirect("http://new.test/")}
    place.apply('name = "news"\nseeds = ["http://a.test/", "http://b.test/", "http://new.test/"]\n', serve(site))
    [job] = runs.jobs_of(place.database, place.run("news").id)
    assert review.of_job(place.database, job.id)["totals"]["failed_seeds"] == 3
    site["http://new.test/"] = prose("new")
    assert patched(place, job)["totals"]["failed_seeds"] == 0
    assert missing(place, job) == {}


@pytest.mark.parametrize("seed", ["a.test", "b.test"])
@pytest.mark.parametrize("failure", [b"", CHALLENGE])
def test_each_of_the_seeds_that_share_a_page_can_be_patched_alone(place, serve, seed, failure):
    site = {"http://new.test/": failure, "/": redirect("http://new.test/"), "/next": prose("next")}
    place.apply('name = "news"\nseeds = ["http://a.test/", "http://b.test/"]\n', web := serve(site))
    [job] = runs.jobs_of(place.database, place.run("news").id)
    [miss] = review.listed(place.database, None, job.id, [seed])
    assert miss["seed"] == f"http://{seed}/"
    assert miss["url"] == "http://new.test/"
    site["http://new.test/"] = links("next")
    assert patched(place, job, seeds=[seed])["totals"]["failed_seeds"] == 0
    assert web.pages[-1] == "http://new.test/next"


def test_a_picture_that_links_to_itself_is_missed_as_an_embed(place, serve):
    place.apply('name = "news"\nseeds = ["http://a.test/"]\n', serve({"/": "<a href=x.png><img src=x.png></a>"}))
    [job] = runs.jobs_of(place.database, place.run("news").id)
    assert missing(place, job) == {"/x.png": "broken"}


def test_a_patch_that_meets_a_challenge_spoils_neither_replay_nor_an_export(place, serve, tmp_path):
    site = {"/": links("a", text="the front page"), "/a": Reply(status=403)}
    place.apply('name = "news"\nseeds = ["http://a.test/"]\n', serve(site))
    [job] = runs.jobs_of(place.database, place.run("news").id)
    time.sleep(1)  # an index counts in seconds
    site |= {"/": CHALLENGE, "/a": "mended"}
    [patch] = patched(place, job, urls=["http://a.test/", "http://a.test/a"])["patches"]
    answers = [record for record in archive.read(place.workspace.folder) if record.type == "response"]
    [good, _] = sorted(record.fields["WARC-Date"] for record in answers if record.url == "http://a.test/")
    assert start.of_job(place.database, patch["job"]) == f"{re.sub('[^0-9]', '', good[:19])}/http://a.test/"
    packages.wacz(place.database, place.workspace.storage, job.id, tmp_path / "whole.wacz", True)
    page = zipfile.ZipFile(tmp_path / "whole.wacz").read("pages/pages.jsonl").splitlines()[1]
    assert json.loads(page)["ts"] == f"{good[:19]}Z"
    mirror.export(place.database, place.workspace.storage, job.id, tmp_path / "mirror", load.load().mirror)
    pages = {path.stem: path.read_text() for path in (tmp_path / "mirror" / "a.test").iterdir()}
    assert "the front page" in pages["index"]
    assert pages["a"] == "mended"


def test_a_verdict_lapses_when_what_it_judged_runs_again(place, second):
    (job, _), database = second, place.database
    [patch] = patched(place, job, seeds=["walled.test"])["patches"]

    def left_open_by(job_id):
        review.decide(database, None, job.id, "accept", [], "", "curator")
        lifecycle.run_again(database, jobs.get(database, job_id), {})
        place.serve(lambda: closing.is_done(database, job_id), fires=False)
        return [seed["seed"] for seed in review.of_job(database, job.id)["seeds"] if not seed["verdict"]]

    assert left_open_by(patch["job"]) == ["http://walled.test/"]
    assert len(left_open_by(job.id)) == 4


@pytest.mark.parametrize("remedy", ["patch", "reject"])
def test_a_failed_seed_needs_attention_until_it_is_seen_to(place, second, remedy):
    (job, _), attention = second, Attention(place.database, None)
    assert [concern.job for concern in attention.concerns() if concern.kind == "seeds"] == [job.id]
    if remedy == "patch":
        patched(place, job)
    else:
        review.decide(place.database, None, job.id, "reject", ["walled.test"], "", "curator")
    assert not [concern for concern in attention.concerns() if concern.kind == "seeds"]


def test_what_a_pruned_job_captured_mends_nothing_in_a_later_one(place, serve, tmp_path):
    site = {"/": "<img src=x.png>", "/x.png": "a picture"}
    place.apply('name = "news"\nseeds = ["http://a.test/"]\n', serve(site))
    place.run("news")
    pruning.prune(place.database, place.workspace.storage, tmp_path, 1, True)
    site["/x.png"] = Reply(status=403)
    [job] = runs.jobs_of(place.database, place.run("news").id)
    patched(place, job)
    assert missing(place, job) == {"/x.png": "failed"}
    site["/x.png"] = "another"
    assert patched(place, job)["totals"]["captured"] == 2
