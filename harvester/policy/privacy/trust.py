"""Which connections may carry a secret."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harvester import urls
from harvester.template.model import Login
from harvester.urls.domains import registered_domain


class Flaw(NamedTuple):
    """Why a connection does not prove who is at its other end."""

    note: str  # The crawl log has this annotation.
    certificate: str = ""  # This is the SHA-256 fingerprint of the certificate that the server showed.


NO_TLS = Flaw("no-tls")


class Trust(NamedTuple):
    """What one request's secrets may travel over, besides TLS that has passed its check."""

    certificates: frozenset[str] = frozenset()
    allows_clear: bool = True

    def narrowed(self, other: Trust | None) -> Trust:
        """Return what both allow, for a request that carries the secrets of both."""
        if other is None:
            return self
        return Trust(self.certificates & other.certificates, self.allows_clear and other.allows_clear)

    def objection(self, url: urls.Url, flaw: Flaw | None) -> Flaw | None:
        """Return why the connection may not carry the secrets, if it may not. `flaw` is that of its TLS."""
        if url.scheme == "http":
            return None if self.allows_clear else NO_TLS
        return flaw if flaw and flaw.certificate not in self.certificates else None


class Trusts:
    """What a job's logins say of the secrets that belong to no one login: cookies and secret headers."""

    def __init__(self, logins: Iterable[Login]) -> None:
        self._certificates = defaultdict[str, frozenset[str]](frozenset)
        self._tls_domains: set[str] = set()
        self._clear_origins: set[str] = set()  # A login names these origins with http://.
        for login in logins:
            for server in servers_of(login):
                self._certificates[server.host] |= frozenset(login.certificate)
                if _says_https(login):
                    # A session's cookie may be good for the whole domain.
                    self._tls_domains.add(registered_domain(server.host))
            if not _says_https(login):
                written = (href for href in (login.host, login.url, login.page) if href.startswith("http://"))
                self._clear_origins.update(urls.split(href).origin for href in written)

    def of(self, url: urls.Url) -> Trust:
        needs_tls = self._tls_domains and registered_domain(url.host) in self._tls_domains
        return Trust(self._certificates.get(url.host, frozenset()), not needs_tls or url.origin in self._clear_origins)


def of_login(login: Login) -> Trust:
    """Return what the login's own password may travel over."""
    return Trust(frozenset(login.certificate), not (_host_says_https(login) or _form_says_https(login)))


def servers_of(login: Login) -> list[urls.Url]:
    home = f"{login.host}/" if "://" in login.host else f"http://{login.host}/"
    return [urls.split(href) for href in (home, login.url, login.page) if href]


def explained(flaw: Flaw, url: urls.Url) -> str:
    """Explain why a secret was not sent to the URL, and how to allow it."""
    if flaw == NO_TLS:
        return f"{url.origin} has no TLS, and the login says https://"
    return (
        f"{url.origin} failed the TLS check ({flaw.note}). If its owner confirms the fingerprint, "
        f'add certificate = "{flaw.certificate}" to the [[logins]] entry for that host'
    )


def _host_says_https(login: Login) -> bool:
    # Heritrix names a server that speaks TLS by its port.
    return login.host.startswith("https://") or login.host.endswith(":443")


def _form_says_https(login: Login) -> bool:
    return (login.url or login.page).startswith("https://")


def _says_https(login: Login) -> bool:
    """A host that is written with http:// asks for its session in clear, wherever its form is."""
    return _host_says_https(login) or (_form_says_https(login) and not login.host.startswith("http://"))
