"""A year's figures as tables, which the terminal, the console, CSV and the workbook share."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from harvester.formatting import counted, one_line
from harvester.reports import statistics
from harvester.reports.annual.figures import AnnualReport, Share

CORE = {
    "targets": "Targets",
    "target_captures": "Target captures",
    "urls": "URLs",
    "revisits": "Revisits",
    "urls_after_deduplication": "URLs after deduplication",
    "domains": "Domains",
    "hosts": "Hosts",
    "files": "WARC and ARC files",
    "compressed_bytes": "Size, compressed",
    "uncompressed_bytes": "Size, uncompressed",
    "documents": "Documents read",
    "unread_documents": "Documents not yet read",
}
DISTRIBUTIONS = {
    "statuses": "Status",
    "formats": "Format",
    "languages": "Language",
    "top_level_domains": "Top-level domain",
}

_NOTHING: Share = {"urls": 0, "bytes": 0}
_LIKE_AN_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # A workbook spells a character as _x0041_.
_WIDEST = 60


class Row(NamedTuple):
    value: str
    urls: int
    bytes: int
    total_urls: int
    total_bytes: int


def core(report: AnnualReport) -> list[tuple[str, str, int, int]]:
    """Return each figure's name and label, and its values for the year and in total."""
    collected: Mapping[str, Any] = report["collected"]
    total: Mapping[str, Any] = report["total"]
    return [(name, label, collected[name], total[name]) for name, label in CORE.items()]


def distribution(report: AnnualReport, name: str, most: int | None = None) -> list[Row]:
    """Return the rows, the year's commonest first. If there are more than `most`, the last one sums up the rest."""
    collected: Mapping[str, Any] = report["collected"]
    total: Mapping[str, Any] = report["total"]
    rows = []
    for value, in_all in total[name].items():
        in_year = collected[name].get(value, _NOTHING)
        rows.append(Row(value, in_year["urls"], in_year["bytes"], in_all["urls"], in_all["bytes"]))
    rows.sort(key=lambda row: -row.urls)
    if most is None or len(rows) <= most:
        return rows
    rest = rows[most - 1 :]
    others = Row(
        f"({len(rest):,} others)",
        urls=sum(row.urls for row in rest),
        bytes=sum(row.bytes for row in rest),
        total_urls=sum(row.total_urls for row in rest),
        total_bytes=sum(row.total_bytes for row in rest),
    )
    return [*rows[: most - 1], others]


def gaps(report: AnnualReport) -> Iterator[str]:
    """Say which figures are incomplete, since they must not be passed on as final."""
    if files := report["uncounted_files"]:
        yield f"The figures are incomplete: counting is not finished for {counted(files, 'file')}."
    if files := report["unmeasured_files"]:
        yield f"The uncompressed size is too low: it takes {counted(files, 'file')}, not yet measured, as compressed."
    if documents := report["total"]["unread_documents"]:
        yield f"The languages leave out {counted(documents, 'document')} whose text has not been extracted yet."


def as_csv(report: AnnualReport) -> str:
    rows: list[tuple[object, ...]] = [(name, "", collected, total) for name, _, collected, total in core(report)]
    for name, label in DISTRIBUTIONS.items():
        found, by = distribution(report, name), re.sub("[ -]", "_", label.lower())
        rows += [(f"urls_by_{by}", row.value, row.urls, row.total_urls) for row in found]
        rows += [(f"bytes_by_{by}", row.value, row.bytes, row.total_bytes) for row in found]
    rows.append(("uncounted_files", "", "", report["uncounted_files"]))
    rows.append(("unmeasured_files", "", "", report["unmeasured_files"]))
    names = ["year", "harvest", "figure", "value", "collected", "total"]
    return statistics.as_csv(names, ((report["year"], report["harvest"] or "", *row) for row in rows))


def as_workbook(report: AnnualReport) -> bytes:
    import openpyxl

    book, year = openpyxl.Workbook(), report["year"]
    book.remove(book.active)
    figures = [(f"{label} (bytes)" if "bytes" in name else label, *both) for name, label, *both in core(report)]
    _add_sheet(book, "Core figures", ("Figure", f"Collected in {year}", f"Total at the end of {year}"), figures)
    for name, label in DISTRIBUTIONS.items():
        heading = (label, f"URLs in {year}", f"Bytes in {year}", "URLs in total", "Bytes in total")
        _add_sheet(book, label, heading, distribution(report, name))
    years = [(str(totals["year"]), totals["urls"], totals["compressed_bytes"]) for totals in report["years"]]
    _add_sheet(book, "Years", ("Year", "URLs", "Size, compressed (bytes)"), years)
    about = [("Year, in UTC", str(year)), ("Harvest", report["harvest"] or "(all)")]
    _add_sheet(book, "About", ("Figures of", "ISO/TR 14873"), [*about, *(("Note", gap) for gap in gaps(report))])
    book.save(data := io.BytesIO())
    return data.getvalue()


def _add_sheet(book: Any, title: str, heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from openpyxl.styles import Font

    sheet = book.create_sheet(title)
    for number, row in enumerate([heading, *rows], 1):
        for column, value in enumerate(row, 1):
            if not isinstance(value, str):
                sheet.cell(number, column, value).number_format = "#,##0"
                continue
            cell = sheet.cell(number, column, _LIKE_AN_ESCAPE.sub("_x005F_", one_line(value)))
            # openpyxl would make a formula of =A1 and an error of #REF!. The format keeps it text if it is edited.
            cell.data_type, cell.number_format = "s", "@"
    for cells in sheet.columns:
        cells[0].font = Font(bold=True)
        widest = max(len(str(cell.value)) for cell in cells)
        sheet.column_dimensions[cells[0].column_letter].width = min(widest + 6, _WIDEST)
    sheet.freeze_panes = "A2"
