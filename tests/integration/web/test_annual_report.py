"""A year's figures in the console and the API."""

import io
import time

import openpyxl

from tests.support.web import Reply, links


def test_the_page_charts_what_the_api_and_the_downloads_give(console_on, place, serve):
    pages = {f"/{number}": Reply(b"\0", kind=f"<i>/x{number}") for number in range(12)}
    place.apply("name = 'news'\nseeds = ['http://a.test/']\n", serve(pages | {"/": links(*pages)}))
    place.run("news")
    console, year = console_on(place.database, place.workspace.warcs), time.gmtime().tm_year
    viewer = console.client("viewer")
    total = viewer.ask("GET /reports/annual", year=year)["total"]
    assert (total["targets"], total["urls"]) == (1, 14)

    text = viewer.get("/reports/annual").text
    assert f"Collected in {year}" in text
    assert "13 (92.9%) in total" in text
    assert "(6 others)" in text
    assert "&lt;i&gt;/x0" in text
    assert "<i>" not in text
    assert "Nothing had been archived" in viewer.get("/reports/annual?year=1999").text
    assert viewer.get("/reports/annual?harvest=nothing").status_code == 400

    for base in ("", "/api"):
        book = openpyxl.load_workbook(io.BytesIO(viewer.get(f"{base}/reports/annual.xlsx?year={year}").content))
        assert ("Targets", 1, 1) in book["Core figures"].values
        assert f"{year},news,urls,," in viewer.get(f"{base}/reports/annual.csv?year={year}&harvest=news").text
    assert "year" in viewer.ask("GET /reports/annual", status=400, year=27)
    console.client("reader").ask("GET /reports/annual", status=403, year=year)
