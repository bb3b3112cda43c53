"""Cookies, between our form and Playwright's."""

from __future__ import annotations

from typing import Any

from harvester.template.cookies_file import FileCookie


def for_chromium(cookie: FileCookie) -> Any:
    return {
        "name": cookie.name,
        "value": cookie.value,
        "expires": cookie.expires or -1,
        "domain": f".{cookie.host}" if cookie.with_subdomains else cookie.host,
        "path": cookie.path,
        "secure": cookie.is_secure,
    }


def from_chromium(cookie: Any) -> FileCookie:
    domain, expires = cookie["domain"], int(cookie["expires"]) if cookie["expires"] > 0 else None
    host, with_subdomains = domain.lstrip("."), domain.startswith(".")
    return FileCookie(host, with_subdomains, cookie["path"], cookie["secure"], expires, cookie["name"], cookie["value"])
