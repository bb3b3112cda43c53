"""A shift's work on one job.

Runners, a greenlet for each connection, visit URLs and fill the ledger. The stint itself goes round and round:
write the ledger to the WARC, sync, commit, and load the next URLs.
"""

from __future__ import annotations

import contextlib
import logging
import math
import time
from collections import defaultdict

import gevent
from gevent.pool import Group
from gevent.threadpool import ThreadPool

from harvester.crawl import dedup, scorer
from harvester.crawl.addresses import Addresses
from harvester.crawl.brief import Brief
from harvester.crawl.budget import Budget
from harvester.crawl.fetcher import Fetcher, Halt
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.recorder import Recorder
from harvester.crawl.renderer import Renderer, Workshop
from harvester.crawl.results import Ledger, Result
from harvester.crawl.sites import Sites
from harvester.crawl.station import Station
from harvester.crawl.visit import Visitor
from harvester.disk import check_free_space
from harvester.errors import StorageError
from harvester.rules import quotas, sharing, urls
from harvester.rules.politeness import Manners, manners_for
from harvester.template import load
from harvester.wording import counted, iso_time, readable_size, readable_time
from harvester_db import frontier, jobs, leases
from harvester_db.commit import commit
from harvester_db.errors import LeaseLost
from harvester_db.rows import CHALLENGED, RANK, Batch, Job, JobState, Lease, Pending

log = logging.getLogger(__name__)

_CYCLE = 0.25
_SHORTEST_CYCLE = 0.05  # while anything is in flight
_LOOK_AROUND = 0.5
_CLOCK_COMMIT = 5.0  # a job's clock and signs of life move only with commits
_GRACE = 2.0
_TURN = 60.0
_ERRANDS = ""  # in place of a lock's name, for runners that take no URL from their lane
_LAST_CHECK = " "  # likewise, for the runner that probes a lane's servers once it has run dry
_MAX_HOSTS = 2000  # that one lane may keep in memory


