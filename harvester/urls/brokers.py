"""The URL of the RabbitMQ broker that a site's own Umbra listens on."""

from __future__ import annotations

from urllib.parse import urlsplit

_FORM = "a broker's URL looks like amqp://user:password@host:5672/%2f, with any / ? # or @ in the password escaped"


def host_and_port(url: str) -> tuple[str, int]:
    """Return the host, with IPv6 in brackets, and the port. The ValueError for a bad URL quotes none of it."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (5671 if parts.scheme == "amqps" else 5672)
    except ValueError:
        raise ValueError(_FORM) from None
    if parts.scheme not in ("amqp", "amqps") or not parts.hostname or parts.query or parts.fragment:
        raise ValueError(_FORM)
    if "@" in parts.path:  # The supposed host is then a part of the login.
        raise ValueError(_FORM)
    return f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname, port


def without_login(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}" if "@" in rest else url
