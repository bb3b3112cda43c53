"""Where our own pywb gets its index and its records. It listens on loopback, and answers only to a ticket."""

from __future__ import annotations

import contextlib
import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from harvester.errors import HarvesterError, InputError, NotFound
from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.replay import cdx
from harvester.postcrawl.replay.cdx_query import MAX_LINES, Line, Query, seconds
from harvester.urls.index_keys import pywb_key
from harvester.web.replay import answers
from harvester_db.errors import DatabaseError

log = logging.getLogger(__name__)

_TRIED = 100  # pywb tries no more captures than this for one request.
_SIMILAR = 1000
_NO_FILTER = ("", "set()", "{'urlkey:'}")  # pywb prints these for a set of filters that every line passes.


@dataclass
class Ticket:
    """What one request of a reader is given, and what pywb does not tell its index about that request."""

    view: ArchiveView
    time: str
    method: str
    body: str  # The request's body is written as a query.
    failure: Exception | None = None  # pywb takes an index that fails for one that has nothing.


class Source:
    """Issues a ticket for each request to pywb, and answers pywb with what that ticket's reader may see."""

    def __init__(self) -> None:
        self._tickets: dict[str, Ticket] = {}
        self.application = Starlette(
            routes=[
                Route("/{ticket}/cdx", self._index),
                Route("/{ticket}/records/{key}/{name}/{offset:int}", self._record),
            ],
            exception_handlers=dict.fromkeys((HarvesterError, DatabaseError), self._failed),
        )

    @contextlib.contextmanager
    def issued(self, ticket: Ticket) -> Iterator[str]:
        """Honour a ticket during the block, and yield the text that stands for it."""
        text = secrets.token_urlsafe(16)
        self._tickets[text] = ticket
        try:
            yield text
        finally:
            del self._tickets[text]

    def _ticket(self, request: Request) -> Ticket:
        if not (ticket := self._tickets.get(request.path_params["ticket"])):
            raise NotFound("there is no such ticket")
        return ticket

    def _index(self, request: Request) -> Response:
        # pywb does not escape its filter, which comes after our parameters and before the match type.
        ticket, first = self._ticket(request), dict(reversed(request.query_params.multi_items()))
        url, match = first.get("url", ""), request.query_params.get("matchType", "exact")
        try:
            if closest := first.get("closest"):
                lines = _closest(ticket, url, closest)
            else:
                lines = _similar(ticket, url, match, is_filtered=first.get("filter", "") not in _NO_FILTER)
        except ValueError:  # The URL is longer than any that is archived.
            lines = []
        return Response(cdx.written(lines, "cdxj"))

    def _record(self, request: Request) -> Response:
        named = request.path_params
        return answers.playable_record(self._ticket(request).view, named["key"], named["name"], named["offset"])

    def _failed(self, request: Request, error: Exception) -> Response:
        if isinstance(error, InputError):
            return PlainTextResponse(str(error), 404)
        log.warning("%s", error)
        if ticket := self._tickets.get(request.path_params["ticket"]):
            ticket.failure = error
        return PlainTextResponse("the archive cannot be read", 503)


def _closest(ticket: Ticket, url: str, time: str) -> list[Line]:
    if ticket.method not in ("GET", "HEAD"):
        url = cdxj.looked_up_as({"url": url, "method": ticket.method, "requestBody": ticket.body})
    asked = {"url": url, "matchType": "exact", "closest": time[:14].ljust(4, "0"), "limit": _TRIED, "playable": True}
    return cdx.answer(ticket.view, Query.model_validate(asked)).lines


def _similar(ticket: Ticket, url: str, match: str, is_filtered: bool) -> list[Line]:
    """Answer pywb's fuzzy look-up. It takes the first capture that fits, which must not be one from another year."""
    asked = {"url": url, "matchType": match, "limit": MAX_LINES if is_filtered else _SIMILAR, "playable": True}
    path, wanted = pywb_key(url).partition("?")[0], seconds(ticket.time or "now")
    lines = sorted(
        cdx.answer(ticket.view, Query.model_validate(asked)).lines,
        key=lambda line: (line["urlkey"].partition("?")[0] != path, abs(seconds(line["timestamp"]) - wanted)),
    )
    return lines if is_filtered else lines[:_TRIED]
