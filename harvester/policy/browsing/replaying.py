"""The rules by which a replay is checked: what answers a request, what is no lack, and when a page is blank."""

from __future__ import annotations

import contextlib
import posixpath
import re
from html.parser import HTMLParser
from urllib.parse import parse_qsl

from harvester import lazy_re
from harvester.policy.browsing import actions
from harvester.urls.index_keys import pywb_key

MOST_ALIKE = 100  # pywb looks at this many captures whose keys begin as the request's does.

_PROGRAMS = ("", ".asp", ".aspx", ".jsp", ".php", ".pl", ".exe", ".dll")
_PLAYED = (
    "application/x-shockwave-flash", "application/dash+xml", "application/x-mpegurl", "application/vnd.apple.mpegurl",
)  # fmt: skip
_CACHE_BUSTER = lazy_re.compile(
    r"[?&](?:(?:_|cb|uncache)=\d+|utm_[^=&]+=[^&]+|(?=\w*(?:bust|ts))\w+=1\d{12,15}|fbclid=.*)(?=&|$)"
)
_CALLBACK = lazy_re.compile(r"(?<=[?&]callback=jsonp)[^&]+|(?<==jquery)\d+_\d+")
_POSITION = lazy_re.compile(r"p|pg|id|.*(?:page|offset|start|skip|from|after|before|cursor).*", re.I)
# A parameter with such a name, or with a time or a random token as its value, does not choose what is sent.
_PASSING_NAME = lazy_re.compile(
    r"_.*|[rtv]|cb|ts|ver|version|rev|build|hash|rnd|rand.*|time(?:stamp)?|utm_.*|callback"
    r"|.*(?:cache|bust|nonce|token|session|sig).*",
    re.I,
)
_PASSING_VALUE = lazy_re.compile(r"|\d{9,}|\d*\.\d{5,}|(?:0\.)?(?=\D*\d)[a-z\d]{8,}|[a-f\d-]{36}", re.I)
_SLUG = lazy_re.compile(r"/\w+-[\w-]+(?=[/?]|$)")
_DATA = lazy_re.compile(r"json|(?<!svg\+)(?<!dash\+)xml|html|csv|text/plain", re.I)

_TRACKING_HOSTS = """
    2mdn.net addthis.com adform.net adnxs.com adobedtm.com adsafeprotected.com adsrvr.org advertising.com
    amazon-adsystem.com amplitude.com analytics.google.com analytics.tiktok.com ads-twitter.com bat.bing.com
    casalemedia.com chartbeat.com chartbeat.net clarity.ms cloudflareinsights.com criteo.com criteo.net cxense.com
    demdex.net doubleclick.net doubleverify.com fullstory.com gemius.pl goatcounter.com google-analytics.com
    googleadservices.com googlesyndication.com googletagmanager.com googletagservices.com hotjar.com hotjar.io
    hs-analytics.net ingest.sentry.io ioam.de mc.yandex.ru mixpanel.com moatads.com nr-data.net omtrdc.net openx.net
    outbrain.com parsely.com pixel.wp.com plausible.io pubmatic.com px.ads.linkedin.com quantserve.com
    rubiconproject.com scorecardresearch.com segment.com segment.io siteimproveanalytics.com siteimproveanalytics.io
    smartadserver.com snap.licdn.com statcounter.com stats.wp.com taboola.com usefathom.com xiti.com
""".split()  # noqa: SIM905
_TRACKER = lazy_re.compile(
    rf"https?://(?:(?:[^/]*\.)?(?:{'|'.join(map(re.escape, _TRACKING_HOSTS))})(?::\d+)?/"
    r"|(?:ads?|adserver|adservice|analytics)\d*\.[^/.]+\.[^/]+/"
    r"|(?:www\.)?facebook\.com/tr\b"
    r"|[^?]*/(?:(?:matomo|piwik)\.(?:js|php)|(?:fbevents|gtm|adsbygoogle)\.js|gtag/js|[gj]/collect|cdn-cgi/rum)(?:\?|$))"
)
_BEACONS = ("ping", "cspviolationreport")

