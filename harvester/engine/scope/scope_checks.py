"""Steps that ask whether a queued URL still belongs to the job, whose rules may have changed since it was found."""

from __future__ import annotations

from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.policy.limits import quotas
from harvester.urls import hops
from harvester.urls.statuses import Status
from harvester_db.crawl import set_aside
from harvester_db.model import UrlState


def refuse_if_out_of_scope(uri: CrawlUrl) -> Result | None:
    scope = uri.crawler.context.link_judge.scope_of(uri.template)
    refusal = scope.refusal(uri.url, uri.pending.hops, uri.pending.via, None)
    return uri.refused(refusal) if refusal else None


def set_aside_if_removed(uri: CrawlUrl) -> Result | None:
    removal = uri.crawler.context.removals.of(uri.pending.url)
    return uri.ended(UrlState.REMOVED, Status.REMOVED, set_aside.removed_by(removal)) if removal else None


def refuse_if_guesses_fail(uri: CrawlUrl) -> Result | None:
    """Spare a host further guesses from scripts once most of them have been 404s."""
    if not uri.pending.hops.endswith(hops.GUESS):
        return None
    usage, most = uri.host.usage, uri.template.extract.max_failed_guesses
    has_failed = quotas.guessing_has_failed(usage.right_guesses, usage.wrong_guesses, most)
    return uri.refused("guesses-keep-failing") if has_failed else None
