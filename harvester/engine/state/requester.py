"""A request, and whom it is made for, which decides how it waits for the politeness lock and what it carries."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harvester.engine.state.concurrency import Event
from harvester.extract import media_type
from harvester.fetch.exchange import Exchange
from harvester.fetch.wire import Response
from harvester.policy.politeness import delays
from harvester.policy.privacy.trust import Trust

if TYPE_CHECKING:
    from harvester.engine.state.work_queues import WorkItem

_POLL_EVERY = 0.1


class Requester:
    """The crawler, which asks for its queued URLs one by one. Pages' requests and segments have subclasses."""

    method = "GET"
    is_waiting = False  # Something is held up until the answer comes, so there is no time for other requests first.
    is_part_of_page = False  # A rendered page uses the answer, so that is not rendered by itself.
    stopping: Event | None = None  # This calls the request off. Without it, the giving back of its queue does.

    def in_line(self, item: WorkItem) -> contextlib.AbstractContextManager[None]:
        """Wait for any requests that must be sent before this one."""
        return contextlib.nullcontext()

    def gap_left(self, item: WorkItem, now: float) -> float:
        """Return how long to wait for a delay that the domain is still owed."""
        # The wait is short, since a page may take this very request over meanwhile.
        return min(item.host.lock_domain.gap_ends_at - now, _POLL_EVERY)

    def add_to(self, exchange: Exchange, cookie: str | None) -> str | None:
        """Give the exchange any method, body and headers of the requester's own, and return its Cookie header."""
        return cookie

    def gap_after(self, item: WorkItem, exchange: Exchange, gap: float, crawl_delay: float, now: float) -> float:
        """Return the delay before the domain's next request, given the one that politeness calls for."""
        return gap

    def can_be_repeated(self, response: Response) -> bool:
        """Whether a plain GET would get the same answer again, as it must for a probe."""
        return True


class Player(Requester):
    """Asks for a stream's segments at a pace that goes by how long they play."""

    def gap_left(self, item: WorkItem, now: float) -> float:
        return item.host.lock_domain.segment_due_at - now

    def gap_after(self, item: WorkItem, exchange: Exchange, gap: float, crawl_delay: float, now: float) -> float:
        """The next segment may come sooner than the gap, but not after an error, or a page in place of a segment."""
        part, domain, settings, response = item.part, item.host.lock_domain, item.template.politeness, exchange.response
        domain.gap_ends_at = now + gap
        if not part or response.status not in (200, 304) or media_type(response.header("content-type")) == "text/html":
            return gap
        rest = delays.rest_after_segment(part.seconds, settings.stream_speed, exchange.seconds)
        domain.segment_due_at = now + rest
        return delays.segment_gap(settings, item.politeness, gap, rest, crawl_delay)


CRAWLER, PLAYER = Requester(), Player()


@dataclass(slots=True)
class Request:
    """One request, as the fetcher is asked for it."""

    item: WorkItem
    stopping: Event  # Once this is set, the request is not begun.
    headers: dict[str, str] = field(default_factory=dict)
    crawl_delay: float = 0.0
    max_size: float = math.inf
    max_stream_size: float = math.inf
    # This is called while the lock is held, since a Crawl-delay in robots.txt lengthens the gap that follows it.
    on_answer: Callable[[Exchange], None] | None = None
    secret_headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    requester: Requester = CRAWLER
    has_secret_url: bool = False
    trust: Trust | None = None  # A request that carries a login's password has that login's trust.
    ftp_login: tuple[str, str] | None = field(default=None, repr=False)  # The pair is a user name and a password.
    is_anonymous: bool = False  # It is sent without any secret.
    is_queued: bool = False  # It is for a queued URL, or its robots.txt, and so would be made again.

    @property
    def method(self) -> str:
        return self.requester.method

    @property
    def can_be_put_off(self) -> bool:
        return self.is_queued and not self.requester.is_waiting
