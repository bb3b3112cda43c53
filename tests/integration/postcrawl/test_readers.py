"""What a reader sees in ReplayWeb.page and in pywb, under Chromium."""

import contextlib
import gzip
import time
import zipfile
import zlib
from types import SimpleNamespace

import brotli
import pytest

from harvester.postcrawl.export import packages, wacz_index
from harvester.postcrawl.records import index_files
from harvester.postcrawl.replay import pywb as running_pywb
from harvester_db.planning import runs
from tests.support import readers
from tests.support.harvesting import Archive
from tests.support.readers import ReplayWebPage, picture, widths
from tests.support.samples.flawed_archives import patch, revisits_as_first_released, supersede, zstd_compress
from tests.support.servers.ports import free_port
from tests.support.web import Reply, Web, redirect

pytestmark = pytest.mark.tools

SEED = "http://a.test/"
CODINGS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd_compress, "deflate": zlib.compress}
GREEN = "rgb(0, 128, 0)"
# pywb and ReplayWeb.page give these different keys.
ODD = {"/img//z.png": 41, "/%7Eann.png": 42, "/photo/": 43, f"/v.png?sid={'a' * 32}": 44}
FIRST = {"/tagged.png": 30, "/plain.png": 31, "/banner.png": 32, "/refused.png": 33, "/signed.png": 34, **ODD}
FIRST |= {"/moved.png": 35}
LATER = FIRST | {"/banner.png": 50, "/old-banner.png": 32}


def coded(coding, text, kind="text/html", **headers):
    return Reply(CODINGS[coding](text.encode()), kind=kind, headers={"Content-Encoding": coding, **headers})


def conditional(reply):
    return lambda hit: Reply(status=304, headers={"ETag": "1"}) if "if-none-match" in hit.headers else reply


def site_with(pictures):
    front = "<title>Front page</title><link rel=stylesheet href=style.css><h1>News</h1><a href=down>down</a> "
    front += "<a href=%7Eann>Ann</a> "
    front += "".join(f'<img src="{path}" alt="{path}"> ' for path in pictures)
    front += "".join(f"<a href={coding}>{coding}</a> " for coding in CODINGS)
    site = {path: picture(width) for path, width in pictures.items()}
    site |= {f"/{coding}": coded(coding, f"<title>In {coding}</title><p>Sent as {coding}") for coding in CODINGS}
    return site | {
        "/": front,
        "/%7Eann": "<title>Home page</title><p>By Ann",
        "/down": "<title>Maintenance</title>Back soon",
        "/tagged.png": conditional(picture(30, ETag="1")),
        "/style.css": conditional(coded("zstd", "h1 {color: green}", "text/css", ETag="1")),
        "/signed.png": redirect("/cdn.png?2"),
        "/cdn.png?2": picture(34),
        "/moved.png": b"\xef\xbb\xbf " + redirect("/new.png").wire(),
        "/new.png": b" " + picture(35).wire(),
    }


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """A first run that is patched, and two runs of revisits, one of them as the first release wrote it."""
    place, refusal = Archive(tmp_path_factory.mktemp("story")), Reply("no", status=403)
    failing = {"/refused.png": refusal, "/signed.png": redirect("/cdn.png?1"), "/cdn.png?1": refusal}

    def run():
        time.sleep(1)  # An index counts in seconds.
        return runs.jobs_of(place.database, place.run("news").id)[0].id

    with contextlib.closing(Web(site_with(FIRST) | failing)) as web, contextlib.closing(place.database):
        with place.workspace.claim():
            options = 'set.dedup.conditional_embeds = true\nset.dedup.match = "digest"\n'
            place.apply(f'name = "news"\nseeds = ["{SEED}"]\n', web, options)
            patched = run()
            web.site = site_with(FIRST)
            time.sleep(1)
            patch(place, patched)
            with revisits_as_first_released():
                released = run()
            web.site = site_with(LATER)
            latest = run()
        supersede(place.database, latest, f"{SEED}down")
        yield SimpleNamespace(place=place, jobs={"patched": patched, "released": released, "latest": latest})


