"""A program that reads a workbook from stdin and writes its sheets to stdout as JSON, or else the cause of a refusal.

Calamine makes room for every cell between a sheet's corners and copies a shared string into each cell that uses it,
so a small file can ask for gigabytes, and a failed allocation aborts the process. It therefore runs apart, under
limits. This file imports nothing of Harvester's, so that it starts quickly.
"""

from __future__ import annotations

import contextlib
import io
import json
import posixpath
import re
import resource
import sys
import zipfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import python_calamine

MAIN_PART = re.compile(r"workbook[^/]*\.xml$|^content\.xml$", re.IGNORECASE)

_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_REFERENCE = r"\[?\.?(\$?)([A-Za-z]{1,3})(\$?)([0-9]{1,7})\]?"  # OpenDocument writes B3 as [.B3].
_TERM = re.compile(rf'"((?:[^"]|"")*+)"|{_REFERENCE}')
_HYPERLINK = re.compile(rf"HYPERLINK\(((?:\s*+(?:{_TERM.pattern})\s*+&?)++)[,;)]", re.IGNORECASE)

Place = tuple[int, int]  # A place is a row and a column, both from 0.
Grid = dict[int, dict[int, str]]


class Link(NamedTuple):
    """A hyperlink over the cells from `first` to `last`."""

    target: str
    first: Place
    last: Place


class Formula(NamedTuple):
    """A cell's formula. One that was filled down is written relative to its `origin`."""

    text: str
    place: Place
    origin: Place


def read(data: bytes) -> Iterator[dict[str, object]]:
    """Yield the name, visibility, filled cells and link targets of each worksheet."""
    book = python_calamine.load_workbook(io.BytesIO(data))
    package = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    is_ods = package is not None and "content.xml" in package.namelist()
    for about in book.sheets_metadata:
        if about.typ != python_calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(
            about.name, load_merged_cells=False, load_hyperlinks=bool(package and not is_ods)
        )
        grid = _filled_cells(sheet)
        # Calamine gives no formulas, and gives hyperlinks only for XLSX.
        found: list[Link | Formula]
        if package is None:
            found = list(_xls_links(data, about.name))
        elif is_ods:
            found = list(_ods_links_and_formulas(package, about.name))
        else:
            found = [Link(link.target or "", link.range[0], link.range[1]) for link in sheet.hyperlinks]
            found += _xlsx_formulas(package, about.name)
        links = [(row, column, target) for (row, column), target in _targets(found, grid).items()]
        is_hidden = about.visible != python_calamine.SheetVisibleEnum.Visible
        yield {"name": about.name, "hidden": is_hidden, "cells": grid, "links": links}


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


def _targets(found: list[Link | Formula], grid: Grid) -> dict[Place, str]:
    """Return where each cell leads. Of a linked range, only the first cell and those that are filled count."""
    targets: dict[Place, str] = {}
    for item in found:
        if isinstance(item, Formula):
            if call := _HYPERLINK.search(item.text):
                targets[item.place] = "".join(_terms(call[1], item, grid))
            elif "HYPERLINK(" in item.text.upper():
                # With no saved result the row would look blank, and so go unreported.
                grid.setdefault(item.place[0], {}).setdefault(item.place[1], "=HYPERLINK(...)")
        elif item.target.lower().startswith(("http", "www.")):
            (top, left), (bottom, right) = item.first, item.last
            targets[item.first] = item.target
            for row in range(top, bottom + 1):
                targets.update({(row, column): item.target for column in grid.get(row, ()) if left <= column <= right})
    return targets


def _terms(expression: str, formula: Formula, grid: Grid) -> Iterator[str]:
    """Yield the strings and cell values that & joins."""
    for literal, fixed_column, letters, fixed_row, digits in _TERM.findall(expression):
        if letters:
            row, column = _place(letters + digits)
            row += 0 if fixed_row else formula.place[0] - formula.origin[0]
            column += 0 if fixed_column else formula.place[1] - formula.origin[1]
            yield grid.get(row, {}).get(column, "")
        else:
            yield literal.replace('""', '"')


def _place(reference: str) -> Place:
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters.upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(reference.removeprefix(letters)) - 1, column - 1


def _xlsx_formulas(package: zipfile.ZipFile, sheet_name: str) -> Iterator[Formula]:
    parts = {name.replace("\\", "/").lower(): name for name in package.namelist()}
    folder, main = posixpath.split(next(name for name in parts if MAIN_PART.search(name)))
    sheets = ElementTree.fromstring(package.read(parts[posixpath.join(folder, main)])).iterfind(".//{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == sheet_name)
    wanted = next(value for name, value in attributes.items() if name.endswith("}id"))
    relationships = ElementTree.fromstring(package.read(parts[posixpath.join(folder, "_rels", f"{main}.rels")]))
    target = next(entry.attrib["Target"] for entry in relationships if entry.get("Id") == wanted).lower()
    markup = package.read(parts[posixpath.normpath(posixpath.join(folder, target)).lstrip("/")])
    if not re.search(rb"(?i)HYPERLINK\(", markup):
        return
    shared: dict[str | None, tuple[str, Place]] = {}
    row = -1
    for _, element in ElementTree.iterparse(io.BytesIO(markup)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element.iterfind("{*}c"):
            column = _place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
            if (formula := cell.find("{*}f")) is not None:
                # A formula that was filled down is written out only in its first cell.
                if formula.text:
                    shared[formula.get("si")] = (formula.text, (row, column))
                text, origin = shared.get(formula.get("si"), ("", (0, 0)))
                yield Formula(text, (row, column), origin)
        element.clear()


def _ods_links_and_formulas(package: zipfile.ZipFile, sheet_name: str) -> Iterator[Link | Formula]:
    is_wanted, row = False, 0
    for event, element in ElementTree.iterparse(package.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag == f"{_ODF_TABLE}table":
            is_wanted, row = element.get(f"{_ODF_TABLE}name") == sheet_name, 0
        elif event == "end" and element.tag == f"{_ODF_TABLE}table-row":
            column = 0
            for cell in element if is_wanted else ():
                place = (row, column)
                if (anchor := cell.find(".//{*}a")) is not None:
                    yield Link(anchor.get("{http://www.w3.org/1999/xlink}href", ""), place, place)
                if text := cell.get(f"{_ODF_TABLE}formula"):
                    yield Formula(text, place, place)
                column += int(cell.get(f"{_ODF_TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{_ODF_TABLE}number-rows-repeated", 1))
            element.clear()


def _xls_links(data: bytes, sheet_name: str) -> Iterator[Link]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, on_demand=True, ragged_rows=True, logfile=sys.stderr)
    for link in book.sheet_by_name(sheet_name).hyperlink_list:
        if link.type == "url":
            yield Link(link.url_or_path, (link.frowx, link.fcolx), (link.lrowx, link.lcolx))


def answer(data: bytes) -> dict[str, object]:
    """Return the sheets, or the cause for which the workbook cannot be read."""
    try:
        return {"sheets": list(read(data))}
    except python_calamine.PasswordError:
        return {"refused": "encrypted"}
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
