"""A rendered page's requests, as URLs of the job.

Each gets its row, and is then visited like any other URL, only at once. So the same rules and quotas hold, and no
queue fetches it again. What the job has archived already is read back.
"""

from __future__ import annotations

import contextlib
import logging
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harvester.archive.reading import read_response
from harvester.archive.storage import FolderStorage
from harvester.archive.writer import OPEN_SUFFIX
from harvester.crawl import dedup
from harvester.crawl.fetcher import Request
from harvester.crawl.lanes import Errand, Item, Lane
from harvester.crawl.renderer import MAX_REPLY, Workshop
from harvester.crawl.waiting import Event, in_thread
from harvester.errors import StorageError
from harvester.fetch.wire import Response
from harvester.rules import urls
from harvester_db import errands
from harvester_db.errands import Place, Row
from harvester_db.rows import Candidate, UrlState

log = logging.getLogger(__name__)

_KEPT_BYTES, _KEPT = 48_000_000, 2000  # replies at hand; a large one is a file, and holds a descriptor
_LOOK_AGAIN = 0.25


class Served(NamedTuple):
    url_id: int
    head: Response
    body: Response  # another, if the capture is a revisit

    @property
    def size(self) -> int:
        return self.body.block.size


@dataclass(eq=False)
class _Visit:
    """Of a URL that has been begun, until its result is committed."""

    lane: Lane
    errand: Errand | None
    request: Request | None = None
    response: Response | None = None
    answered: Event = field(default_factory=Event)


@dataclass(eq=False)
class _Ask:
    candidates: Sequence[Candidate]  # routes to one URL
    errand: Errand
    row: Row | None = None
    visit: _Visit | None = None
    is_shared: bool = False  # the visit had begun for another reason
    heard: Event = field(default_factory=Event)


