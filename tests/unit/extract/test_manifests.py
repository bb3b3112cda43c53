"""HLS playlists and DASH manifests."""

import gzip
import random
import time

import pytest

from harvester.extract.manifests.narrowing import narrowed
from tests.support.extraction import SITE, read
from tests.support.sites.streams import DASH, HLS, master, mpd, playlist

URL = f"{SITE}/v/main"
LADDER = [(f"BANDWIDTH={height}000,RESOLUTION={height * 2}x{height}", height) for height in (360, 1080, 720)]
KINDS = [None, "text/plain", "text/html", "text/xml", "text/css", "text/javascript", "audio/x-mpegurl", "video/mp2t"]
NUMBERED = '<SegmentTemplate media="$Number$" duration="4"/>'


def parts(found):
    """Those that are wanted, in order."""
    wanted = (link for link in found.links if link.part.kind != "other-rendition")
    return " ".join(link.url.removeprefix(f"{SITE}/v/") for link in wanted)


def of(body, kind=HLS, url=URL, **options):
    return read(body, kind, url=url, **options)


def period(inner, attributes="", own=""):
    representation = f'<Representation id="r" bandwidth="800">{own}</Representation>'
    return f"<Period {attributes}><AdaptationSet>{inner}{representation}</AdaptationSet></Period>"


def timeline(runs, attributes='media="$Time$"'):
    return f"<SegmentTemplate {attributes}><SegmentTimeline>{runs}</SegmentTimeline></SegmentTemplate>"


@pytest.mark.parametrize("body", [playlist(["1"]), mpd(period(NUMBERED), 'mediaPresentationDuration="PT4S"')])
@pytest.mark.parametrize("kind", [*KINDS, "a/b"])
def test_a_manifest_is_known_by_its_content(body, kind):
    assert parts(of(body, kind)) == "1"
    assert parts(of("\ufeff\n" + body.replace("\n", "\r\n"), kind)) == "1"
    assert parts(of(body.replace("\n", "\r"), kind)) == "1"
    assert parts(of(gzip.compress(body.encode()), kind)) == "1"
    assert parts(of(gzip.compress(body.encode()), kind, headers=[("content-encoding", "gzip")])) == "1"
    assert not of(body, kind, streams=False).links


def test_an_image_is_looked_into_only_if_it_has_a_manifest_s_name():
    assert parts(of(playlist(["1"]), "image/png", url=f"{URL}.m3u8?t=1")) == "1"


def test_a_list_of_radio_stations_is_no_stream():
    found = of("#EXTM3U\n#EXTINF:-1,News\nhttp://radio.test/live\n", "audio/x-mpegurl")
    assert (found.links, found.notes) == ([], [])


def test_a_media_playlist_gives_its_keys_init_segments_and_segments_in_order():
    found = of(
        '#EXTM3U\n#EXT-X-MAP:URI="a,b.mp4"\n#EXT-X-KEY:METHOD=AES-128,URI="/v/key?n=1",IV=0x1\n'
        "#EXT-X-PROGRAM-DATE-TIME:soon\n#EXTINF:2.5 no comma\n# a remark\n 0.m4s \n#EXT-X-GAP\n#EXTINF:2,\ngap.m4s\n"
        '#EXT-X-KEY:METHOD=AES-128,URI="data:text/plain;base64,AAAA"\n#EXT-X-DISCONTINUITY\n#EXT-X-BITRATE:8\n'
        "#EXTINF:3,\n//cdn.test/1.m4s\n#EXT-X-ENDLIST"
    )
    assert parts(found) == "a,b.mp4 key?n=1 0.m4s http://cdn.test/1.m4s"
    assert [link.part[2:] for link in found.links[2:]] == [(2.5, 0), (3, 3000)]
    assert found.notes == ["stream:manifest"]


def test_the_byte_ranges_of_a_file_are_one_segment():
    ranges = "#EXTINF:4,\n#EXT-X-BYTERANGE:500@20\nall.mp4\n#EXTINF:4,\n#EXT-X-BYTERANGE:700\nall.mp4\n"
    [link] = of(f'#EXTM3U\n#EXT-X-MAP:URI="all.mp4",BYTERANGE="20@0"\n{ranges}').links
    assert link.part == ("segment", 0, 8, 1200)


def test_variables_are_filled_and_one_that_is_unknown_is_reported():
    head = '#EXT-X-DEFINE:NAME="at",VALUE="x/y"\n#EXT-X-DEFINE:QUERYPARAM="t"\n#EXT-X-DEFINE:IMPORT="far"\n'
    assert parts(of(playlist(["{$at}/0?t={$t}"], head=head), url=f"{URL}?t=a+b")) == "x/y/0?t=a+b"
    found = of(playlist(["0", "{$far}/1"], head=head))
    assert (found.links, found.notes[1:]) == ([], ["links-cut:manifest"])


