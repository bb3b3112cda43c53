"""Steps that notice that a server is away, undo what it said meanwhile, and wait for it to come back."""

from __future__ import annotations

import contextlib
import logging
from typing import TYPE_CHECKING

from harvester import urls
from harvester.engine.failures import probes
from harvester.engine.network import responses, retries
from harvester.engine.network.fetcher import HostBackoff, ProxyDown
from harvester.engine.state.concurrency import QueueReleased, ServerAway
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.requester import CRAWLER
from harvester.engine.state.results import Result
from harvester.engine.state.work_queues import WorkQueue
from harvester.extract import MANIFEST
from harvester.fetch.exchange import FailureKind, FetchError
from harvester.formatting import iso_time, one_line, readable_time
from harvester.policy.failures import answers, outages
from harvester.policy.failures.answers import Answer, AnswerKind
from harvester.policy.failures.health import AnswerGroup, Health, OutageCheck, SuspectTry, Witness
from harvester.urls import hops
from harvester.urls.domains import registered_domain
from harvester.urls.statuses import Status
from harvester_db.crawl import outages as stored
from harvester_db.model import CHALLENGE_NOTE, CHALLENGED, Outage, Recall, UrlState

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

log = logging.getLogger(__name__)

_MAX_GATE_STEPS = 3
_PASSED = "it answered otherwise when it was asked again"
_UNCHECKED = "it may have been an outage's, and the probe could not be sent"


@retries.may_fail
def probe_if_in_doubt(uri: CrawlUrl) -> None:
    """Probe if the server's latest answers call for it. An outage closes the queue, whose counts include them."""
    _settle_doubts(uri, is_last=uri.crawler.quota_tracker.is_spent(uri))


@retries.may_fail
def put_off_if_away(uri: CrawlUrl) -> Result | None:
    """Hold the URL while its server or our own network is awaited, and fail it once the server has been given up."""
    server, queue, context = uri.server, uri.queue, uri.crawler.context
    if (ours := uri.crawler.network.outage) and context.now() < server.held_until:
        raise ServerAway(server.held_until, ours.cause)
    if server.outage and not uri.item.requester.is_waiting:
        with server.checking:
            if server.outage and context.now() >= server.outage.probe_at:
                _probe_again(uri, server.outage)
    if not (outage := server.outage):
        return None
    if not outages.is_given_up(outage):
        raise ServerAway(max(outage.probe_at, context.now() + outages.MOMENT), f"its site is away: {outage.cause}")
    if outage.cause == responses.CHALLENGE and uri.host.cookie_domain.name == registered_domain(queue.name):
        queue.close(CHALLENGED)
        return uri.untouched()
    waited = readable_time(outage.until - outage.since)
    cause = f"its site was still away after {waited}: {outage.cause}"
    raise FetchError(Status.CONNECT_FAILED, cause, FailureKind.FINAL)


def describe_answer(uri: CrawlUrl) -> None:
    """Sum the response up, so that it can be compared with the server's others."""
    result, health = uri.result, uri.server.health
    if not uri.crawler.context.patience or not uri.item.requester.can_be_repeated(uri.content):
        return
    if uri.content.status < 400 and "resumptionToken=" in uri.url.target:
        return  # The token of an OAI-PMH list expires, and some repositories move on each time that it is used.
    is_good_segment = uri.item.is_segment and uri.content.status == 200 and not responses.is_page(uri.content)
    if MANIFEST in result.notes or (is_good_segment and health.pages):
        return  # A stream is asked for once. Only on a server that has no pages must a segment serve as a witness.
    is_challenge = CHALLENGE_NOTE in result.notes
    result.answer = responses.answer_of(uri.item, uri.content, result.links, is_challenge, health.needs_gist)
    result.is_doubtful = health.is_doubtful(result.answer)


def record_answer(uri: CrawlUrl) -> None:
    """Add the answer to the server's health. It comes late, so that no other URL's recall overtakes the result."""
    result, pending, server, health = uri.result, uri.pending, uri.server, uri.server.health
    if not uri.has_met_outage:
        uri.queue.put_off = 0
    if (answer := result.answer) is None or result.outcome is None:
        return
    fetched_at = result.exchange.began if result.exchange else None
    if server.outage and health.symptom:
        # The request was in flight when the outage was noticed.
        if answer.is_error or answers.may_be_same(answer, health.symptom):
            result.recalls.append(Recall(pending.id, fetched_at, pending.tries, server.outage.cause))
        return
    suspect = SuspectTry(pending.id, pending.tries, fetched_at, result.outcome.state != UrlState.PENDING)
    item = uri.item
    health.add(uri.url.href, item.referrer, answer, suspect, uri.crawler.context.now(), item.politeness.connections)
    if health.is_smallest_odd and health.smallest_page is answer and _seems_a_short_page(uri):
        health.is_smallest_odd = False
    uri.queue.visited[server] = uri.item
    if not health.is_calm:
        uri.crawler.buffer.servers.add(server)


