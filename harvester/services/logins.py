"""Signing in by hand. It needs the operator's screen, so only the command line offers it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harvester import urls
from harvester.browser import setup
from harvester.errors import InputError, Problem
from harvester.reports.explain import as_url
from harvester.system.disk import open_synced, staging_path, storage_errors
from harvester.template import saved_logins, secrets
from harvester.urls.domains import registered_domain


@dataclass(frozen=True)
class Saved:
    file: Path
    cookies: int
    origins: list[str]  # The storage of these origins was kept.


def save_login(addresses: Sequence[str], to: Path | None, replace: bool, on_open: Callable[[], None]) -> Saved:
    # A password is about to be typed, so an address with no scheme means https.
    hrefs = [as_url(text if "://" in text else f"https://{text}") for text in addresses]
    if not all(href.startswith(urls.WEB_SCHEMES) for href in hrefs):
        raise InputError("only http and https sites can be signed in to by hand")
    domains = [registered_domain(urls.split(href).host) for href in hrefs]
    file = to or Path(f"{domains[0]}.login")
    setup.ensure()
    from harvester.browser.chromium.signing_in import sign_in  # Playwright is an extra.

    with storage_errors(file.parent), staging_path(file.parent, file.name) as part:
        if file.exists() and not replace:
            raise InputError(f"{file} exists", Problem.FILE_EXISTS)
        # Whatever could keep the file from being written shows before the operator has gone to any trouble.
        part.touch(0o600)
        saved_logins.as_text(saved_logins.SavedLogin([], {}))
        on_open()
        login = sign_in(hrefs[0], domains)
        if not (login.cookies or login.storage):
            raise InputError(f"{domains[0]} left no cookie and no storage, so there is no session to keep")
        if len(text := saved_logins.as_text(login)) > secrets.MAX_COOKIES_FILE:
            raise InputError(f"the session is too large to keep: the limit is {secrets.MAX_COOKIES_FILE:,} bytes")
        with open_synced(part, "w", "ascii") as written:
            written.write(text)
        part.replace(file)
    return Saved(file, len(login.cookies), sorted(login.storage))
