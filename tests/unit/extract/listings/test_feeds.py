import json
from xml.etree import ElementTree

import pytest

from tests.support.extraction import SITE, hops, links, read
from tests.support.samples.shared import shared_data

RSS = f"""<?xml version="1.0"?><rss version="2.0"><channel><link>{SITE}/</link><generator>{SITE}/no</generator>
<image><url>/logo.png</url></image><itunes:image href="/cover.jpg"/>
<atom:link rel="self" href="/self"/><atom:link rel="hub" href="/hub"/><atom:link rel="next" href="?page=2&x=1"/>
<item><title>R&D <3 &nbsp;</title>
  <description>&lt;img src="pic.png"&gt; &lt;meta name=robots content=none&gt;</description>
  <link>/news/a</link><guid>{SITE}/?p=1</guid><pubDate>Wed, 01 Jan 2020 00:00:00 GMT</pubDate>
  <comments>/news/a/comments</comments><slash:comments>4</slash:comments><enclosure url="/a.mp3" length="1"/>
  <media:group><media:content url="/a.mp4"><media:thumbnail url="/a.jpg"/></media:content></media:group>
  <content:encoded><![CDATA[<a href="/more?a=1&amp;b=2">]]></content:encoded></item>
<item><guid>{SITE}/b</guid><description>Raw<br><img src=/raw.png></description></item>
<item><guid isPermaLink="false">{SITE}/name</guid></item></channel></rss>"""


@pytest.mark.parametrize("kind", ["application/rss+xml", "text/html", "text/plain", None])
def test_rss(kind):
    found = read(RSS, kind)
    assert hops(found) == (
        "E:/a.jpg E:/a.mp3 E:/a.mp4 E:/cover.jpg E:/logo.png E:/news/pic.png E:/raw.png "
        "L:/ L:/b L:/more?a=1&b=2 L:/news/a L:/news/a/comments N:/d/page.html?page=2&x=1"
    )
    assert {link.url: link.modified for link in found.links if link.modified} == {f"{SITE}/news/a": 1577836800}
    assert found.notes == ["list:feed"]
    assert found.listing.entries == 3
    assert found.listing.last_page == f"{SITE}/b"


def test_atom():
    atom = """<feed xmlns="http://purl.org/atom/ns#" xml:base="/blog/"><icon>i.ico</icon><id>tag:x</id>
    <link rel="prev-archive" href="2019"/><entry xml:base="2020/"><link href="a"/><link rel="edit" href="edit"/>
    <link rel="enclosure" href="a.ogg"/><link rel="related" href="/r"/><published>2019-01-01T00:00:00Z</published>
    <source><updated>2030-01-01T00:00:00Z</updated></source><updated>2020-01-01T00:00:00Z</updated>
    <summary type="html">&lt;a href="s"&gt;</summary>
    <content type="xhtml"><div><a href="x"><img srcset="1.png 1x, 2.png 2x"/></a></div></content></entry></feed>"""
    found = read(atom, "application/atom+xml")
    assert hops(found) == (
        "E:/blog/2020/1.png E:/blog/2020/2.png E:/blog/2020/a.ogg E:/blog/i.ico "
        "L:/blog/2020/a L:/blog/2020/s L:/blog/2020/x L:/r N:/blog/2019"
    )
    assert [link.modified for link in found.links if link.modified] == [1577836800]


@pytest.mark.parametrize("kind", ["application/feed+json", "application/json", "text/html"])
def test_json_feed(kind):
    item = {"id": "1", "content_html": '<img src="/i.png">', "url": f"{SITE}/a", "author": {"avatar": "/me.png"}}
    item |= {"attachments": [{"url": "/a.mp3"}], "date_modified": "2020-01-01T00:00:00Z"}
    feed = {"items": [item, {"url": "/b"}], "next_url": "/2", "version": "https://jsonfeed.org/version/1.1"}
    found = read(json.dumps(feed).replace("/", "\\/"), kind)
    assert hops(found) == "E:/a.mp3 E:/i.png E:/me.png L:/a L:/b N:/2"
    assert [link.url for link in found.links if link.modified] == [f"{SITE}/a"]


def test_a_next_page_needs_entries_here_and_the_same_site():
    assert links('<feed><link rel="next" href="/2"/></feed>', None) == ""
    assert links('<feed><link rel="next" href="//b.test/2"/><entry/></feed>', None) == "L:http://b.test/2"


def test_a_feed_that_is_cut_short_keeps_what_was_whole():
    assert links("<rss><channel><item><link>/a</link></item><item><link>/b</link><link>/c", None) == "L:/a L:/b"


@pytest.mark.parametrize(("name", "entries"), [("encoding.rss", 40), ("heise.atom", 15), ("rss-1.rss", 69)])
def test_real_feeds_agree_with_a_strict_parser(name, entries):
    data = shared_data(f"feeds/{name}").read_bytes()
    items = [
        element
        for element in ElementTree.fromstring(data).iter()
        if element.tag.rpartition("}")[2] in ("item", "entry")
    ]
    pages = {(link := item.find("{*}link")).get("href") or link.text.strip() for item in items}
    found = read(data, "text/xml")
    assert len(items) == found.listing.entries == entries
    assert pages <= {link.url for link in found.links if link.hop == "L" and link.modified}
