"""URLs in data attributes, in JSON that stands inside something else, and in the set-up of players."""

import html
import json
from urllib.parse import quote

import pytest

from tests.support.extraction import SITE, links, read

CDN = "https://cdn.test"
DATA = {
    "slides": [f"{CDN}/a.jpg", "/b.pdf"],
    "cover": {"image": {"url": f"{CDN}/c"}, "href": f"{CDN}/page"},
    "html": '<img src="/d.png">',
    "inner": json.dumps({"file": "/e.mp4"}),
    **{"slug": "/guide/start", "name": "report.pdf", "title": "a/b.png", "type": "image/png", "note": "it's 1/2"},
}
IN_DATA = f"L:{CDN}/page X:/b.pdf X:/d.png X:/e.mp4 X:{CDN}/a.jpg X:{CDN}/c"
MANIFESTS = ("/a.m3u8", "/a.m3u8?t=exp=1~acl=/*~hmac=YQ==", "/v/mp4:a.mp4/b.m3u8", "/a.ism/manifest(format=m3u8)")
TEXT = json.dumps(DATA)


@pytest.mark.parametrize(
    "markup",
    [
        *(f'<div {name}="{html.escape(TEXT)}">' for name in ("data-a", "props", ":items", "value", "data-image")),
        f'<a href="#" settings="{html.escape(f"[{TEXT}]")}">',
        f'<p data-a=" {html.escape(TEXT.replace("/", chr(92) + "/"))}">',
        f"<script>x = JSON.parse({json.dumps(TEXT)})</script>",
        f"<script>push([1, {json.dumps('of a string.png' + chr(34) + '}],' + TEXT[:-1])}])</script>",
        f"<script>x = {json.dumps(json.dumps({'pad': 'a' * 300_000} | DATA))}</script>",
        f'<script>JSON.parse(decodeURIComponent("{quote(TEXT, safe="")}"))</script>',
        f'<p data-a="{html.escape(html.escape(TEXT))}">',
        f'<p x-data="gallery({html.escape(TEXT)})">',
        f'<p props="{html.escape(f"[0, {TEXT}]")}">',
        f"<script>x = {json.dumps(html.escape(TEXT))}</script>",
        "".join(
            f"<script>self.__next_f.push([1,{json.dumps(TEXT[start : start + 25])}])</script>"
            for start in range(0, len(TEXT), 25)
        ),
    ],
    ids=range(16),
)
def test_json_is_read_wherever_it_stands(markup):
    assert links(markup) == IN_DATA
    assert links(markup, scripts=False) == ""