@pytest.fixture(scope="module")
def chromium():
    with readers.chromium() as launched:
        yield launched


def colour_of_heading(frame):
    return frame.evaluate("getComputedStyle(document.querySelector('h1')).color")


@pytest.mark.parametrize(("name", "pictures"), [("patched", FIRST), ("released", FIRST), ("latest", LATER)])
def test_replaywebpage_shows_the_pictures_styles_and_pages_of_a_package(story, chromium, tmp_path, name, pictures):
    story.place.cli("export", "wacz", story.jobs[name], "--to", tmp_path / "job.wacz")
    with contextlib.closing(ReplayWebPage(chromium, tmp_path / "job.wacz")) as reader:
        front = reader.open_seed("Front page")
        assert widths(front) == pictures
        assert colour_of_heading(front) == GREEN
        for coding in CODINGS:
            assert reader.open(f"In {coding}").inner_text("p") == f"Sent as {coding}"


def test_replaywebpage_reads_zip64_and_an_index_of_many_blocks(story, chromium, tmp_path, monkeypatch):
    """The largest file is just under zipfile's limit, where only its local header is ZIP64. Later ones lie beyond."""
    place, job_id = story.place, story.jobs["patched"]
    [largest] = place.workspace.warcs.glob(f"*-{job_id}-00001.warc.gz")
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", largest.stat().st_size + 1)
    monkeypatch.setattr(wacz_index, "LINES_PER_BLOCK", 1)
    packages.wacz(place.database, place.workspace.storage, job_id, tmp_path / "job.wacz", True)
    with contextlib.closing(ReplayWebPage(chromium, tmp_path / "job.wacz")) as reader:
        # This comes first, before other look-ups have happened to load its block.
        assert reader.open("Home page").inner_text("p") == "By Ann"
        assert widths(reader.open("Front page")) == FIRST


@pytest.mark.parametrize(("name", "pictures"), [("patched", FIRST), ("released", FIRST), (None, LATER)])
def test_replay_shows_the_pictures_styles_and_pages_of_a_job_or_a_workspace(story, chromium, name, pictures):
    selection = ("--job", story.jobs[name]) if name else ()
    with readers.pywb("--workspace", story.place.workspace.folder, *selection) as url, chromium.new_page() as page:
        page.goto(url)
        front = page.frame("replay_iframe") or page.query_selector("iframe").content_frame()
        front.wait_for_selector("h1")
        assert widths(front) == pictures
        assert colour_of_heading(front) == GREEN
        for coding in CODINGS:
            answer = page.request.get(url.replace(f"/{SEED}", f"mp_/{SEED}{coding}"))
            assert f"Sent as {coding}" in answer.text()


def test_replay_does_not_offer_what_was_superseded(story, chromium):
    arguments = ("--workspace", story.place.workspace.folder, "--job", story.jobs["latest"])
    with readers.pywb(*arguments) as url, chromium.new_page() as page:
        assert page.request.get(url.replace(f"/{SEED}", f"id_/{SEED}down")).status == 404


def test_an_institutions_own_pywb_finds_every_picture_by_the_indexes_beside_the_files(story, chromium, tmp_path):
    place, port = story.place, free_port()
    index_files.rebuild(place.database, place.workspace.storage, None)
    times = {}
    for name in story.jobs:
        [index] = place.workspace.warcs.glob(f"*-{story.jobs[name]}-00001.cdxj")
        times[name] = index.read_text().split()[1]
    collections = {"archive": dict.fromkeys(("index_paths", "archive_paths"), f"{place.workspace.warcs}/")}
    with running_pywb.running(readers.PYWB, tmp_path, collections, port), chromium.new_page() as page:
        for name, pictures in (("patched", FIRST), ("released", FIRST), ("latest", LATER)):
            for path in pictures.keys() - {"/moved.png"}:  # Its records are played only by way of stand-ins.
                answer = page.request.get(f"http://127.0.0.1:{port}/archive/{times[name]}im_/http://a.test{path}")
                assert answer.body() == picture(pictures[path]).body, (name, path)
