"""A Chromium with a window, in which an operator signs in by hand. It has the network, and archives nothing."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Collection
from typing import Any

from playwright.sync_api import BrowserContext, Error, sync_playwright

from harvester import urls
from harvester.browser.chromium.cookies import from_chromium
from harvester.browser.chromium.installation import check
from harvester.errors import HarvesterError
from harvester.template.saved_logins import SavedLogin, Storage
from harvester.urls.domains import registered_domain

_READ = "[origin, {local: {...localStorage}, session: {...sessionStorage}, cookies: document.cookie}]"
_EVERY_MS = 200
_MAX_DATABASE_CHARS = 500_000  # A larger one is a cache, and could make the login too large to keep.


def sign_in(href: str, domains: Collection[str]) -> SavedLogin:
    """Open the URL, wait until every window is closed, and return the session for these registered domains alone."""
    program, storage = check(), dict[str, Storage]()
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(
                executable_path=program, headless=False, chromium_sandbox=os.geteuid() != 0
            )
        except Error:
            raise HarvesterError("Chromium could not open a window; run this on a machine with a screen") from None
        context = browser.new_context(no_viewport=True)
        with contextlib.suppress(Error):  # Chromium shows the operator what has gone wrong.
            context.new_page().goto(href, wait_until="commit")
        cookies = []
        # Storage goes with its window, and cookies with the browser, so both are read all along.
        with contextlib.suppress(Error):
            while True:
                cookies = context.cookies()
                if not context.pages:
                    break
                _read_storage(context, storage)
            _read_databases(context, storage)
    return SavedLogin(
        [cookie for cookie in map(from_chromium, cookies) if registered_domain(cookie.host) in domains],
        {
            origin: found
            for origin, found in storage.items()
            if any(found.values()) and registered_domain(urls.split(origin).host) in domains
        },
    )


def _read_databases(context: BrowserContext, storage: dict[str, Storage]) -> None:
    """Playwright opens a window for this, so it is done once the operator has closed all of theirs."""
    state: Any = context.storage_state(indexed_db=True)
    for saved in state["origins"]:
        databases = saved.get("indexedDB", ())
        if small := [database for database in databases if len(json.dumps(database)) <= _MAX_DATABASE_CHARS]:
            storage.setdefault(saved["origin"], {"local": {}, "session": {}, "cookies": ""})["databases"] = small


def _read_storage(context: BrowserContext, storage: dict[str, Storage]) -> None:
    for page in context.pages:
        with contextlib.suppress(Error):  # The window is between pages, or has been closed.
            if page.url.startswith(urls.WEB_SCHEMES):
                origin, found = page.evaluate(_READ)
                if origin == urls.split(page.url).origin:
                    storage[origin] = found
        with contextlib.suppress(Error):
            page.wait_for_timeout(_EVERY_MS)
