"""Asking an OAI-PMH repository only for what has changed since it was last harvested in full.

The captures are the only record. The first page of a list is noted with the day of its answer, and so names the URL
with which a later run may have begun; that one names the next, and so on to the latest.
"""

from __future__ import annotations

import hashlib
from datetime import UTC, datetime

from harvester.engine.state.worker_env import WorkerEnv
from harvester.policy.recrawl import oai
from harvester.policy.traps import chains
from harvester.template.model import Template
from harvester.urls.canonical import short_hash
from harvester_db.crawl import lists

_SPOILT = ("links-cut:count", "links-cut:size", "links-cut:time", "links-cut:error", "truncated:", "bad-encoding:")


def first_page_note(answered: float, template: Template) -> str:
    return f"{oai.FIRST}{datetime.fromtimestamp(answered, UTC):%Y-%m-%d}:{_scope_hash(template)}"


def first_page(env: WorkerEnv, template: Template, href: str) -> str:
    """Return the URL to ask for in place of a whole list."""
    runs = _first_pages(env, href, _scope_hash(template))
    if not runs:
        return href
    first, day = max(runs, key=lambda pair: pair[0].logged_at)
    if oai.ERROR in first.notes:
        return href  # The error may mean that the repository cannot take a date.
    # Documents that failed get one more run. Some fail for good, and must not hold the date back for ever.
    is_first_try = sum(page.url == first.url for page, _ in runs) == 1
    if is_first_try and env.run_query(lists.has_failures, first.job_id):
        return first.url
    # A run that did not get through leaves the next one the same to do.
    return oai.since(href, day) if _was_harvested(env, first, href) else first.url


def _scope_hash(template: Template) -> str:
    """Hash the scope, since a run that was not allowed to fetch the documents says nothing of one that is."""
    scope = template.scope
    # Stored hashes have the number that was the default before "auto", which reaches a record's documents as well.
    max_hops = chains.BARREN_HOPS if scope.max_hops is None else scope.max_hops
    reach = (scope.kind, max_hops, scope.include, scope.prefixes, scope.excluded_prefixes, template.robots.policy)
    return hashlib.blake2b(repr(reach).encode(), digest_size=3).hexdigest()


def _first_pages(env: WorkerEnv, href: str, scope_hash: str) -> list[tuple[lists.ListPage, str]]:
    """Return the first page of each earlier run, with the day of its answer."""
    found: list[tuple[lists.ListPage, str]] = []
    waiting, days = [href], set()
    while waiting:
        url = waiting.pop()
        for page in env.run_query(lists.originals_of, url, short_hash(url)):
            first_note = next((note for note in page.notes.split(",") if note.startswith(oai.FIRST)), "")
            day, _, its_hash = first_note.removeprefix(oai.FIRST).partition(":")
            if its_hash == scope_hash:
                found.append((page, day))
                if day not in days:
                    days.add(day)
                    waiting.append(oai.since(href, day))
    return found


def _was_harvested(env: WorkerEnv, first: lists.ListPage, href: str) -> bool:
    """Whether a run got to the list's last page, and fetched all that its records link to."""
    if not env.run_query(lists.has_left_nothing, first.job_id):
        return False
    pages = env.run_query(lists.after, first, oai.NOTE)
    following = {page.via: page for page in pages if "resumptionToken" in oai.arguments(page.url)}
    page: lists.ListPage | None = first
    while page and not any(note in page.notes for note in _SPOILT):
        if oai.END in page.notes.split(","):
            return True
        # The frontier knows the first page by the URL that it was given.
        page = following.pop(href if page is first else page.url, None)
    return False
