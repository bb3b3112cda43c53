"""Answers to a server's challenge: HTTP Basic and Digest."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator, Sequence

from requests.auth import HTTPDigestAuth

from harvester.urls import Url

Authorizer = Callable[[str, Url], str]  # It returns the Authorization header for a method and a URL.

_PART = re.compile(r'([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))|([\w-]+)')
_DIGESTS = ("MD5", "MD5-SESS", "SHA", "SHA-256", "SHA-512")


def answer_to(headers: Sequence[str], realm: str, user: str, password: str) -> Authorizer | None:
    """Answer a WWW-Authenticate challenge for this realm, if any can be met. Digest wins, as it hides the password."""
    offered = [(scheme, terms) for scheme, terms in _challenges(headers) if not realm or terms.get("realm") == realm]
    for scheme, terms in offered:
        terms["qop"] = "auth" if "auth" in re.split(r"[\s,]+", terms.get("qop", "")) else terms.get("qop", "")
        can_be_met = terms["qop"] in ("", "auth") and terms.get("algorithm", "MD5").upper() in _DIGESTS
        if scheme == "digest" and can_be_met and {"realm", "nonce"} <= terms.keys():
            return _Digest(user, password, terms).header_for
    if any(scheme == "basic" for scheme, _ in offered):
        return lambda method, url: "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    return None


def _challenges(headers: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    for header in headers:
        found: list[tuple[str, dict[str, str]]] = []
        for name, quoted, bare, scheme in _PART.findall(header[:8192]):
            if scheme:
                found.append((scheme.lower(), {}))
            elif found and (value := quoted or bare).isprintable():
                found[-1][1][name.lower()] = value
        yield from found


class _Digest(HTTPDigestAuth):
    def __init__(self, user: str, password: str, challenge: dict[str, str]) -> None:
        super().__init__(user, password)
        self.init_per_thread_state()
        self._thread_local.chal = challenge

    def header_for(self, method: str, url: Url) -> str:
        return self.build_digest_header(method, url.without_route) or ""