@pytest.mark.parametrize(("wanted", "chosen"), [(720, "720"), (1000, "720"), (100, "360"), ("best", "1080")])
def test_one_variant_is_chosen_and_the_limits_lead_to_it(wanted, chosen):
    found = of(master(*LADDER), rendition=wanted)
    assert parts(found) == chosen
    assert parts(of(narrowed(master(*LADDER).encode(), found.replay_limits), rendition="all")) == chosen


def test_all_variants_need_no_limits():
    found = of(master(*LADDER), rendition="all")
    assert (parts(found), found.replay_limits) == ("360 1080 720", None)


def test_a_variant_comes_with_the_sound_and_subtitles_of_its_groups():
    tracks = [("AUDIO", "lo", "shared"), ("AUDIO", "lo", "poor"), ("AUDIO", "hi", "shared"), ("AUDIO", "hi", "da")]
    head = "".join(f'#EXT-X-MEDIA:TYPE={kind},GROUP-ID="{group}",URI="{url}"\n' for kind, group, url in tracks)
    head += '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",URI="text"\n#EXT-X-I-FRAME-STREAM-INF:BANDWIDTH=1,URI="seek"\n'
    variants = [('BANDWIDTH=1,RESOLUTION=2x1,AUDIO="lo"', "small"), ('RESOLUTION=4x2,AUDIO="hi",SUBTITLES="s"', "big")]
    assert parts(of(master(*variants, head=head))) == "big shared da text"


def test_a_variant_that_any_browser_plays_is_preferred():
    variants = [('RESOLUTION=4x2,CODECS="avc1.4d,mp4a.40.2"', "usual"), ('RESOLUTION=8x4,CODECS="hvc1.2"', "hevc")]
    assert parts(of(master(('BANDWIDTH=9,CODECS="mp4a.40.2"', "sound"), *variants))) == "usual"


def test_without_resolutions_the_first_variant_is_always_archived_for_replaywebpage():
    body = master(("BANDWIDTH=5", "first"), ("BANDWIDTH=9", "best"), ("BANDWIDTH=1", "least"))
    assert parts(of(body)) == "first"
    assert parts(of(body, rendition="best")) == "first best"


FAIRPLAY = 'METHOD=SAMPLE-AES,URI="skd://k",KEYFORMAT="com.apple.streamingkeydelivery"\n'


@pytest.mark.parametrize(
    "body",
    [
        playlist(["0"], head=f"#EXT-X-KEY:{FAIRPLAY}"),
        master(*LADDER, head=f"#EXT-X-SESSION-KEY:{FAIRPLAY}"),
        mpd(period(f'<ContentProtection schemeIdUri="urn:mpeg:dash:mp4protection:2011"/>{NUMBERED}')),
    ],
)
def test_nothing_is_taken_of_a_stream_with_drm(body):
    found = of(body)
    assert (found.links, found.notes[1:]) == ([], ["stream:drm"])


def test_a_plain_key_beside_that_of_drm_is_enough():
    head = f'#EXT-X-KEY:{FAIRPLAY}#EXT-X-KEY:METHOD=SAMPLE-AES,URI="key"\n'
    assert parts(of(playlist(["0"], head=head))) == "key 0"


def test_a_live_playlist_is_taken_as_it_stands():
    found = of(playlist(["7", "8"], end='#EXT-X-PRELOAD-HINT:TYPE=PART,URI="9.0"\n'))
    assert (parts(found), found.notes[1:]) == ("7 8", ["stream:live"])