class Stint:
    def __init__(self, station: Station, lease: Lease, job: Job, resolvers: ThreadPool) -> None:
        self.job = job
        self.captured = 0
        self._station, self._lease = station, lease
        station.presence.forget()  # a file may have gone since the last job
        self._brief = brief = Brief(station, lease.job_id)
        self._ledger = ledger = Ledger()
        self._sites = Sites(station, brief)
        self._budget = Budget(station, brief, ledger)
        addresses = Addresses(brief, ledger, station.lookup, resolvers)
        self._fetcher = Fetcher(station, brief, ledger, addresses, job)
        self._visitor = Visitor(station, brief, ledger, self._sites, self._fetcher, self._budget)
        self._recorder = Recorder(station, brief, lease, job)
        self._lanes: dict[str, Lane] = {}
        self._runners = Group()
        self._error: Exception | None = None
        self._deadline: float | None = None  # once it is ending: when fetches in flight are abandoned
        self._began = self._busy_at = self._committed_at = self._looked_at = time.monotonic()
        self._waiting_for: float | None = 0.0  # seconds for which a queue has been ready with nobody on it
        self._shared_among = 1  # the shifts that it has left queues for
        self._received = False
        self._judged_under = brief.revision
        self._renderer = self._visitor.renderer = self._new_renderer() if brief.template.renders else None
        self._hear(job)

    @property
    def queues(self) -> int:
        return len(self._lanes)

    def end(self, grace: float = _GRACE, is_final: bool = False) -> None:
        """Begin nothing more, and give the fetches in flight `grace` seconds."""
        if self._renderer:
            self._renderer.end(is_final)
        self._deadline = min(time.monotonic() + grace, self._deadline or math.inf)
        for lane in self._lanes.values():
            lane.close()
        self._ledger.due.set()

    def run(self) -> None:
        """If this raises, the lease may still stand, and the file is left to recovery."""
        try:
            while not self._is_over():
                self._cycle()
                self._serve_renderer()
                self._load()
                self._rest()
            self._runners.kill()
            self._cycle()
            self._recorder.seal()
            if self._renderer:
                self._renderer.finish(self.job)
            if isinstance(self._error, Halt):
                self._station.ask(jobs.pause, self.job.id, str(self._error))
            self._station.ask(leases.leave, self._lease)
        finally:
            self._runners.kill()
            if self._renderer:
                self._renderer.close()
            self._fetcher.close()
            with contextlib.suppress(StorageError):
                self._recorder.abandon()
        if self._error and not isinstance(self._error, Halt):
            raise self._error

    def _new_renderer(self) -> Renderer:
        shop = Workshop(
            *(self._station, self._lease, self._brief, self._ledger, self._sites, self._budget, self._lanes),
            start=self._start_errand,
            fetch_unrecorded=self._visitor.probes.fetch_for_page,
        )
        # Imported here, so that other jobs pay nothing for them.
        if self._brief.template.needs_chromium:
            from harvester.crawl.chromium import Chromium

            return Chromium(shop)
        from harvester.crawl.umbra import RemoteUmbra

        return RemoteUmbra(shop, self.job)

    def _serve_renderer(self) -> None:
        try:
            if self._renderer:
                self._renderer.committed()
        except Halt as halt:
            self._fail(halt)

    def _is_over(self) -> bool:
        now, job, limits = time.monotonic(), self.job, self._brief.template.limits
        expects_more = bool(self._renderer and self._renderer.expects_more(job))
        if job.state == JobState.RUNNING and job.reason is None and not job.pending:
            # The last answers may yet prove to be an outage's, which would queue their URLs again.
            expects_more |= any(map(self._visitor.outages.has_last_doubts, self._lanes.values()))
        if self._lanes or expects_more:
            self._busy_at = now
        if not (job.wants_shifts or expects_more) or now - self._busy_at > self._station.linger:
            self.end(is_final=job.is_stopping)
        elif limit := quotas.job_limit_reached(limits, job.objects, job.bytes, job.elapsed):
            self.end(_GRACE if limit == quotas.TIME_LIMIT else self._brief.template.http.timeout, is_final=True)
        stalled_for, self._received = self._fetcher.stall.read(self._received, now), False
        if limits.stall is not None and stalled_for >= limits.stall and not self._is_patient():
            cause = self._fetcher.stall.last_failure or "no server answers"
            self._fail(Halt(f"stalled: nothing was received for {readable_time(limits.stall)} ({cause})"))
        try:
            check_free_space(self._station.folder, self._brief.min_free_disk)
        except StorageError as error:
            self._fail(error)
        return self._deadline is not None and (not self._runners or now >= self._deadline)

    def _is_patient(self) -> bool:
        """The default for limits.stall gives way to patience. A time that somebody chose holds in an outage too."""
        return self._brief.patience > 0 and self._brief.template.limits.stall == load.load().limits.stall

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self.end()

    def _rest(self) -> None:
        began, due = time.monotonic(), self._ledger.due
        is_held_up = self._renderer and self._renderer.withheld
        if not self._runners and not is_held_up and (self._ledger.results or self._lanes or self._has_room()):
            gevent.sleep(0.001)
            return
        due.wait(_CYCLE if self._lanes or self._station.database.is_remote else _CYCLE / 2)
        due.clear()
        while self._runners and (left := began + _SHORTEST_CYCLE - time.monotonic()) > 0:
            due.wait(left)
            due.clear()

    def _cycle(self) -> None:
        # Taken together: a lane with no runners has nothing more to add to the ledger.
        done = [lane for lane in self._lanes.values() if lane.is_done]
        self._ledger.servers.update(server for lane in done for server in lane.visited)
        results, domains, received = self._ledger.take()
        health, outages = self._ledger.take_health()
        if self._renderer:
            results = self._renderer.to_commit(results, self.job)
            if withheld := self._renderer.withheld:
                done = [lane for lane in done if lane.id != withheld.source.queue_id]
        lessons = [lesson for lane in self._lanes.values() if (lesson := lane.lesson())]
        revision, self._judged_under = self._judged_under, self._brief.revision
        self._received |= received
        now = time.monotonic()
        if not self._lanes or now - self._looked_at >= _LOOK_AROUND:
            self._look_around()
        overdue = self._lanes and (now - self._committed_at > _CLOCK_COMMIT or self._budget.needs_allowance)
        if not (results or domains or health or outages or done or lessons or overdue or self._has_room()):
            return
        dedup.match(self._station, self._brief.template.dedup, results)
        batch = Batch(
            domains=[domain.row() for domain in domains], received=received or bool(overdue and self._received)
        )
        batch.revision = revision
        for number, result in enumerate(results):
            self._write(result, batch)
            if self._recorder.is_full:
                self._commit(batch)
                self._recorder.seal()
                batch = Batch(revision=revision)
            if number % 16 == 15:
                gevent.sleep(0)
        batch.health, batch.outages = health, outages
        batch.releases = [lane.release for lane in done]
        for lane in done:
            del self._lanes[lane.name]
            self._announce(lane)
        batch.lessons, batch.take, batch.take_order = lessons, self._room(), self._brief.take_order
        if self._brief.discovery.selection.is_scored:
            batch.scoring = scorer.scoring(self._station, self._brief, results, list(self._lanes.values()))
        self._commit(batch)

    def _write(self, result: Result, batch: Batch) -> None:
        if capture := self._recorder.write(result):
            batch.captures.append(capture)
        if result.outcome:
            batch.outcomes.append(result.outcome)
        if result.robots:
            batch.robots.append(result.robots)
        batch.candidates += result.candidates
        batch.seeds += result.seeds
        batch.recalls += result.recalls
        if result.let_in:
            batch.let_in.append(result.let_in[1])

    def _commit(self, batch: Batch) -> None:
        template = self._brief.template
        batch.max_refused, batch.max_objects = template.frontier.max_refused, template.limits.objects
        batch.judge_again = self._brief.discovery.judge_again
        batch.removal_of = self._brief.removals.of if self._brief.removals else None
        if batch.captures:
            self._recorder.sync(batch)
        job, taken, allowance, lengths = self._station.ask(commit, self._lease, batch)
        self._committed_at = time.monotonic()
        sizes = [capture.size for capture in batch.captures if capture.url_id is not None]
        self.captured += len(sizes)
        self._budget.committed(len(sizes), sum(sizes), allowance, job.bytes)
        by_id = {lane.id: lane for lane in self._lanes.values()}
        for outcome in batch.outcomes:
            if lane := by_id.get(outcome.url.queue_id):
                lane.begun.discard(outcome.url.id)
                lane.awaited.discard(outcome.url.id)
        for queue_id in lengths.keys() & by_id.keys():
            by_id[queue_id].length = lengths[queue_id]
        for candidate in batch.candidates:
            if not candidate.refusal and (lane := self._lanes.get(candidate.queue)):
                lane.hear_of(candidate.priority)
        for queue in taken:
            self._lanes[queue.name] = lane = Lane(queue, self._brief.decisions.get(queue.id, {}))
            if self._deadline is not None:
                lane.close()
        if len(taken) < batch.take:
            self._waiting_for = None
        self._hear(job)

    def _look_around(self) -> None:
        """Learn what others have done to the job, without taking its lock."""
        self._looked_at = time.monotonic()
        if not self._station.ask(leases.is_held, self._lease):
            raise LeaseLost(f"the lease on job {self.job.id} was taken back")
        job, self._waiting_for = self._station.ask(leases.prospect, self.job.id)
        self._hear(job)
        if job.revision != self._brief.revision:
            self._refresh()
        lanes = [lane for lane in self._lanes.values() if not lane.closing.is_set()]
        crowded = len(self._lanes) >= self._most_queues and self._waiting_for is not None
        crowded &= self._brief.take_order != "begun"
        for lane in lanes:
            if len(lane.hosts) > _MAX_HOSTS or (crowded and self._looked_at - lane.since > _TURN):
                lane.close()

    def _refresh(self) -> None:
        if self._brief.refresh():
            # They are taken again at once, and what was waiting for its turn is then judged by the new rules.
            for lane in self._lanes.values():
                lane.close()

    @property
    def _most_queues(self) -> int:
        """Where the queues in progress are to be finished first, the rest are not even begun."""
        most = self._fetcher.connections if self._brief.take_order == "begun" else sharing.MAX_QUEUES
        return min(most, self._renderer.most_queues) if self._renderer else most

    def _hear(self, job: Job) -> None:
        before, self.job = self.job, job
        self._brief.set_clock(job)
        self._received |= job.received_at > before.received_at
        shifts = max(job.leases, self._station.shifts if job.pending >= leases.SMALL_JOB else 1)
        self._fetcher.share_with(max(min(shifts, job.active_queues), 1))
        self._shared_among = min(self._shared_among, job.leases)
        # A shift that joined while the job was too small to share is owed its queues once the job has grown.
        if job.leases > self._shared_among and job.pending >= leases.SMALL_JOB:
            self._shared_among = job.leases
            open_lanes = [lane for lane in self._lanes.values() if not lane.closing.is_set()]
            for lane in open_lanes[self._share(None) :]:
                lane.close()

    def _share(self, waiting_for: float | None) -> int:
        job = self.job
        waited = min(waiting_for or 0.0, time.monotonic() - self._began)
        shifts = max(job.leases, self._station.shifts) if job.pending >= leases.SMALL_JOB else 1
        return min(sharing.share(job.active_queues, shifts, waited), self._most_queues)

    def _room(self) -> int:
        return 0 if self._deadline is not None else max(self._share(self._waiting_for) - len(self._lanes), 0)

    def _has_room(self) -> bool:
        return self._waiting_for is not None and self._room() > 0

    def _load(self) -> None:
        wanted = {lane: count for lane in self._lanes.values() if (count := lane.appetite())}
        if not wanted:
            return
        brief, found = self._brief, defaultdict[int, list[tuple[Pending, urls.Url]]](list)
        for pending in self._station.ask(frontier.next_urls, {lane.id: n for lane, n in wanted.items()}, brief.now()):
            found[pending.queue_id].append((pending, urls.split(pending.url)))
        # After the URLs, since any of them may have come with a new seed that puts it in scope.
        self._refresh()
        names = {url.host for pairs in found.values() for _, url in pairs}
        hosts = self._sites.hosts(names)
        manners: dict[tuple[str, int], Manners] = {}

        def item(lane: Lane, pending: Pending, url: urls.Url) -> Item:
            template = brief.discovery.overlays.of(url)
            if (key := (url.host, id(template))) not in manners:
                manners[key] = manners_for(url.host, template.politeness)
            return Item(pending, url, hosts[url.host], manners[key], template, self._rank(lane, pending))

        if brief.is_ranked:  # so that the most urgent runner is the first to ask for a connection
            wanted = dict(
                sorted(wanted.items(), key=lambda pair: [self._rank(pair[0], one) for one, _ in found[pair[0].id][:1]])
            )
        for lane, count in wanted.items():
            items = [item(lane, *pair) for pair in found[lane.id]]
            lane.hosts.update((one.url.host, one.host) for one in items)
            lane.load(items, len(items) < count, self._start_runner)
            if lane.is_dry and self._visitor.outages.has_last_doubts(lane):
                lane.runners[_LAST_CHECK] += 1
                self._start_runner(lane, _LAST_CHECK)
            elif lane.is_dry:
                lane.close(lane.spent)

    def _rank(self, lane: Lane, pending: Pending) -> float:
        rank = pending.priority // RANK if self._brief.is_ranked else 0
        return rank + (1 / (lane.length + 2) if self._brief.take_order == "longest" else 0)

    def _start_errand(self, lane: Lane, item: Item) -> None:
        lane.runners[_ERRANDS] += 1
        self._start_runner(lane, _ERRANDS, item)

    def _start_runner(self, lane: Lane, lock: str, first: Item | None = None) -> None:
        def ended(_: object) -> None:
            lane.runner_ended(lock)
            self._ledger.due.set()

        # A link, since a greenlet that is killed before it starts runs none of its own code.
        self._runners.spawn(self._run, lane, lock, first).rawlink(ended)

    def _run(self, lane: Lane, lock: str, first: Item | None) -> None:
        try:
            if lock == _LAST_CHECK:
                self._visitor.outages.settle_last_doubts(lane)
            if first:
                self._visitor.visit(lane, first)
            while item := lane.next(lock):
                self._visitor.visit(lane, item)
        except Exception as error:
            self._fail(error)

    def _announce(self, lane: Lane) -> None:
        if (until := lane.release.ready_at) and not lane.put_off:
            log.warning("%s has asked to be left alone until %sZ", lane.name, iso_time(until)[:19])
        if lane.release.stop_reason == CHALLENGED:
            log.warning("%s is paused: it answers with challenge or block pages", lane.name)
        elif reason := lane.release.stop_reason:
            used = f"{counted(lane.usage.objects, 'URL')} and {readable_size(lane.usage.bytes)}"
            key = "bytes" if reason == quotas.BYTE_LIMIT else "objects"
            log.warning("%s has reached its quota, at %s (--%s-per-domain)", lane.name, used, key)
