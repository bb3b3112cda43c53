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
    """Return options that verify the certificate and host name, unless the URL says otherwise or has no TLS."""
    if not url.startswith("rediss://"):
        return {}
    given = redis.ConnectionPool.from_url(url).connection_kwargs
    options = _VERIFIED | {name: value for name, value in given.items() if name.startswith("ssl_")}
    if options["ssl_cert_reqs"] == "none":
        options["ssl_check_hostname"] = False
    return options


def is_unverified(url: str) -> bool:
    """Tell whether the URL asks for TLS but switches off the check of the host name."""
    return tls_options(url).get("ssl_check_hostname") is False


def for_celery(url: str) -> str:
    """Return the URL without its options, which Celery would reject or read in another way."""
    given = redis.ConnectionPool.from_url(url).connection_kwargs
    login = ":".join(quote(given.get(part) or "", safe="") for part in ("username", "password"))
    parts = urlsplit(url)
    return f"{parts.scheme}://{login}@{parts.netloc.rpartition('@')[2]}/{given.get('db', 0)}"
