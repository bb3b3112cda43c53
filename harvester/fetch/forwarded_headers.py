"""Which of a browser's request headers are sent on by our client."""

from __future__ import annotations

import re
from collections.abc import Mapping

from harvester import lazy_re, urls
from harvester.fetch import cookies
from harvester.policy.privacy import referers
from harvester.template.headers import is_harmless
from harvester.template.model import HttpSettings

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_MAX_BYTES = 32 * 1024
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_LEFT_OUT = lazy_re.compile(
    # These headers are hop-by-hop.
    r"host|connection|keep-alive|te|trailer|transfer-encoding|content-length|expect|upgrade.*|proxy-.*"
    r"|user-agent|from|sec-ch-ua.*|cookie|accept-encoding"  # The crawler sets these itself.
    r"|range|if-.*",  # An archive wants the whole response.
    re.IGNORECASE,
)


def forwarded(headers: Mapping[str, object]) -> dict[str, str]:
    """Return the headers to send on, with names in title case and values as bytes held in Latin-1 text."""
    kept, size = {}, 0
    for name, value in headers.items():
        if not isinstance(value, str) or not TOKEN.fullmatch(name) or _LEFT_OUT.fullmatch(name):
            continue
        if not _CONTROLS.search(value) and size + len(name) + len(value) <= _MAX_BYTES:
            kept[name.title()] = value.encode(errors="replace").decode("latin-1")
            size += len(name) + len(value)
    return kept


def merged(of_page: Mapping[str, str], own: Mapping[str, str], url: urls.Url, settings: HttpSettings) -> dict[str, str]:
    """Merge a page's headers with ours. The template's win, and a page may shorten the Referer but not extend it."""
    overruled = {name.title() for name, value in settings.headers.items() if is_harmless(name) or not value}
    both = {name: value for name, value in of_page.items() if name not in overruled} | dict(own)
    both.pop("Referer", None)
    page = urls.resolve(of_page.get("Referer", "")) if settings.referer else None
    return both | referers.header_for(url, page)


def set_by_script(of_page: Mapping[str, str]) -> set[str]:
    """Return the names of the headers that a browser does not send by itself."""
    return {name for name in of_page if not is_harmless(name)} - {"Referer", "Origin", "Content-Type"}


def with_cookies(of_jar: str | None, of_page: str) -> str:
    """Add to the jar's Cookie header the cookies that only the browser has, because a script has just set them."""
    pairs = of_jar.split("; ") if of_jar else []
    names, room = {pair.partition("=")[0] for pair in pairs}, cookies.MAX_HEADER - len(of_jar or "")
    for pair in of_page.encode(errors="replace").decode("latin-1").split("; "):
        if pair and pair.partition("=")[0] not in names and len(pair) < room and not _CONTROLS.search(pair):
            pairs.append(pair)
            room -= len(pair) + 2
    return "; ".join(pairs)