class Errands:
    def __init__(self, shop: Workshop, ending: Event) -> None:
        self._shop, self._ending = shop, ending
        self._asks: list[_Ask] = []
        self._visits: dict[int, _Visit] = {}
        self._kept = OrderedDict[bytes, Served]()
        self._kept_bytes = 0

    def serve(self, lane: Lane, page: Item, candidates: Sequence[Candidate], errand: Errand) -> Served | None:
        """None if it is refused or has failed. If the caller is killed, the visit goes on without it."""
        key = candidates[0].key
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        # Another's visit may be put off for reasons that do not hold for a page's request.
        for _ in range(3):
            self._asks.append(ask := _Ask(candidates, errand))
            self._shop.ledger.due.set()
            ask.heard.wait()
            if served := self._kept.get(key) or self._outcome(lane, page, ask):
                self._keep(key, served)
                return served
            if not ask.is_shared:
                break
        return None

    @contextlib.contextmanager
    def watching(self, lane: Lane, item: Item) -> Iterator[None]:
        if not item.errand:
            self._visits[item.pending.id] = _Visit(lane, None)
        visit = self._visits[item.pending.id]
        try:
            yield
        finally:
            visit.answered.set()

    def asking(self, request: Request) -> None:
        visit = self._visits[request.item.pending.id]
        visit.request, request.errand = request, visit.errand

    def fetched(self, item: Item, response: Response) -> None:
        """Before it is rendered in its turn, for which it may need the very browser that waits for it."""
        visit = self._visits[item.pending.id]
        visit.response = response if response.status != 304 else None
        visit.answered.set()

    def dispatch(self) -> None:
        """Called between commits, when a pending row is either at rest or among its lane's `begun`."""
        shop, brief = self._shop, self._shop.brief
        held = ((url_id, one) for url_id, one in self._visits.items() if shop.lanes.get(one.lane.name) is one.lane)
        self._visits = {url_id: one for url_id, one in held if url_id in one.lane.begun}
        asks, self._asks = self._asks, []
        if not asks or self._ending.is_set():  # their pages are being given up
            return
        candidates = [one for ask in asks for one in ask.candidates]
        terms = (brief.template.frontier.max_refused, brief.discovery.judge_again)
        rows, taken = shop.station.ask(errands.claim, shop.lease, candidates, *terms)
        for queue in taken:
            shop.lanes[queue.name] = Lane(queue, brief.decisions.get(queue.id, {}))
            if self._ending.is_set():
                shop.lanes[queue.name].close()
        due = (row for row in rows.values() if row.state == UrlState.PENDING)
        hosts = shop.sites.hosts({urls.split(row.url.url).host for row in due})
        for ask in asks:
            row = ask.row = rows.get(ask.candidates[0].key)
            if row and row.state == UrlState.PENDING and (lane := shop.lanes.get(row.queue)):
                host = urls.split(row.url.url).host
                lane.hosts[host] = hosts[host]
                if not self._join_or_begin(ask, row, lane):
                    self._asks.append(ask)
                    continue
            ask.heard.set()

    def _join_or_begin(self, ask: _Ask, row: Row, lane: Lane) -> bool:
        """False if it must wait for the next commit."""
        pending = row.url
        if pending.id in lane.begun:
            visit = self._visits[pending.id]
            if visit.answered.is_set() and not visit.response:
                return False
            ask.visit, ask.is_shared = visit, True
            visit.errand = visit.errand or ask.errand
            if visit.request:
                visit.request.errand = visit.errand  # of use if it has not been sent yet
        elif row.not_before <= self._shop.brief.now():
            lane.begin(pending.id)
            ask.visit = self._visits[pending.id] = _Visit(lane, ask.errand)
            item = self._shop.sites.item_of(lane, pending, urls.split(pending.url))._replace(errand=ask.errand)
            self._shop.start(lane, item)
        return True

    def _outcome(self, lane: Lane, page: Item, ask: _Ask) -> Served | None:
        if not (row := ask.row):
            return None
        if visit := ask.visit:
            while not visit.answered.wait(_LOOK_AGAIN):
                if ask.is_shared and self._shop.budget.job_is_full():
                    return None
            return Served(row.url.id, visit.response, visit.response) if visit.response else None
        if row.state not in (UrlState.DONE, UrlState.EARLIER):
            return None
        try:
            if served := self._archived(row):
                return served
        except StorageError as error:  # such as a file on the disk of a worker that has died
            log.info("%s is fetched for a page, and not archived again: %s", row.url.url, error)
        item = self._shop.sites.item_for(lane, page, urls.split(row.url.url))
        response = self._shop.fetch_unrecorded(lane, item._replace(pending=row.url, errand=ask.errand))
        return Served(row.url.id, response, response) if response and response.status != 304 else None

    def _archived(self, row: Row) -> Served | None:
        station, url = self._shop.station, row.url
        if row.state == UrlState.DONE:
            places = station.ask(errands.places, self._shop.brief.job_id, url.id)
        else:
            latest = dedup.latest(station, urls.split(url.url))
            places = (Place(latest.file, latest.record_offset), None) if latest else None
        if not places:
            return None
        head = in_thread(self._read, places[0])
        body = in_thread(self._read, places[1]) if places[1] else head
        if head.status == 304 or not head.head:  # the revisit record of a 304 has no headers worth serving
            head = body
        return Served(url.id, head, body) if body.status != 304 else None

    def _read(self, place: Place) -> Response:
        station = self._shop.station
        rest = (place.offset, MAX_REPLY, station.folder)
        if place.path:
            return read_response(FolderStorage(Path(place.path).parent), Path(place.path).name, *rest)
        try:  # in this order, since it may be stored at any moment
            return read_response(FolderStorage(station.folder), place.file + OPEN_SUFFIX, *rest)
        except StorageError:
            return read_response(station.storage, place.file, *rest)

    def _keep(self, key: bytes, served: Served) -> None:
        if key in self._kept or served.size > _KEPT_BYTES // 4:
            return
        self._kept[key] = served
        self._kept_bytes += served.size
        while self._kept_bytes > _KEPT_BYTES or len(self._kept) > _KEPT:
            self._kept_bytes -= self._kept.popitem(last=False)[1].size
