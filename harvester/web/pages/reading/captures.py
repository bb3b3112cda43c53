"""The captures of a URL, as a calendar and a list."""

from __future__ import annotations

import calendar
from collections import Counter
from datetime import date
from typing import Annotated

from fastapi import Query, Request, Response

from harvester.services.common import After, Paging, Text
from harvester.services.reading import history
from harvester.services.reading.captures import Reach
from harvester.web.access import CurrentCaller, Routes
from harvester.web.pages.rendering import looked_up, page

routes = Routes()


@routes("GET /captures", "visitor")
def show_captures(
    request: Request,
    caller: CurrentCaller,
    url: Text = "",
    match: Reach = "url",
    harvest: Text = "",
    since: Text = "",
    until: Text = "",
    hidden: bool = False,
    year: Annotated[int, Query(ge=0, le=9999)] = 0,
    day: date | None = None,
    after: After = "",
) -> Response:
    """One URL's captures are listed for a year or a day of its calendar, unless other dates are asked for."""
    asked = {"url": url, "match": match, "harvest": harvest, "since": since, "until": until, "hidden": hidden}
    if not url.strip():
        return page(request, "captures.html", asked=asked)
    is_one_url = match == "url" and not url.strip().endswith("*") and "*." not in url
    days = (looked_up(lambda: history.days_of(caller, url, harvest))[0] if is_one_url else None) or {}
    years = Counter[int]()
    for counted, figures in sorted(days.items()):
        years[counted.year] += figures.captures
    shown_year = day.year if day else year or max(years, default=0)
    if day or (shown_year and not (since or until or hidden)):
        since = until = day.isoformat() if day else f"{shown_year:04}"
    found, refusal = looked_up(
        lambda: history.list_captures(caller, url, match, harvest, None, since, until, hidden, Paging(after, 100))
    )
    months = _months(shown_year) if shown_year in years else []
    shown = {"days": days, "years": years, "year": shown_year, "day": day, "months": months}
    return page(request, "captures.html", refusal=refusal, asked=asked, found=found, **shown)


def _months(year: int) -> list[list[date | None]]:
    """Return each month's days, after as many blanks as lie between a Monday and its first."""
    months = []
    for month in range(1, 13):
        blanks, length = calendar.monthrange(year, month)
        months.append([*[None] * blanks, *(date(year, month, day) for day in range(1, length + 1))])
    return months
