"""Searching the text of the archive."""

from __future__ import annotations

from fastapi import Request, Response

from harvester.services.common import After, Text
from harvester.services.reading import search
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.common import SearchFilters
from harvester.web.pages.rendering import looked_up, page

routes = Routes()


@routes("GET /search", "visitor")
def show_search(
    request: Request, caller: CurrentCaller, filters: SearchFilters, q: Text = "", after: After = ""
) -> Response:
    found, refusal = looked_up(lambda: search.search_archive(caller, q, filters, after)) if q.strip() else (None, "")
    shown = {"found": found, "types": search.TYPES, "in_parts": search.in_parts}
    return page(request, "search.html", refusal=refusal, q=q, asked=vars(filters), **shown)
