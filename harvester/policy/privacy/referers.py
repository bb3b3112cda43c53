"""The Referer header, by the policy that browsers follow unless told otherwise: strict-origin-when-cross-origin."""

from __future__ import annotations

from harvester import urls

_MAX_LENGTH = 4096


def header_for(url: urls.Url, page: str | None) -> dict[str, str]:
    """`page` is a resolved URL. Its path and query may hold a token, so only its own origin is told them."""
    if not page or not page.startswith(urls.WEB_SCHEMES):
        return {}
    source = urls.split(page)
    if source.scheme == "https" and url.scheme == "http":
        return {}
    is_whole = source.origin == url.origin and len(page) <= _MAX_LENGTH
    return {"Referer": source.without_route if is_whole else f"{source.origin}/"}
