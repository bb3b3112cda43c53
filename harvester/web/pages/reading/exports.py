"""The form for exporting a selection of the archive."""

from __future__ import annotations

from fastapi import Request, Response

from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.downloads import Asked
from harvester.web.pages.rendering import page

routes = Routes()


@routes("GET /exports", "viewer")
def show_exports(request: Request, caller: CurrentCaller, asked: Asked) -> Response:
    return page(request, "exports.html", asked=asked)
