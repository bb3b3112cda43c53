"""The fields that take pasted seeds or a sheet, which New harvest shares with a harvest's Seeds."""

from __future__ import annotations

from fastapi import Request, Response, UploadFile
from pydantic import BaseModel

from harvester import seeds, services
from harvester.errors import InputError
from harvester.formatting import spreadsheet_text
from harvester.reports import statistics
from harvester.services.common import Paging
from harvester.services.planning.seeds import CheckedSeeds
from harvester.web.access import WebCaller
from harvester.web.api.downloads import attachment
from harvester.web.pages.rendering import content, page

_SHOWN = 1000


class GivenSeeds(BaseModel):
    seeds: str = ""
    sheet: UploadFile | str | None = None
    column: str = ""


def read(form: GivenSeeds) -> seeds.SeedList:
    sheet = content(form.sheet)
    column = None if sheet else form.column  # Rows can be pasted from a sheet too.
    lists = [seeds.from_bytes(form.seeds.encode(), "typed", column, keeps_rows=True)] if form.seeds.strip() else []
    if sheet:
        lists.append(seeds.from_bytes(sheet, getattr(form.sheet, "filename", "sheet"), form.column, keeps_rows=True))
    if not lists:
        raise InputError("paste some seeds, or choose a sheet")
    return seeds.merged(lists)


def check_usable(given: seeds.SeedList) -> None:
    if not given.seeds:
        raise InputError(f"none of the rows is a seed{f': {given.bad_rows[0]}' if given.bad_rows else ''}")
    if given.prefixes:
        raise InputError("lines that begin with + or - go into a harvest's own file; leave them out, and then edit it")


def verdicts(caller: WebCaller, given: seeds.SeedList, harvest: str = "") -> CheckedSeeds:
    return services.planning.seeds.verdicts(caller, given, Paging(limit=_SHOWN), harvest)


def checked(request: Request, caller: WebCaller, given: seeds.SeedList, harvest: str = "") -> Response:
    response = page(request, "harvests/_verdicts.html", found=verdicts(caller, given, harvest))
    del response.headers["HX-Trigger-After-Swap"]  # Nothing was saved, so the list keeps its ticks.
    return response


def rejects(given: seeds.SeedList) -> Response:
    """Return the rejected rows as a CSV file, with their other columns, to go back to whoever nominated them."""
    rejected = [row for row in given.rows if row.verdict == seeds.Verdict.REJECTED]
    others = list(dict.fromkeys(name for row in rejected for name in row.columns))
    names = ["From", "Line", "Written", "Why it is rejected", *map(spreadsheet_text, others)]
    rows = (
        [row.source, row.line, row.text, row.note, *(row.columns.get(name, "") for name in others)] for row in rejected
    )
    text = statistics.as_csv(names, rows)
    return Response(text.encode("utf-8-sig"), headers=attachment("rejected-seeds.csv"), media_type="text/csv")
