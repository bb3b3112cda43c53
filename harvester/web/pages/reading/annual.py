"""A year's figures, with charts."""

from __future__ import annotations

import time

from fastapi import Request, Response

from harvester.reports.annual import tables
from harvester.services.common import Text
from harvester.services.reading import annual
from harvester.services.reading.annual import Year
from harvester.web.access import CurrentCaller, Routes
from harvester.web.pages.rendering import looked_up, page

routes = Routes()


@routes("GET /reports/annual", "viewer")
def show_annual_report(
    request: Request, caller: CurrentCaller, year: Year | None = None, harvest: Text = ""
) -> Response:
    asked = year or time.gmtime(time.time()).tm_year
    found, refusal = looked_up(lambda: annual.get_annual_report(caller, asked, harvest))
    return page(request, "annual_report.html", refusal=refusal, found=found, year=asked, harvest=harvest, tables=tables)
