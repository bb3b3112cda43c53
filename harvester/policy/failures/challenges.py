"""Telling a challenge or block page from the page that was asked for.

Its status proves nothing, and nor does a word: articles discuss captchas, and a firewall's script is on every page
that it lets through. So a page counts only if it has hardly any text, hardly any links, and one of these signs.
"""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Callable, Sequence

import re2

from harvester import lazy_re

MOST_BYTES = 200_000
MOST_LINKS = 12

_MOST_TEXT = 1500
_SHORT_TEXT = 400
_NO_TEXT = 40  # A page with no more than this many characters beside its titles counts as having no text.
_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_IN_MARKUP = (
    r"_cf_chl_opt|cf-browser-verification|captcha-delivery\.com/[ci]\.js|id=.px-captcha|id=.anubis_challenge"
    r"|window\.gokuprops|/\.well-known/sgcaptcha|/\.well-known/ddos-guard/js-challenge|sucuri_cloudproxy_js"
    r"|/errors/validatecaptcha"
)
# These are on real pages too, so they count only where there is nothing else.
_WIDGETS = r"g-recaptcha|h-captcha|cf-turnstile|/_incapsula_resource|window\.kpsdk"
_IN_TEXT = (
    r"(checking|verifying) (your browser|your connection|you are human|if the site connection is secure)"
    r"|(verify|confirm|prove|mak(e|ing) sure) (that )?you.{1,6}re (a human|human|not a (ro)?bot)"
    r"|(complete|solve) (the|this) (captcha|security check|challenge|puzzle)( below)? to (continue|access|proceed)"
    r"|performing security verification|your request is being verified|you are being rate.limited"
    r"|(unusual|suspicious|automated) (activity|requests|queries) from your (computer|network|ip|browser|device)"
    r"|thinks? (that )?you.{1,6}re a (ro)?bot|automated access.{0,40} (has been|was) (detected|blocked)"
    r"|enable javascript and cookies to continue|incapsula incident id|unusual traffic from your"
    r"|(you have|your (ip( address)?|request|access) (has|was)) (been )?(temporarily )?(blocked|banned)"
    r"|the requested url was rejected|your access to this site has been limited"
)
_IN_TITLE = (
    r"just a moment|attention required|access (to this page has been )?denied|pardon our interruption"
    r"|are you a (human|robot)|(human|(ro)?bot|browser) (verification|check)|security check(point)?|captcha"
    r"|bot detected|client challenge|rate limit exceeded"
    r"|request (blocked|rejected)|too many requests|ddos.guard|website firewall"
)
# This counts only under a 2xx status. A real 403 is an everyday answer, as for a folder without an index.
_REFUSAL = r"(error )?403\W{1,5}forbidden"
_OF_SERVERS = r"permission to|by administrative rules|\baccess (is|to this resource on the server is) denied"
_TITLE = lazy_re.compile(rb"<(?:title|h1)\b[^<>]{0,200}>\s*([^<]{1,100})<", re.IGNORECASE)
_OWN_FORM = lazy_re.compile(rb"""<textarea(?![^<>]*captcha)|type=["']?(?:password|email)""", re.IGNORECASE)
_CONTENT = lazy_re.compile(
    rb"""<(?:img|video|frame|select|input(?![^<>]*(?:hidden|submit))|app-root)\b|id=["']?_*(?:root|app|next|nuxt)""",
    re.IGNORECASE,
)
_SCRIPT = lazy_re.compile(rb"<script\b[^<>]{0,200}\bsrc=", re.IGNORECASE)
_MENTION = lazy_re.compile(r"""["“][^"“”]{1,80}["”]|\b(?:if|when) you have been\b""")
_OF_FIREWALLS = lazy_re.compile(
    r"\b(?:browser|javascript|cookies|reference|ray id|permission|block|(?:ro)?bots?\b|human\b|verif|ip\b|request"
    r"|access|administrator|automat|captcha|characters|try again|please|wait\w* (?:a|for|while)|redirect|error \d)"
)
_SPACE = r"(?:\s|&nbsp;|\xc2\xa0|</?\w+>)+"


def is_announced(header: Callable[[str], str | None]) -> bool:
    return any(header(name) for name in _HEADERS)


def may_be_challenge(markup: bytes) -> bool:
    """Look for any sign in one quick pass, which rules out nearly every page."""
    return _any_sign().search(markup) is not None


def reads_as_challenge(markup: bytes, paragraphs: Sequence[str], status: int) -> bool:
    """Whether the page is a challenge. `paragraphs` are its visible text, in lower case."""
    text = " ".join(" ".join(paragraphs).split())
    if len(text) > _MOST_TEXT:
        return False
    if re.search(_IN_MARKUP.encode(), markup, re.IGNORECASE):
        return True
    if _OWN_FORM.search(markup):  # A contact or login form may well have a captcha.
        return False
    if re.search(_IN_TEXT, _MENTION.sub("", text)):
        return True
    titles = [html.unescape(title.decode(errors="replace").lower().strip()) for title in _TITLE.findall(markup)]
    rest = " ".join(paragraph for paragraph in paragraphs if paragraph not in titles)
    if re.search(_WIDGETS.encode(), markup, re.IGNORECASE) and not re.search(r"\w", rest) and _is_bare(markup):
        return True
    if status < 300 and len(text) <= _SHORT_TEXT and _is_a_refusal(text, titles, rest):
        return True
    parts = (part.strip(" .!?\n") for title in titles for part in re.split(r"[|:!]| - ", title))
    is_titled = any(re.fullmatch(rf"(?:\w+ )?(?:{_IN_TITLE})(?: required)?\W*", part) for part in parts)
    # A poem or a glossary may have such a title, and then goes on in other words.
    return is_titled and len(text) <= _SHORT_TEXT and (len(rest) <= _NO_TEXT or bool(_OF_FIREWALLS.search(rest)))


def _is_a_refusal(text: str, titles: Sequence[str], rest: str) -> bool:
    """Whether the page says "403 Forbidden" in its title or first words, and otherwise only what servers add."""
    if not any(re.fullmatch(rf"{_REFUSAL}\W*", title) for title in titles):
        if not (start := re.match(rf"{_REFUSAL}\s*(?:$|[:.!])", text)):
            return False
        rest = text[start.end() :]
    return len(rest) <= _NO_TEXT or re.search(_OF_SERVERS, rest) is not None


def _is_bare(markup: bytes) -> bool:
    """Whether the page has no content at all. A single-page application has no text either, but has scripts."""
    return not _CONTENT.search(markup) and len(_SCRIPT.findall(markup)) <= 1


@functools.cache
def _any_sign() -> re2._Regexp:
    options = re2.Options()
    options.encoding, options.case_sensitive, options.never_capture = re2.Options.Encoding.LATIN1, False, True
    signs = "|".join((_IN_MARKUP, _WIDGETS, _IN_TEXT, _IN_TITLE, _REFUSAL))
    return re2.compile(signs.replace(" ", _SPACE).encode(), options)
