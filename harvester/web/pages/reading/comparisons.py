"""What a job found new, changed and gone, seed by seed, and the difference in one page's text."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from harvester.postcrawl.compare.changes import Kind
from harvester.services import jobs, qa
from harvester.services.common import After, Id, Paging, Text
from harvester.services.reading import comparisons
from harvester.web.access import CurrentCaller, Routes
from harvester.web.pages.rendering import looked_up, page

routes = Routes()

Earlier = Annotated[Id | Literal[""], Query()]

_WAIT = 3.0


@routes("GET /jobs/{job}/compare", "viewer")
def show_comparison(
    request: Request,
    caller: CurrentCaller,
    job: Id,
    earlier: Earlier = "",
    seed: Text = "",
    change: Annotated[Kind | Literal[""], Query()] = "",
    after: After = "",
) -> Response:
    progress = jobs.get_job_progress(caller, job)
    shown: dict[str, Any] = {"job": progress, "tab": "compare", "earlier": earlier, "seed": seed, "change": change}
    sides, why_not = looked_up(lambda: comparisons.sides_of(caller, job, earlier or None))
    if not sides:
        return page(request, "quality/job_compare.html", why_not=why_not, **shown)
    found, is_done = caller.site.comparisons.get(caller, sides, _WAIT)
    if not is_done:
        return page(request, "quality/job_compare.html", sides=sides, compared=found.compared, **shown)
    counts = comparisons.by_seed(caller, found)
    return page(
        request,
        "quality/job_compare.html",
        sides=sides,
        problems=found.problems,
        beyond_limit=sum(1 for row in comparisons.shown(caller, found, kind=Kind.NEW) if row.beyond_limit),
        alerts=qa.list_alerts(caller, job),
        counts=counts,
        found=Paging(after, 100).by_position(comparisons.shown(caller, found, seed, change or None)),
        **shown,
    )


@routes("GET /jobs/{job}/difference", "viewer")
def show_difference(request: Request, caller: CurrentCaller, job: Id, url: Text, earlier: Earlier = "") -> Response:
    found = comparisons.get_difference(caller, job, url, earlier or None)
    progress = jobs.get_job_progress(caller, job)
    return page(request, "quality/job_difference.html", job=progress, tab="compare", found=found)
