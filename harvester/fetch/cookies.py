"""Cookie jars. Each registered domain has its own, so look-ups are short and no cookie can cross to another site."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from typing import Any

from harvester import urls
from harvester.fetch import set_cookie
from harvester.fetch.set_cookie import Cookie, is_within
from harvester.template import cookies_file

MAX_COOKIES = 180  # Browsers have the same limit.
MAX_HEADER = 7000  # The unit is bytes. Servers refuse a header line over 8 kB.
_MAX_BYTES = 32_000  # All names, values and paths share this, since the jar is stored again whenever it changes.

_Key = tuple[str, bool, str, str]


class Cookies:
    """The cookie jar of one registered domain, with a browser's rules and limits."""

    def __init__(self, stored: str | None = None, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        # Both are oldest first: `_cookies` by the time of creation, and `_by_last_set` by that of the last update.
        self._cookies: dict[_Key, Cookie] = {}
        self._by_last_set: dict[_Key, None] = {}
        for fields in json.loads(stored or "[]"):
            self._put(_from_cookiejar(fields) if isinstance(fields, dict) else Cookie._make(fields))

    def add(self, given: cookies_file.FileCookie) -> None:
        """Take a cookie from a file or a browser, without the checks that Set-Cookie gets."""
        self._put(
            Cookie(
                host=given.host,
                with_subdomains=given.with_subdomains,
                path=given.path,
                is_secure=given.is_secure,
                expires=given.expires,
                name=given.name.encode(errors="replace").decode("latin-1"),
                value=given.value.encode(errors="replace").decode("latin-1"),
            )
        )

    def listed(self) -> list[cookies_file.FileCookie]:
        """List the live cookies for a browser. The jar does not know which of them were HttpOnly."""
        now = self._clock()
        return [
            cookies_file.FileCookie(
                host=cookie.host,
                with_subdomains=cookie.with_subdomains,
                path=cookie.path,
                is_secure=cookie.is_secure,
                expires=None if cookie.expires is None else int(cookie.expires),
                name=cookie.name.encode("latin-1", "replace").decode(errors="replace"),
                value=cookie.value.encode("latin-1", "replace").decode(errors="replace"),
            )
            for cookie in self._cookies.values()
            if not _has_expired(cookie, now)
        ]

    def header_for(self, url: str) -> str | None:
        """Return the Cookie header: longer paths first, then older cookies. If not all fit, those set last stay."""
        address, now = urls.split(url), self._clock()
        sent = {key: cookie for key, cookie in self._cookies.items() if _goes_to(cookie, address, now)}
        excess = sum(len(_pair(cookie)) + 2 for cookie in sent.values()) - MAX_HEADER
        for key in self._by_last_set:
            if excess <= 0:
                break
            if key in sent:
                excess -= len(_pair(sent.pop(key))) + 2
        return "; ".join(map(_pair, sorted(sent.values(), key=lambda cookie: -len(cookie.path)))) or None

    def accept(self, url: str, set_cookie_values: list[str]) -> None:
        address, now = urls.split(url), self._clock()
        is_trustworthy = set_cookie.is_trustworthy(address)
        for header in set_cookie_values[-MAX_COOKIES:]:
            cookie = set_cookie.parse(header, address, now)
            if cookie and (is_trustworthy or not self._would_shadow_secure_cookie(cookie, now)):
                self._put(cookie)
                if _has_expired(cookie, now):
                    self._remove(_key(cookie))
        self._evict(now)

    def stored(self) -> str:
        return json.dumps(list(self._cookies.values()))

    def _put(self, cookie: Cookie) -> None:
        key = _key(cookie)
        self._cookies[key] = cookie
        self._by_last_set.pop(key, None)
        self._by_last_set[key] = None

    def _remove(self, key: _Key) -> Cookie:
        del self._by_last_set[key]
        return self._cookies.pop(key)

    def _would_shadow_secure_cookie(self, new: Cookie, now: float) -> bool:
        return any(
            old.is_secure
            and old.name == new.name
            and (is_within(old.host, new.host) or is_within(new.host, old.host))
            and _path_matches(new.path, old.path)
            and not _has_expired(old, now)
            for old in self._cookies.values()
        )

    def _evict(self, now: float) -> None:
        """Drop the expired cookies, and then those that were set longest ago until the jar is within its limits."""
        for key in [key for key, cookie in self._cookies.items() if _has_expired(cookie, now)]:
            self._remove(key)
        size = sum(map(_size, self._cookies.values()))
        while len(self._cookies) > MAX_COOKIES or size > _MAX_BYTES:
            size -= _size(self._remove(next(iter(self._by_last_set))))


def _key(cookie: Cookie) -> _Key:
    return cookie.host, cookie.with_subdomains, cookie.path, cookie.name


def _pair(cookie: Cookie) -> str:
    return f"{cookie.name}={cookie.value}" if cookie.name else cookie.value


def _size(cookie: Cookie) -> int:
    return len(cookie.name) + len(cookie.value) + len(cookie.path)


def _has_expired(cookie: Cookie, now: float) -> bool:
    return cookie.expires is not None and cookie.expires <= now


def _goes_to(cookie: Cookie, url: urls.Url, now: float) -> bool:
    return (
        (is_within(url.host, cookie.host) if cookie.with_subdomains else url.host == cookie.host)
        and _path_matches(url.path, cookie.path)
        and (not cookie.is_secure or set_cookie.is_trustworthy(url))
        and not _has_expired(cookie, now)
    )


def _path_matches(path: str, folder: str) -> bool:
    """A cookie for /a goes to /a and /a/b, but not to /ab."""
    return path == folder or path.startswith(folder if folder.endswith("/") else f"{folder}/")


def _from_cookiejar(fields: dict[str, Any]) -> Cookie:
    """Read the fields of http.cookiejar, in which the first release stored its jars."""
    # That module adds .local to a host with no dot, and takes a nameless cookie's value for its name.
    host = re.sub(r"^([^.]+)\.local$", r"\1", fields["domain"].lstrip("."))
    name, value = ("", fields["name"]) if fields["value"] is None else (fields["name"], fields["value"])
    return Cookie(host, fields["domain_specified"], fields["path"], fields["secure"], fields["expires"], name, value)