_UNSEEN = {"script", "style", "title", "noscript", "template"}
_PICTURES = {"img", "video", "audio", "canvas", "svg", "embed", "object"}
_EMPTY = {"img", "embed", "input", "br", "hr", "link", "meta", "source"}  # These have no end tag.
_HIDING = lazy_re.compile(r"display\s*:\s*none", re.I)
_WAITING = lazy_re.compile(r"(?:\S+ ?){0,4}(?:\.\.\.|…)|loading|", re.I)
_LONGEST_WAITING = 40


def search_prefix(url: str) -> str:
    """Return how the keys begin of the captures that may stand in for a URL."""
    return pywb_key(url.partition("?")[0])


def stands_in(wanted: str, captured: str, media_type: str) -> bool:
    """Whether pywb would answer a URL that it lacks with this capture. Any method but GET is in each one's query."""
    path = wanted.partition("?")[0]
    if (_is_file(path) or media_type.lower() in _PLAYED or "__wb_method=" in captured) and captured.partition("?")[
        0
    ] == path:
        return True
    return _lasting(pywb_key(wanted)) == _lasting(pywb_key(captured))


def is_other_part(wanted: str, captured: str, media_type: str) -> bool:
    """Whether a stand-in is another page, item or choice of data. pywb plays it, and the reader is no better off."""
    ours, theirs = (set(parse_qsl(url.partition("?")[2])) for url in (wanted, captured))
    return any(
        _POSITION.fullmatch(name)
        or (_DATA.search(media_type) and not (_PASSING_NAME.fullmatch(name) or _PASSING_VALUE.fullmatch(value)))
        for name, value in ours - theirs
    )


def may_act(method: str, url: str, kind: str) -> bool:
    """Whether a request must not be sent by itself. A page that lacks its data may ask for what it never would live."""
    is_part = _is_file(url) and kind not in ("xhr", "fetch")  # A file such as /cart/icon.png is no action.
    return method != "GET" or (not is_part and actions.is_named_as_action(method, url))


def is_action(url: str, kind: str, body: bytes) -> bool:
    """Whether a request is plainly named as an action, and is no reason to render its page. A slug may be a title."""
    is_part = _is_file(url) and kind not in ("xhr", "fetch")
    return not is_part and actions.is_named_as_action("GET", _SLUG.sub("/", url), body)


def _is_file(url: str) -> bool:
    return posixpath.splitext(url.partition("?")[0].rpartition("/")[2])[1] not in _PROGRAMS


def _lasting(key: str) -> str:
    return _CALLBACK.sub("", _CACHE_BUSTER.sub("", key))


def is_tracking(url: str, kind: str) -> bool:
    """Whether a request is for analytics or an advert. `kind` is Chromium's type of resource."""
    return kind in _BEACONS or bool(_TRACKER.match(url))


def is_blank(html: str) -> bool:
    """Whether a rendered document has no picture, and no words but such as "Loading..."."""
    reader = _Reader()
    with contextlib.suppress(_HasContent):
        reader.feed(html)
        return bool(_WAITING.fullmatch(" ".join(reader.words)))
    return False


class _HasContent(Exception):
    pass


class _Reader(HTMLParser):
    """Gathers a document's words, and stops at the first sign of content."""

    def __init__(self) -> None:
        super().__init__()
        self.words: list[str] = []
        self._inside: list[str] = []  # This holds an unseen element, and those of its name that are open within it.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if self._inside:
            self._inside += [tag] if tag == self._inside[0] else []
        elif tag in _UNSEEN or "hidden" in given or _HIDING.search(given.get("style") or ""):
            self._inside += [] if tag in _EMPTY else [tag]
        elif tag in _PICTURES:
            raise _HasContent

    def handle_endtag(self, tag: str) -> None:
        if tag in self._inside:
            self._inside.pop()

    def handle_data(self, data: str) -> None:
        self.words += [] if self._inside else data.split()
        if sum(map(len, self.words)) > _LONGEST_WAITING:
            raise _HasContent
