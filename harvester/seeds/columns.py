"""Finds a table's header and the column that holds its seeds."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from harvester import lazy_re
from harvester.seeds import addresses, cells
from harvester.seeds.results import Seed

LIKE_ADDRESS = re.compile(r"\w[.@]\w|:/")

_TITLE_ROWS = 100
_NAMES = (
    r"(?:(?:seed|start|site|web) ?)?(?:ur[li]|link)|seed|web ?(?:site|page|side|seite|adress?e?|address|plats)?|site"
    r"|home ?page|host(?: ?name)?|domain(?: ?name)?|dom(?:æne|än|ene|aine|ein|inio)|hjemmeside|hemsida|netsted"
    r"|nettsted|lien|enlace|sit(?:e|io|o) web|www"
)
_NAME = lazy_re.compile(rf"\b(?:{_NAMES})s?\b")
_COMMENT = lazy_re.compile(r"#(?!\d*$)|//(?:\s|$)")  # A lone # heads a column of row numbers.


class Naming(IntEnum):
    """Says how plainly a header names a column of URLs. The value multiplies the column's weight."""

    UNNAMED = 1
    PARTIAL = 4
    EXACT = 8


class Row(NamedTuple):
    """A row of a table, with its line number from 1."""

    line: int
    cells: dict[int, str]  # Only the filled cells are here, by column from 0.


class Layout(NamedTuple):
    """Says which row of a table is its header, and which columns hold seeds."""

    header: Row | None
    columns: list[int]


def letter(index: int) -> str:
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def index_of(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def is_comment(row: Row) -> bool:
    return _COMMENT.match(row.cells.get(0, "")) is not None


def naming(cell: str) -> Naming:
    """Tell how plainly a header says that its column holds URLs."""
    if len(cell) > 60 or LIKE_ADDRESS.search(cell):
        return Naming.UNNAMED
    name = _folded(re.sub(r"(?<=[a-z])(?=UR[LI]|Ur[li])", " ", cell))  # Databases export names such as OldURL.
    if _NAME.fullmatch(name):
        return Naming.EXACT
    return Naming.PARTIAL if _NAME.search(name) else Naming.UNNAMED


def detect(rows: Sequence[Row], *, last_resort: bool = False) -> Layout | None:
    """Choose the column that a header names as holding URLs, else the one with the most of them.

    A column of notes that mention URLs counts only as a `last_resort`.
    """
    filled: Counter[int] = Counter()
    found: Counter[int] = Counter()
    sure: Counter[int] = Counter()
    weight: Counter[int] = Counter()
    for row in rows:
        for index, cell in row.cells.items():
            filled[index] += 1
            if seeds := seeds_in(cell):
                found[index] += 1
                doubtful, leads = addresses.is_doubtful(seeds[0]), bool(cells.seeds_in(cell.split()[0]))
                if not doubtful and (leads or last_resort):
                    sure[index] += 1
                if doubtful or not leads:
                    weight[index] += 1
                else:
                    weight[index] += 3 if seeds[0].scheme_guessed else 4
    header = _header(rows, set(found))
    names = {index: naming(cell) for index, cell in header.cells.items()} if header else {}
    candidates = [
        index
        for index in sorted(found)
        if names.get(index, Naming.UNNAMED) != Naming.UNNAMED
        or sure[index]
        or (last_resort and len(filled) == 1 and 2 * found[index] > filled[index])
    ]
    if header:
        # A rights statement or a relation is often a URL, and is not what is to be crawled.
        described = {index for index, cell in header.cells.items() if is_descriptive(cell)}
        candidates = [index for index in candidates if index not in described] or candidates
    if not candidates:
        return _only_named(rows) if last_resort else None
    # A name counts for much, but a nearly empty "Link" column must not beat a full one with another name.
    best = max(candidates, key=lambda index: weight[index] * names.get(index, Naming.UNNAMED))
    if header:
        return Layout(header, [best])
    return Layout(None, [index for index in candidates if index == best or sure[index] == filled[index]])


def named(rows: Sequence[Row], column: str) -> Layout | None:
    """Choose the column with that header."""
    wanted = _folded(column)
    for row in rows[:_TITLE_ROWS]:
        matching = [index for index, cell in row.cells.items() if _folded(cell) == wanted]
        if wanted and matching and not any(map(seeds_in, row.cells.values())):
            return Layout(row, matching[:1])
    return None


def numbered(rows: Sequence[Row], column: str) -> Layout | None:
    """Choose the column with that letter, or that number from 1."""
    if not re.fullmatch(r"[A-Za-z]{1,3}|[0-9]{1,5}", column):
        return None
    index = int(column) - 1 if column.isdigit() else index_of(column)
    return Layout(_header(rows, {index}), [index]) if any(index in row.cells for row in rows) else None


def _only_named(rows: Sequence[Row]) -> Layout | None:
    """Choose a column by its header alone, so that a table whose every address is bad is still read as one."""
    named_cells = ((row, index, cell) for row in rows[:-1][:_TITLE_ROWS] for index, cell in row.cells.items())
    return next((Layout(row, [index]) for row, index, cell in named_cells if naming(cell) == Naming.EXACT), None)


def _header(rows: Sequence[Row], url_columns: set[int]) -> Row | None:
    """Return the likeliest header among the rows that come before the data."""
    ranked: list[tuple[tuple[bool, int, int], Row]] = []
    widest_with_url = 0
    for row in rows[:_TITLE_ROWS]:
        above = [cell for index, cell in row.cells.items() if index in url_columns]
        if any(map(seeds_in, above)):
            widest_with_url = max(widest_with_url, len(row.cells))
            continue
        name = max(map(naming, above), default=Naming.UNNAMED)
        if widest_with_url:
            # A title may cite a URL, but is narrower than the header below it.
            is_header = (
                name == Naming.EXACT and len(row.cells) > widest_with_url and not any(rank[0] for rank, _ in ranked)
            )
        else:
            is_header = name != Naming.UNNAMED or (bool(above) and not any(map(_is_like_address, above)))
        if is_header:
            ranked.append(((name == Naming.EXACT, len(row.cells), name), row))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None


def is_descriptive(heading: str) -> bool:
    """Tell whether a heading names a Dublin Core field that says something of a seed, and is not its address."""
    return _field_of(heading) not in (None, "identifier")


def _field_of(heading: str) -> str | None:
    from harvester.seeds import dublin_core  # A crawl that is given no table does not wait for this.

    return dublin_core.field_of(heading)


def _is_dublin_core(cell: str) -> bool:
    """Tell whether a cell is a heading such as DC.Date, which would otherwise pass for a host name."""
    return cell[:2].lower() == "dc" and _field_of(cell) is not None


def seeds_in(cell: str) -> list[Seed]:
    """Return the seeds in a cell that may be a heading."""
    return [] if _is_dublin_core(cell) else cells.seeds_in(cell)


def _is_like_address(cell: str) -> bool:
    return LIKE_ADDRESS.search(cell) is not None and not _is_dublin_core(cell)


def _folded(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
