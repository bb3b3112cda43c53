"""Turns an XLSX, XLS or ODS workbook into rows of text, with the URL behind each linked cell."""

from __future__ import annotations

import io
import json
import re
import subprocess
import sys
import zipfile
from typing import Any, NamedTuple

from harvester.seeds import addresses, cells, workbook_reader
from harvester.seeds.columns import Row
from harvester.seeds.decoding import UnreadableError
from harvester.seeds.results import Remark

MAX_UNPACKED = 200_000_000
MAX_MEMORY = 2_000_000_000
MAX_SECONDS = 120  # This is processor time, so that a busy machine reads the same files as an idle one.

_MAX_RATIO = 200  # Sheets pack to about a tenth, and long runs of empty styled rows to a fiftieth.
_ANY_RATIO_BELOW = 5_000_000
_MAIN_PART = re.compile(r"workbook[^/]*\.xml$|^content\.xml$", re.IGNORECASE)
_SAVE_AS_CSV = "save the sheet with the seeds as CSV"
_REFUSALS = {
    "damaged": "is a damaged workbook, or encrypted, or another document: save it as .xlsx or CSV with no password",
    "large": f"takes too much memory or time to read: delete any cells far from the table, or {_SAVE_AS_CSV}",
}


class Sheet(NamedTuple):
    """Holds a worksheet's filled rows, and the remarks on its links with their line numbers."""

    name: str
    hidden: bool
    rows: list[Row]
    remarks: list[tuple[int, Remark]]


def read(data: bytes) -> list[Sheet]:
    """Return each worksheet. Raises UnreadableError."""
    if data.startswith(b"PK"):
        _check_package(data)
    # Without -P, the modules beside the program would hide those of the same name in the standard library.
    command = [sys.executable, "-P", workbook_reader.__file__, str(MAX_MEMORY), str(MAX_SECONDS)]
    reader = subprocess.run(command, input=data, capture_output=True, check=False)
    if reader.returncode < 0 or b"MemoryError" in reader.stderr:
        raise UnreadableError(_REFUSALS["large"])
    if reader.returncode:
        raise UnreadableError(f"cannot be read: {reader.stderr.decode(errors='replace').strip()[-200:]}")
    answer = json.loads(reader.stdout)
    if "refused" in answer:
        raise UnreadableError(_REFUSALS[answer["refused"]])
    return [_sheet(found) for found in answer["sheets"]]


def _check_package(data: bytes) -> None:
    """Refuse a ZIP file that is no workbook, or is a decompression bomb, before anything is unpacked."""
    try:
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise UnreadableError(_REFUSALS["damaged"]) from error
    parts = [entry for entry in entries if entry.filename.lower().endswith((".xml", ".rels"))]
    if not any(_MAIN_PART.search(part.filename) for part in parts):
        raise UnreadableError("is a ZIP file or a document but not an .xlsx or .ods workbook: save it as CSV")
    if sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise UnreadableError(f"unpacks to more than {MAX_UNPACKED // 10**6} MB: {_SAVE_AS_CSV}")
    if any(part.file_size > max(_ANY_RATIO_BELOW, _MAX_RATIO * part.compress_size) for part in parts):
        raise UnreadableError(f"unpacks to more than {_MAX_RATIO} times its size: {_SAVE_AS_CSV}")


def _sheet(found: dict[str, Any]) -> Sheet:
    grid = {int(row): {int(column): text for column, text in texts.items()} for row, texts in found["cells"].items()}
    remarks = []
    links = {(row, column): target for row, column, target in found["links"]}  # A formula replaces a hyperlink.
    for (row, column), link in links.items():
        if cells.seeds_in(link) or (link.strip() and column not in grid.get(row, ())):
            texts = grid.setdefault(row, {})
            texts[column], remark = _preferred(texts.get(column, ""), link)
            if remark:
                remarks.append((row + 1, remark))
    rows = [Row(row + 1, dict(sorted(texts.items()))) for row, texts in sorted(grid.items()) if texts]
    return Sheet(found["name"], found["hidden"], rows, remarks)


def _preferred(text: str, link: str) -> tuple[str, Remark | None]:
    """Return the link, unless the text is another URL: Excel keeps the old link when a cell is typed over."""
    link = link.strip().replace(" ", "%20")
    shown, linked = cells.seeds_in(text), cells.seeds_in(link)
    if not shown or (linked and addresses.is_doubtful(shown[0])):
        return link, None
    if not linked or linked[0] in shown:
        return text, None
    shortened = shown[0].scheme_guessed or text.endswith(("...", "…"))
    start = shown[0].url.partition("://")[2].removesuffix("%E2%80%A6").rstrip(".").removeprefix("www.")
    if len(shown) == 1 and shortened and linked[0].url.partition("://")[2].removeprefix("www.").startswith(start):
        return link, None
    return text, Remark("used a cell's text and not its link", linked[0].url)
