"""Tells an advert, or a box of other stories, from an author's own text.

A name seldom settles it: a "banner" may be a site's notice, and an "ad" what a site of classifieds is there for. So a
name or a label says only what to suspect, and what the element holds decides.
"""

from __future__ import annotations

import functools
import re
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from harvester import lazy_re, urls
from harvester.extract.content.vocabulary import adverts as words
from harvester.policy.browsing.replaying import is_tracking
from harvester.urls.domains import registered_domain

_MOST_BYTES = 2000  # An element with more text is a column or a page, whatever its name.
_MOST_BYTES_IF_DOUBTFUL = 400

_NAMES = lazy_re.compile(rb"""\s(?:class|id)\s*=\s*(?:"([^"]{0,500})|'([^']{0,500})|([^\s>]{0,500}))""", re.IGNORECASE)
_WORD = lazy_re.compile(rb"[A-Z]?[a-z]+(?:\d+[a-z]\w*)?|[A-Z]+|\d+[a-z]\w*")
_SIZE = lazy_re.compile(rb"\d{2,4}x\d{2,4}")
_RUN_TOGETHER = lazy_re.compile(rb"(%b)?(ads?)(%b)?" % ((b"|".join(sorted(words.LAYOUT)),) * 2))  # Such is "topad".
_DECLARED = lazy_re.compile(rb"\s(?:%b)" % b"|".join(words.NETWORK_ATTRIBUTES), re.IGNORECASE)
_BANNER, _SPONSOR, _STORIES = map(lazy_re.compile, (words.BANNERS, words.SPONSORS, words.STORIES))
_CAPTION = lazy_re.compile(
    rf"\W*(?:(?P<LABEL>{words.LABELS})|(?P<TOPIC>{words.TOPICS})|(?P<STORIES>{words.STORIES_TITLES}))\W*", re.IGNORECASE
)
_SERVED, _CLICK_COUNTER, _CAMPAIGN, _CAMPAIGN_TAG, _DOCUMENT, _PLAYER = (
    lazy_re.compile(part, re.IGNORECASE)
    for part in (
        words.SERVED,
        words.CLICK_COUNTERS,
        words.CAMPAIGNS,
        words.CAMPAIGN_TAGS,
        words.DOCUMENTS,
        words.PLAYERS,
    )
)


class Suspicion(IntEnum):
    """What an element's name or caption suggests, from the least to the most."""

    NONE = 0
    STORIES = auto()
    SPONSOR = auto()  # This may be an advert, or one of the author's donors.
    DOUBTFUL = auto()  # It has a caption, or a name that authors use too, such as "banner".
    NAMED = auto()  # The name is "ad" or the like, and at most says where it stands.
    DECLARED = auto()  # It has the markup of an advertising network.


class Caption(Enum):
    """A short text that says what its box is."""

    LABEL = auto()  # It tells the reader that this is an advert.
    TOPIC = auto()  # It may do so, or may name the author's subject.
    STORIES = auto()


class Leads(Enum):
    HOME = auto()  # It leads to another page of the site.
    AWAY = auto()  # It leads to another site, or to a document.
    TO_CAMPAIGN = auto()  # It leads away, by an address that tells where the reader came from.
    TO_ADVERTISER = auto()  # It leads through a server that counts an advert's clicks.


class Holdings(NamedTuple):
    """What an element holds, less the adverts that were found in it."""

    size: int  # This is the length of its text, in bytes.
    main_parts: int  # These are the page's body, its main part and its main heading.
    headings: int
    own: int  # These are its texts and pictures that are in no link away from the site, apart from captions.
    unlinked: int  # These are its texts that are in no link, apart from headings and captions.
    pictures: int
    links_home: int
    links_away: int
    campaigns: int
    signs: int  # A sign is an advert's label, a frame, or anything from a server of adverts.


def suspicion(attributes: bytes) -> Suspicion:
    if _DECLARED.search(attributes):
        return Suspicion.DECLARED
    names = (name for found in _NAMES.findall(attributes) for name in b"".join(found).split())
    return max(map(_of_name, names), default=Suspicion.NONE)


