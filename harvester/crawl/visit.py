"""One URL, from the last checks to the result that awaits the next commit."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Collection, Iterator

from harvester import extract
from harvester.archive.reading import read_response
from harvester.crawl import challenges, dedup, following, gates, lookout, responses, retrying, scorer
from harvester.crawl.brief import Brief
from harvester.crawl.budget import Budget, OverQuota
from harvester.crawl.fetcher import Blocked, Busy, Fetcher, ProxyDown, Request
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.lists import Lists
from harvester.crawl.logins import Logins
from harvester.crawl.network import Network
from harvester.crawl.outages import Outages
from harvester.crawl.prerequisites import Prerequisites
from harvester.crawl.probes import Probes
from harvester.crawl.renderer import Renderer, Rendering, is_wanted
from harvester.crawl.results import Ledger, Result
from harvester.crawl.sites import Server, Sites, server_of
from harvester.crawl.station import Station
from harvester.crawl.waiting import Away, Interrupted, in_thread
from harvester.errors import HarvesterError, StorageError
from harvester.fetch.exchange import Exchange, Failure
from harvester.fetch.wire import Response
from harvester.rules import hops, quotas, urls
from harvester.rules.answers import Answer, Kind
from harvester.rules.canonical import without_noise
from harvester.rules.discovery import second_key
from harvester.rules.domains import registered_domain
from harvester.rules.statuses import Status
from harvester.rules.traps import Case
from harvester.wording import one_line
from harvester_db import set_aside
from harvester_db.errors import DatabaseError
from harvester_db.rows import (
    ARCHIVED_ALREADY,
    CHALLENGE_NOTE,
    CHALLENGED,
    ERROR_NOTE,
    Original,
    Outcome,
    Trail,
    UrlState,
    counted_status,
)

log = logging.getLogger(__name__)

_PAST_QUOTA = 10_000_000  # by which a response of unknown length may cross a quota in bytes
_DEAD_AFTER, _DEAD_FOR = 10, 600.0
_MAX_PUT_OFF = 100  # URLs in a row, after which the whole queue waits instead


class Visitor:
    def __init__(
        self, station: Station, brief: Brief, ledger: Ledger, sites: Sites, fetcher: Fetcher, budget: Budget
    ) -> None:
        self._station, self._brief, self._ledger, self._fetcher, self._budget = station, brief, ledger, fetcher, budget
        self._prerequisites = Prerequisites(brief, ledger, sites, fetcher)
        self._logins = Logins(brief, sites, fetcher)
        self._lists = Lists(station, brief)
        self.probes = Probes(brief, sites, fetcher, self._prerequisites, self._logins)
        self._network = Network(station, brief, ledger, self.probes)
        self.outages = Outages(station, brief, ledger, self.probes, self._logins, self._network)
        fetcher.on_getting_through = self._network.got_through
        self.renderer: Renderer | None = None

    def visit(self, lane: Lane, item: Item) -> None:
        """Adds the URL's result to the ledger. Raises only what ends the stint."""
        pending, server = item.pending, server_of(item.host, item.url)
        try:
            if self.renderer:
                with self.renderer.watching(lane, item):
                    result = self._try(lane, item, server)
            else:
                result = self._try(lane, item, server)
            lane.put_off = 0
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
        except Away as away:
            result = _put_off(lane, item, server, away)
        except (HarvesterError, DatabaseError):
            raise
        except Exception as error:
            # A fault of ours on one URL must not cost the others.
            log.exception("an internal error on %s", pending.url)
            result = _ended(item, UrlState.FAILED, Status.INTERNAL_ERROR, f"internal error: {error!r}")
        with _noting_errors(item, result.notes):
            self._prerequisites.offer_sitemaps(lane, item, server, result)
        self.outages.record(lane, item, server, result)
        self._ledger.add(result)

    def _try(self, lane: Lane, item: Item, server: Server) -> Result:
        """A failure costs the URL a try, unless it is the fault of our own proxy or network."""
        try:
            try:
                return self._visit(lane, item, server)
            except Failure as failure:
                if failure.kind != "final":
                    self._network.after_failure(lane, item, server, failure.cause)
                return self._failed(lane, item, server, failure)
        except ProxyDown as down:
            raise self._network.wait_for_proxy(server, str(down)) from None

    def _visit(self, lane: Lane, item: Item, server: Server) -> Result:
        pending, template, usage = item.pending, item.template, item.host.usage
        if refusal := self._brief.discovery.scope_of(template).refusal(item.url, pending.hops, pending.via, None):
            return _ended(item, UrlState.REFUSED, Status.OUT_OF_SCOPE, refusal)
        if removal := self._brief.removals.of(pending.url):
            return _ended(item, UrlState.REMOVED, Status.REMOVED, set_aside.removed_by(removal))
        if self._logins.would_log_out(item):
            return _ended(item, UrlState.REFUSED, Status.OUT_OF_SCOPE, "would-log-out")
        if pending.trail and not item.errand and Trail(pending.trail).is_not_get:
            # Its body is gone. Without a status, the row is opened again when a page next makes the request.
            return Result(pending, Outcome(pending, UrlState.REFUSED, "page-has-gone"))
        if pending.hops.endswith(hops.GUESS) and quotas.guessing_has_failed(
            usage.right_guesses, usage.wrong_guesses, template.extract.max_failed_guesses
        ):
            return _ended(item, UrlState.REFUSED, Status.OUT_OF_SCOPE, "guesses-keep-failing")
        self.outages.settle_doubts(lane, item, server, is_last=self._budget.is_spent(lane, item))
        self._budget.check(lane, item, server)
        if not item.errand and dedup.is_old_news(self._station, template.dedup, item.url, pending):
            return Result(pending, Outcome(pending, UrlState.EARLIER, ARCHIVED_ALREADY))
        case = None if item.errand else lookout.case_of(lane, item)
        if case and (held := lookout.held_back(lane, case)):
            return Result(pending, held)
        self.outages.hold(lane, item, server)
        if server.dead_until > self._brief.now():
            raise Failure(Status.CONNECT_FAILED, f"the server has failed {_DEAD_AFTER} times in a row", "final")
        rules = self._prerequisites.meet(lane, item, server)
        item = item if item.errand else self._lists.narrowed(item)
        if rule := rules.refusal(item.url.target):
            # Sites forbid session ids to be spared the duplicates. This row stands for the plain URL too.
            item = item._replace(url=without_noise(item.url, template.frontier.canonicalise))
            if rules.refusal(item.url.target):
                return _ended(item, UrlState.REFUSED, Status.ROBOTS_FORBID, f"robots.txt: {rule}")

        request = self._prerequisites.request_for(lane, item, rules)
        if self.renderer:
            self.renderer.asking(request)
        with self._budget.place(lane, item, server):
            request.max_stream_size = self._budget.bytes_left(lane, item, server) + _PAST_QUOTA
            result, read = self._capture(lane, item, server, request)
            if not (exchange := result.exchange):
                return result
            size = dedup.counted_size(template.dedup, exchange.response, result.original)
            self._budget.spend(lane, item, server, counted_status(exchange.response.status, result.notes), size)
        found_by_browser: Collection[str] = ()
        if self.renderer:
            rendering = Rendering(lane, item, result, read)
            if not self._render(self.renderer, rendering, server, size):
                return Result(pending, Outcome(pending, UrlState.PENDING, "asked to reload", None, pending.tries + 1))
            if rendering.read is not read:
                result.is_doubtful = False  # The shells of an application are all alike, but its pages are not.
            read, found_by_browser = rendering.read, rendering.found
        if challenges.are_too_many(lane, item, result):
            self._pause_if_shut_out(lane, item)
        if pending.trail and not item.errand:
            self._pass_gate(lane, item, result, exchange)
        # From here to the ledger nothing yields, so links are committed in the order in which they were judged.
        self._follow(lane, item, result, read, case, found_by_browser)
        if not item.errand and self._may_reorder(lane, item, server, result):
            lane.await_links(pending.id)
        return result

    def _capture(self, lane: Lane, item: Item, server: Server, request: Request) -> tuple[Result, Response]:
        """The result, which has no exchange if the URL must wait; and the response that its links were read from."""
        pending, settings = item.pending, item.template.dedup
        with self._counting_failures(item, server):
            exchange, original, read = self._fetch(lane, request)
            found = self._read(item, read)
            if not request.errand and gates.must_ask_again(item, exchange, found):
                exchange, original, read = self._fetch(lane, request)
                found = self._read(item, read)
        if self._lists.must_wait(item, exchange.response):
            return Result(pending, Outcome(pending, UrlState.PENDING, "asked to wait", None, pending.tries + 1)), read
        if failure := retrying.failure_in(self._brief, exchange, pending.tries):
            if pending.tries < len(retrying.waits_for(self._brief, lane, item, server, failure)):
                raise failure
            self._network.after_failure(lane, item, server, failure.cause)

        outcome = Outcome(pending, UrlState.DONE, tries=pending.tries + 1)
        result = Result(pending, outcome, exchange, links=found.links, notes=found.notes, original=original)
        result.sites = self._budget.sites_of(lane, item)
        with _noting_errors(item, result.notes):
            result.links = self._lists.review(item, exchange, found)
            if challenges.is_challenge(read, result.links):
                result.notes.append(CHALLENGE_NOTE)
                result.links = result.links if read.status < 400 else []
            self.outages.describe(item, server, result, read)
        if not settings.count_bytes:  # the quota must know at once, and cannot wait for the next commit
            dedup.match(self._station, settings, [result])
            result.is_matched = True
        return result, read

    def _read(self, item: Item, response: Response) -> extract.Found:
        notes: list[str] = []
        with _noting_errors(item, notes):
            return responses.links_of(self._brief, item, response)
        return extract.Found([], notes)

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
            with _noting_errors(item, result.notes):
                is_kept = not is_wanted(item, rendering.read) or renderer.render(rendering)
                return is_kept
            is_kept = True  # The browser has failed, but the page is whole as it was fetched.
        finally:
            if not is_kept:
                self._budget.refund(lane, item, server, status, size)
        return is_kept

    def _pause_if_shut_out(self, lane: Lane, item: Item) -> None:
        """A firewall may guard only some paths. The page that led here answered before, so it is asked again."""
        via = item.pending.via if not challenges.are_beyond_doubt(lane, item) else None
        if via and registered_domain(urls.split(via).host) == registered_domain(item.url.host):
            answer = None
            with contextlib.suppress(Interrupted, Busy, ProxyDown):
                answer = self.probes.ask(lane, item, via)
            if answer and answer.status and answer.detail != responses.CHALLENGE:
                return
        lane.close(CHALLENGED)

    def _pass_gate(self, lane: Lane, item: Item, result: Result, exchange: Exchange) -> None:
        """If this was a cookie gate, have the pages that met it fetched again."""
        with contextlib.suppress(Interrupted, Busy, ProxyDown):
            if page := gates.page_let_in(self.probes, lane, item, exchange, result.links):
                result.let_in = page, self._brief.discovery.key_of(page)
                item.host.jar.gate_passed_at = time.time()
                lane.close()  # Its counts include the answers that are about to be superseded.

    def _follow(
        self, lane: Lane, item: Item, result: Result, read: Response, case: Case | None, by_browser: Collection[str]
    ) -> None:
        with _noting_errors(item, result.notes):
            following.follow(self._brief, lane, item, result, read, case)
        if result.let_in:
            # The page is fetched again under its own key, and needs no second row.
            result.candidates = [found for found in result.candidates if found.key != second_key(result.let_in[0])]
        if by_browser:
            result.candidates = [
                found._replace(trail=Trail.FOUND_BY_BROWSER) if found.url in by_browser else found
                for found in result.candidates
            ]
        if self._brief.discovery.selection.is_scored:
            with _noting_errors(item, result.notes):
                scorer.score_links(self._brief, result, read)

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
        return exchange, None, exchange.response

    def _failed(self, lane: Lane, item: Item, server: Server, failure: Failure) -> Result:
        pending = item.pending
        if failure.status == Status.BLOCKED:
            return _ended(item, UrlState.REFUSED, failure.status, failure.cause)
        tries, waits = pending.tries + 1, retrying.waits_for(self._brief, lane, item, server, failure)
        if failure.kind == "final" or tries > len(waits):
            result = _ended(item, UrlState.FAILED, failure.status, failure.cause, tries)
        else:
            # Without robots.txt, all of the server's URLs wait for the same next try.
            is_set_back = server.robots is None and item.template.robots.policy == "obey"
            when = (is_set_back and server.setback_until) or self._brief.now() + waits[pending.tries]
            result = Result(
                pending, Outcome(pending, UrlState.PENDING, one_line(failure.cause, 300), None, tries, when)
            )
        if failure.kind != "final" and self._brief.patience:
            result.reply = Answer(Kind.TROUBLE, detail=one_line(failure.cause, 200))
        unreachable = failure.status in (*retrying.UNREACHABLE, Status.ROBOTS_UNREACHABLE)
        if tries == 1 and unreachable and (spelling := self._brief.discovery.next_spelling(pending)):
            result.candidates.append(spelling)
            result.seeds.append((spelling.url, pending.seed_id))
        return result


@contextlib.contextmanager
def _noting_errors(item: Item, notes: list[str]) -> Iterator[None]:
    """Once a response is in hand, a fault of ours or of a plug-in must cost neither it nor the links found so far."""
    try:
        yield
    except (HarvesterError, DatabaseError, Interrupted):
        raise
    except Exception:
        log.exception("an internal error on %s, which is archived all the same", item.url.href)
        if ERROR_NOTE not in notes:
            notes.append(ERROR_NOTE)


def _put_off(lane: Lane, item: Item, server: Server, away: Away) -> Result:
    """A queue's other servers go on. Where the one that is away has most of it, passing over each URL is waste."""
    lane.put_off += 1
    if lane.put_off >= _MAX_PUT_OFF and 2 * server.usage.objects >= lane.usage.objects:
        lane.close(ready_at=away.until)
    pending = item.pending
    return Result(pending, Outcome(pending, UrlState.PENDING, away.cause, None, pending.tries, away.until))


def _ended(item: Item, state: UrlState, status: Status, reason: str, tries: int | None = None) -> Result:
    pending = item.pending
    tries = pending.tries if tries is None else tries
    return Result(pending, Outcome(pending, state, one_line(reason, 300), int(status), tries))
