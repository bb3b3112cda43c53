"""Connecting to Redis, with the same TLS settings for our own client, Celery's and Flower's."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlsplit

import redis

_TIMEOUT = 2.0
_VERIFIED = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}


def connect(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, socket_timeout=_TIMEOUT, socket_connect_timeout=_TIMEOUT, **tls_options(url))


def tls_options(url: str) -> dict[str, Any]:
    """The server's certificate and name are checked, unless the URL says otherwise. Empty for a URL without TLS."""
    if not url.startswith("rediss://"):
        return {}
    given = redis.ConnectionPool.from_url(url).connection_kwargs
    options = _VERIFIED | {name: value for name, value in given.items() if name.startswith("ssl_")}
    if options["ssl_cert_reqs"] == "none":
        options["ssl_check_hostname"] = False
    return options


def is_unverified(url: str) -> bool:
    """Whether the URL asks for TLS, but would take any server for the right one."""
    return tls_options(url).get("ssl_check_hostname") is False


def for_celery(url: str) -> str:
    """The same server, login and database with no options, which Celery would reject or read in another way."""
    given = redis.ConnectionPool.from_url(url).connection_kwargs
    login = ":".join(quote(given.get(part) or "", safe="") for part in ("username", "password"))
    parts = urlsplit(url)
    return f"{parts.scheme}://{login}@{parts.netloc.rpartition('@')[2]}/{given.get('db', 0)}"
