"""Tells a body's format from its media type (Content-Type) and its name."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from harvester import lazy_re

BodyFormat = Literal["html", "xhtml", "css", "script", "undeclared"]

SNIFF_BYTES = 1445  # Browsers look at this many bytes.

_FORMATS: dict[str, BodyFormat] = {
    "text/html": "html",
    "application/xhtml+xml": "xhtml",
    "application/vnd.wap.xhtml+xml": "xhtml",
    "text/css": "css",
    "unknown": "undeclared",
    "unknown/unknown": "undeclared",
    "application/unknown": "undeclared",
    "*/*": "undeclared",
}
_FALLBACK_TYPES = frozenset({"unknown", "text/plain", "text/html", "application/octet-stream"})
_SCRIPT_TYPE = re.compile(r"(?:text|application)/(?:x-)?(?:(?:java|ecma|j)script[\d.]*|(?:.*\+)?json)")
_NEVER_READ = ("image/", "video/", "audio/", "font/", "application/font", "application/x-font", "application/wasm")
_TYPE = re.compile(r"\s*([^;,\s]*)")
_UNPRINTABLE = re.compile(r"[^!-~]")
_HTML_START = lazy_re.compile(
    rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!--|(?:!doctype\s+html|html|head|body|title|meta|link|base|script|style|frameset"
    rb"|iframe|h[1-6]|div|font|table|center|img|ul|a|b|br|p)[\s/>])",
    re.IGNORECASE,
)


def media_type(content_type: str | None) -> str:
    """Return the type without its parameters, in a form that is safe in a log column or an index."""
    return _media_type(content_type[:500]) if content_type else "unknown"


@lru_cache(maxsize=256)
def _media_type(content_type: str) -> str:
    found = _TYPE.match(content_type)
    return (found and _UNPRINTABLE.sub("", found[1])[:100].lower()) or "unknown"


def format_of(media_type: str) -> BodyFormat | None:
    return _FORMATS.get(media_type) or ("script" if _SCRIPT_TYPE.fullmatch(media_type) else None)


def format_by_name(url: str, media_type: str) -> Literal["css", "script"] | None:
    """Return the format that the extension names, if the type is one that servers give by default."""
    if media_type not in _FALLBACK_TYPES:
        return None
    path = url.partition("?")[0].lower()
    return "css" if path.endswith(".css") else "script" if path.endswith((".js", ".mjs")) else None


def may_be_html(media_type: str) -> bool:
    """Tell whether this is a page's type, or one that servers give to files whose type they do not know."""
    return format_of(media_type) in ("html", "xhtml", "undeclared") or media_type in _FALLBACK_TYPES


def has_links(media_type: str) -> bool:
    """Tell whether `extract` looks into bodies of this type. It reads most, since Content-Type is often wrong."""
    return media_type.startswith("image/svg") or not media_type.startswith(_NEVER_READ)


def is_streamed(media_type: str) -> bool:
    """Tell whether this type is read as a stream, so that even a small body may inflate into long work."""
    return has_links(media_type) and format_of(media_type) not in ("html", "xhtml", "css", "script")


def looks_like_html(start: bytes) -> bool:
    # Without its byte order mark and zero bytes, markup in UTF-16 is ASCII too.
    return _HTML_START.match(start.lstrip(b"\xef\xbb\xbf\xfe\xff").replace(b"\0", b"")) is not None
