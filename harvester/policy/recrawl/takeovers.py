"""Whether a front page has been replaced by something unrelated, as on a parked or hijacked domain.

A newspaper's front page changes all its stories and keeps its menu. A redesign changes the menu and keeps the name or
the subject. So a page counts as replaced only if its name, its links and its words have all gone. Those who take
a domain over often keep its name, though, so a page that reads as a placeholder or as spam gets less benefit of doubt.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from enum import Enum, auto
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
    r"/(?:index\.\w+|favicon\.\w+|(?:comments/)?feed|wp-json(?:/.*)?|xmlrpc\.php|(?:wp-includes|wp-content/plugins|cdn-cgi)/.*"
    r"|wp-content/themes/twenty.*)?"
)
_USUAL_LINK = re.compile(
    r"(?:/\w+)?/(?:about|contact|kontakt|privacy|terms|impressum|datenschutz|cookie|faq|news|search|blog|login|style|main"
    r"|logo|jquery|bootstrap|app|script|cart|shop|support|help|account)[\w.-]*",
    re.IGNORECASE,
)
_BETWEEN_NAMES = re.compile(r"\s[-\u2013\u2014/]\s|[|\uff5c:\u00b7\u2022\u00bb]")
# A registrar, a host, a new web server or an intruder says this of the page itself, as no news story does.
_PLACEHOLDER = re.compile(
    r"\b(?:th(?:is|e)|your) (?:domain|web ?site|site|web ?page|account)(?: name)?(?: \S+){0,4}? (?:is|has|was|may)\b"
    r"[^.]{0,30}?\b(?:for sale|parked|expired|suspended|seized|disabled|deactivated|registered|not connected)"
    r"|\b(?:buy|get|renew) this domain\b|\bdomain parking\b|\bparked (?:free|domain)|^\W*(?:is|may be) for sale\b"
    r"|\b(?:diese|die|denne|dette|deze|ce|este) (?:dom[aæeiä]\w+|website|webseite|hjemmeside|nom de domaine|site)\b"
    r"[^.]{0,50}?(?:zum verkauf|kaufen|geparkt|gesperrt|registriert|til salg|parkeret|udløbet|suspenderet|te koop"
    r"|à vendre|suspendu|en venta)|\bdomænet\b[^.]{0,40}(?:til salg|parkeret|udløbet)"
    r"|ドメイン.{0,20}(?:販売|売り出し|期限)|(?:النطاق|الدومين).{0,40}للبيع"
    r"|^\W*(?:hacked|defaced|owned) by\b|^it works!$|\bweb server is successfully installed|\bwelcome to wordpress\."
)
_PLACEHOLDER_TITLE = re.compile(
    r"^index of /|^welcome to (?:nginx|openresty|centos)|\b(?:apache|server)\b.{0,30}\b(?:default|test) page\b"
    r"|^iis\d* windows|(?:^|[|:\u2013-] )(?:account|website|domain) (?:suspended|expired|parked)\W*$|^\W*hacked by\b"
)
_DOUBTFUL_TITLE = re.compile(r"\bfor sale\b|\bresources and information\b")
_SPAM = re.compile(
    r"[ck]asino|\b(?:slots?|poker|betting|roulette|blackjack|jackpot|free spins|gacor|togel|judi|maxwin|bahis"
    r"|viagra|cialis|payday loans?|porno?|xxx|escorts?|replica)\b|カジノ|スロット|كازينو|казино"
)
_SPAM_TERMS, _SPAM_SHARE = 4, 0.03  # A text is spam if it has so many of the terms, and they are this much of it.
_SHORT_PAGE = 300  # A placeholder has fewer different words.
_MOST_NAMES = 8


class Sign(Enum):
    """What suggests that a page is not the owner's."""

    PLACEHOLDER_TITLE = auto()
    SPAM_TEXT = auto()
    PLACEHOLDER_TEXT = auto()
    DOUBTFUL_TITLE = auto()


class FrontPage(NamedTuple):
    names: list[frozenset[str]]  # These are the words of each part of the title, such as a name and a motto.
    words: frozenset[str]
    paths: frozenset[str]  # These are the paths of its links, pictures, styles and scripts on its own domain.
    whole_title: str
    domain: str
    phrases: list[
        str
    ]  # These are the parts of the title that are long or particular enough to be looked for in a text.
    text: str
    signs: frozenset[Sign]

    @property
    def title(self) -> frozenset[str]:
        return frozenset().union(*self.names)


