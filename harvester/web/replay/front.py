"""The front of the replay server: it admits a reader, answers from the index itself, and hands the rest to pywb."""

from __future__ import annotations

import contextlib
import ipaddress
import logging
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from harvester.access import openings
from harvester.access.gate import Audience
from harvester.archive.storage import Storage
from harvester.errors import Forbidden, HarvesterError, InputError, NotFound
from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.replay import addresses
from harvester.postcrawl.replay.addresses import COLLECTION, JOB_PREFIX
from harvester.postcrawl.replay.cdx_query import Query
from harvester.postcrawl.replay.pywb import ANY_JOB, TICKET_HEADER, Pywb
from harvester.services import accounts
from harvester.services.caller import Caller
from harvester.services.reading import replay
from harvester.web import listening
from harvester.web.replay import answers, headers, memento, relay
from harvester.web.replay.source import Source, Ticket
from harvester.web.streaming import Streamed
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError

log = logging.getLogger(__name__)

ENTRANCE = "enter"

# Each name of loopback leads to the next. Browsers keep the cookies of each apart, though not all know the last.
_NEXT_NAME = {"localhost": "127.0.0.1", "127.0.0.1": "replay.localhost"}
_PATH = re.compile(rf"/({COLLECTION}|{JOB_PREFIX}[0-9]+)/(.*)", re.DOTALL)
_CONSOLE_COOKIE = re.compile(r"harvester_(session|csrf)(_[0-9]+)?")
_MAX_BODY = 16 * 1024 * 1024
_CLOSED = "Nothing here is open to you. If you have an account, sign in to the console and follow a link to replay."
_SPENT = "This link has been used or has expired. Go back to the console, and follow it again."


class Running(NamedTuple):
    port: int
    pywb: Pywb


class _Admitted(NamedTuple):
    collection: str
    rest: str  # This part of the address follows the collection's name.
    view: ArchiveView | None  # pywb's own files, and its redirects for stray requests, need nothing of the archive.


@contextlib.contextmanager
def running(
    database: Database,
    storage: Storage,
    address: str,
    port: int,
    operator: Audience | None,
    say: Callable[[str], None],
) -> Iterator[Running]:
    """Serve replay during the block. With `operator`, which is only for loopback, everyone is that audience."""
    source = Source()
    with contextlib.ExitStack() as stack:
        source_port = stack.enter_context(listening.serving(source.application, "127.0.0.1", 0))
        pywb = stack.enter_context(contextlib.closing(Pywb(f"http://127.0.0.1:{source_port}", say)))
        front = _Front(database, storage, operator, source, pywb)
        yield Running(stack.enter_context(listening.serving(front, address, port)), pywb)


