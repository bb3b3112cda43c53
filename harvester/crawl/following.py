"""Turning a fetched page's links into candidates, and showing the page to the trap learner."""

from __future__ import annotations

from harvester.crawl import lookout
from harvester.crawl.brief import Brief
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.results import Result
from harvester.crawl.sites import server_of
from harvester.fetch.wire import Response
from harvester.rules import chains, hops, sessions, urls
from harvester.rules.traps import Case
from harvester_db.rows import CHALLENGE_NOTE, ERROR_NOTE, Candidate, Trail

_NOFOLLOW_NOTE = "robots:nofollow"


def follow(brief: Brief, lane: Lane, item: Item, result: Result, response: Response, case: Case | None) -> None:
    """Fill in the result's candidates. It must not yield, so that links are committed as they were judged."""
    faults = brief.discovery.faults
    faults_before = faults.count
    _judge_links(brief, lane, item, result)
    if faults.count > faults_before and ERROR_NOTE not in result.notes:
        result.notes.append(ERROR_NOTE)
    if case and CHALLENGE_NOTE not in result.notes and not result.is_doubtful:
        gain = lookout.learn(lane, case, result, response)
        if case.is_deep:
            result.candidates = [chains.renewed(candidate, gain) for candidate in result.candidates]
    if "session-ids" in item.template.frontier.canonicalise:
        _disregard_session_ids(brief, lane, item, result)


def _judge_links(brief: Brief, lane: Lane, item: Item, result: Result) -> None:
    discovery, pending = brief.discovery, item.pending
    set_cookie = bool(item.host.jar.has_cookies and result.exchange and result.exchange.response.header("set-cookie"))
    others = []
    for link in result.links:
        if link.hop != hops.REDIRECT:
            others.append(link)
            continue
        try:
            candidate, is_seed = discovery.of_redirect(
                pending, lane.name, link.url, set_cookie and link.context == "Location"
            )
        except Exception as error:
            discovery.faults.add("judging a redirect", link.url, error, "such redirects are not followed")
            continue
        result.candidates.append(candidate)
        if is_seed:
            result.seeds.append((link.url, pending.seed_id))
    result.candidates += discovery.of_links(pending, lane.name, others, _NOFOLLOW_NOTE in result.notes)


def _disregard_session_ids(brief: Brief, lane: Lane, item: Item, result: Result) -> None:
    """Where a parameter has proved to be a session id, give the links that carry it the key of the plain URL."""
    suspects = {found.url: suspect for found in result.candidates if (suspect := sessions.suspect_in(found.url))}
    if not suspects:
        return
    learned = lane.learner.sessions
    learned.see_links(item.pending.id, filter(None, (sessions.suspect_in(link.url) for link in result.links)))
    lane.learner.is_changed = True
    for place, found in enumerate(result.candidates):
        suspect = suspects.get(found.url)
        if not suspect or _comes_back(found, suspect):
            continue
        if learned.is_session(suspect) or _is_forbidden(item, found):
            result.candidates[place] = found._replace(key=brief.discovery.sessionless_key_of(found.url))


def _comes_back(redirect: Candidate, suspect: sessions.Suspect) -> bool:
    """Whether a redirect only adds a session id to a URL on its way, whose key is taken."""
    for href in Trail(redirect.trail).urls:
        earlier = sessions.suspect_in(href)
        if suspect.plain == (earlier.plain if earlier else href):
            return True
    return False


def _is_forbidden(item: Item, found: Candidate) -> bool:
    """Whether robots.txt forbids the URL. The plain one is then fetched in its place, and must be so only once."""
    url, rules = urls.split(found.url), server_of(item.host, item.url).robots
    return url.origin == item.url.origin and rules is not None and rules.refusal(url.target) is not None