def front_page(url: str, title: str, paragraphs: Iterable[str], links: Iterable[str]) -> FrontPage:
    """`links` are absolute URLs."""
    host, title = urlsplit(url).hostname or "", title.lower()
    domain = registered_domain(host)
    # A parking page names the domain, whose own name is likely to be the old site's title too.
    own_name = re.compile(rf"(?:www\.)?(?:{re.escape(host)}|{re.escape(domain)})")
    texts = [own_name.sub(" ", " ".join(paragraph.lower().split())) for paragraph in paragraphs]
    names = [_plain(part) for part in _BETWEEN_NAMES.split(own_name.sub(" ", title))[:_MOST_NAMES]]
    words = _words(" ".join(texts), shortest=5)
    parts = (urlsplit(link) for link in links)
    paths = (part.path.rstrip("/") or "/" for part in parts if registered_domain(part.hostname or "") == domain)
    return FrontPage(
        names=[found for name in names if (found := _words(name, shortest=2))],
        words=words,
        paths=frozenset(path for path in paths if not _ANY_LINK.fullmatch(path)),
        whole_title=title,
        domain=domain,
        phrases=[name for name in names if " " in name or _IS_UNSPACED.match(name) or _is_in_domain(name, domain)],
        text=_plain(" ".join(texts)),
        signs=_signs(title, texts, is_short=len(words) < _SHORT_PAGE),
    )


def is_unrelated(before: FrontPage, now: FrontPage) -> bool:
    if not (before.names or before.paths or len(before.words) >= _ENOUGH_WORDS):
        return False  # There was too little on it to miss.
    signs = now.signs - before.signs
    if signs & {Sign.PLACEHOLDER_TITLE, Sign.SPAM_TEXT}:
        return True
    paths = before.paths & now.paths
    if before.whole_title != now.whole_title:  # It then takes more than an /about page to be the same.
        paths = frozenset(path for path in paths if not _USUAL_LINK.fullmatch(path))
    keeps_links = len(paths) >= min(_MENU, _SHARED_LINKS * max(min(len(before.paths), len(now.paths)), 1))
    kept_words = len(before.words & now.words) / max(math.sqrt(len(before.words) * len(now.words)), 1)
    if Sign.PLACEHOLDER_TEXT in signs:  # On so short a page, the old name alone would be a good part of the words.
        return not keeps_links and len(before.words & now.words - before.title) < _ENOUGH_WORDS
    return not ((_keeps_name(before, now) and not signs) or keeps_links or kept_words >= _SHARED_WORDS)


def _signs(title: str, paragraphs: list[str], is_short: bool) -> frozenset[Sign]:
    text = " ".join(paragraphs)
    spam = _SPAM.findall(text)
    found = {
        Sign.PLACEHOLDER_TITLE: is_short and _PLACEHOLDER_TITLE.search(title),
        Sign.SPAM_TEXT: len(set(spam)) >= _SPAM_TERMS and len(spam) >= _SPAM_SHARE * text.count(" "),
        Sign.PLACEHOLDER_TEXT: is_short and any(map(_PLACEHOLDER.search, paragraphs)),
        Sign.DOUBTFUL_TITLE: _SPAM.search(title) or _DOUBTFUL_TITLE.search(title),
    }
    return frozenset(sign for sign, is_there in found.items() if is_there)


def _keeps_name(before: FrontPage, now: FrontPage) -> bool:
    """One word in common, as in "Harbour Party" and "Party Supplies", is no name unless the domain has it too."""
    # The name may have gone from the title into the page, or the other way.
    if any(phrase in now.text for phrase in before.phrases) or any(phrase in before.text for phrase in now.phrases):
        return True
    if not now.names:
        return any(name <= now.words for name in before.names)
    shared = before.title & now.title
    return (
        any(name <= shared for name in (*before.names, *now.names))
        or len(shared) >= max(2, min(len(before.title), len(now.title)) / 2)
        or any(_is_in_domain(word, before.domain) for word in shared)
    )


def _is_in_domain(word: str, domain: str) -> bool:
    label = domain.partition(".")[0]
    return 2 * len(word) > len(label) > 2 and word in label


def _plain(text: str) -> str:
    """Return its words, without those that any title may have."""
    return " ".join(_WORD.findall(_ANY_TITLE.sub(" ", text)))


def _words(text: str, shortest: int) -> frozenset[str]:
    """Short words are in any text. Where a script has no spaces, each three characters in a row stand for a word."""
    found = set[str]()
    for word in _WORD.findall(text):
        if _IS_UNSPACED.match(word):
            found.update(word[start : start + 3] for start in range(max(len(word) - 2, 1)))
        elif len(word) >= shortest:
            found.add(word)
    return frozenset(found)
