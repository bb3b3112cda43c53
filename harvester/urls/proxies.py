"""A proxy as an operator names it."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from harvester.urls import parsing


@dataclass(frozen=True)
class Proxy:
    url: parsing.Url  # The URL has no login, so it is safe to store and to show.
    authorization: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> Proxy:
        """Read [http://][user:password@]host[:port]. No error repeats the text, which may hold a password."""
        scheme, separator, rest = text.strip().partition("://")
        if not separator:
            scheme, rest = "http", scheme
        if scheme.lower() != "http":
            raise ValueError("only http:// proxies are supported (they carry HTTPS too)")
        login, _, host_and_port = rest.rpartition("@")
        href = parsing.resolve(f"http://{host_and_port}")
        if not href or parsing.split(href).target != "/":
            raise ValueError("must look like http://host:port or http://user:password@host:port")
        secret = base64.b64encode(unquote_to_bytes(login if ":" in login else f"{login}:")).decode()
        return cls(parsing.split(href), f"Basic {secret}" if login else None)
