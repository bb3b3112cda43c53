"""The answers that are files. The API and the pages both serve them."""

from collections.abc import Iterable, Iterator
from typing import IO, Annotated, Literal
from urllib.parse import quote

from fastapi import Depends, Query, Response
from fastapi.responses import StreamingResponse

from harvester.postcrawl.export import packages
from harvester.postcrawl.records import scratch
from harvester.reports.annual import tables
from harvester.services import archive, jobs, overview, qa
from harvester.services.common import Id, Name, Text
from harvester.services.planning import harvests, templates
from harvester.services.reading import annual, selections
from harvester.web.access import CurrentCaller, Routes

Asked = Annotated[selections.Conditions, Depends(selections.Conditions)]
By = Annotated[list[overview.Key], Query()]
Report = Literal["crawl", "seeds", "domains", "hosts", "mimetype", "responsecode", "traps"]

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_PIECE = 256 * 1024


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def download_report(
    caller: CurrentCaller,
    by: By = [],
    harvest: Text = "",
    domain: Text = "",
    job: Id | None = None,
    since: Text = "",
    until: Text = "",
) -> Response:
    """The whole of a report, as CSV."""
    text = overview.report_as_csv(caller, by, harvest, domain, job, since, until)
    return Response(text.encode("utf-8-sig"), headers=attachment("report.csv"), media_type="text/csv")


def download_annual_csv(caller: CurrentCaller, year: annual.Year, harvest: Text = "") -> Response:
    """A year's figures of ISO/TR 14873, as CSV."""
    text = tables.as_csv(annual.get_annual_report(caller, year, harvest))
    return Response(text.encode("utf-8-sig"), headers=attachment(f"figures-{year}.csv"), media_type="text/csv")


def download_annual_workbook(caller: CurrentCaller, year: annual.Year, harvest: Text = "") -> Response:
    """A year's figures of ISO/TR 14873, as an Excel workbook."""
    data = tables.as_workbook(annual.get_annual_report(caller, year, harvest))
    return Response(data, headers=attachment(f"figures-{year}.xlsx"), media_type=_XLSX)


def export_harvest(caller: CurrentCaller, name: Name) -> Response:
    """A harvest as TOML that can be applied, with its seeds and without passwords."""
    return Response(harvests.as_toml(caller, name), headers=attachment(f"{name}.toml"), media_type="application/toml")


def download_template(caller: CurrentCaller, name: Name) -> Response:
    """The bytes that were uploaded. Only an admin gets a file that holds passwords."""
    found = templates.template_file(caller, name)
    return Response(found.data, headers=attachment(found.file_name), media_type="application/octet-stream")


def download_log(caller: CurrentCaller, job: Id) -> Response:
    return _text(jobs.log_lines(caller, job), f"job-{job}-crawl.log")


def download_job_report(caller: CurrentCaller, job: Id, report: Report) -> Response:
    return _text(jobs.report_lines(caller, job, report), f"job-{job}-{report}-report.txt")


def download_file(caller: CurrentCaller, job: Id, name: Name) -> Response:
    stream, size = jobs.open_file(caller, job, name)
    return _binary(stream, size, name)


def download_package(caller: CurrentCaller, job: Id, package: archive.Package, originals: bool = True) -> Response:
    """A WACZ file, or a BagIt bag in a ZIP file. It is made first, so a large one is slow to begin.

    The header X-Records-Left-Out says how many records access rules kept out of a WACZ.
    """
    job = qa.subject(caller, job)
    with scratch.folder("harvester-export") as folder:
        path = folder / (f"job-{job}.wacz" if package == "wacz" else f"job-{job}-bag")
        done = archive.export_package(caller, job, package, path, originals)
        path = packages.zipped(path) if package == "bag" else path
        # The open file outlives its folder, and is gone however the download ends.
        response = _binary(path.open("rb"), path.stat().st_size, path.name)
    response.headers["X-Records-Left-Out"] = str(done.left_out)
    return response


def download_selection(
    caller: CurrentCaller, form: selections.Form, asked: Asked, embeds: bool | None = None
) -> Response:
    """The captures that meet all the conditions given, as a ZIP file of Parquet tables, a WARC file or a WACZ.

    Dates are in UTC, and `q` is a search, which `type` and `language` narrow. The file is made first, so a large one
    is slow to begin.
    """
    with scratch.folder("harvester-export") as folder:
        path = folder / asked.name_for(form)
        selections.export_selection(caller, form, asked, path, embeds)
        path = packages.zipped(path) if form == "dataset" else path
        return _binary(path.open("rb"), path.stat().st_size, path.name)


def download_screenshot(caller: CurrentCaller, job: Id, screenshot: Id) -> Response:
    """The first screen of a page, as the check of the job's replay saw it."""
    return Response(qa.get_screenshot(caller, job, screenshot), media_type="image/jpeg")


def add_to(routes: Routes) -> Routes:
    for path, download, media_type in (
        ("/reports.csv", download_report, "text/csv"),
        ("/reports/annual.csv", download_annual_csv, "text/csv"),
        ("/reports/annual.xlsx", download_annual_workbook, _XLSX),
        ("/harvests/{name}/file", export_harvest, "application/toml"),
        ("/templates/{name}/file", download_template, "application/octet-stream"),
        ("/jobs/{job}/crawl.log", download_log, "text/plain"),
        ("/jobs/{job}/reports/{report}", download_job_report, "text/plain"),
        ("/jobs/{job}/files/{name}", download_file, "application/octet-stream"),
        ("/jobs/{job}/screenshots/{screenshot}", download_screenshot, "image/jpeg"),
        ("/jobs/{job}/exports/{package}", download_package, "application/octet-stream"),
        ("/exports/{form}", download_selection, "application/octet-stream"),
    ):
        add = routes(f"GET {path}", "viewer", response_class=Response, responses={200: {"content": {media_type: {}}}})
        add(download)
    return routes


def _binary(stream: IO[bytes], size: int, name: str) -> Response:
    def pieces() -> Iterator[bytes]:
        with stream:
            while piece := stream.read(_PIECE):
                yield piece

    headers = attachment(name) | {"Content-Length": str(size)}
    return StreamingResponse(pieces(), headers=headers, media_type="application/octet-stream")


def _text(lines: Iterable[str], name: str) -> Response:
    def pieces() -> Iterator[bytes]:
        """Join the lines, since each piece costs a change of thread."""
        piece = bytearray()
        for line in lines:
            piece += line.encode()
            if len(piece) > _PIECE:
                yield bytes(piece)
                piece.clear()
        yield bytes(piece)

    return StreamingResponse(pieces(), headers=attachment(name), media_type="text/plain")
