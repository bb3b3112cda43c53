"""What a rendered page may ask for, beyond what the scope says."""

from __future__ import annotations

import hashlib
from collections.abc import Container

from harvester.urls import Url
from harvester.urls.canonical import key_of
from harvester.urls.domains import registered_domain
from harvester.urls.statuses import Status
from harvester_db.model import Candidate, Trail

_METHODS = ("GET", "HEAD", "OPTIONS", "POST")  # The other methods are there to change things.
_ELEMENTS = {"image": "img", "stylesheet": "link", "script": "script"}


def context_of(kind: str) -> str:
    """Return a link context for a browser's resource type, by which the scope tells types apart."""
    return f"{_ELEMENTS[kind]}/@browser" if kind in _ELEMENTS else f"browser/{kind}"


def uses_foreign_login(url: Url, page: Url, logged_in: Container[str]) -> bool:
    domain = registered_domain(url.host)
    return domain in logged_in and domain != registered_domain(page.host)


def judged(candidate: Candidate, method: str, body: bytes | None, accept: str, has_foreign_login: bool) -> Candidate:
    """Refuse a request that is unsafe to send. One that is not a GET gets its own key for each method and body."""
    if method != "GET":
        key = key_of(f"{candidate.url} {method} {hashlib.sha256(body or b'').hexdigest()}")
        candidate = candidate._replace(key=key, trail=Trail.SENT_WITHOUT_GET)
    if candidate.refusal:
        return candidate
    if method not in _METHODS:
        refusal = "unsafe-method"
    elif method == "POST" and has_foreign_login:
        refusal = "cross-site-post"
    elif accept == "text/event-stream":  # It has no end, and would hold its domain's connection.
        refusal = "event-stream"
    else:
        return candidate
    return candidate._replace(refusal=refusal, status=int(Status.OUT_OF_SCOPE), distinct_limits=())
