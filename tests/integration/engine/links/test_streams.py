"""How a crawl treats streamed video: its scope, its pace, its quota, and what is said of it afterwards."""

import itertools
import json

import pytest

from tests.support.crawling import typed
from tests.support.sites.streams import HLS, master, playlist
from tests.support.web import Reply, in_turn, links, redirect

SEED, CDN = "http://a.test/", "http://cdn.test"
AT_ONCE = {"politeness.stream_speed": "unlimited"}
VIDEO = '<video src="/main.m3u8"></video>'


def film(count=3, seconds=4, size=100, bandwidth=800, folder=f"{CDN}/0/0/0/0/0"):
    """Two renditions and a sound track, whose segments are on another domain."""
    sound = '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="sound.m3u8"\n'
    variants = [(f'BANDWIDTH={bandwidth},RESOLUTION=9x{height},AUDIO="a"', f"{height}.m3u8") for height in (720, 1080)]
    site = {SEED: VIDEO, f"{SEED}main.m3u8": Reply(master(*variants, head=sound), kind=HLS)}
    for track in ("720", "1080", "sound"):
        names = segments(count, track, folder=folder)
        site |= dict.fromkeys(names, Reply(b"G" * size, kind="video/mp2t"))
        site[f"{SEED}{track}.m3u8"] = Reply(playlist(names, seconds), kind=HLS)
    return site


def segments(count, *tracks, folder=f"{CDN}/0/0/0/0/0"):
    return [f"{folder}/{track}-{number}.ts" for track in tracks for number in range(count)]


def fetched(web):
    return [url for url in web.pages if url.endswith(".ts")]


def ask(crawl, *arguments):
    return json.loads(typed(*arguments, "--workspace", crawl.folder, "--json"))


def remarks(crawl):
    [seed] = ask(crawl, "qa", "show", 1)["seeds"]
    return seed["remarks"]


def why(crawl, url):
    return typed("explain", url, "--workspace", crawl.folder, "--job", 1)


@pytest.mark.parametrize(
    ("page", "seed", "path"),
    [
        (VIDEO, SEED, "E"),
        ('<video src="/moved"></video>', SEED, "E"),
        ('<a href="/main.m3u8">film</a>', SEED, "LE"),
        ('<script>load("/api/stream.json")</script>', SEED, "E"),
        ("", f"{SEED}main.m3u8", "E"),
    ],
)
def test_a_stream_is_one_embed_however_it_is_reached(serve, crawl, page, seed, path):
    site = film() | {SEED: page, "/moved": redirect("/main.m3u8")}
    web = serve(
        site
        | {"/api/stream.json": site[f"{SEED}main.m3u8"]}
        | {f"/api/{n}.m3u8": site[f"{SEED}{n}.m3u8"] for n in (720, "sound")}
    )
    crawl(seed, via=web, settings=AT_ONCE | {"scope.max_embed_hops": 1, "scope.max_hops": 1})
    assert fetched(web) == segments(3, "720", "sound")
    assert crawl.logged("sound-2.ts")[4] == path
    assert ask(crawl, "qa", "show", 1)["missing"] == {}


def test_a_long_stream_of_segments_that_are_all_alike_is_no_trap(serve, crawl):
    web = serve(film(600, folder=f"{SEED}v"))
    crawl(SEED, via=web, settings=AT_ONCE | {"politeness.connections_per_domain": 4, "quota.domain.objects": 1300})
    # The two playlists are fetched at once, so either track may be first.
    by_track = sorted(fetched(web), key=lambda url: "sound" in url)
    assert by_track == segments(600, "720", "sound", folder=f"{SEED}v")
    assert web.most_at_once(lambda hit: hit.url.endswith(".ts")) == 1
    assert remarks(crawl) == ["1,200 of 1,200 segments of streamed video and sound"]
    assert "another rendition of its stream is archived" in why(crawl, f"{SEED}1080.m3u8")


