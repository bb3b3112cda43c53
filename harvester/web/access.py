"""Who is asking, and whether they may. Every route names a role, which is checked before its body is read."""

from __future__ import annotations

import base64
import functools
import hashlib
import hmac
import json
import logging
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from harvester import environment
from harvester.access import openings
from harvester.access.gate import Audience
from harvester.accounts import users
from harvester.accounts.users import Role
from harvester.archive.storage import Storage
from harvester.formatting import one_line
from harvester.reports.attention import Attention
from harvester.services.caller import Caller
from harvester.web.comparisons import Comparisons
from harvester.web.replays import Replays
from harvester_db.admin.accounts import User
from harvester_db.core.database import Database

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

# A visitor is anyone who is signed in, or who comes from an address to which some harvest is open.
Admitted = Role | Literal["visitor", "anyone"]

ROLE = "x-role"
MAX_UPLOAD = 20_000_000
_MAX_BEFORE_SIGN_IN = 10_000


@dataclass
class Site:
    """The database and the archive that a server works on, and what it remembers between requests."""

    database: Database
    storage: Storage | None
    folder: Path | None = None  # This is the archive's, if that is on a disk.
    flower: str | None = None
    replays: Replays = field(default_factory=Replays)
    comparisons: Comparisons = field(default_factory=Comparisons)
    attention: Attention = field(init=False)

    def __post_init__(self) -> None:
        self.attention = Attention(self.database, self.folder)


@dataclass(kw_only=True)
class WebCaller(Caller):
    """A signed-in user, the holder of an API token, or a visitor."""

    site: Site


def _caller(request: Request) -> WebCaller:
    caller: WebCaller = request.state.caller
    return caller


CurrentCaller = Annotated[WebCaller, Depends(_caller)]


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def address_of(request: Request) -> str:
    if not request.client:
        return "-"
    forwarded_for = _forwarded_for(request)
    # Behind a trusted proxy, the client's address has been taken from this header.
    if forwarded_for and request.client.host not in forwarded_for:
        _warn_once_of_proxy(request.client.host)
    return one_line(request.client.host, 60)


def open_to(request: Request) -> Audience | None:
    """Return what this client is given without an account, if anything."""
    peer = request.client.host if request.client else ""
    return openings.audience_at(site_of(request).database, peer, _forwarded_for(request))


def _forwarded_for(request: Request) -> str:
    return ",".join(request.headers.getlist("x-forwarded-for"))


@functools.lru_cache(maxsize=100)
def _warn_once_of_proxy(address: str) -> None:
    log.warning(
        "%s forwards requests but is not in %s, so all its users share one limit on failed sign-ins",
        one_line(address, 60),
        environment.PROXIES,
    )


def is_api(request: Request) -> bool:
    return request.url.path.startswith("/api/")


def cookie_name(request: Request, purpose: str = "session") -> str:
    """Name a cookie after the server's port, since browsers share cookies between the ports of a host."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"harvester_{purpose}{'_' + port if port.isascii() and port.isdigit() else ''}"


def zone_of(request: Request) -> tzinfo:
    """Return the browser's time zone, which the console's script keeps in a cookie. The API always speaks UTC."""
    try:
        return UTC if is_api(request) else ZoneInfo(request.cookies[cookie_name(request, "zone")][:100])
    except (KeyError, ValueError, OSError):
        return UTC


def csrf_token(request: Request) -> str:
    return csrf_token_of(request.cookies.get(cookie_name(request), ""))


def csrf_token_of(session: str) -> str:
    return hashlib.sha256(b"csrf" + session.encode("utf-8", "replace")).hexdigest()


def signed_in_user(request: Request) -> User | None:
    return users.holder(site_of(request).database, "session", request.cookies.get(cookie_name(request), ""))


class GuardedRoute(APIRoute):
    """A route that checks the role, the size of the body and the CSRF token before its handler runs."""

    def inner_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Return what runs once a request has passed the checks."""
        return super().get_route_handler()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, role = self.inner_handler(), (self.openapi_extra or {})[ROLE]

        async def guarded(request: Request) -> Response:
            if role != "anyone":
                request.state.caller = await run_in_threadpool(_admitted, request, role)
            if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                raise HTTPException(400, "text cannot hold a zero byte")
            if request.method not in ("GET", "HEAD"):
                request = _limited(request, _MAX_BEFORE_SIGN_IN if role == "anyone" else MAX_UPLOAD)
                await (_check_json(request) if is_api(request) else _check_form(request, role != "anyone"))
            return await handle(request)

        return guarded


