"""Steps that turn a fetched page's links into candidates for the frontier."""

from __future__ import annotations

from collections.abc import Sequence

from harvester import extract, urls
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.turns import MANY_LINKS
from harvester.policy.scope.filters import is_of_type
from harvester.policy.traps import session_ids
from harvester.urls import hops
from harvester_db.core import bulk
from harvester_db.model import Candidate, Trail

NOFOLLOW_NOTE = "robots:nofollow"
_AT_ONCE = 500
_LOADED = (hops.EMBED, hops.GUESS)


def judge_flood_of_links(uri: CrawlUrl) -> None:
    """Of a great many links, judge all but the last few in slices, between which the other fetches go on."""
    links = uri.result.links if uri.unjudged is None else uri.unjudged
    if len(links) > MANY_LINKS:
        for some in bulk.chunks(links[:-MANY_LINKS], _AT_ONCE):
            _judge(uri, some, remember=False)
            uri.turn.processor_time()
        uri.unjudged = links[-MANY_LINKS:]


def judge_links(uri: CrawlUrl) -> None:
    """Give each link its verdict. One that is refused gets a row too, so that `explain` can say why."""
    _judge(uri, uri.result.links if uri.unjudged is None else uri.unjudged, remember=True)


def pass_on_loader(uri: CrawlUrl) -> None:
    """Tell scripts and data files of their page, where the URL that names them would not say enough."""
    pending, result, loader = uri.pending, uri.result, uri.found.loader
    if 300 <= uri.content.status < 400 and pending.via and hops.last_hop(pending.hops) in _LOADED:
        loader = extract.Loader(pending.via)
    if loader is None or not result.candidates:
        return
    stored = loader.stored
    for index, found in enumerate(result.candidates):
        if hops.last_hop(found.hops) not in _LOADED or (trail := Trail(found.trail)).loader or trail.part:
            continue
        if not is_of_type(("image", "stylesheet"), urls.split(found.url), "", ""):
            trail.add_loader(stored)
            result.candidates[index] = found._replace(trail=trail.stored)


def disregard_session_ids(uri: CrawlUrl) -> None:
    """Where a parameter has proved to be a session id, give the links that carry it the key of the plain URL."""
    if "session-ids" not in uri.template.frontier.canonicalise:
        return
    result = uri.result
    suspects = {found.url: suspect for found in result.candidates if (suspect := session_ids.suspect_in(found.url))}
    if not suspects:
        return
    learned = uri.queue.learner.sessions
    learned.see_links(uri.pending.id, filter(None, (session_ids.suspect_in(link.url) for link in result.links)))
    uri.queue.learner.is_changed = True
    for index, found in enumerate(result.candidates):
        suspect = suspects.get(found.url)
        if not suspect or Trail(found.trail).part or _comes_back(found, suspect):
            continue
        if learned.is_session(suspect) or _is_forbidden(uri, found):
            result.candidates[index] = found._replace(key=uri.crawler.context.link_judge.sessionless_key_of(found.url))


def await_links_if_urgent(uri: CrawlUrl) -> None:
    """Have the page's links committed before the queue's next URL is chosen, if they could change that choice."""
    if not uri.crawler.context.link_judge.selection.is_breadth_first:
        is_urgent = bool(uri.result.links)
    else:
        own = (found for found in uri.result.candidates if found.queue == uri.queue.name and not found.refusal)
        has_embeds = any(found.hops.rstrip(hops.REDIRECT).endswith(hops.EMBED) for found in own)
        is_urgent = has_embeds and uri.crawler.quota_tracker.is_running_out(uri)
    if is_urgent:
        uri.queue.await_links(uri.pending.id)


def _judge(uri: CrawlUrl, links: Sequence[hops.Link], remember: bool) -> None:
    link_judge, result = uri.crawler.context.link_judge, uri.result
    faults_before, others = link_judge.faults.count, []
    for link in links:
        if link.hop == hops.REDIRECT:
            _judge_redirect(uri, link)
        elif not link.part:
            others.append(link)
        elif not uri.item.is_segment:  # A server that answers every URL with a playlist must not lead on and on.
            result.candidates.append(link_judge.of_part(uri.pending, uri.queue.name, link.url, link.part))
    judged = link_judge.of_links(uri.pending, uri.queue.name, others, NOFOLLOW_NOTE in result.notes, remember)
    result.candidates += judged
    uri.queue.uncommitted_links += sum(found.queue == uri.queue.name and not found.refusal for found in judged)
    if link_judge.faults.count > faults_before:
        uri.note_internal_error()


def _judge_redirect(uri: CrawlUrl, link: hops.Link) -> None:
    link_judge = uri.crawler.context.link_judge
    sets_cookie = uri.host.cookie_domain.has_cookies and uri.exchange.response.header("set-cookie")
    has_cookie = link.context == "Location" and sets_cookie
    try:
        candidate, is_seed = link_judge.of_redirect(uri.pending, uri.queue.name, link.url, bool(has_cookie))
    except Exception as error:
        link_judge.faults.add("judging a redirect", link.url, error, "such redirects are not followed")
        return
    uri.result.candidates.append(candidate)
    if is_seed:
        uri.result.seeds.append((link.url, uri.pending.seed_id))


def _comes_back(redirect: Candidate, suspect: session_ids.SuspectUrl) -> bool:
    """Whether a redirect only adds a session id to a URL on its way, whose key is taken."""
    for href in Trail(redirect.trail).urls:
        earlier = session_ids.suspect_in(href)
        if suspect.plain == (earlier.plain if earlier else href):
            return True
    return False


def _is_forbidden(uri: CrawlUrl, found: Candidate) -> bool:
    """Whether robots.txt forbids the URL. The plain one is then fetched in its place, and must be so only once."""
    url, rules = urls.split(found.url), uri.server.robots
    return url.origin == uri.url.origin and rules is not None and rules.refusal(url.target) is not None
