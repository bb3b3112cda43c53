"""Searching the text of the archive."""

from __future__ import annotations

from fastapi import Request, Response

from harvester.services.common import After, Name, Text
from harvester.services.reading import search
from harvester.web.access import CurrentCaller, Routes
from harvester.web.pages.rendering import looked_up, page

routes = Routes()


@routes("GET /search", "visitor")
def show_search(
    request: Request,
    caller: CurrentCaller,
    q: Text = "",
    harvest: Text = "",
    domain: Text = "",
    since: Text = "",
    until: Text = "",
    type: Name = "",
    language: Name = "",
    after: After = "",
) -> Response:
    asked = {"harvest": harvest, "domain": domain, "since": since, "until": until, "type": type, "language": language}
    found, refusal = None, ""
    if q.strip():
        found, refusal = looked_up(
            lambda: search.search_archive(caller, q, harvest, domain, since, until, type, language, after)
        )
    shown = {"found": found, "types": search.TYPES, "in_parts": search.in_parts}
    return page(request, "search.html", refusal=refusal, q=q, asked=asked, **shown)
