"""Cookies in Netscape's format, as browsers' extensions, curl and wget export them."""

from __future__ import annotations

import re
from typing import NamedTuple

from harvester import urls
from harvester.template.text import Malformed

_FLAGS = ("TRUE", "FALSE")
_TIME = re.compile(r"(?:-?[0-9]+(?:[.,][0-9]*)?(?:[eE]\+?[0-9]{1,2})?)?")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_LATEST = 1 << 40
_FORM = "a cookie is a host, TRUE or FALSE, a path, TRUE or FALSE, a time, a name and a value"


class FileCookie(NamedTuple):
    host: str
    with_subdomains: bool
    path: str
    is_secure: bool
    expires: int | None
    name: str
    value: str


def parse(text: str) -> list[FileCookie]:
    """Read a cookies.txt. Raises Malformed, whose message never quotes a line, since that holds a secret."""
    if text.lstrip().startswith(("[", "{")) and "\t/" not in text:
        raise Malformed(0, "it is JSON; export the cookies in Netscape's format, as cookies.txt")
    cookies = []
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip().removeprefix("#HttpOnly_")
        if not line or line.startswith("#"):
            continue
        # Only tabs can show that a field is empty or has a space in it, but pasting turns them into spaces.
        by_tabs = [field.strip() for field in line.split("\t", 6)]
        cookie = _cookie(by_tabs) or _cookie(line.split(None, 6))
        if cookie is None:
            raise Malformed(number, _FORM)
        cookies.append(cookie)
    if not cookies:
        raise Malformed(0, "it holds no cookies")
    return cookies


def _cookie(fields: list[str]) -> FileCookie | None:
    if len(fields) < 6:
        return None
    host, wide, path, secure, time, name, value = (*fields, "")[:7]
    href = urls.resolve(f"http://{host.lstrip('.')}/")
    if not (href and wide.upper() in _FLAGS and secure.upper() in _FLAGS and path.startswith("/")):
        return None
    if not _TIME.fullmatch(time) or _CONTROLS.search(name + value):
        return None
    seconds = float(time.replace(",", ".") or 0)
    return FileCookie(
        host=urls.split(href).host,
        # Some exporters write FALSE for every cookie, and let the dot say that it is for the whole domain.
        with_subdomains=host.startswith(".") or wide.upper() == "TRUE",
        path=path,
        is_secure=secure.upper() == "TRUE",
        expires=int(seconds) if 1 <= seconds < _LATEST else None,
        name=name,
        value=value,
    )
