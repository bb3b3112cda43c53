"""The application: its routes, its headers, and how errors become answers."""

from __future__ import annotations

import contextlib
import http
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harvester.accounts.users import Throttled
from harvester.errors import Forbidden, HarvesterError, InputError, NameTaken, NotFound
from harvester.formatting import one_line
from harvester.version import __version__
from harvester.web import pages
from harvester.web.access import Routes, Site, is_api, signed_in_user
from harvester.web.api import downloads, routes
from harvester.web.api.common import Failure
from harvester.web.pages import rendering
from harvester_db.errors import DatabaseError, NoSuchJob

log = logging.getLogger(__name__)

ROUTERS = [group.router for group in (*routes.ALL, *pages.ALL, downloads.add_to(Routes()))]

# An error gets the status of the first class that it belongs to.
_STATUSES = {NoSuchJob: 404, NotFound: 404, NameTaken: 409, Forbidden: 403, Throttled: 429, InputError: 400}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_DESCRIPTION = (
    "Everything that the console does. Send an API token as `Authorization: Bearer TOKEN`. Each operation names the "
    "least role that may use it, as `x-role`. A list has `items`, and `next` to give as `after` for the next page."
)


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


def create(site: Site) -> FastAPI:
    app = _Application(
        title="Harvester",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name.strip("_"),
        responses={code: {"model": Failure, "description": "An error"} for code in ("4XX", "5XX")},
    )
    app.state.site = site
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (HTTPException, RequestValidationError, HarvesterError, DatabaseError, NoSuchJob, Exception):
        app.add_exception_handler(kind, _failed)
    app.add_middleware(_WithHeaders)
    return app


def _failed(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] | None = None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = 400, f"{'.'.join(map(str, first['loc'][1:] or first['loc']))}: {first['msg']}"
    elif isinstance(error, NoSuchJob | InputError | Throttled):
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        message = str(error) if is_api(request) else rendering.worded(error)
    elif isinstance(error, HarvesterError | DatabaseError):
        log.warning("%s %s: %s", request.method, one_line(request.url.path, 200), error)
        is_known = hasattr(request.state, "user")
        status, message = 503, str(error) if is_known else "the server cannot reach its database"
    else:
        status, message = 500, "an internal error; the server's log has more"
    message = one_line(message, 2000)
    if is_api(request):
        code = http.HTTPStatus(status).name.lower() if status != 413 else "too_large"
        return JSONResponse({"error": {"code": code, "message": message}}, status, headers)
    if status in (404, 405) and not hasattr(request.state, "user"):
        message = "there is no page at this address" if status == 404 else message
        # No route has looked the user up, and the page needs one for its navigation.
        with contextlib.suppress(DatabaseError):
            request.state.user = signed_in_user(request)
    return rendering.failure(request, status, message)


class _WithHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        await self._app(scope, receive, send_with)