def test_segments_come_no_faster_than_four_times_as_they_play(serve, crawl):
    web = serve(film(2, seconds=1))
    crawl(SEED, via=web, settings={"politeness.connections_per_domain": 4})
    starts = [hit.began for hit in web.hits if hit.url.endswith(".ts")]
    assert starts[-1] - starts[0] >= 3 * 0.24


@pytest.mark.parametrize(
    ("robots", "settings", "slowed"),
    [
        ("User-agent: *\nCrawl-delay: 0.4", {}, False),
        ("", {"politeness.domains": {"cdn.test": {"delay": 0.4}}}, False),
        ("", {}, True),
    ],
)
def test_a_domain_s_own_delay_holds_for_segments(serve, crawl, robots, settings, slowed):
    web = serve(film(2, seconds=0.1) | {f"{CDN}/robots.txt": Reply(robots, kind="text/plain")})
    if slowed:
        crawl(f"{SEED}first", via=web)
        typed("domain", "slow", "cdn.test", "--delay", 0.4, "--reason", "asked", "--workspace", crawl.folder)
    crawl(SEED, via=web, settings=settings)
    assert len(fetched(web)) == 4
    assert min(web.gaps(lambda hit: hit.url.endswith(".ts"))) >= 0.39


def test_a_backoff_holds_for_segments(serve, crawl):
    site, [first] = film(2), segments(1, "720")
    web = serve(site | {first: in_turn(Reply(status=429, headers={"Retry-After": 1}), site[first])})
    crawl(f"{SEED}720.m3u8", via=web, settings=AT_ONCE)
    assert len(fetched(web)) == 3
    assert web.gaps(lambda hit: hit.url.endswith(".ts"))[0] >= 0.99


def test_the_page_after_a_stream_waits_the_whole_delay(serve, crawl):
    site = film(1, seconds=0.1, folder=f"{SEED}v")
    web = serve(site | {SEED: '<video src="/720.m3u8"></video><a href="/1">1</a><a href="/2">2</a><a href="/3">3</a>'})
    crawl(SEED, via=web, settings={"politeness.delay": 0.4, "http.patience": 0})
    assert any(hit.url.endswith(".ts") for hit in web.hits[:-1])
    assert min(web.gaps()) >= 0.39


@pytest.mark.parametrize(
    ("site", "quota"),
    [
        (film(10, bandwidth=80_000), {"bytes": "300kB"}),
        (film(10), {"objects": 15}),
        (film(10, folder=f"{SEED}v"), {"objects": 22}),
    ],
    ids=["bytes", "objects", "own domain"],
)
def test_a_stream_that_would_not_fit_is_not_begun_and_a_patch_fetches_it(serve, crawl, site, quota):
    web = serve(site | {SEED: links("/next", text=VIDEO), "/next": "Next"})
    crawl(SEED, via=web, settings=AT_ONCE | {f"quota.domain.{key}": most for key, most in quota.items()})
    assert not fetched(web)
    assert "/next" in web.paths
    review = ask(crawl, "qa", "show", 1)
    assert review["missing"] == {"quota": 20}
    assert remarks(crawl) == ["0 of 20 segments of streamed video and sound"]
    assert "its stream would not fit" in why(crawl, next(url for url in site if url.endswith("sound-9.ts")))
    typed(*review["remedies"]["quota"][0].split()[1:], "--workspace", crawl.folder)
    assert fetched(web) == [url for url in site if url.endswith(".ts") and "1080" not in url]
    assert remarks(crawl) == ["20 of 20 segments of streamed video and sound"]


def test_of_two_streams_that_do_not_both_fit_one_is_whole(serve, crawl):
    web = serve(film(10) | {SEED: '<video src="/720.m3u8"></video><video src="/1080.m3u8"></video>'})
    crawl(SEED, via=web, settings=AT_ONCE | {"quota.domain.objects": 15})
    assert fetched(web) == segments(10, "720")


