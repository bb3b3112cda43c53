"""One URL, from the last checks to the result that awaits the next commit."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

from harvester import extract
from harvester.archive.reading import read_response
from harvester.crawl import challenges, dedup, following, lookout, scorer
from harvester.crawl.brief import Brief
from harvester.crawl.budget import Budget, OverQuota
from harvester.crawl.fetcher import Blocked, Busy, Fetcher, Request
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.lists import Lists
from harvester.crawl.logins import Logins
from harvester.crawl.prerequisites import Prerequisites
from harvester.crawl.renderer import MAX_REPLY, Renderer, Rendering, is_wanted
from harvester.crawl.results import Ledger, Result
from harvester.crawl.sites import Server, Sites, server_of
from harvester.crawl.station import Station
from harvester.crawl.waiting import Interrupted, in_thread
from harvester.errors import HarvesterError, StorageError
from harvester.fetch.exchange import Exchange, Failure
from harvester.fetch.wire import Response
from harvester.rules import hops, quotas, urls
from harvester.rules.canonical import without_noise
from harvester.rules.discovery import BY_BROWSER, NOT_GET, is_marked
from harvester.rules.domains import registered_domain
from harvester.rules.politeness import RETRIED_STATUSES
from harvester.rules.robots import Robots
from harvester.rules.statuses import Status
from harvester.wording import one_line
from harvester_db import set_aside
from harvester_db.errors import DatabaseError
from harvester_db.rows import ARCHIVED_ALREADY, CHALLENGE_NOTE, CHALLENGED, Original, Outcome, UrlState, counted_status

log = logging.getLogger(__name__)

_PARSED_IN_PLACE = 2_000_000  # a larger document would keep the other fetches waiting
_STREAMED_IN_PLACE = 100_000  # it may be compressed a hundredfold
_PAST_QUOTA = 10_000_000  # by which a response of unknown length may cross a quota in bytes
_DEAD_AFTER, _DEAD_FOR = 10, 600.0


class Visitor:
    def __init__(
        self, station: Station, brief: Brief, ledger: Ledger, sites: Sites, fetcher: Fetcher, budget: Budget
    ) -> None:
        self._station, self._brief, self._ledger, self._fetcher, self._budget = station, brief, ledger, fetcher, budget
        self._prerequisites = Prerequisites(brief, ledger, sites, fetcher)
        self._logins = Logins(brief, sites, fetcher)
        self._lists, self._sites = Lists(station, brief), sites
        self.renderer: Renderer | None = None

    def visit(self, lane: Lane, item: Item) -> None:
        """Adds the URL's result to the ledger. Raises only what ends the stint."""
        pending, server = item.pending, server_of(item.host, item.url)
        try:
            if self.renderer:
                with self.renderer.watching(lane, item):
                    result = self._visit(lane, item, server)
            else:
                result = self._visit(lane, item, server)
        except Interrupted:
            lane.begun.discard(pending.id)
            return
        except OverQuota as quota:
            result = _ended(item, UrlState.PARKED, Status.OVER_QUOTA, str(quota))
        except Blocked as blocked:
            result = _ended(item, UrlState.REMOVED, Status.REMOVED, set_aside.blocked_by(blocked.restraint_id))
        except Busy as busy:
            if item.manners.lock == lane.name:
                lane.close(ready_at=busy.until)
            result = Result(pending, Outcome(pending, UrlState.PENDING, "busy", None, pending.tries, busy.until))
        except Failure as failure:
            result = self._failed(item, failure, server.setback_until if server.robots is None else None)
        except (HarvesterError, DatabaseError):
            raise
        except Exception as error:
            # A fault of ours on one URL must not cost the others.
            log.exception("an internal error on %s", pending.url)
            result = _ended(item, UrlState.FAILED, Status.INTERNAL_ERROR, f"internal error: {error!r}")
        self._prerequisites.offer_sitemaps(lane, item, server, result)
        self._ledger.add(result)

    def fetch_unrecorded(self, lane: Lane, item: Item) -> Response | None:
        """For a page that needs what is archived already, where the archive is out of reach."""
        if self._brief.removals.of(item.url.href) or self._logins.would_log_out(item):
            return None
        with contextlib.suppress(Failure, Blocked, Busy):
            rules = self._prerequisites.meet(lane, item, server_of(item.host, item.url))
            if not rules.refusal(item.url.target):
                request = self._request(lane, item, rules)
                request.max_size = MAX_REPLY
                return self._logins.fetch(lane, request).response
        return None

    def _visit(self, lane: Lane, item: Item, server: Server) -> Result:
        pending, template, usage = item.pending, item.template, item.host.usage
        if refusal := self._brief.discovery.scope_of(template).refusal(item.url, pending.hops, pending.via, None):
            return _ended(item, UrlState.REFUSED, Status.OUT_OF_SCOPE, refusal)
        if removal := self._brief.removals.of(pending.url):
            return _ended(item, UrlState.REMOVED, Status.REMOVED, set_aside.removed_by(removal))
        if self._logins.would_log_out(item):
            return _ended(item, UrlState.REFUSED, Status.OUT_OF_SCOPE, "would-log-out")
        if pending.trail and not item.errand and is_marked(pending, NOT_GET):
            # Its body is gone. Without a status, the row is opened again when a page next makes the request.
            return Result(pending, Outcome(pending, UrlState.REFUSED, "page-has-gone"))
        if pending.hops.endswith(hops.GUESS) and quotas.guessing_has_failed(
            usage.right_guesses, usage.wrong_guesses, template.extract.max_failed_guesses
        ):
            return _ended(item, UrlState.REFUSED, Status.OUT_OF_SCOPE, "guesses-keep-failing")
        self._budget.check(lane, item, server)
        if not item.errand and dedup.is_old_news(self._station, template.dedup, item.url, pending):
            return Result(pending, Outcome(pending, UrlState.EARLIER, ARCHIVED_ALREADY))
        case = None if item.errand else lookout.case_of(lane, item)
        if case and (held := lookout.held_back(lane, case)):
            return Result(pending, held)
        if server.dead_until > self._brief.now():
            raise Failure(Status.CONNECT_FAILED, f"the server has failed {_DEAD_AFTER} times in a row", "final")
        rules = self._prerequisites.meet(lane, item, server)
        item = item if item.errand else self._lists.narrowed(item)
        if rule := rules.refusal(item.url.target):
            # Sites forbid session ids to be spared the duplicates. This row stands for the plain URL too.
            item = item._replace(url=without_noise(item.url, template.frontier.canonicalise))
            if rules.refusal(item.url.target):
                return _ended(item, UrlState.REFUSED, Status.ROBOTS_FORBID, f"robots.txt: {rule}")

        request = self._request(lane, item, rules)
        if self.renderer:
            self.renderer.asking(request)
        with self._budget.place(lane, item, server):
            request.max_stream_size = self._budget.bytes_left(lane, item, server) + _PAST_QUOTA
            with self._counting_failures(item, server):
                exchange, original, read = self._fetch(lane, request)
            if self._lists.must_wait(item, exchange.response):
                return Result(pending, Outcome(pending, UrlState.PENDING, "asked to wait", None, pending.tries + 1))
            if (cause := _worth_retrying(exchange, pending.tries)) and pending.tries < len(template.http.retry_waits):
                raise Failure(Status.CONNECT_FAILED if self._proxy_gave_up(exchange) else Status.CONNECTION_LOST, cause)
            found = self._extract(item, read)
            found.links = self._lists.review(item, exchange, found)
            outcome = Outcome(pending, UrlState.DONE, tries=pending.tries + 1)
            result = Result(pending, outcome, exchange, links=found.links, notes=found.notes, original=original)
            result.notes += [CHALLENGE_NOTE] * challenges.is_challenge(read, found.links)
            if not template.dedup.count_bytes:  # the quota must know at once, and cannot wait for the next commit
                dedup.match(self._station, template.dedup, [result])
                result.is_matched = True
            size = dedup.counted_size(template.dedup, exchange.response, result.original)
            self._budget.spend(lane, item, server, counted_status(exchange.response.status, result.notes), size)
        if self.renderer:
            rendering = Rendering(lane, item, result, read)
            if not self._render(self.renderer, rendering, server, size):
                return Result(pending, Outcome(pending, UrlState.PENDING, "asked to reload", None, pending.tries + 1))
            read = rendering.read
        if challenges.are_too_many(lane, item, result):
            self._pause_if_shut_out(lane, item)
        # From here to the ledger nothing yields, so links are committed in the order in which they were judged.
        following.follow(self._brief, lane, item, result, read, case)
        if self.renderer and (new := rendering.found):
            result.candidates = [one._replace(trail=BY_BROWSER) if one.url in new else one for one in result.candidates]
        if self._brief.discovery.selection.is_scored:
            scorer.score_links(self._brief, result, read)
        if not item.errand and self._may_reorder(lane, item, server, result):
            lane.await_links(pending.id)
        return result

    def _request(self, lane: Lane, item: Item, rules: Robots) -> Request:
        delay = self._prerequisites.crawl_delay(item, rules)
        request = Request(item, lane.closing_for(item), _referer(item), delay, errand=item.errand)
        if guise := rules.guise(item.url.target):
            request.headers["User-Agent"] = guise.encode().decode("latin-1")
        return request

    def _render(self, renderer: Renderer, rendering: Rendering, server: Server, size: int) -> bool:
        """False if the page must be fetched again. It stays pending meanwhile, so a crash cannot cost its links."""
        lane, item, result = rendering.lane, rendering.item, rendering.result
        assert result.exchange
        status, is_kept = counted_status(result.exchange.response.status, result.notes), False
        renderer.fetched(item, rendering.read)
        if result.exchange.method != "GET":
            # Only the page knows by which method it follows a redirect.
            result.links = [link for link in result.links if link.hop != hops.REDIRECT]
            return True
        try:
            is_kept = not is_wanted(item, rendering.read) or renderer.render(rendering)
        finally:
            if not is_kept:
                self._budget.refund(lane, item, server, status, size)
        return is_kept

    def _pause_if_shut_out(self, lane: Lane, item: Item) -> None:
        """A firewall may guard only some paths. The page that led here answered before, so it is asked again."""
        via = urls.split(item.pending.via) if item.pending.via and not challenges.are_beyond_doubt(lane, item) else None
        if via and registered_domain(via.host) == registered_domain(item.url.host):
            probe, response = self._sites.item_for(lane, item, via), None
            with contextlib.suppress(Interrupted):
                response = self.fetch_unrecorded(lane, probe)
            if response and not challenges.is_challenge(response, self._extract(probe, response).links):
                return
        lane.close(CHALLENGED)

    def _may_reorder(self, lane: Lane, item: Item, server: Server, result: Result) -> bool:
        """Whether it is worth a commit to have the page's links in line before the next URL is chosen."""
        if not self._brief.discovery.selection.is_breadth_first:
            return bool(result.links)
        embeds = (one for one in result.candidates if one.hops.rstrip(hops.REDIRECT).endswith(hops.EMBED))
        if not any(one.queue == lane.name and not one.refusal for one in embeds):
            return False
        return self._budget.is_running_out(lane, item, server)

    @contextlib.contextmanager
    def _counting_failures(self, item: Item, server: Server) -> Iterator[None]:
        """A dead server of embeds is given up for a while. The job's own sites are worth every try."""
        try:
            yield
        except Failure as failure:
            server.failures += failure.kind != "final"
            if server.failures >= _DEAD_AFTER and not self._fetcher.is_own(item):
                server.dead_until = self._brief.now() + _DEAD_FOR
            raise
        server.failures = 0

    def _fetch(self, lane: Lane, request: Request) -> tuple[Exchange, Original | None, Response]:
        """The exchange; the original, if the server says that it still holds; and the response to read for links."""
        item, station = request.item, self._station
        if request.errand:
            exchange = self._logins.fetch(lane, request)
            return exchange, None, exchange.response
        if original := dedup.to_ask_about(station, self._brief.template.dedup, item.url, item.pending.hops):
            plain, request.headers = request.headers, request.headers | dedup.conditions(original)
            exchange = self._logins.fetch(lane, request)
            if exchange.response.status != 304:
                return exchange, None, exchange.response
            if not extract.has_links(original.media_type):
                return exchange, original, exchange.response
            wanted = item.template.extract
            place = (original.file, original.record_offset, 2 * max(wanted.max_size, wanted.max_streamed_size))
            try:
                return exchange, original, in_thread(read_response, station.storage, *place, station.folder)
            except StorageError as error:
                log.warning("%s is fetched in full, since its earlier copy cannot be read: %s", item.url.href, error)
                request.headers = plain
        exchange = self._logins.fetch(lane, request)
        if self._is_cookie_gate(item, exchange.response):
            exchange = self._logins.fetch(lane, request)
        return exchange, None, exchange.response

    def _is_cookie_gate(self, item: Item, response: Response) -> bool:
        """A redirect to itself that sets a cookie."""
        if not (300 <= response.status < 400 and response.header("set-cookie") and item.host.jar.cookies):
            return False
        return any(link.url == item.url.href for link in self._extract(item, response).links)

    def _proxy_gave_up(self, exchange: Exchange) -> bool:
        return self._brief.proxy is not None and exchange.response.status in (502, 503, 504)

    def _extract(self, item: Item, response: Response) -> extract.Found:
        options, pending = self._brief.extraction(item.template), item.pending
        arguments = (item.url.href, response.status, response.headers, response.payload, options, pending.via)
        is_streamed = extract.is_streamed(extract.media_type(response.header("content-type")))
        if response.payload_size > (_STREAMED_IN_PLACE if is_streamed else _PARSED_IN_PLACE):
            return in_thread(extract.extract, *arguments, pending.hops)
        return extract.extract(*arguments, pending.hops)

    def _failed(self, item: Item, failure: Failure, server_is_tried_at: float | None) -> Result:
        pending, waits = item.pending, item.template.http.retry_waits
        if failure.status == Status.BLOCKED:
            return _ended(item, UrlState.REFUSED, failure.status, failure.cause)
        tries = pending.tries + 1
        if failure.kind == "final" or tries > len(waits):
            result = _ended(item, UrlState.FAILED, failure.status, failure.cause, tries)
        else:
            when = server_is_tried_at or self._brief.now() + waits[pending.tries]
            result = Result(
                pending, Outcome(pending, UrlState.PENDING, one_line(failure.cause, 300), None, tries, when)
            )
        unreachable = failure.status in (Status.CONNECT_FAILED, Status.HOST_NOT_FOUND, Status.ROBOTS_UNREACHABLE)
        if tries == 1 and unreachable and (spelling := self._brief.discovery.next_spelling(pending)):
            result.candidates.append(spelling)
            result.seeds.append((spelling.url, pending.seed_id))
        return result


def _ended(item: Item, state: str, status: Status, reason: str, tries: int | None = None) -> Result:
    pending = item.pending
    tries = pending.tries if tries is None else tries
    return Result(pending, Outcome(pending, state, one_line(reason, 300), int(status), tries))


def _referer(item: Item) -> dict[str, str]:
    via = item.pending.via
    downgrade = via and via.startswith("https:") and item.url.scheme == "http"
    return {"Referer": via} if via and item.template.http.referer and not downgrade and len(via) <= 4096 else {}


def _worth_retrying(exchange: Exchange, tries: int) -> str | None:
    response = exchange.response
    if response.status in RETRIED_STATUSES and exchange.settings.retry_errors:
        return f"status {response.status}"
    # Silence costs a whole timeout each time, and twice at the same URL means a length that was overstated.
    if response.truncated == "disconnect" or (response.truncated == "time" and not exchange.gave_up and not tries):
        return "the answer was cut short"
    return None