class _Front:
    """The ASGI application that readers reach. No request gets to pywb without having been admitted here."""

    def __init__(self, database: Database, storage: Storage, operator: Audience | None, source: Source, pywb: Pywb):
        self._database, self._storage, self._operator = database, storage, operator
        self._source, self._pywb = source, pywb
        public_name = None if operator else urlsplit(addresses.server() or "").hostname
        self._names = {*_NEXT_NAME, *_NEXT_NAME.values(), public_name}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        try:
            response = await run_in_threadpool(self._admit, request)
            if isinstance(response, _Admitted):
                body = await _body(request) if response.view else b""
                response = await run_in_threadpool(self._answer, request, response, body)
        except ClientDisconnect:
            return
        except (HTTPException, ValidationError, HarvesterError, DatabaseError) as error:
            response = _failure(error)
        is_pywbs_own = response.status_code == 200 and scope["path"].startswith("/static/")
        response.headers.update(headers.OURS | ({"Cache-Control": "max-age=3600"} if is_pywbs_own else {}))
        await response(scope, receive, send)

    def _admit(self, request: Request) -> Response | _Admitted:
        target = _target(request)
        if refusal := self._by_origin(request, target):
            return refusal
        if target == "/health" and "referer" not in request.headers:
            accounts.has_admin(self._database)
            return PlainTextResponse("ok\n")
        if target == "/" or request.scope["path"] == "/collinfo.json":  # pywb would list the jobs that were opened.
            return _redirect(f"/{COLLECTION}/")
        if not (found := _PATH.fullmatch(target)):
            return _Admitted(COLLECTION, "", None)
        collection, rest = found.groups()
        if rest.startswith(f"{ENTRANCE}?"):
            return self._enter(request, collection)
        return _Admitted(
            collection, rest, ArchiveView(self._database, self._storage, self._audience(request, collection))
        )

    def _by_origin(self, request: Request, target: str) -> Response | None:
        """Refuse to show anything where a script that is not ours could read it, or where ours could do harm."""
        host, port = _host_and_port(request)
        # Another site can point a name of its own at this server, and would then be the page's origin.
        if host not in self._names and not _is_address(host):
            raise HTTPException(421, f"This server does not answer to that name; see {addresses.REPLAY_SERVER}.")
        if self._operator and any(name in request.headers for name in ("x-forwarded-for", "forwarded")):
            raise Forbidden("This replay has no sign-in, so it is not for use behind a proxy; start it with --sign-in.")
        if request.headers.get("service-worker") == "script":
            raise Forbidden("An archived service worker would go on showing what has been withdrawn.")
        if not any(map(_CONSOLE_COOKIE.fullmatch, request.cookies)):
            return None
        # Browsers share cookies between the ports of a host.
        if host in _NEXT_NAME:
            return _redirect(f"http://{_NEXT_NAME[host]}:{port or 80}{target}", 307)
        raise Forbidden("The console's cookies reach this host name. Replay needs a name of its own.")

    def _audience(self, request: Request, collection: str) -> Audience:
        if self._operator:
            if collection != COLLECTION:
                raise NotFound("there is no such collection")
            return self._operator
        caller = Caller(self._database, name="a visitor")
        caller.user = replay.holder(self._database, collection, request.cookies.get(_cookie_name(request), ""))
        if not caller.user:
            peer, hops = request.client.host if request.client else "", request.headers.getlist("x-forwarded-for")
            caller.visiting = openings.audience_at(self._database, peer, ",".join(hops))
        if not caller.is_on_web:
            raise Forbidden(_CLOSED)
        return replay.audience_in(caller, collection)

    def _enter(self, request: Request, collection: str) -> Response:
        response = _redirect(f"/{collection}/{request.query_params.get('then', '')}")
        name = _cookie_name(request)
        if session := replay.take_over(self._database, collection, request.query_params.get("token", "")):
            is_secure = request.scope["scheme"] == "https" or (
                (origin := urlsplit(addresses.server() or "")).scheme == "https"
                and origin.hostname == _host_and_port(request)[0]
            )
            response.set_cookie(name, session, path=f"/{collection}/", secure=is_secure, httponly=True, samesite="lax")
        elif not (self._operator or replay.holder(self._database, collection, request.cookies.get(name, ""))):
            raise Forbidden(_SPENT)
        return response

    def _answer(self, request: Request, admitted: _Admitted, body: bytes) -> Response:
        collection, rest, view = admitted
        if not view:
            return self._from_pywb(request, collection, "none", b"")
        if request.method in ("GET", "HEAD") and (response := _from_index(request, view, collection, rest)):
            return response
        as_query = cdxj.as_query(request.headers.get("content-type", ""), body)
        time = found[0] if (found := re.match(r"[0-9]{4,14}", rest)) else ""
        ticket = Ticket(view, time, request.method, as_query)
        # pywb has opened the record by the time that it answers, so the ticket need not last any longer.
        with self._source.issued(ticket) as text:
            return self._from_pywb(request, collection, text, body, ticket)

    def _from_pywb(
        self, request: Request, collection: str, text: str, body: bytes, ticket: Ticket | None = None
    ) -> Response:
        sent = headers.to_pywb(request.headers.items())
        sent |= {TICKET_HEADER: text, "X-Forwarded-Proto": _scheme(request)}
        answer = relay.ask(self._pywb.port(collection), request.method, _target(request), sent, body)
        if ticket and ticket.failure and answer.status in (404, 503):
            answer.body.close()
            raise HTTPException(503, "This capture cannot be read; the server's log has more.")
        response = Streamed(answer.body, answer.status if 200 <= answer.status < 600 else 502, media_type=None)
        for name, value in headers.to_reader(answer.headers):
            response.headers.append(name, value.replace(ANY_JOB, collection))
        return response


def _from_index(request: Request, view: ArchiveView, collection: str, rest: str) -> Response | None:
    base = f"{_scheme(request)}://{request.headers['host']}/{collection}"
    if rest.partition("?")[0] == "cdx":
        asked = {**request.query_params, "filter": request.query_params.getlist("filter")}
        return answers.cdx_lines(view, Query.model_validate(asked), request.url.replace(scheme=_scheme(request)))
    if found := re.fullmatch(r"timemap/([^/]*)/(.*)", rest):
        return memento.time_map(view, base, found[1], found[2])
    if re.match(r"(https?|ftp)://", rest):
        return memento.time_gate(view, base, rest, request.headers.get("accept-datetime"))
    return None


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _MAX_BODY:
            raise HTTPException(413, "No archived request is this large.")
    return bytes(body)


def _failure(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError):
        first = error.errors()[0]
        status, message = 400, f"{first['loc'][0]}: {first['msg']}"
    elif isinstance(error, InputError):
        status, message = {NotFound: 404, Forbidden: 403}.get(type(error), 400), str(error)
    else:
        log.warning("%s", error)
        status, message = 503, "Replay is not available; the server's log has more."
    return PlainTextResponse(f"{message}\n", status, {"X-Content-Type-Options": "nosniff"})


def _target(request: Request) -> str:
    """Return the path and the query as they were sent, since they hold an archived URL with its own escapes."""
    query = request.scope["query_string"]
    return quote(request.scope["raw_path"] + (b"?" + query if query else b""), safe=bytes(range(33, 127)))


def _redirect(address: str, status: int = 303) -> Response:
    return Response(status_code=status, headers={"Location": quote(address, safe=bytes(range(33, 127)))})


def _scheme(request: Request) -> str:
    return "https" if request.scope["scheme"] == "https" else "http"


def _host_and_port(request: Request) -> tuple[str, str]:
    found = re.fullmatch(
        r"(?:([\w.-]+)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?", request.headers.get("host", "").lower(), re.A
    )
    return (found[1] or found[2], found[3] or "") if found else ("", "")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _cookie_name(request: Request) -> str:
    return f"harvester_replay_{_host_and_port(request)[1]}".rstrip("_")