def test_a_stream_that_does_not_fit_leaves_its_key_to_one_that_does(serve, crawl):
    head = f'#EXT-X-KEY:METHOD=AES-128,URI="{CDN}/key"\n'
    lists = {f"/{n}": Reply(playlist(segments(count, n), head=head), kind=HLS) for n, count in ((720, 10), (1080, 2))}
    web = serve(film(10) | lists | {SEED: '<video src="/720"></video><video src="/1080"></video>', "/key": "k"})
    crawl(SEED, via=web, settings=AT_ONCE | {"quota.domain.objects": 8})
    assert [url for url in web.pages if url.startswith(CDN)] == [f"{CDN}/key", *segments(2, 1080)]
    assert remarks(crawl) == ["2 of 12 segments of streamed video and sound"]


def test_a_stream_of_unknown_size_is_judged_by_its_first_segment(serve, crawl):
    web = serve(film(10, size=10_000))
    crawl(f"{SEED}720.m3u8", via=web, settings=AT_ONCE | {"quota.domain.bytes": "60kB"})
    assert fetched(web) == segments(1, "720")


def test_a_stream_that_understates_its_size_leaves_the_quota_to_the_pages(serve, crawl):
    web = serve(film(10, size=10_000, folder=f"{SEED}v") | {SEED: links("/next", text=VIDEO), "/next": "Next"})
    crawl(SEED, via=web, settings=AT_ONCE | {"quota.domain.bytes": "60kB"})
    assert len(fetched(web)) == 1
    assert "/next" in web.paths


@pytest.mark.parametrize("page", [f'<video src="{CDN}/main.m3u8">', f'<script src="{CDN}/player.js"></script>'])
def test_a_stream_is_asked_for_in_the_name_of_its_page(serve, crawl, page):
    site = {url.replace(SEED, f"{CDN}/"): reply for url, reply in film().items()} | {SEED: page}
    site[f"{CDN}/player.js"] = Reply(f'play("{CDN}/main.m3u8")', kind="text/javascript")
    site[segments(1, "720")[0]] = redirect("/first.ts")
    web = serve(site | {"/first.ts": Reply("G", kind="video/mp2t")})
    crawl(SEED, via=web, settings=AT_ONCE | {"browser.enabled": False})
    assert remarks(crawl) == ["6 of 6 segments of streamed video and sound"]
    assert {hit.headers.get("referer") for hit in web.hits if hit.url.endswith((".ts", ".m3u8"))} == {SEED}


def test_segments_that_redirect_to_one_notice_are_all_missing(serve, crawl):
    web = serve(film() | dict.fromkeys(segments(3, "720"), redirect("/no")) | {"/no": "<p>Not in your country"})
    crawl(SEED, via=web, settings=AT_ONCE | {"http.patience": 0})
    assert remarks(crawl) == ["3 of 6 segments of streamed video and sound"]


def test_qa_and_explain_count_the_segments(serve, crawl):
    lost, moved = segments(2, "720")
    site = film() | {lost: None, moved: redirect("/elsewhere"), "/elsewhere": Reply("G", kind="video/mp2t")}
    crawl(SEED, via=serve(site), settings=AT_ONCE)
    assert remarks(crawl) == ["5 of 6 segments of streamed video and sound"]
    assert "5 of 6 segments" in why(crawl, f"{SEED}main.m3u8")
    assert "5 of 6 segments" in why(crawl, f"{SEED}sound.m3u8")


def test_segments_that_keep_being_refused_are_not_all_asked_for(serve, crawl):
    web = serve(film(100) | dict.fromkeys(segments(100, "720"), Reply(status=404)))
    crawl(f"{SEED}720.m3u8", via=web, settings=AT_ONCE)
    assert len(fetched(web)) == 20
    assert ask(crawl, "qa", "show", 1)["missing"] == {"failed": 80}


