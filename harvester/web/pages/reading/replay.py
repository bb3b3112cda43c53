"""The ways from the console to replay."""

from __future__ import annotations

import re
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse

from harvester.postcrawl.replay import addresses
from harvester.reports import explain
from harvester.services.common import Text
from harvester.web.access import CurrentCaller, Routes

Digits = Annotated[str, Query(pattern=r"^([0-9]{4,14})?$")]

routes = Routes()


@routes("GET /replay", "visitor")
def replay_capture(request: Request, caller: CurrentCaller, url: Text, time: Digits = "") -> Response:
    # An archived URL is taken as it is, even if it would not do as a seed.
    address = url if re.match(r"(https?|ftp)://", url) else explain.as_url(url)
    ending, host = addresses.ending(address, time), request.url.hostname or ""
    return RedirectResponse(caller.site.replays.link(caller, addresses.COLLECTION, ending, host), 303)
