"""Whether a front page has been replaced by something unrelated, as on a parked or hijacked domain.

A newspaper's front page changes all its stories and keeps its menu. A redesign changes the menu and keeps the name or
the subject. So a page counts as replaced only if its title, its links and its words have all gone.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from harvester.urls.domains import registered_domain

_SHARED_WORDS = 0.3  # Two unrelated texts in one language share less, by the cosine of their sets of words.
_SHARED_LINKS = 0.1
_SHARED_TITLE = 0.5
_ENOUGH_WORDS = 10
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
# Any site's front page may have these in its title, or link to these.
_ANY_TITLE = re.compile(
    r"\b(?:home|homepage|page|welcome|index|untitled|official|site|website|online|start|startseite|willkommen|forside"
    r"|velkommen|accueil|bienvenue|inicio|the|and|for|to|of|og|til|und|der|die|das|de|la|le)\b"
)
_ANY_LINK = re.compile(r"/(?:index\.\w+|favicon\.\w+|feed|wp-json|xmlrpc\.php|wp-includes/.*|cdn-cgi/.*)?")
_USUAL_LINK = re.compile(r"/(?:about|contact|kontakt|privacy|terms|impressum|blog|login|style|main|logo)[\w.-]*")


class FrontPage(NamedTuple):
    title: frozenset[str]
    words: frozenset[str]
    paths: frozenset[str]  # of its links, pictures, styles and scripts on its own domain


def front_page(url: str, title: str, paragraphs: Iterable[str], links: Iterable[str]) -> FrontPage:
    """`links` are absolute URLs."""
    host = urlsplit(url).hostname or ""
    domain = registered_domain(host)
    # A parking page names the domain, whose own name is likely to be the old site's title too.
    own_name = re.compile(rf"(?:www\.)?(?:{re.escape(host)}|{re.escape(domain)})")
    parts = (urlsplit(link) for link in links)
    paths = (part.path.rstrip("/") or "/" for part in parts if registered_domain(part.hostname or "") == domain)
    return FrontPage(
        title=_words(_ANY_TITLE.sub(" ", own_name.sub(" ", title.lower())), shortest=2),
        words=_words(own_name.sub(" ", " ".join(paragraphs).lower()), shortest=5),
        paths=frozenset(path for path in paths if not _ANY_LINK.fullmatch(path)),
    )


def is_unrelated(before: FrontPage, now: FrontPage) -> bool:
    if not (before.title or before.paths or len(before.words) >= _ENOUGH_WORDS):
        return False  # There was too little on it to miss.
    kept_title = len(before.title & now.title) / max(min(len(before.title), len(now.title)), 1)
    paths = before.paths & now.paths
    if before.title and now.title:  # Where the titles differ, it takes more than an /about page to be the same site.
        paths = frozenset(path for path in paths if not _USUAL_LINK.fullmatch(path))
    kept_links = len(paths) / max(min(len(before.paths), len(now.paths)), 1)
    kept_words = len(before.words & now.words) / max(math.sqrt(len(before.words) * len(now.words)), 1)
    return kept_title < _SHARED_TITLE and kept_links < _SHARED_LINKS and kept_words < _SHARED_WORDS


def _words(text: str, shortest: int) -> frozenset[str]:
    """Short words are in any text. Where a script has no spaces, each three characters in a row stand for a word."""
    found = set[str]()
    for word in _WORD.findall(text):
        if _IS_UNSPACED.match(word):
            found.update(word[start : start + 3] for start in range(max(len(word) - 2, 1)))
        elif len(word) >= shortest:
            found.add(word)
    return frozenset(found)