class Routes:
    """A group of routes, and the decorator that adds one. With a tag they are the API's, and without one pages."""

    def __init__(self, tag: str | None = None) -> None:
        self.router = APIRouter(
            route_class=GuardedRoute,
            prefix="/api" if tag else "",
            tags=[tag] if tag else None,
            include_in_schema=bool(tag),
        )

    def __call__(self, line: str, role: Admitted, **options: Any) -> Callable[[F], F]:
        method, path = line.split()
        return self.router.api_route(path, methods=[method], openapi_extra={ROLE: role}, **options)


def _admitted(request: Request, role: Role | Literal["visitor"]) -> WebCaller:
    """Authenticate the request and check its role. The API takes no cookie, which rules out CSRF against it."""
    site = site_of(request)
    user = users.holder(site.database, "api", _api_token(request)) if is_api(request) else signed_in_user(request)
    # A program whose token has expired must hear so, and not be given less without a word.
    has_token = is_api(request) and "authorization" in request.headers
    if not user and role == "visitor" and not has_token and (audience := open_to(request)):
        address, zone = address_of(request), zone_of(request)
        return WebCaller(
            site.database, lambda: site.storage, "a visitor", address, zone=zone, visiting=audience, site=site
        )
    if not user:
        raise HTTPException(
            401, "send a valid API token, as Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"}
        )
    request.state.user = user
    if role != "visitor" and not users.may(user, role):
        raise HTTPException(403, f"this needs the role {role}, and {user.name} is a {user.role}")
    address, zone = address_of(request), zone_of(request)
    return WebCaller(site.database, lambda: site.storage, user.name, address, user, zone=zone, site=site)


def _api_token(request: Request) -> str:
    """WASAPI's clients say Token, and pywb can send one only as a password. No browser is ever asked for that."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return given.strip() if scheme.lower() in ("bearer", "token") else ""
    try:
        return base64.b64decode(given).decode().rpartition(":")[2]
    except ValueError:
        return ""


def _limited(request: Request, most: int) -> Request:
    too_large = HTTPException(
        413, f"a request can be at most {MAX_UPLOAD // 10**6} MB; split the file, or use the command"
    )
    stated, size = request.headers.get("content-length", ""), 0
    if stated.isdecimal() and (len(stated) > 15 or int(stated) > most):
        raise too_large

    async def receive() -> Any:
        nonlocal size
        message = await request.receive()
        if (size := size + len(message.get("body", b""))) > most:
            raise too_large
        return message

    return Request(request.scope, receive)


async def _check_json(request: Request) -> None:
    """Refuse zero bytes, lone surrogates and NaN, which JSON can spell but the databases do not take."""
    body = await request.body()
    if body and "json" in request.headers.get("content-type", "").lower():
        try:
            text = json.dumps(json.loads(body), ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            raise HTTPException(400, "the body is not valid JSON") from None
        if b"\\u0000" in text.replace(b"\\\\", b""):
            raise HTTPException(400, "text cannot hold a zero byte")


async def _check_form(request: Request, has_session: bool) -> None:
    origin, relation = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    is_own = (
        relation in ("same-origin", "none") if relation else not origin or _host(origin) == request.headers.get("host")
    )
    form = await request.form(max_part_size=MAX_UPLOAD) if is_own else None
    given = str(form and form.get("csrf")).encode("utf-8", "replace")
    if form is None or (has_session and not hmac.compare_digest(given, csrf_token(request).encode())):
        raise HTTPException(403, "this form did not come from the console, or has expired; load the page again")
    if any(isinstance(value, str) and "\0" in value for _, value in form.multi_items()):
        raise HTTPException(400, "text cannot hold a zero byte")


def _host(origin: str) -> str:
    try:
        return urlsplit(origin).netloc
    except ValueError:
        return ""
