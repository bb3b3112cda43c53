"""The front page, reports, and the box that explains a URL."""

from __future__ import annotations

from fastapi import Request, Response

from harvester.services import overview, runs
from harvester.services.common import After, Paging, Text
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.downloads import By
from harvester.web.api.routes import get_overview
from harvester.web.pages.rendering import looked_up, page

routes = Routes()


@routes("GET /", "viewer")
def show_home(request: Request, caller: CurrentCaller, part: bool = False) -> Response:
    latest = runs.list_runs(caller, Paging(limit=6)).items
    return page(request, "_home.html" if part else "home.html", now=get_overview(caller), runs=latest)


@routes("GET /explain", "viewer")
def show_explanation(request: Request, caller: CurrentCaller, url: Text = "") -> Response:
    answers, refusal = looked_up(lambda: overview.explain_url(caller, url).items if url.strip() else None)
    return page(request, "explain.html", refusal=refusal, url=url, answers=answers)


@routes("GET /reports", "viewer")
def show_report(
    request: Request,
    caller: CurrentCaller,
    by: By = [],
    harvest: Text = "",
    domain: Text = "",
    since: Text = "",
    until: Text = "",
    after: After = "",
) -> Response:
    found, refusal = looked_up(
        lambda: overview.get_report(caller, by, harvest, domain, None, since, until, Paging(after, 200))
    )
    asked = {"by": by or ["harvest"], "harvest": harvest, "domain": domain, "since": since, "until": until}
    return page(request, "reports.html", refusal=refusal, found=found, asked=asked)
