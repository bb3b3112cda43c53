"""Asking a selection policy what a page's links are worth."""

from __future__ import annotations

import functools
import logging
import math

from harvester import urls
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.open_batch import OpenBatch
from harvester.extract.content.prose import PROSE_BYTES, Prose
from harvester.policy.ordering.policies import Page
from harvester.urls import hops
from harvester_db.crawl import scores
from harvester_db.model import Scoring

log = logging.getLogger(__name__)

_MAX_LINKS = 1_000_000  # A queue whose graph has more links is not ranked anew.
_GROWTH = 1.2


def score_links(uri: CrawlUrl) -> None:
    """Share the page's score out among its links, under a policy that keeps scores."""
    link_judge, page, result, response = uri.crawler.context.link_judge, uri.pending, uri.result, uri.content
    if not link_judge.selection.is_scored:
        return
    score = 1.0 if page.score is None and not page.hops else page.score or 0.0
    if redirects := [link.url for link in result.links if link.hop == hops.REDIRECT]:
        targets, shares = redirects, [score] * len(redirects)
    elif targets := [link.url for link in result.links if link.hop == hops.LINK]:

        @functools.cache
        def prose() -> Prose:
            return Prose(response.decoded(PROSE_BYTES), response.header("content-type"))

        def anchors() -> dict[str, str]:
            return {href: text for to, text in prose().anchors() if text and (href := urls.resolve(to, page.url))}

        asked = Page(page.url, score, targets, lambda: " ".join(prose().visible), anchors)
        shares = [float(share) for share in link_judge.selection.policy.share(asked)]
    else:
        return
    result.shares = [(link_judge.key_of(href), share) for href, share in zip(targets, shares, strict=True)]


def rank_queues(batch: OpenBatch) -> None:
    """Add the batch's scores to the commit, and rank anew each queue that has grown by a fifth."""
    env, link_judge = batch.crawler.env, batch.crawler.context.link_judge
    if not (batch.is_due and link_judge.selection.is_scored):
        return
    policy, queues = link_judge.selection.policy, list(batch.crawler.leased.by_name.values())
    found = batch.rows.scoring = Scoring(policy.adds_up)
    for result in (result for result in batch.results if result.shares):
        for key, share in result.shares:
            found.shares[key] = found.combine(found.shares[key], share) if key in found.shares else share
        if link_judge.selection.is_reranked:
            source = result.source
            found.outlinks.append((source.queue_id, link_judge.key_of(source.url), [key for key, _ in result.shares]))
    for queue in queues if link_judge.selection.is_reranked else ():
        if queue.usage.objects >= queue.rerank_at:
            graph = env.run_query(scores.graph, queue.id, _MAX_LINKS)
            queue.rerank_at = math.inf if graph is None else queue.usage.objects * _GROWTH + 2
            try:
                found.ranks |= in_thread(policy.rerank, graph) if graph else {}
            except Exception:
                log.exception("the policy could not rank %s anew, so its URLs keep their order", queue.name)
