"""A program that reads a workbook from stdin and writes its sheets to stdout as JSON, or else the cause of a refusal.

Calamine makes room for every cell between a sheet's corners and copies a shared string into each cell that uses it,
so a small file can ask for gigabytes, and a failed allocation aborts the process. It therefore runs apart, under
limits. This file imports nothing of Harvester's, so that it starts quickly.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import python_calamine

from harvester.patterns import many

_WEB_LINKS = ("http", "ftp:", "www.")  # Other hyperlinks lead to e-mail addresses, local files or sheets.
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_QUOTED = many('[^"]', '""')
_TERM = re.compile(rf'"({_QUOTED})"|(?:\[\.)?\$?([A-Za-z]{{1,3}})\$?([0-9]{{1,7}})\]?')  # ODS writes B3 as [.B3].
_HYPERLINK = re.compile(rf"(?i:HYPERLINK)\(((?>(?:\s*+(?:{_TERM.pattern})\s*+&?)+))[,;)]")

Place = tuple[int, int]  # A place is a row and a column, both from 0.
Grid = dict[int, dict[int, str]]


class Link(NamedTuple):
    """A hyperlink over the cells from `first` to `last`."""

    target: str
    first: Place
    last: Place


def read(data: bytes) -> Iterator[dict[str, object]]:
    """Yield the name, visibility, filled cells and link targets of each worksheet."""
    book = python_calamine.load_workbook(io.BytesIO(data))
    package = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    is_xlsx = package is not None and "content.xml" not in package.namelist()
    for about in book.sheets_metadata:
        if about.typ != python_calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=False, load_hyperlinks=is_xlsx)
        grid = _filled_cells(sheet)
        # Calamine gives no formulas, and gives hyperlinks only for XLSX.
        if package is None:
            links = list(_xls_links(data, about.name))
        elif is_xlsx:
            links = [Link(link.target or "", link.range[0], link.range[1]) for link in sheet.hyperlinks]
            links = [link for link in links if link.target.lower().startswith(_WEB_LINKS)]
            links += _xlsx_formula_links(data, package, about.name, grid)
        else:
            links = list(_ods_links(package, about.name, grid))
        is_hidden = about.visible != python_calamine.SheetVisibleEnum.Visible
        yield {"name": about.name, "hidden": is_hidden, "cells": grid, "links": list(_linked_cells(links, grid))}


def _filled_cells(sheet: python_calamine.CalamineSheet) -> Grid:
    grid: Grid = {}
    if sheet.start is None:
        return grid
    # The rows begin at the top of the sheet, but the columns at the first one that is used.
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for row, values in enumerate(rows):
        if values.count("") < len(values):
            texts = enumerate(map(_text, values), sheet.start[1])
            grid[row] = {column: text for column, text in texts if text}
    return grid


def _text(value: object) -> str:
    """Return a value as people write it. Dates and times come out in ISO 8601."""
    if isinstance(value, python_calamine.CellError):
        return value.value
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _linked_cells(links: list[Link], grid: Grid) -> Iterator[tuple[int, int, str]]:
    """Yield each row, column and target. Of a linked range, only the first cell and those that are filled count."""
    for target, (top, left), (bottom, right) in links:
        for row in range(top, bottom + 1):
            columns = {left, *grid.get(row, ())} if row == top else grid.get(row, ())
            yield from ((row, column, target) for column in columns if left <= column <= right)


def _formula_link(formula: str, place: Place, grid: Grid) -> Iterator[Link]:
    """Yield the link of a HYPERLINK formula whose address is strings and cells joined by &."""
    if call := _HYPERLINK.search(formula):
        from openpyxl.utils import column_index_from_string

        target = ""
        for literal, letters, digits in _TERM.findall(call[1]):
            if letters:
                target += grid.get(int(digits) - 1, {}).get(column_index_from_string(letters) - 1, "")
            target += literal.replace('""', '"')
        yield Link(target, place, place)
    elif "HYPERLINK(" in formula.upper():
        # With no saved result the row would look blank, and so go unreported.
        grid.setdefault(place[0], {}).setdefault(place[1], "=HYPERLINK(...)")


def _xlsx_formula_links(data: bytes, package: zipfile.ZipFile, sheet_name: str, grid: Grid) -> Iterator[Link]:
    # Few workbooks have such formulas, and openpyxl takes far longer than calamine.
    parts = (package.read(name) for name in package.namelist() if name.lower().endswith(".xml"))
    if any(b"hyperlink(" in part.lower() for part in parts):
        import openpyxl

        sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[sheet_name]
        sheet.reset_dimensions()  # Many programs declare a wrong size.
        for cell in itertools.chain.from_iterable(sheet.iter_rows()):
            if cell.data_type == "f":
                formula = getattr(cell.value, "text", cell.value)  # An array formula is an object.
                yield from _formula_link(str(formula), (cell.row - 1, cell.column - 1), grid)


def _ods_links(package: zipfile.ZipFile, sheet_name: str, grid: Grid) -> Iterator[Link]:
    is_wanted, row = False, 0
    for event, element in ElementTree.iterparse(package.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag == f"{_ODF_TABLE}table":
            is_wanted, row = element.get(f"{_ODF_TABLE}name") == sheet_name, 0
        elif event == "end" and element.tag == f"{_ODF_TABLE}table-row":
            column = 0
            for cell in element if is_wanted else ():
                place = (row, column)
                for anchor in cell.findall("{*}p//{*}a")[:1]:
                    if (target := anchor.get("{http://www.w3.org/1999/xlink}href", "")).lower().startswith(_WEB_LINKS):
                        yield Link(target, place, place)
                yield from _formula_link(cell.get(f"{_ODF_TABLE}formula", ""), place, grid)
                column += int(cell.get(f"{_ODF_TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{_ODF_TABLE}number-rows-repeated", 1))
            element.clear()


def _xls_links(data: bytes, sheet_name: str) -> Iterator[Link]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, on_demand=True, ragged_rows=True, logfile=sys.stderr)
    for link in book.sheet_by_name(sheet_name).hyperlink_list:
        if link.type == "url" and link.url_or_path.lower().startswith(_WEB_LINKS):
            yield Link(link.url_or_path, (link.frowx, link.fcolx), (link.lrowx, link.lcolx))


def answer(data: bytes) -> dict[str, object]:
    """Return the sheets, or the cause for which the workbook cannot be read."""
    try:
        return {"sheets": list(read(data))}
    except MemoryError:
        return {"refused": "large"}
    except BaseException as error:  # A panic in Rust is not an Exception, and each parser has errors of its own.
        return {"refused": "large" if "limit exceeded" in str(error) else "damaged"}


if __name__ == "__main__":
    limits = {resource.RLIMIT_AS: int(sys.argv[1]), resource.RLIMIT_CPU: int(sys.argv[2]), resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # A lower limit may be in force already.
            resource.setrlimit(kind, (limit, limit))
    sys.stdout.buffer.write(json.dumps(answer(sys.stdin.buffer.read())).encode())
