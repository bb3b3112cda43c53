"""What became of each of the operator's seeds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from harvester import urls
from harvester.errors import Notice, Problem
from harvester.policy.scope.link_judge import second_key
from harvester.policy.scope.seed_scope import SeedScope, other_spellings
from harvester.reports.job import reasons
from harvester.template.model import Template
from harvester.urls.canonical import seen_key
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.model import JobSeed, UrlState
from harvester_db.reporting import reports
from harvester_db.reporting.reports import Fate

_LONGEST_CHAIN = 30
_REASONS = {
    "private-address": "it is on a private network",
    "robots.txt": "robots.txt forbids it",
}


class SeedResult(NamedTuple):
    url: str
    status: int  # The status is 0 if the seed was never tried.
    redirect: str | None
    failure: str | None
    left_scope: str | None  # The seed redirects to this URL, if only that one page was captured.


def results(database: Database, job_id: int, template: Template, seeds: list[JobSeed]) -> Iterator[SeedResult]:
    seed_scope, derived = SeedScope(template.scope.kind), defaultdict[int | None, set[str]](set)
    for seed in seeds:
        seed_scope.add(urls.split(seed.url))
        if seed.parent_id is not None:
            derived[seed.parent_id].add(seed.url)
    for some in bulk.chunks([seed for seed in seeds if seed.parent_id is None]):
        spellings = [_spellings(seed, derived.get(seed.id, ())) for seed in some]
        fates = _fates(database, job_id, template, {url for tried in spellings for url in tried})
        for seed, tried in zip(some, spellings, strict=True):
            outcomes = [_result(seed.url, url, fates, seed_scope) for url in tried]
            yield next((result for result in outcomes if result.status > 0 and not result.failure), outcomes[0])


def _spellings(seed: JobSeed, derived: Collection[str]) -> list[str]:
    others = other_spellings(urls.split(seed.url)) if seed.scheme_guessed and derived else []
    return [seed.url, *(url for url in others if url in derived)]


def _fates(database: Database, job_id: int, template: Template, wanted: Iterable[str]) -> dict[str, list[Fate]]:
    """Look up these URLs and all that they redirect to. A URL that a redirect came back to has two rows."""
    found: dict[str, list[Fate]] = {}
    for _ in range(_LONGEST_CHAIN):
        keys = {url: (seen_key(urls.split(url), template.frontier.canonicalise), second_key(url)) for url in wanted}
        by_key = reports.fates(database, job_id, [key for pair in keys.values() for key in pair])
        for url, pair in keys.items():
            found[url] = [by_key[key] for key in pair if key in by_key]
        wanted = {fate.redirect for fate in by_key.values() if fate.redirect and fate.redirect not in found}
        if not wanted:
            break
    return found


def _result(seed: str, start: str, fates: dict[str, list[Fate]], seed_scope: SeedScope) -> SeedResult:
    chain: list[Fate] = []
    url, failure = start, None
    while True:
        unvisited = [fate for fate in fates.get(url, ()) if fate not in chain]
        if not unvisited:
            failure = "it redirects in a circle" if fates.get(url) else "it was not followed"
            break
        chain.append(fate := next((other for other in unvisited if other.url == url), unvisited[0]))
        if not fate.redirect or not 300 <= (fate.status or 0) < 400:
            failure = _failure(fate)
            break
        url = fate.redirect
    if failure and url != start:
        failure = f"it redirects to {url}: {failure}"
    first = chain[0] if chain else None
    redirect = first.redirect if first and start == seed else start if first else None
    left = url if not failure and url != start and urls.split(url) not in seed_scope else None
    return SeedResult(seed, (first and first.status) or 0, redirect, failure, left)


def _failure(fate: Fate) -> str | None:
    if fate.is_challenge:
        return reasons.CHALLENGE
    if fate.state == UrlState.REMOVED:
        return reasons.in_words(fate.reason or "")
    if fate.state == UrlState.DONE:
        return f"the server answered with status {fate.status}" if (fate.status or 0) >= 400 else None
    if fate.state in (UrlState.PENDING, UrlState.EARLIER):
        return None
    word, _, detail = (fate.reason or fate.state).partition(": ")
    if fate.state == UrlState.REFUSED:
        text = _REASONS.get(word, f"it is refused as {word}") + (f": {detail}" if detail else "")
        return Notice(text, Problem.PRIVATE_ADDRESS) if word == "private-address" else text
    return fate.reason