MPDS = {
    "identifiers": (
        period(
            '<SegmentTemplate initialization="$RepresentationID$/i" media="$Bandwidth$$$$Number%03d$" duration="3"/>'
        ),
        "r/i 800$001 800$002 800$003",
    ),
    "inherited template": (
        period(
            '<SegmentTemplate media="$Number$" timescale="10"/>', own='<SegmentTemplate duration="40" startNumber="0"/>'
        ),
        "0 1",
    ),
    "end number": (period('<SegmentTemplate media="$Number$" duration="1" endNumber="2"/>'), "1 2"),
    "timeline": (period(timeline('<S t="5" d="2" r="1"/><S d="1"/><S t="20" d="1"/>')), "5 7 9 20"),
    "timeline by number": (period(timeline('<S d="2" r="1"/><S d="1"/>', 'media="$Number$"')), "1 2 3"),
    "open runs": (period(timeline('<S t="0" d="1" r="-1"/><S t="2" d="3" r="-1"/>')), "0 1 2 5"),
    "large times": (
        period(
            timeline(
                '<S t="17000000000000001" d="4" r="-1"/>', 'media="$Time$" presentationTimeOffset="17000000000000001"'
            )
        ),
        "17000000000000001 17000000000000005",
    ),
    "list": (
        period(
            '<SegmentList duration="4"><Initialization sourceURL="i"/>'
            '<SegmentURL media="a?x&amp;y"/><SegmentURL media="b"/></SegmentList>'
        ),
        "i a?x&y b",
    ),
    "ranges": (
        period("<BaseURL>f.mp4</BaseURL>", own='<SegmentList><SegmentURL mediaRange="0-9"/></SegmentList>'),
        "f.mp4",
    ),
    "one file": (period("", own='<BaseURL>f.mp4</BaseURL><SegmentBase indexRange="0-9"/>'), "f.mp4"),
    "base URLs": (
        "<BaseURL>//cdn.test/a/</BaseURL><BaseURL>//mirror.test/</BaseURL>"
        + period(f"<BaseURL>b/</BaseURL>{NUMBERED}"),
        "http://cdn.test/a/b/1 http://cdn.test/a/b/2",
    ),
    "periods": (
        period(f"<BaseURL>a/</BaseURL>{NUMBERED}", 'duration="PT1S"')
        + period(f"<BaseURL>b/</BaseURL>{NUMBERED}")
        + period(f"<BaseURL>c/</BaseURL>{NUMBERED}", 'start="PT0H0M6.0S"'),
        "a/1 b/1 b/2 c/1",
    ),
    "trick mode": (period(f'<EssentialProperty schemeIdUri="http://dashif.org/guidelines/trickmode"/>{NUMBERED}'), ""),
}


@pytest.mark.parametrize("name", MPDS)
def test_the_segments_of_a_dash_manifest(name):
    found = of(mpd(MPDS[name][0]), DASH)
    assert (parts(found), found.notes) == (MPDS[name][1], ["stream:manifest"])


def test_a_live_dash_stream_is_taken_as_far_as_it_is_kept_and_made(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1001.0)
    attributes = 'type="dynamic" availabilityStartTime="1970-01-01T00:00:00Z" timeShiftBufferDepth="PT14S"'
    found = of(mpd(period(NUMBERED), attributes), DASH)
    assert (parts(found), found.notes[1:]) == ("248 249 250", ["stream:live"])


def test_each_adaptation_set_of_each_period_gives_one_representation():
    def offered(name, attributes):
        return f"<Representation {attributes}><BaseURL>{name}</BaseURL></Representation>"

    def one_period(name):
        pictures = (offered(f"{name}{n}", f'width="{2 * n}" height="{n}" bandwidth="{n}000"') for n in (1080, 720, 360))
        sounds = (offered(f"{name}{rate}k", f'bandwidth="{rate}000"') for rate in (64, 128))
        sets = ("".join(pictures), "".join(sounds), offered(f"{name}.vtt", ""))
        return f"<Period>{''.join(f'<AdaptationSet>{text}</AdaptationSet>' for text in sets)}</Period>"

    body = mpd(one_period("a") + one_period("b"))
    found = of(body, DASH)
    assert parts(found) == "a720 a128k a.vtt b720 b128k b.vtt"
    assert parts(of(narrowed(body.encode(), found.replay_limits), DASH, rendition="all")) == parts(found)


@pytest.mark.parametrize(
    ("body", "note"),
    [
        (playlist(map(str, range(101))), "count"),
        (master(*[("BANDWIDTH=1", "a")] * 10_002), "manifest"),
        (playlist(["{$a}" * 9000], head=f'#EXT-X-DEFINE:NAME="a",VALUE="{"x" * 9000}"\n'), "manifest"),
        (mpd(period(timeline('<S d="1" r="999999999999999"/>'))), "count"),
        (mpd(period(NUMBERED), 'mediaPresentationDuration="P99999999D"'), "count"),
        (mpd(period(NUMBERED), ""), "manifest"),
        (mpd("<a b=1/>" * 8000), "count"),
        (mpd('<Period xlink:href="/advert"/>'), "manifest"),
    ],
    ids=range(8),
)
def test_nothing_is_taken_of_a_manifest_that_is_past_a_limit_or_does_not_say_enough(body, note):
    found = of(body, max_links=100)
    assert (found.links, found.notes[1:]) == ([], [f"links-cut:{note}"])


def test_no_value_in_a_manifest_causes_an_error():
    chance = random.Random(1)
    odd = [
        "",
        "0",
        "-1",
        "nan",
        "inf",
        "1e400",
        "0.001",
        "9" * 20,
        "9" * 5000,
        "٣",
        "PT.S",
        "$Number%099d$",
        "http://[",
    ]
    bodies = [mpd(body) for body, _ in MPDS.values()] + [master(*LADDER).replace("=", '="').replace(",", '",')]
    for _ in range(1000):
        pieces = chance.choice(bodies).split('"')
        for _ in range(2):
            pieces[chance.randrange(1, len(pieces), 2)] = chance.choice(odd)
        found = of('"'.join(pieces), max_links=50)  # This fails for an error.
        assert len(found.links) <= 50