def _seems_a_short_page(uri: CrawlUrl) -> bool:
    """A notice may have the site's menu and links of its own, but names no page that only deeper pages lead to.

    A page that comes straight after the one that led to it gets no such credit, since a whole chain may hang on it.
    """
    if (before := uri.queue.visited.get(uri.server)) is None or before.url.href == uri.pending.via:
        return False
    link_judge, new = uri.crawler.context.link_judge, {found.url for found in uri.result.candidates}
    known = (link.url for link in uri.result.links if link.hop == hops.LINK and link.url not in new)
    return any(map(link_judge.is_known_to_be_deep, known))


def probe_before_last_commit(uri: CrawlUrl) -> None:
    """Settle a doubt about a queue's last answer while its URL is still pending.

    No shift takes up a queue that has nothing pending, so a doubt that was left for later would not survive a crash.
    """
    result, queue = uri.result, uri.queue
    if result.candidates or queue.in_flight or queue.expected_length > len(queue.begun):
        return
    # A probe that is under way for another URL could recall this answer before it is in the buffer.
    if not (result.exchange and result.answer and has_last_doubts(queue)) or uri.server.checking.locked():
        return
    try:
        with contextlib.suppress(HostBackoff):
            _settle_doubts(uri, is_last=True)
    except (QueueReleased, ProxyDown):
        result.recalls.insert(0, Recall(uri.pending.id, result.exchange.began, uri.pending.tries, _UNCHECKED))
        queue.close()


def has_last_doubts(queue: WorkQueue) -> bool:
    return not queue.stopping.is_set() and any(server.health.doubt(is_last=True) for server in queue.visited)


def settle_last_doubts(crawler: Crawler, queue: WorkQueue) -> None:
    """Probe for a queue that has run dry, where no next URL would come to raise the question."""
    for item in list(queue.visited.values()):
        with contextlib.suppress(QueueReleased, HostBackoff, ProxyDown):
            _settle_doubts(CrawlUrl(crawler, queue, item._replace(requester=CRAWLER)), is_last=True)
    queue.close(queue.spent)


def _settle_doubts(uri: CrawlUrl, is_last: bool) -> None:
    server = uri.server
    if not server.health.doubt(is_last):
        return
    with server.checking:
        while not server.outage and (group := server.health.doubt(is_last)):
            _settle(uri, group)
            uri.crawler.buffer.servers.add(server)


def _settle(uri: CrawlUrl, group: AnswerGroup) -> None:
    health = uri.server.health
    witnesses = [] if group.is_over else _witnesses(uri, group)
    if witnesses or group.is_worth_asking_again:
        health.probes += 1
    if witnesses and not _is_up(uri, group, witnesses):
        if _let_in_again(uri, group) and _is_up(uri, group, witnesses):
            _recall(uri, group, "its session had expired")
        else:
            _begin_outage(uri, group, witnesses)
    elif _was_brief_outage(uri, group, bool(witnesses)):
        _recall(uri, group, _PASSED)
    else:
        health.clear(group)


def _witnesses(uri: CrawlUrl, group: AnswerGroup) -> list[Witness]:
    health, circumstances = uri.server.health, uri.crawler.context.circumstances
    if found := health.witnesses_for(group):
        return found
    if health.earlier is None and circumstances.earlier_runs:
        domain, url = registered_domain(uri.queue.name), uri.url
        past = uri.crawler.env.run_query(stored.past_of, circumstances.earlier_runs, domain, url.host, url.origin)
        health.earlier = Health.from_stored(past.health).witnesses if past.health else []
        if past.has_answered and not past.health and not uri.queue.usage.ok_objects:
            health.earlier = [Witness(group.url, group.via, None)]
    return health.earlier_witnesses_for(group)


def _is_up(uri: CrawlUrl, group: AnswerGroup, witnesses: list[Witness]) -> bool:
    check = OutageCheck(group.answer)
    for witness in witnesses:
        if (answer := probes.ask(uri, witness.url, witness.via, witness.answer)) is None:
            continue
        is_of_last_run = witness not in uri.server.health.witnesses
        if is_of_last_run and not (group.answer.is_error or answers.may_be_same(answer, group.answer)):
            return True  # The site has been rebuilt since the last run.
        if (is_away := check.add(witness, answer)) is not None:
            return not is_away
    return not check.finds_an_outage