@functools.lru_cache(maxsize=4096)
def _of_name(name: bytes) -> Suspicion:
    in_order = [word.lower() for word in _WORD.findall(_SIZE.sub(b"-", name))]
    found = {b"ad" if _RUN_TOGETHER.fullmatch(word) else word for word in in_order}
    if found & words.ABOUT_THE_PAGE:
        return Suspicion.NONE
    if words.NETWORKS.intersection(in_order):
        return Suspicion.DECLARED
    if found & words.ADVERTS and (found <= words.ADVERTS | words.LAYOUT or found == {b"sponsored", b"content"}):
        return Suspicion.NAMED
    if any(map(_SPONSOR.fullmatch, found - words.ADVERTS)):
        return Suspicion.SPONSOR
    if found & words.ADVERTS or any(map(_BANNER.fullmatch, found)):
        return Suspicion.DOUBTFUL
    return Suspicion.STORIES if _STORIES.search(b"".join(in_order)) else Suspicion.NONE


def caption(text: str) -> Caption | None:
    return Caption[str(match.lastgroup)] if (match := _CAPTION.fullmatch(text)) else None


def with_heading(suspected: Suspicion, found: Caption | None, is_section: bool) -> Suspicion:
    """Return what to suspect of an element that begins with a heading, after which an author may have named it."""
    if suspected != Suspicion.NAMED:
        return suspected
    if is_section or found == Caption.TOPIC:
        return Suspicion.DOUBTFUL
    return Suspicion.DECLARED if found == Caption.LABEL else suspected


def with_caption(suspected: Suspicion, found: Caption) -> Suspicion:
    """Return what to suspect of a box that begins with a caption."""
    return max(suspected, Suspicion.STORIES if found == Caption.STORIES else Suspicion.DOUBTFUL)


def is_left_out(suspected: Suspicion, held: Holdings, begins_with_link: bool) -> bool:
    """Whether an element is left out of a comparison, as an advert or as a box of other stories."""
    if not suspected or held.main_parts or held.size > _MOST_BYTES:
        return False
    if suspected == Suspicion.STORIES:
        return begins_with_link and not held.links_away and (held.links_home > 1 or not held.unlinked)
    is_short = held.size <= _MOST_BYTES_IF_DOUBTFUL
    is_article = bool(held.headings and held.own and not held.links_away)  # It may also be a classified.
    has_sign = bool(held.signs) and not is_article
    if suspected == Suspicion.NAMED:
        return has_sign or bool(held.links_away) or (is_short and not held.headings)
    # Plain words that lead to another site are an author's link, and a sponsor's logo is the author's thanks.
    is_paid_for = held.campaigns or (held.pictures and suspected != Suspicion.SPONSOR)
    is_banner = bool(held.links_away and is_paid_for and not held.own)
    return suspected == Suspicion.DECLARED or (is_short and (has_sign or is_banner))


def where_to(reference: str, base: str) -> Leads:
    url = urls.resolve(reference, base or None)
    if url and (is_tracking(url, "document") or _CLICK_COUNTER.search(url)):
        return Leads.TO_ADVERTISER
    is_elsewhere = url and urls.is_fetchable(url) and not (base and site_of(url) == site_of(base))
    if _CAMPAIGN.search(reference) or (is_elsewhere and _CAMPAIGN_TAG.search(reference)):
        return Leads.TO_CAMPAIGN
    return Leads.AWAY if is_elsewhere or _DOCUMENT.search(reference) else Leads.HOME


def is_served(source: str, base: str) -> bool:
    """Whether a picture or a frame comes from a server of adverts, counters or captchas."""
    url = urls.resolve(source, base or None) or source
    return not url.startswith("data:") and (is_tracking(url, "image") or _SERVED.search(url) is not None)


def is_player(source: str) -> bool:
    """Whether a frame shows a video or a map, as an author's own banner may."""
    return _PLAYER.search(source) is not None


def site_of(url: str) -> str:
    return registered_domain(urls.split(url).host)
