"""Noticing that a server is away, undoing what it said meanwhile, and waiting for it to come back."""

from __future__ import annotations

import contextlib
import logging

from harvester.crawl import responses
from harvester.crawl.brief import Brief
from harvester.crawl.fetcher import Busy, ProxyDown
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.logins import Logins
from harvester.crawl.network import Network
from harvester.crawl.probes import Probes
from harvester.crawl.results import Ledger, Result
from harvester.crawl.sites import Server
from harvester.crawl.station import Station
from harvester.crawl.waiting import Away, Interrupted
from harvester.extract import media_type
from harvester.fetch.exchange import Failure
from harvester.fetch.wire import Response
from harvester.rules import answers, outages, urls
from harvester.rules.answers import Answer, Kind
from harvester.rules.domains import registered_domain
from harvester.rules.health import Group, Health, Hearing, Suspect, Witness
from harvester.rules.statuses import Status
from harvester.wording import iso_time, one_line, readable_time
from harvester_db import outages as stored
from harvester_db.rows import CHALLENGE_NOTE, CHALLENGED, Outage, Recall, UrlState

log = logging.getLogger(__name__)

_MAX_GATE_STEPS = 3
_PASSED = "it answered otherwise when it was asked again"


class Outages:
    """Keeps each server's health (`rules/health.py`), and makes the probes that it calls for."""

    def __init__(
        self, station: Station, brief: Brief, ledger: Ledger, probes: Probes, logins: Logins, network: Network
    ) -> None:
        self._station, self._brief, self._ledger = station, brief, ledger
        self._probes, self._logins, self._network = probes, logins, network

    def describe(self, item: Item, server: Server, result: Result, response: Response) -> None:
        """Give the result the answer that `record` will take note of."""
        if not self._brief.patience or not _can_be_asked_again(item, response):
            return
        is_challenge = CHALLENGE_NOTE in result.notes
        result.reply = responses.answer_of(item, response, result.links, is_challenge, server.health.needs_gist)
        result.is_doubtful = server.health.is_doubtful(result.reply)

    def record(self, lane: Lane, item: Item, server: Server, result: Result) -> None:
        """Take note of an answer. The result must go into the ledger next, ahead of anything that could recall it."""
        answer, pending, health = result.reply, item.pending, server.health
        if answer is None or result.outcome is None:
            return
        fetched_at = result.exchange.began if result.exchange else None
        if server.outage and health.symptom:
            # The request was in flight when the outage was noticed.
            if answer.is_error or answers.may_be_same(answer, health.symptom):
                result.recalls.append(Recall(pending.id, fetched_at, pending.tries, server.outage.cause))
            return
        suspect = Suspect(pending.id, pending.tries, fetched_at, result.outcome.state != UrlState.PENDING)
        health.add(item.url.href, pending.via, answer, suspect, self._brief.now())
        lane.visited[server] = item
        if not health.is_calm:
            self._ledger.servers.add(server)

    def settle_doubts(self, lane: Lane, item: Item, server: Server, is_last: bool) -> None:
        """Probe if the latest answers call for it. An outage closes the lane, whose counts then include bad answers."""
        if item.errand or not server.health.doubt(is_last):
            return
        with server.checking:
            while not server.outage and (group := server.health.doubt(is_last)):
                self._settle(lane, item, server, group)
                self._ledger.servers.add(server)

    def has_last_doubts(self, lane: Lane) -> bool:
        return not lane.closing.is_set() and any(server.health.doubt(True) for server in lane.visited)

    def settle_last_doubts(self, lane: Lane) -> None:
        """For a queue that has run dry, where no next URL would come to raise the question."""
        for server, item in list(lane.visited.items()):
            with contextlib.suppress(Interrupted, Busy, ProxyDown):
                self.settle_doubts(lane, item._replace(errand=None), server, is_last=True)
        lane.close(lane.spent)

    def hold(self, lane: Lane, item: Item, server: Server) -> None:
        """Raises Away while the server is awaited, and Failure once it has been given up."""
        if (ours := self._network.outage) and self._brief.now() < server.held_until:
            raise Away(server.held_until, ours.cause)
        if server.outage and not item.errand:
            with server.checking:
                if server.outage and self._brief.now() >= server.outage.probe_at:
                    self._probe_again(lane, item, server, server.outage)
        if not (outage := server.outage):
            return
        if not outages.is_given_up(outage):
            raise Away(max(outage.probe_at, self._brief.now() + outages.MOMENT), f"its site is away: {outage.cause}")
        if outage.cause == responses.CHALLENGE and item.host.jar.name == registered_domain(lane.name):
            lane.close(CHALLENGED)
            raise Interrupted
        waited = readable_time(outage.until - outage.since)
        raise Failure(Status.CONNECT_FAILED, f"its site was still away after {waited}: {outage.cause}", "final")

    def _settle(self, lane: Lane, item: Item, server: Server, group: Group) -> None:
        health = server.health
        witnesses = [] if group.is_over else self._witnesses(lane, item, server, group)
        if witnesses or group.is_worth_asking_again:
            health.probes += 1
        if witnesses and not self._is_there(lane, item, health, group, witnesses):
            if self._let_in_again(lane, item, group) and self._is_there(lane, item, health, group, witnesses):
                self._recall(lane, item, server, group, "its session had expired")
            else:
                self._begin(lane, item, server, group, witnesses)
        elif self._has_passed(lane, item, health, group, bool(witnesses)):
            self._recall(lane, item, server, group, _PASSED)
        else:
            health.clear(group)

    def _witnesses(self, lane: Lane, item: Item, server: Server, group: Group) -> list[Witness]:
        health, circumstances = server.health, self._brief.circumstances
        if found := health.witnesses_for(group):
            return found
        if health.earlier is None and circumstances.earlier_runs:
            domain = registered_domain(lane.name)
            past = self._station.ask(stored.past_of, circumstances.earlier_runs, domain, server.host, server.origin)
            health.earlier = Health.from_stored(past.health).witnesses if past.health else []
            if past.has_answered and not past.health and not lane.usage.ok_objects:
                health.earlier = [Witness(group.url, group.via, None)]
        return health.earlier_witnesses_for(group)

    def _is_there(self, lane: Lane, item: Item, health: Health, group: Group, witnesses: list[Witness]) -> bool:
        hearing = Hearing(group.answer)
        for witness in witnesses:
            if (answer := self._probes.ask(lane, item, witness.url, witness.via)) is None:
                continue
            is_of_last_run = witness not in health.witnesses
            if is_of_last_run and not (group.answer.is_error or answers.may_be_same(answer, group.answer)):
                return True  # The site has been rebuilt since the last run.
            if (is_away := hearing.add(witness, answer)) is not None:
                return not is_away
        return not hearing.finds_an_outage

    def _let_in_again(self, lane: Lane, item: Item, group: Group) -> bool:
        """Log in again, or go through the gate that everything redirects to. Returns whether there was either."""
        answer: Answer | None = group.answer
        if group.answer.kind == Kind.TROUBLE:
            return False
        if self._logins.expire(item.url):
            return True
        jar, page = item.host.jar, item.url.href
        before = jar.cookies and jar.cookies.header_for(page)
        for _ in range(_MAX_GATE_STEPS):
            if not answer or not urls.is_fetchable(answer.leads_to):
                break
            if registered_domain(urls.split(answer.leads_to).host) != jar.name:
                break
            answer = self._probes.ask(lane, item, answer.leads_to)
            if jar.cookies and jar.cookies.header_for(page) != before:
                return True
        return False

    def _has_passed(self, lane: Lane, item: Item, health: Health, group: Group, has_witnesses: bool) -> bool:
        """The server is there now. Ask again for one of the group, in case it was away for just those few requests."""
        answer = group.answer
        if answer.kind == Kind.TROUBLE or answer.size >= responses.MAX_COMPARED:
            return False
        # Where only some pages are for members, the witnesses do not show that a session has expired.
        has_login = answer.kind == Kind.PAGE and self._logins.expire(item.url)
        is_plausible = has_witnesses or group.is_over or answer.kind in (Kind.REFUSAL, Kind.REDIRECT)
        if not (has_login or (is_plausible and health.is_worth_asking_again(group))):
            return False
        now = self._probes.ask(lane, item, group.url, group.via)
        return now is not None and answers.has_recovered(answer, now)

    def _recall(self, lane: Lane, item: Item, server: Server, group: Group, cause: str) -> None:
        suspects = server.health.take_suspects(group)
        self._ledger.add(Result(item.pending, recalls=outages.recalls(suspects, cause)))
        lane.close()

    def _begin(self, lane: Lane, item: Item, server: Server, group: Group, witnesses: list[Witness]) -> None:
        cause = one_line(group.answer.in_words(), 200)
        self._set(server, outage := outages.begin(server.origin, cause, self._brief.now(), self._brief.patient_until()))
        self._recall(lane, item, server, group, cause)
        server.health.symptom, server.health.awaited = group.answer, witnesses
        if not self._network.outage:
            log.warning("%s is away (%s); waiting for it until %sZ", server.origin, cause, iso_time(outage.until)[:19])

    def _probe_again(self, lane: Lane, item: Item, server: Server, outage: Outage) -> None:
        health = server.health
        if self._is_back(lane, item, health, outage):
            log.warning("%s is back after %s", server.origin, readable_time(self._brief.now() - outage.since))
            self._end(item, server)
            return
        if ours := self._network.outage:
            outage = outage._replace(until=max(outage.until, ours.until + outages.SHORTEST_GAP))
        self._set(server, later := outages.after_failed_probe(outage, self._brief.now()))
        if outages.is_given_up(later) and not outages.is_given_up(outage):
            if health.symptom and not health.symptom.is_error and health.awaited[0] not in health.witnesses:
                # It has not answered otherwise in this job, so this may be what the site has become.
                health.earlier = []
                self._end(item, server)
            else:
                log.warning("%s is still away, and is given up; a patch can fetch its URLs later", server.origin)
        elif health.symptom and health.symptom.kind == Kind.TROUBLE:
            self._network.after_failure(lane, item, server, outage.cause)

    def _is_back(self, lane: Lane, item: Item, health: Health, outage: Outage) -> bool:
        """After a while any good answer will do, since a witness may itself have expired or been deleted."""
        assert health.symptom
        first, *others = health.awaited
        at_hand = Witness(item.url.href, item.pending.via, first.answer if first.is_page else None)
        takes_any = outages.accepts_a_part(outage, self._brief.now())
        for witness in (first, *others[-1:], at_hand) if takes_any else (first,):
            answer = self._probes.ask(lane, item, witness.url, witness.via)
            if answer and witness.is_borne_out_by(answer, health.symptom):
                if witness is not first:
                    health.forget(first)
                return True
        return False

    def _end(self, item: Item, server: Server) -> None:
        self._set(server, None)
        server.health.symptom, server.health.awaited, server.failures = None, [], 0
        server.robots_at = server.setback_until = 0.0  # The outage may have answered for robots.txt too.
        self._logins.forgive(item.url)

    def _set(self, server: Server, outage: Outage | None) -> None:
        server.outage = self._ledger.outages[server.origin] = outage
        self._ledger.servers.add(server)


def _can_be_asked_again(item: Item, response: Response) -> bool:
    """Whether a plain GET would get the same answer once more, as it must for a witness."""
    errand = item.errand
    if errand and errand.method != "GET":
        return False
    if response.status >= 400:
        return True
    if "resumptionToken=" in item.url.target:
        return False  # The token of an OAI-PMH list expires, and some repositories move on each time that it is used.
    if not errand or responses.is_page(response):
        return True
    # A script's request for data may depend on headers that only its page can give.
    kind = media_type(response.header("content-type"))
    return kind.startswith(("image/", "font/", "text/css")) or kind.endswith("javascript")
