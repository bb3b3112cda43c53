"""Real streams, made by ffmpeg, are crawled and then played to their end from replay, by hls.js in Chromium."""

import contextlib
import re

import pytest

from tests.support import readers
from tests.support.crawling import Crawler, typed
from tests.support.readers import ReplayWebPage
from tests.support.sites import streams
from tests.support.web import Web

pytestmark = pytest.mark.tools

CDN = "http://cdn.test"
PLAYER = """<title>{name}</title><video muted></video><script src="/hls.js"></script><script>
const video = document.querySelector("video"), hls = new Hls();
video.defaultPlaybackRate = 4;
hls.loadSource("{source}"); hls.attachMedia(video); video.play()</script>"""
# Each film is crawled with another setting, and must play at this height.
FILMS = {
    "encrypted": (180, 180),
    "ranges": (90, 90),
    "mislabelled": (180, 180),
    "best": ("best", 270),
    "all": ("all", 270),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    (folder / "film.key").write_bytes(bytes(range(16)))
    (folder / "keys").write_text(f"../film.key\n{folder}/film.key\n{'0' * 32}\n")
    streams.encode_hls(folder / "encrypted", "-hls_key_info_file", str(folder / "keys"))
    streams.encode_hls(folder / "ranges", "-hls_segment_type", "fmp4", "-hls_flags", "single_file")
    streams.encode_hls(folder / "best", "-hls_segment_type", "fmp4")
    streams.encode_dash(folder / "timeline")
    streams.encode_dash(folder / "numbered", "-use_timeline", "0")
    streams.encode_dash(folder / "listed", "-use_template", "0")
    streams.encode_dash(folder / "single", "-single_file", "1")
    site = streams.served(folder, CDN)
    site |= streams.served(folder / "best", f"{CDN}/all") | streams.served(folder / "best", f"{CDN}/mislabelled")
    site[f"{CDN}/mislabelled/main.m3u8"].kind = "audio/mpegurl"
    site |= {f"/{name}": PLAYER.format(name=name, source=f"{CDN}/{name}/main.m3u8") for name in FILMS}
    return site | {"/hls.js": streams.served(readers.TOOLS / "hls.js/dist", "")["/hls.min.js"]}


@pytest.fixture(scope="module")
def crawled(site, tmp_path_factory):
    crawl = Crawler(tmp_path_factory.mktemp("streams") / "workspace")
    sites = [{"prefixes": [f"{CDN}/{name}/"], "set": {"extract": {"rendition": FILMS[name][0]}}} for name in FILMS]
    settings = {"sites": sites, "politeness.stream_speed": "unlimited", "extract.script_files": False}
    with contextlib.closing(Web(site)) as web:
        crawl(*(f"http://a.test/{name}" for name in FILMS), via=web, settings=settings)
    return crawl


@pytest.fixture(scope="module")
def chromium():
    with readers.chromium() as launched:
        yield launched


def played(frame):
    """The height of the picture, once the film has played to its end with its sound."""
    frame.wait_for_function("document.querySelector('video')?.ended")
    state = "video => [video.currentTime, video.videoHeight, video.webkitAudioDecodedByteCount]"
    seconds, height, sound = frame.eval_on_selector("video", state)
    assert seconds > streams.SECONDS - 0.2
    assert sound
    return height


def test_only_the_wanted_renditions_are_archived(crawled):
    found = {name: set() for name in FILMS}
    for url in crawled.captured:
        if track := re.fullmatch(rf"{CDN}/(\w+)/(\d+|sound)\.m3u8", url):
            found[track[1]].add(track[2])
    expected = {name: {str(height), "sound"} for name, (_, height) in FILMS.items()}
    assert found == expected | {"all": {"90", "180", "270", "sound"}}


def test_each_film_plays_in_pywb(crawled, chromium):
    with readers.pywb("--workspace", crawled.folder) as url, chromium.new_page() as page:
        for name, (_, height) in FILMS.items():
            page.goto(f"{url.partition('/archive/')[0]}/archive/http://a.test/{name}")
            assert played(page.wait_for_selector("iframe").content_frame()) == height, name


def test_each_film_plays_in_replaywebpage(crawled, chromium, tmp_path):
    typed("export", "wacz", 1, "--workspace", crawled.folder, "--to", tmp_path / "job.wacz")
    with contextlib.closing(ReplayWebPage(chromium, tmp_path / "job.wacz")) as reader:
        for name, (_, height) in FILMS.items():
            assert played(reader.open(name)) == height, name


@pytest.mark.parametrize("name", ["timeline", "numbered", "listed", "single"])
def test_every_file_of_one_dash_rendition_and_its_sound_is_archived(site, serve, crawl, name):
    settings = {"extract.rendition": 180, "politeness.stream_speed": "unlimited"}
    crawl(f"{CDN}/{name}/main.mpd", via=(web := serve(site)), settings=settings)
    files = {url for url in site if re.match(rf"{CDN}/{name}/.*(stream[13]|\.mpd)", url)}
    # The sound runs a moment past the stated duration, in a last segment that only a list or a timeline names.
    files -= {f"{CDN}/numbered/chunk-stream3-00005.m4s"}
    assert sorted(web.pages) == sorted(files)


def test_a_rendered_page_s_player_leads_to_the_same_one_rendition(site, serve, crawl):
    page = PLAYER.replace('"{source}"', "atob('aHR0cDovL2Nkbi50ZXN0L2Jlc3QvbWFpbi5tM3U4')")
    settings = {"browser.enabled": True, "browser.phone_width": 0, "extract.rendition": 180, "extract.scripts": False}
    crawl("http://a.test/", via=(web := serve(site | {"/": page})), settings=settings)
    files = {url for url in site if re.match(rf"{CDN}/best/(main|180|sound|init_[13])", url)}
    assert sorted(url for url in web.pages if url.startswith(CDN)) == sorted(files)