def test_json_in_a_string_of_a_json_file():
    assert links(json.dumps({"settings": TEXT}), "application/json") == IN_DATA


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (f'data-a-b="{CDN}/a.jpg" data-c="/b.pdf" data-d="media/c.mp4" data-hero-image="d.jpg"',
         f"X:/b.pdf X:/d/d.jpg X:/d/media/c.mp4 X:{CDN}/a.jpg"),
        ('data-name="a.pdf" data-path="src/a.js" data-date="3/11/26" data-a="/cart/add" data-b="/add.php?id=1"', ""),
        ('data-wide-srcset="/a.jpg 1x, /b.jpg 2x" data-style="background: url(/c.png)"', "X:/a.jpg X:/b.jpg X:/c.png"),
        ("""data-tip="<img src='/a.png'>" x-data="{open: false, image: '/b.png'}" """, "X:/a.png X:/b.png"),
        ('data-a="%7B%22b%22%3A%22%2Fc%2Fd.png%22%7D"', "X:/c/d.png"),
        ('data-src="/a_{width}x.jpg" data-widths="[200, 400]"', "E:/a_200x.jpg E:/a_400x.jpg"),
        ('data-srcset="/a?w=%7Bwidth%7D" data-zoom="/{width}/b.jpg" data-widths="90"', "E:/a?w=90 X:/90/b.jpg"),
        ('data-src="/a_{width}x.jpg" src="/b?w={width}"', ""),
        ('data-src="/{width}x{height}.jpg" data-widths="[200]" data-bg="/{id}/a.jpg"', ""),
        ('data-a="/my plan (2).pdf" data-b="/a.jpg|/b.jpg,/w_1,h_1/c.jpg" data-c="/d.jpg and /e.jpg" data-d="/f.gpx"',
         "X:/a.jpg X:/b.jpg X:/f.gpx X:/my%20plan%20(2).pdf X:/w_1,h_1/c.jpg"),
        ('props="\n [ {image: \'/a.png\'}]" component-url="/_astro/b.js"', "E:/_astro/b.js X:/a.png"),
        (f'data-hero-image="{CDN}/7?w=8" data-bg-url="/i.php?id=1" data-image-link="/a/b"',
         f"X:/i.php?id=1 X:{CDN}/7?w=8"),
        ('data-image-title="a.jpg" data-video-name="b.mp4" data-full="c.jpg"', "X:/d/c.jpg"),
        ('data-a="/a.geojson" data-b="/b.mkv" data-c="/it\'s.jpg"', "X:/a.geojson X:/b.mkv X:/it's.jpg"),
        ('data-a="i/a.jpg,i/b.jpg" data-b="/c.jpg /d.jpg"', "X:/c.jpg X:/d.jpg X:/d/i/a.jpg X:/d/i/b.jpg"),
        ('data-a="[/a.jpg, small], [/b.jpg, large]" data-b="mp4: /c.mp4; loop: 1"', "X:/a.jpg X:/b.jpg X:/c.mp4"),
        ("""data-a="image: '/a.jpg', speed: 2" data-b='"/b.jpg"' """, "X:/a.jpg X:/b.jpg"),
        (f"""data-a='{{"{CDN}/a.jpg": [1, 2], "{CDN}/b": 3}}'""", f"X:{CDN}/a.jpg"),
        ('data-src="/{w}/a.jpg" data-widths="90" data-bg="/{max-width}/b.jpg"', "E:/90/a.jpg"),
        ('src="/{size}/a.jpg" style="background: url(/b_{width}x.jpg)"', ""),
        ('data-bgset="/a.jpg 1x, /b.jpg 2x [(max-width: 7px), print] |\n/c.webp [type: image/webp] | /d|e.jpg"',
         "E:/a.jpg E:/b.jpg E:/c.webp E:/d|e.jpg"),
        ('src="/a?id={x}"', "E:/a?id={x}"),
    ],
)  # fmt: skip
def test_data_attributes_and_placeholders(attributes, expected):
    assert links(f"<img {attributes}>") == expected


@pytest.mark.parametrize("manifest", [f"{CDN}/a.mpd", *(host + path for host in ("", CDN) for path in MANIFESTS)])
@pytest.mark.parametrize(
    "markup",
    [
        '<video data-stream="URL">',
        '<div data-url="URL">',
        '<film-player source="URL">',
        '<input type="hidden" value="URL">',
        '<meta itemprop="contentUrl" content="URL">',
        '<link rel="alternate" href="URL">',
        """<video-js data-setup='{"sources": [{"src": "URL"}]}'>""",
        '<script>jwplayer("p").setup({playlist: [{file: "URL"}]})</script>',
        "<script>const film = 'URL'; hls.loadSource(film)</script>",
        '<script>dashjs.MediaPlayer().create().initialize(video, "URL", true)</script>',
        r'<script>JSON.parse("[\"URL\"]")</script>',
        '{"renditions": ["URL"]}',
    ],
)
def test_a_streams_manifest_is_an_embed(markup, manifest):
    kind = "application/json" if markup[0] == "{" else "text/html"
    assert links(markup.replace("URL", manifest), kind) == f"E:{manifest}"