def _let_in_again(uri: CrawlUrl, group: AnswerGroup) -> bool:
    """Log in again, or pass the cookie gate that everything redirects to. Return whether either was done."""
    answer: Answer | None = group.answer
    if group.answer.kind == AnswerKind.TROUBLE:
        return False
    if uri.crawler.logins.expire(uri.url):
        return True
    cookie_domain, page = uri.host.cookie_domain, uri.url.href
    before = cookie_domain.cookies and cookie_domain.cookies.header_for(page)
    for _ in range(_MAX_GATE_STEPS):
        if not answer or not urls.is_fetchable(answer.leads_to):
            break
        if registered_domain(urls.split(answer.leads_to).host) != cookie_domain.name:
            break
        answer = probes.ask(uri, answer.leads_to)
        if cookie_domain.cookies and cookie_domain.cookies.header_for(page) != before:
            return True
    return False


def _was_brief_outage(uri: CrawlUrl, group: AnswerGroup, has_witnesses: bool) -> bool:
    """Ask again for a URL of the group, in case the server, which is up now, was away for just those requests."""
    answer, health = group.answer, uri.server.health
    if answer.kind == AnswerKind.TROUBLE or answer.size >= responses.MAX_COMPARED:
        return False
    # Where only some pages are for members, the witnesses do not show that a session has expired.
    has_login = answer.kind == AnswerKind.PAGE and uri.crawler.logins.expire(uri.url)
    is_plausible = has_witnesses or group.is_over or answer.kind in (AnswerKind.REFUSAL, AnswerKind.REDIRECT)
    if not (has_login or (is_plausible and health.is_worth_asking_again(group))):
        return False
    now = probes.ask(uri, group.url, group.via, answer)
    return now is not None and answers.has_recovered(answer, now)


def _recall(uri: CrawlUrl, group: AnswerGroup, cause: str) -> None:
    suspects = uri.server.health.take_suspects(group)
    if uri.result.outcome:  # Its own answer is not in the buffer yet, and must not be overtaken by its recall.
        uri.result.recalls += outages.recalls(suspects, cause)
    else:
        uri.crawler.buffer.add(Result(uri.pending, recalls=outages.recalls(suspects, cause)))
    uri.queue.close()


def _begin_outage(uri: CrawlUrl, group: AnswerGroup, witnesses: list[Witness]) -> None:
    cause = one_line(group.answer.in_words(), 200)
    outage = outages.begin(uri.server.origin, cause, uri.crawler.context.now(), uri.crawler.context.patient_until())
    _set_outage(uri, outage)
    _recall(uri, group, cause)
    uri.server.health.symptom, uri.server.health.awaited = group.answer, witnesses
    if not uri.crawler.network.outage:
        log.warning("%s is away (%s); waiting for it until %sZ", uri.server.origin, cause, iso_time(outage.until)[:19])


def _probe_again(uri: CrawlUrl, outage: Outage) -> None:
    health = uri.server.health
    if _is_back(uri, outage):
        log.warning("%s is back after %s", uri.server.origin, readable_time(uri.crawler.context.now() - outage.since))
        _end_outage(uri)
        return
    now = uri.crawler.context.now()
    if ours := uri.crawler.network.outage:
        # No site is given up before our own network has been judged, however late this probe came.
        outage = outage._replace(until=max(outage.until, max(ours.until, now) + outages.SHORTEST_GAP))
    _set_outage(uri, later := outages.after_failed_probe(outage, now))
    if outages.is_given_up(later) and not outages.is_given_up(outage):
        if health.symptom and not health.symptom.is_error and health.awaited[0] not in health.witnesses:
            # It has not answered otherwise in this job, so this may be what the site has become.
            health.earlier = []
            _end_outage(uri)
        else:
            log.warning("%s is still away, and is given up; a patch can fetch its URLs later", uri.server.origin)
    elif health.symptom and health.symptom.kind == AnswerKind.TROUBLE:
        uri.crawler.network.after_failure(uri, outage.cause)


def _is_back(uri: CrawlUrl, outage: Outage) -> bool:
    """After a while any good answer will do, since a witness may itself have expired or been deleted."""
    health = uri.server.health
    assert health.symptom
    first, *others = health.awaited
    at_hand = Witness(uri.url.href, uri.item.referrer, first.answer if first.is_page else None)
    takes_any = outages.accepts_a_part(outage, uri.crawler.context.now())
    for witness in (first, *others[-1:], at_hand) if takes_any else (first,):
        answer = probes.ask(uri, witness.url, witness.via, witness.answer)
        if answer and witness.is_confirmed_by(answer, health.symptom):
            if witness is not first:
                health.forget(first)
            return True
    return False


def _end_outage(uri: CrawlUrl) -> None:
    _set_outage(uri, None)
    uri.server.health.symptom, uri.server.health.awaited, uri.server.failures = None, [], 0
    uri.server.robots_at = uri.server.failed_until = 0.0  # The outage may have answered for robots.txt too.
    uri.crawler.logins.forgive(uri.url)


def _set_outage(uri: CrawlUrl, outage: Outage | None) -> None:
    uri.server.outage = uri.crawler.buffer.outages[uri.server.origin] = outage
    uri.crawler.buffer.servers.add(uri.server)
