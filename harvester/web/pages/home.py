"""The front page, reports, and the box that explains a URL."""

from __future__ import annotations

import hashlib
import re

from fastapi import Request, Response

from harvester.reports.attention import Concern
from harvester.services import overview, runs
from harvester.services.common import After, Paging, Text
from harvester.web.access import CurrentCaller, Routes, cookie_name
from harvester.web.api.downloads import By
from harvester.web.api.routes import get_overview
from harvester.web.pages.rendering import Field, go, looked_up, page

routes = Routes()

_KEY = re.compile(r"[0-9a-f]{12}")
_MOST_DISMISSED = 200  # A cookie holds 4 kB.
_DISMISSED_SECONDS = 7 * 86400


@routes("GET /", "viewer")
def show_home(request: Request, caller: CurrentCaller, part: bool = False) -> Response:
    latest = runs.list_runs(caller, Paging(limit=6)).items
    now, dismissed = get_overview(caller), _dismissed(request)
    alerts = {key: concern for concern in now["attention"] if (key := _key_of(concern)) not in dismissed}
    has_dismissed = any(_key_of(concern) in dismissed for concern in now["attention"])
    return page(
        request, "_home.html" if part else "home.html", now=now, runs=latest, alerts=alerts, has_dismissed=has_dismissed
    )


@routes("POST /dismissed", "curator")
def dismiss(request: Request, alert: Field = "") -> Response:
    """Hide an alert in this browser. With no alert named, show them all again."""
    keys = [*_dismissed(request), alert][-_MOST_DISMISSED:] if _KEY.fullmatch(alert) else []
    response = go(request, "/")
    response.set_cookie(cookie_name(request, "dismissed"), ".".join(keys), _DISMISSED_SECONDS, httponly=True)
    return response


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


def _dismissed(request: Request) -> list[str]:
    return _KEY.findall(request.cookies.get(cookie_name(request, "dismissed"), ""))


def _key_of(concern: Concern) -> str:
    """Identify an alert by its text, so that one that was dismissed comes back when it has something new to say."""
    return hashlib.sha256(concern.text.encode("utf-8", "replace")).hexdigest()[:12]
