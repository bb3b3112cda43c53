"""The hop limit "auto", under which a chain of pages goes on for as long as it brings something new.

The links of a page that has something new get folded hop paths, and only the letters of a path count against the
limit. So the path itself says how far a URL is from the last new page, and a row needs no other state.
"""

from __future__ import annotations

import re
from enum import Enum
from typing import Final
from urllib.parse import unquote

from harvester.policy.traps import shapes
from harvester.urls import hops as hop
from harvester_db.model import Candidate

BARREN_HOPS: Final = 25  # The hops count from a seed, or from the last page that had something new.
BACKSTOP: Final = 100_000

# Few sites are deeper than this, so most crawls pay nothing for the reading of deep pages.
_UNREAD_HOPS = 10
# One new number on each page may be a price, but is more often a random one.
_BACKSTOP_FOR_NUMBERS = 1000
# Counters and adverts take a new number on every page.
_CACHE_BUSTER = re.compile(r"(?:_|r|t|ts|cb|rnd|rand\w*|ord|nocache|url|ref\w*)=")
_LONG_NUMBER = re.compile(r"\d*\.\d{6,}|\d{9,}")
_PICTURE = re.compile(r"\.(?:avif|gif|jpe?g|png|svg|webp)$", re.I)


class Gain(Enum):
    """What a page has added to the crawl."""

    NOTHING = "nothing"
    NUMBERS = "only a number or two"
    CONTENT = "words, a file, or the way to one"


def is_too_far(hops: str, limit: int | None) -> bool:
    """Whether a path is past the limit on hops. A limit of None stands for "auto"."""
    length = hop.length(hops)
    if limit is not None:
        return length > limit
    if length <= BARREN_HOPS:
        return False
    folded = hop.folded_steps(hops)
    last_new = folded + _UNREAD_HOPS if folded else 0
    return length - last_new > BARREN_HOPS or length > BACKSTOP


def is_watched(hops: str, limit: int | None) -> bool:
    """Whether a page must be read to tell how far its links may lead."""
    return limit is None and hop.length(hops) >= _UNREAD_HOPS


def renewed(candidate: Candidate, gain: Gain) -> Candidate:
    """Give the link of a page that had something new the whole allowance of hops again."""
    # Redirects in a row have a limit of their own, which needs all of their letters.
    if gain is Gain.NOTHING or candidate.refusal or candidate.hops.endswith(hop.REDIRECT):
        return candidate
    if gain is Gain.NUMBERS and hop.length(candidate.hops) > _BACKSTOP_FOR_NUMBERS:
        return candidate
    return candidate._replace(hops=hop.fold(candidate.hops, _UNREAD_HOPS))


def resource_name(href: str, page: str) -> str:
    """Name a resource of `page` without the parts by which counters and widgets differ from one page to the next."""
    path, _, query = href.partition("?")
    is_picture = _PICTURE.search(path) is not None
    page_target = unquote(page[page.find("/", 8) :])
    kept = []
    for parameter in query.split("&"):
        value = unquote(parameter.partition("=")[2])
        if _PICTURE.search(value):
            kept.append(parameter)  # An image service is told which picture to fetch.
            continue
        names_the_page = len(page_target) > 1 and value.endswith(page_target)
        is_signature = is_picture and len(value) >= 8 and shapes.is_random(value)
        if not (names_the_page or is_signature or _CACHE_BUSTER.match(parameter)):
            kept.append(_LONG_NUMBER.sub("", parameter))
    # Uploaded pictures are often named by their time.
    return f"{path if is_picture else _LONG_NUMBER.sub('', path)}?{'&'.join(kept)}"
