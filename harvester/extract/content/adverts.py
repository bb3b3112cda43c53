"""Tells an advert, or a box of other stories, from an author's own text.

A name seldom settles it: a "banner" may be a site's notice, and an "ad" what a site of classifieds is there for. So the
name says only what to suspect, and what the element holds decides.
"""

from __future__ import annotations

import functools
import re
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from harvester import lazy_re, urls
from harvester.policy.browsing.replaying import is_tracking
from harvester.urls.domains import registered_domain

_MOST_BYTES = 2000  # An element with more text is a column or a page, whatever its name.
_MOST_BYTES_IF_DOUBTFUL = 400

_NAMES = lazy_re.compile(rb"""\s(?:class|id)\s*=\s*(?:"([^"]{0,500})|'([^']{0,500})|([^\s>]{0,500}))""", re.IGNORECASE)
_WORD = lazy_re.compile(rb"[A-Z]?[a-z]+(?:\d+[a-z]\w*)?|[A-Z]+|\d+[a-z]\w*")
_SIZE = lazy_re.compile(rb"\d{2,4}x\d{2,4}")
_DECLARED = lazy_re.compile(
    rb"""\s(?:data-ad(?:-slot|-unit|-client)?[\s=]|rel\s*=\s*["']?[a-z ]{0,40}sponsored"""
    rb"""|aria-label\s*=\s*["']?(?:advertisement|anzeige|werbung|annonce|reklame)(?:["']|$))""",
    re.IGNORECASE,
)
_NETWORKS = frozenset(b"adbox adsbygoogle adsense adslot adunit dfp outbrain taboola".split())
_ADVERTS = frozenset(b"ad ads advert adverts advertisement advertisements reklam reklame sponsored werbung".split())
_LAYOUT = frozenset(
    b"area banner bar block bottom box col container div footer gpt header inline js leaderboard left link links"
    b" mobile rectangle right side sidebar skyscraper slot space spot sticky text top unit widget wrap wrapper"
    b" zone article desktop display google mid native".split()
)
_DOUBTFUL = lazy_re.compile(rb"advert\w*|annon[cs]\w*|anzeigen?|banners?|promos?|publici[dt]\w*|reklam\w*|sponsor\w*")
_STORIES = lazy_re.compile(rb"relate(?:d|ret|rede)|recommend(?:ed|ations)|trending|most(?:read|viewed|popular)")
_ABOUT_THE_PAGE = frozenset(b"has no with without".split())

LABEL = lazy_re.compile(
    r"\W*(?:advertisement|advert|ad|sponsored(?: content| links?)?|annonce|annons|reklame?|anzeige|werbung"
    r"|publicité|publicidad|広告|إعلان ممول)\W*",
    re.IGNORECASE,
)
STORIES_HEADING = lazy_re.compile(
    r"(?:related(?: articles| stories| posts| news)?|most (?:read|viewed|popular)|trending(?: now)?"
    r"|you (?:may|might) also like|recommended for you|læs også|mest læste?|relaterede artikler"
    r"|meistgelesen|ähnliche (?:artikel|beiträge)|mehr zum thema|関連記事|人気記事|おすすめ記事|الأكثر قراءة"
    r"|(?:مقالات|أخبار|مواضيع) ذات صلة|اقرأ أيض\w\W?\w?)\W*",
    re.IGNORECASE,
)
_SERVED = lazy_re.compile(
    r"/(?:ads?|adserver|adverts?|digits)[/.](?!\d+/)|/counter(?:/|\.(?:php|cgi|gif))|captcha", re.IGNORECASE
)
_CLICK_COUNTER = lazy_re.compile(r"/(?:ads?|adserver|banners?)[/_.-]?(?:click|clk|redirect|track)|/ck\.php", re.I)
_WAY_OUT = lazy_re.compile(r"/(?:click|clk|go|out|redirect|track)\b|=https?(?::|%3a)|\.(?:pdf|docx?|xlsx?)\b", re.I)
_PLAYER = lazy_re.compile(r"embed|player|video|maps?\b", re.IGNORECASE)


