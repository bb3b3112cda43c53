"""Steps that mark challenge and block pages, and pause a queue that gets nothing else."""

from __future__ import annotations

import contextlib

from harvester import urls
from harvester.engine.failures import probes
from harvester.engine.network import responses
from harvester.engine.network.fetcher import HostBackoff, ProxyDown
from harvester.engine.state.concurrency import QueueReleased
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.urls.domains import registered_domain
from harvester_db.model import CHALLENGE_NOTE, CHALLENGED

_BEYOND_DOUBT = 3  # After this many times politeness.max_challenges, a front page that still answers proves nothing.


def detect_challenge(uri: CrawlUrl) -> None:
    if responses.is_challenge(uri.content, uri.result.links):
        uri.result.notes.append(CHALLENGE_NOTE)
        if uri.content.status >= 400:
            uri.result.links = []


def pause_if_shut_out(uri: CrawlUrl) -> None:
    """Count the challenge pages in a row. Only a real page ends the row, since images are often let through."""
    queue, response = uri.queue, uri.exchange.response
    if CHALLENGE_NOTE not in uri.result.notes:
        if queue.challenges and response.status == 200 and responses.is_page(response):
            queue.challenges = 0
        return
    if uri.item.requester.is_waiting or registered_domain(uri.url.host) != registered_domain(queue.name):
        return
    queue.challenges += 1
    most = uri.template.politeness.max_challenges
    if most is None or queue.challenges % max(most, 1):
        return
    if queue.challenges >= _BEYOND_DOUBT * most or not _referrer_still_answers(uri):
        queue.close(CHALLENGED)


def _referrer_still_answers(uri: CrawlUrl) -> bool:
    """A firewall may guard only some paths. The page that led here answered before, so it is asked for again."""
    via = uri.pending.via
    if via and registered_domain(urls.split(via).host) == registered_domain(uri.url.host):
        with contextlib.suppress(QueueReleased, HostBackoff, ProxyDown):
            answer = probes.ask(uri, via)
            return bool(answer and answer.status and answer.detail != responses.CHALLENGE)
    return False
