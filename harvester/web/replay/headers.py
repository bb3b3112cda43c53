"""Which headers pass between a reader and pywb. An archived site has written most of those that come back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

OURS = {
    # pywb's own policy lets WebSockets reach the live web, and covers only the pages in its frame.
    "Content-Security-Policy": (
        "default-src 'unsafe-eval' 'unsafe-inline' 'self' data: blob: mediastream:; form-action 'self'"
    ),
    "Cache-Control": "no-store",  # A withdrawal must take effect at once.
}

_SENT = re.compile(
    r"host|accept(-encoding|-language|-datetime)?|content-type|range|referer|user-agent"
    r"|x-(pywb-)?requested-with|x-wombat-history-(page|title)"
)
_DROPPED = re.compile(
    # These are about our own connection.
    r"connection|keep-alive|transfer-encoding|date|proxy-.*|www-authenticate"
    # These would have a cache keep the answer, or a proxy in front obey the archived site.
    r"|.*cache-control|expires|surrogate-.*|edge-control|x-accel-.*|x-(lighttpd-)?send-?file|x-reproxy-url"
    # These would let other sites read the archive, report to the live web, or act on the whole origin.
    r"|access-control-.*|content-security-policy|report-to|reporting-endpoints|nel|clear-site-data"
)
_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]+")
_REACHES_OURS = re.compile(r"^\s*harvester_|;\s*domain\s*=", re.IGNORECASE)


def to_pywb(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Take lower-case names. pywb needs no cookie, and gets none."""
    return {name: value for name, value in headers if _SENT.fullmatch(name)}


def to_reader(headers: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Take lower-case names."""
    for name, value in headers:
        if not _NAME.fullmatch(name) or _DROPPED.fullmatch(name):
            continue
        # pywb leaves a cookie as it was in a record that it does not rewrite, and never rewrites Refresh.
        if (name == "set-cookie" and _REACHES_OURS.search(value)) or (name == "refresh" and "//" in value):
            continue
        yield name, _CONTROLS.sub(" ", value).strip(" \t")