class Suspicion(IntEnum):
    """What an element's name or label suggests, from the least to the most."""

    NONE = 0
    STORIES = auto()
    DOUBTFUL = auto()  # The name is one that authors use too, such as "banner".
    NAMED = auto()  # The name is "ad" or the like, and at most says where it stands.
    LABELLED = auto()  # Its first words tell the reader that it is an advert.
    DECLARED = auto()  # It has the markup of an advertising network.


class Leads(Enum):
    HOME = auto()  # It leads to another page of the site.
    AWAY = auto()  # It leads to another site, or to a document.
    TO_ADVERTISER = auto()  # It leads through a server that counts an advert's clicks.


class Holdings(NamedTuple):
    """What an element holds, less the adverts that were found in it."""

    size: int  # This is the length of its text, in bytes.
    headings: int
    own: int  # These are its texts and pictures that are in no link away from the site.
    unlinked: int  # These are its texts that are in no link, apart from headings.
    links_home: int
    links_away: int
    signs: int  # A sign is an advert's label, a frame, or anything from a server of adverts.


def suspicion(attributes: bytes) -> Suspicion:
    if _DECLARED.search(attributes):
        return Suspicion.DECLARED
    names = (name for found in _NAMES.findall(attributes) for name in b"".join(found).split())
    return max(map(_of_name, names), default=Suspicion.NONE)


@functools.lru_cache(maxsize=4096)
def _of_name(name: bytes) -> Suspicion:
    in_order = [word.lower() for word in _WORD.findall(_SIZE.sub(b"-", name))]
    words = set(in_order)
    if words & _ABOUT_THE_PAGE:
        return Suspicion.NONE
    if words & _NETWORKS:
        return Suspicion.DECLARED
    if words & _ADVERTS and (words <= _ADVERTS | _LAYOUT or words == {b"sponsored", b"content"}):
        return Suspicion.NAMED
    if words & _ADVERTS or any(map(_DOUBTFUL.fullmatch, words)):
        return Suspicion.DOUBTFUL
    return Suspicion.STORIES if _STORIES.search(b"".join(in_order)) else Suspicion.NONE


def is_advert(suspected: Suspicion, held: Holdings, begins_with_link: bool) -> bool:
    """Whether an element is left out of a comparison, as an advert or as a box of other stories."""
    if suspected in (Suspicion.NONE, Suspicion.STORIES):
        is_list = begins_with_link and not held.links_away and (held.links_home > 1 or not held.unlinked)
        return bool(suspected) and is_list and held.size <= _MOST_BYTES
    # What has a heading, and leads nowhere else, is an article or a classified.
    is_own = bool(held.headings and not held.links_away)
    has_sign = bool((held.signs and not is_own) or (held.links_away and not held.own))
    if suspected == Suspicion.DECLARED or (suspected == Suspicion.NAMED and (has_sign or held.links_away)):
        return held.size <= _MOST_BYTES
    has_sign |= suspected == Suspicion.LABELLED or (suspected == Suspicion.NAMED and not is_own)
    return has_sign and held.size <= _MOST_BYTES_IF_DOUBTFUL


def where_to(reference: str, base: str) -> Leads:
    url = urls.resolve(reference, base or None)
    if url and (is_tracking(url, "document") or _CLICK_COUNTER.search(url)):
        return Leads.TO_ADVERTISER
    is_elsewhere = url and urls.is_fetchable(url) and not (base and _site(url) == _site(base))
    return Leads.AWAY if is_elsewhere or _WAY_OUT.search(reference) else Leads.HOME


def is_served(source: str, base: str) -> bool:
    """Whether a picture or a frame comes from a server of adverts, counters or captchas."""
    url = urls.resolve(source, base or None) or source
    return not url.startswith("data:") and (is_tracking(url, "image") or _SERVED.search(url) is not None)


def is_player(source: str) -> bool:
    """Whether a frame shows a video or a map, as an author's own banner may."""
    return _PLAYER.search(source) is not None


def _site(url: str) -> str:
    return registered_domain(urls.split(url).host)
