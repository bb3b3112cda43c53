"""The front page, reports, and the box that explains a URL."""

from __future__ import annotations

from fastapi import Request, Response

from harvester.services import overview
from harvester.services.common import After, Id, Paging, Text
from harvester.services.planning import runs
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.downloads import By
from harvester.web.api.routes import dismiss_alert, get_overview
from harvester.web.pages.rendering import Field, go, looked_up, page

routes = Routes()


@routes("GET /", "reader")
def show_home(request: Request, caller: CurrentCaller, part: bool = False) -> Response:
    if not caller.may("viewer"):
        return go(request, "/captures")
    latest = runs.list_runs(caller, Paging(limit=6)).items
    return page(request, "_home.html" if part else "home.html", now=get_overview(caller), runs=latest)


@routes("POST /dismissed", "curator")
def dismiss(request: Request, caller: CurrentCaller, alert: Field = "") -> Response:
    """Hide an alert. With no alert named, show them all again."""
    if alert:
        dismiss_alert(caller, alert)
    else:
        overview.restore_alerts(caller)
    return go(request, "/")


@routes("GET /explain", "viewer")
def show_explanation(request: Request, caller: CurrentCaller, url: Text = "", job: Id | None = None) -> Response:
    answers, refusal = looked_up(lambda: overview.explain_url(caller, url, job).items if url.strip() else None)
    return page(request, "explain.html", refusal=refusal, url=url, job=job, answers=answers)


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