@pytest.mark.parametrize(
    "markup",
    [
        '<div data-hls-url="URL">',
        '<script>hls.loadSource("URL")</script>',
        '<script>player.src({src: "URL", type: "application/x-mpegurl"})</script>',
        """<div data-a='{"type": "application/dash+xml", "src": "URL"}'>""",
        '{"dashUrl": "URL"}',
        '[{"src": "URL", "type": "application/vnd.apple.mpegurl"}]',
    ],
)
def test_so_is_one_that_only_its_surroundings_mark(markup):
    kind = "text/html" if markup[0] == "<" else "application/json"
    assert f"E:{CDN}/play/7" in links(markup.replace("URL", f"{CDN}/play/7"), kind)


def test_a_manifest_in_a_players_address_and_what_is_none():
    assert links(f'<iframe src="/p?src={CDN}/a.m3u8">') == f"E:/p?src={CDN}/a.m3u8 E:{CDN}/a.m3u8"
    code = f'f(".m3u8", base + "/a.m3u8", "{CDN}/a.m3u8?t=" + t, `{CDN}/${{id}}.mpd`, [{{type: "hls"}}, {{src: "/b"}}])'
    assert links(code, "text/javascript") == "X:/b"


@pytest.mark.parametrize("markup", ["<script>x = DATA</script>", "<p data-a='DATA'>", "DATA"])
def test_the_sizes_of_an_image_in_data(markup):
    data = json.dumps({"sizes": f"/a.jpg 400w, {CDN}/b 800w", "zoom": "v1.2 2x", "style": "url(/c.png)"})
    kind = "text/html" if markup[0] == "<" else "application/json"
    assert links(markup.replace("DATA", data), kind) == f"X:/a.jpg X:/c.png X:{CDN}/b"


def test_a_json_files_keys_tell_a_caption_from_an_image():
    assert links(json.dumps({"filename": "a.jpg", "thumb": "/t/5"}), "application/json") == "X:/t/5"


def test_an_apps_icons_are_beside_its_manifest():
    manifest = json.dumps({"icons": [{"src": "a.png"}]})
    assert links(manifest, "application/json", url=f"{SITE}/app/site.webmanifest", via=f"{SITE}/p/") == "X:/app/a.png"


@pytest.mark.parametrize("place", ["/build/manifest.json", "/build/.vite/manifest.json?v=1"])
def test_vites_manifest_names_what_was_built_and_no_sources(place):
    entry = {"file": "assets/a.js", "src": "src/a.js", "css": ["assets/b.css"], "assets": ["assets/c.png"]}
    entry |= {"imports": ["_d.js"], "dynamicImports": ["views/e.js"]}
    manifest = json.dumps({"src/a.js": entry, "_d.js": {"file": "d.js"}})
    found = links(manifest, "application/json", url=SITE + place, via=f"{SITE}/p/")
    assert found == "X:/build/assets/a.js X:/build/assets/b.css X:/build/assets/c.png X:/build/d.js"


def test_the_images_of_markdown_in_json():
    text = f'Hi! ![a](/a.png "A") <b>and</b> [![](<{CDN}/b>)](/page)\n![c](/c_(1).jpg) ![d](url) ![e](/{{id}}.png)'
    assert links(json.dumps({"body": text}), "application/json", via=f"{SITE}/p/") == f"X:/a.png X:/c_(1).jpg X:{CDN}/b"
    assert links(json.dumps({"body": text}), "application/json", scripts=False) == ""


def test_patterns_are_no_addresses():
    code = 'f("/v/*.m3u8", "/v/:id/a.m3u8", "/v/%s.mpd", "/(shop)/page.js", "/a.png is too large, unlike b.png")'
    assert links(code, "text/javascript") == ""
    assert links(json.dumps({"image": f"{CDN}/%7Bwidth%7D/a.jpg"}), "application/json") == ""


def test_a_page_says_whether_it_names_an_icon():
    assert read('<link rel="apple-touch-icon" href="/a.png">').lacks_icon
    assert not read('<link rel="Shortcut Icon" href="data:,">').lacks_icon
    assert not read("{}", "application/json").lacks_icon