def test_pages_in_place_of_segments_are_missing_but_mislabelled_segments_are_not(serve, crawl):
    names = segments(30, "720")
    web = serve(film(30) | dict.fromkeys(names, "<html>Not shown in your country") | {names[0]: "G is for a packet"})
    crawl(f"{SEED}720.m3u8", via=web, settings=AT_ONCE | {"http.patience": 0})
    assert fetched(web) == names[:21]
    assert ask(crawl, "qa", "show", 1)["missing"] == {"failed": 9, "blocked-by-site": 20}
    assert remarks(crawl) == ["1 of 30 segments of streamed video and sound"]
    assert "1 of 30 segments" in why(crawl, f"{SEED}720.m3u8")


@pytest.mark.parametrize(("wanted", "missing"), [(720, {"failed": 1}), ("all", {})])
def test_a_film_is_missing_if_the_site_lacks_only_the_chosen_rendition(serve, crawl, wanted, missing):
    web = serve(film(1) | {f"{SEED}720.m3u8": None})
    assert crawl(SEED, via=web, settings=AT_ONCE | {"extract.rendition": wanted}).missing == missing


def test_a_stream_waits_out_an_outage_of_its_server(serve, crawl):
    site, asked = film(8), itertools.count()
    site |= {url: Reply(url, kind="video/mp2t") for url in segments(8, "720")}
    web = serve(lambda hit: Reply(status=500) if hit.host == "cdn.test" and 4 <= next(asked) < 9 else site.get(hit.url))
    crawl(f"{SEED}720.m3u8", via=web, settings=AT_ONCE | {"http.patience": 30})
    assert remarks(crawl) == ["8 of 8 segments of streamed video and sound"]


def test_drm_is_missing_even_behind_a_guess(serve, crawl):
    locked = playlist(["0.ts"], head='#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://k",KEYFORMAT="com.apple"\n')
    web = serve({SEED: '<script>load("/api/stream.json")</script>', "/api/stream.json": Reply(locked, kind=HLS)})
    crawl(SEED, via=web)
    review = ask(crawl, "qa", "show", 1)
    assert (review["missing"], review["remedies"], fetched(web)) == ({"drm": 1}, {}, [])


def test_a_live_playlist_is_asked_for_once(serve, crawl):
    numbers = itertools.count()
    web = serve(
        {
            "/live": lambda _: Reply(playlist([f"{next(numbers)}.ts"], end=""), kind=HLS),
            "/0.ts": Reply("G", kind="video/mp2t"),
        }
    )
    web.site["/"] = '<video src="/live"></video>'
    crawl(SEED, via=web)
    assert [hit.path for hit in web.hits if hit.path in ("/live", "/0.ts", "/1.ts")] == ["/live", "/0.ts"]
    assert "taken once, as it stood" in why(crawl, f"{SEED}live")


@pytest.mark.parametrize("manifest", [playlist(["a/x", "b/x"]), master(("BANDWIDTH=1", "a/x"))])
def test_a_server_that_answers_everything_with_a_manifest_is_left(serve, crawl, manifest):
    web = serve(lambda hit: Reply(manifest, kind=HLS) if hit.path != "/robots.txt" else None)
    crawl(SEED, via=web, settings=AT_ONCE)
    assert 3 <= len(web.pages) < 20


@pytest.mark.parametrize("is_conditional", [False, True])
def test_a_later_crawl_names_its_own_rendition_for_replay(serve, crawl, is_conditional):
    def unchanged(body):
        reply = Reply(body, kind="audio/mpegurl", headers={"ETag": "1"})
        return lambda hit: Reply(status=304) if "if-none-match" in hit.headers else reply

    web = serve({url: unchanged(reply.body) if url.endswith("m3u8") else reply for url, reply in film().items()})
    for wanted in (720, "best"):
        web.hits.clear()
        crawl(SEED, via=web, settings=AT_ONCE | {"extract.rendition": wanted, "dedup.conditional": is_conditional})
    assert fetched(web) == segments(3, "1080", "sound")
    stated = [record.fields.get("WARC-JSON-Metadata") for record in crawl.captures if record.url.endswith("main.m3u8")]
    assert sorted(json.loads(limits)["adaptive_max_resolution"] for limits in stated) == [9 * 720, 9 * 1080]
