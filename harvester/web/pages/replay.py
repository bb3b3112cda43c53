"""The ways from the console to replay."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse

from harvester.postcrawl.replay import addresses
from harvester.reports import explain
from harvester.services.common import Text
from harvester.web.access import CurrentCaller, Routes

Digits = Annotated[str, Query(pattern=r"^([0-9]{4,14})?$")]

routes = Routes()


@routes("GET /replay", "viewer")
def replay_capture(request: Request, caller: CurrentCaller, url: Text, time: Digits = "") -> Response:
    ending, host = addresses.ending(explain.as_url(url), time), request.url.hostname or ""
    return RedirectResponse(
        caller.site.replays.link_to_capture(caller.database, caller.site.storage, ending, host), 303
    )
