"""Whether a front page has been replaced by something unrelated, as on a parked or hijacked domain.

A newspaper's front page changes all its stories and keeps its menu. A redesign changes the menu and keeps the name or
the subject. So a page counts as replaced only if its name, its links and its words have all gone.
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
_MENU = 5  # So many links in common are a menu, however many stories stand under it.
_ENOUGH_WORDS = 10
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese put no spaces between words.
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
# Any site's front page may have these in its title, or link to these.
_ANY_TITLE = re.compile(
    r"\b(?:home|homepage|page|welcome|index|untitled|official|site|website|online|start|startseite|willkommen|forside"
    r"|documentation|docs|manual|portal|forum|wiki|shop|webshop|store|hjemmeside|webseite"
    r"|velkommen|accueil|bienvenue|inicio|news|nyheder|blog|the|and|for|to|of|in|og|til|und|der|die|das|de|la|le"
    r"|الرئيسية|الصفحة|الموقع|موقع|الرسمي|في)\b|ホームページ|ホーム|トップページ|トップ|(?:公式|オフィシャル)(?:ウェブ)?(?:サイト)?"
)
_ANY_LINK = re.compile(
    r"/(?:index\.\w+|favicon\.\w+|(?:comments/)?feed|wp-json(?:/.*)?|xmlrpc\.php|(?:wp-includes|wp-content/plugins|cdn-cgi)/.*)?"
)
_USUAL_LINK = re.compile(
    r"(?:/\w+)?/(?:about|contact|kontakt|privacy|terms|impressum|datenschutz|cookie|faq|news|search|blog|login|style|main"
    r"|logo|jquery|bootstrap)[\w.-]*",
    re.IGNORECASE,
)
_BETWEEN_NAMES = re.compile(r"\s[-\u2013\u2014/]\s|[|\uff5c:\u00b7\u2022\u00bb]")
# Those who buy an expired domain often keep its name in the title, for the sake of search engines.
_FOR_SALE = re.compile(
    r"\bdom(?:ain|æne)\w*\b.{0,80}?\b(?:for sale|parked|expired|til salg|parkeret|udløbet|zum verkauf|kaufen|geparkt)\b"
    r"|\bbuy this domain\b|ドメイン.{0,20}(?:販売|売り出し|期限)|(?:النطاق|الدومين).{0,40}للبيع"
)
_GAMBLING = re.compile(r"[ck]asino|\b(?:slots?|poker|betting|gacor|togel)\b|カジノ|كازينو")


class FrontPage(NamedTuple):
    names: list[frozenset[str]]  # These are the words of each part of the title, such as a name and a motto.
    words: frozenset[str]
    paths: frozenset[str]  # These are the paths of its links, pictures, styles and scripts on its own domain.
    has_title: bool
    domain: str
    is_suspect: bool  # It offers a domain for sale, or has gambling in its title.

    @property
    def title(self) -> frozenset[str]:
        return frozenset().union(*self.names)


def front_page(url: str, title: str, paragraphs: Iterable[str], links: Iterable[str]) -> FrontPage:
    """`links` are absolute URLs."""
    host, title, text = urlsplit(url).hostname or "", title.lower(), " ".join(paragraphs).lower()
    domain = registered_domain(host)
    # A parking page names the domain, whose own name is likely to be the old site's title too.
    own_name = re.compile(rf"(?:www\.)?(?:{re.escape(host)}|{re.escape(domain)})")
    names = (_words(_ANY_TITLE.sub(" ", part), shortest=2) for part in _BETWEEN_NAMES.split(own_name.sub(" ", title)))
    parts = (urlsplit(link) for link in links)
    paths = (part.path.rstrip("/") or "/" for part in parts if registered_domain(part.hostname or "") == domain)
    return FrontPage(
        names=[name for name in names if name],
        words=_words(own_name.sub(" ", text), shortest=5),
        paths=frozenset(path for path in paths if not _ANY_LINK.fullmatch(path)),
        has_title=bool(title),
        domain=domain,
        is_suspect=bool(_GAMBLING.search(title) or _FOR_SALE.search(text)),
    )


def is_unrelated(before: FrontPage, now: FrontPage) -> bool:
    if not (before.names or before.paths or len(before.words) >= _ENOUGH_WORDS):
        return False  # There was too little on it to miss.
    paths = before.paths & now.paths
    if before.has_title and now.has_title:  # Where the titles differ, it takes more than an /about page to be the same.
        paths = frozenset(path for path in paths if not _USUAL_LINK.fullmatch(path))
    keeps_links = len(paths) >= min(_MENU, _SHARED_LINKS * max(min(len(before.paths), len(now.paths)), 1))
    kept_words = len(before.words & now.words) / max(math.sqrt(len(before.words) * len(now.words)), 1)
    return not (_keeps_name(before, now) or keeps_links or kept_words >= _SHARED_WORDS)


def _keeps_name(before: FrontPage, now: FrontPage) -> bool:
    """One word in common, as in "Harbour Party" and "Party Supplies", is no name unless the domain has it too."""
    if now.is_suspect and not before.is_suspect:
        return False
    if not now.names:  # The name may have gone from the title into the page.
        return any(name <= now.words for name in before.names)
    shared, label = before.title & now.title, before.domain.partition(".")[0]
    return (
        any(name <= shared for name in (*before.names, *now.names))
        or len(shared) >= max(2, min(len(before.title), len(now.title)) / 2)
        or any(2 * len(word) > len(label) and word in label for word in shared)
    )


def _words(text: str, shortest: int) -> frozenset[str]:
    """Short words are in any text. Where a script has no spaces, each three characters in a row stand for a word."""
    found = set[str]()
    for word in _WORD.findall(text):
        if _IS_UNSPACED.match(word):
            found.update(word[start : start + 3] for start in range(max(len(word) - 2, 1)))
        elif len(word) >= shortest:
            found.add(word)
    return frozenset(found)
