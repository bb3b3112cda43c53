"""One queue's crawl with its frontier in memory and no network, for sites that would take long to serve."""

import heapq
import itertools
import random
from collections import defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace

from harvester import extract, urls
from harvester.engine.links import candidates, trap_checks
from harvester.engine.scope import scope_checks
from harvester.engine.state.concurrency import Clock
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.sites import Domain, Host
from harvester.engine.state.turns import Turn
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.policy.scope.link_judge import LinkJudge
from harvester.template import builtin, load
from harvester_db.model import JobSeed, PendingUrl, Queue, UrlState, Usage
from tests.support.sites import traps
from tests.support.web import Hit, Reply

HOME = "http://town.test"
LIMIT = 4000  # fetches


@dataclass
class Simulated:
    paths: list = field(default_factory=list)  # that were fetched, in order
    queued: dict = field(default_factory=dict)  # the candidates of all queues, by URL
    refused: dict = field(default_factory=dict)  # the reasons, by URL
    parked: defaultdict = field(default_factory=lambda: defaultdict(list))  # by shape
    findings: dict = field(default_factory=dict)  # the latest about each shape

    @property
    def kinds(self):
        """The kinds of trap under which URLs are still parked."""
        return {self.findings[shape].kind for shape in self.parked}


def simulate(site, folder, settings=None, template=None, limit=LIMIT):
    """Crawl `site`, a function of a path, from its front page."""
    random.seed(1)
    template, start = load.load(template, settings), JobSeed(1, f"{HOME}/", False, None)
    context = SimpleNamespace(link_judge=LinkJudge(template, builtin.lists()))
    crawler = SimpleNamespace(context=context, new_turn=Turn)
    context.link_judge.add_seed(start)
    queue, host = WorkQueue(Queue(1, "town.test", Usage()), {}, Clock()), Host(Domain("town.test"), Domain("town.test"))
    crawl, line, seen, ids = Simulated(), [], set(), itertools.count()

    def push(pending):
        heapq.heappush(line, (pending.priority, pending.id, pending))

    def admit(found, via):
        if found.key in seen:
            return
        if found.refusal:
            crawl.refused[found.url] = found.refusal
            return
        seen.add(found.key)
        crawl.queued[found.url] = found
        if found.queue == queue.name:
            push(PendingUrl(next(ids), 1, found.url, via, 1, found.hops, found.cost, found.priority, 0, found.trail))

    def fetch(uri):
        href = uri.pending.url
        path = Hit(href, {}, 0, 0).path
        answer, response = site(path) or Reply(status=404), Response(Spool(folder))
        response.feed((Reply(answer) if isinstance(answer, str) else answer).wire())
        found = extract.extract(href, response.status, response.headers, response.payload(), extract.Options())
        uri.content, uri.result.links = response, found.links
        crawl.paths.append(path)
        queue.usage.objects += 1
        for step in (candidates.judge_links, trap_checks.learn_from_page, candidates.disregard_session_ids):
            step(uri)
        for candidate in uri.result.candidates:
            admit(candidate, href)

    admit(context.link_judge.of_seed(start), None)
    while line and len(crawl.paths) < limit:
        pending = heapq.heappop(line)[2]
        uri = CrawlUrl(crawler, queue, WorkItem(pending, urls.split(pending.url), host, None, template))
        ending = scope_checks.refuse_if_out_of_scope(uri) or trap_checks.hold_back_if_trap(uri)
        if not (held := ending and ending.outcome):
            fetch(uri)
        elif held.state == UrlState.PENDING:
            push(held.url)
        elif held.state == UrlState.TRAPPED:
            crawl.parked[held.reason.partition(": ")[2]].append(pending)
        else:
            crawl.refused[pending.url] = held.reason
        if queue.learner.has_news or pending.id % 50 == 20:  # Another worker takes the queue over.
            trap_state = queue.learner.trap_state()
            queue = WorkQueue(Queue(1, queue.name, queue.usage, 0, trap_state.state), {}, Clock())
            for finding in trap_state.findings:
                crawl.findings[finding.shape] = finding
                for parked in crawl.parked.pop(finding.shape, ()) if finding.brings_back else ():
                    push(parked)
    return crawl


def simulate_town(part, folder):
    """Crawl the site of `traps.town`, which has `part` under /x."""
    site = traps.town(part)
    return simulate(lambda path: site(Hit(HOME + path, {}, 0, 0)), folder)
