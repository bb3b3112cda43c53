"""Reads the seeds out of a CSV file or the sheets of a workbook."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from harvester.formatting import counted
from harvester.seeds import cells, columns
from harvester.seeds.columns import Layout, Row
from harvester.seeds.decoding import UnreadableError
from harvester.seeds.results import ParsedItem, Remark, RowFault, Seed, SeedListBuilder, excerpt, printable

_SAMPLE_ROWS = 2000
_COLUMNS_LISTED = 12
_JOINER = re.compile("([\xad\u200c\u200d])")
_PASSWORD = re.compile(r"passw|kodeord|adgangskode|kennwort|mot de passe|secret", re.IGNORECASE)
_OPEN_PATH = re.compile(r"[^/]/[^/]+$")


class Table:
    """Holds rows that can be read once, and keeps the first of them as a sample for working out the layout."""

    def __init__(self, source: str, rows: Iterable[Row], *, hidden: bool = False, delimiter: str = "") -> None:
        self.source = source
        self.hidden = hidden
        self.delimiter = delimiter
        rest = iter(rows)
        head = list(itertools.islice(rest, _SAMPLE_ROWS))
        self.sample = [row for row in head if not columns.is_comment(row)]
        self.rows: Iterator[Row] = itertools.chain(head, rest)


def read(tables: Sequence[Table], column: str | None, into: SeedListBuilder) -> None:
    layouts = _layouts([table for table in tables if not table.hidden], column)
    for table in tables:
        if layout := layouts.get(table):
            _read_table(table, layout, into)
        elif layouts or table.hidden:
            _skip(table, into)
        elif table.sample:
            into.note(table.source, "found no column of URLs")
            for row in table.rows:
                if not (columns.is_comment(row) or _is_only_header(row, table)):
                    into.add(table.source, row.line, [_no_url(row, "is in a table with no column of URLs")])


def _layouts(tables: list[Table], column: str | None) -> dict[Table, Layout]:
    """Return the layout of each table that has seeds. A looser search is tried only if no table has any."""
    for loose in (False, True):
        layouts = {table: layout for table in tables if (layout := _layout(table.sample, column, loose))}
        if layouts:
            return layouts
    sample = next((table.sample for table in tables if table.sample), None)
    if column is None or not sample:
        return {}
    detected = columns.detect(sample)
    header = detected and detected.header
    widest = header or max(sample, key=lambda row: len(row.cells))
    choices = [_label(header, index) for index in list(widest.cells)[:_COLUMNS_LISTED]]
    raise UnreadableError(f'has no column "{excerpt(column)}": the seed column must be one of {", ".join(choices)}')


def _layout(sample: list[Row], column: str | None, loose: bool) -> Layout | None:
    if column is None:
        return columns.detect(sample, last_resort=loose)
    return columns.numbered(sample, column) if loose else columns.named(sample, column)


def _read_table(table: Table, layout: Layout, into: SeedListBuilder) -> None:
    header, chosen = layout
    labels = ", ".join(_label(header, index) for index in chosen[:_COLUMNS_LISTED])
    into.note(table.source, f"read column{'s' if len(chosen) > 1 else ''} {labels}")
    wanted = set(chosen)
    unread: dict[int, list[int]] = {}
    headings = header.cells if header else {}
    described = {index for index, heading in headings.items() if columns.is_descriptive(heading)}
    for row in table.rows:
        if (header and row.cells == header.cells) or all(map(cells.is_blank, row.cells.values())):
            continue
        items: list[ParsedItem] = []
        others: dict[str, str] = {}
        if columns.is_comment(row) or (header and row.line < header.line):
            if seeds := [seed for cell in row.cells.values() for seed in cells.seeds_in(cell)]:
                items.append(Remark("skipped a title or comment with a URL", seeds[0].url))
            elif not columns.is_comment(row) and "://" in row.cells.get(chosen[0], ""):
                items += cells.read(row.cells[chosen[0]])
        else:
            if header and table.delimiter in (",", ";") and _overflows(row, header, chosen[0]):
                row = _rejoined(row, chosen[0], table.delimiter)
                items.append(Remark("took an unquoted delimiter for part of the URL", row.cells[chosen[0]]))
            for index, cell in row.cells.items():
                if index in wanted:
                    items += cells.read(cell)
                elif index not in described and cells.seeds_in(cell):
                    unread.setdefault(index, []).append(row.line)
            if others := _other_columns(row, header, wanted):
                into.other_columns += [(seed.url, others) for seed in items if isinstance(seed, Seed)]
                items += _doubtful_embargoes(others) if items else ()
            if not items:
                items.append(_no_url(row, f"is in a row with nothing in column {columns.letter(chosen[0])}"))
        into.add(table.source, row.line, items, others)
    for index, lines in sorted(unread.items()):
        into.note(
            table.source,
            f"did not read column {_label(header, index)}, which has URLs in {counted(len(lines), 'row')} "
            f"from line {lines[0]}; name {columns.letter(index)} as the seed column to read it",
        )


def _other_columns(row: Row, header: Row | None, wanted: set[int]) -> dict[str, str]:
    """Return the row's other cells by header, or else by letter. A column of passwords is not kept."""
    found: dict[str, str] = {}
    for index, cell in row.cells.items():
        name = " ".join(header.cells.get(index, "").split()) if header else ""
        if index not in wanted and cell.strip() and not _PASSWORD.search(name):
            if not name:
                name = columns.letter(index)
            elif name in found or name == "url":
                name = f"{name} ({columns.letter(index)})"
            found[printable(name)] = _as_text(" ".join(cell.split()))
    return found


def _doubtful_embargoes(others: dict[str, str]) -> list[Remark]:
    from harvester_db.model import embargoes  # A crawl that is given no table does not wait for this.

    return [Remark(embargoes.UNREAD, text) for text in embargoes.of(others)[1]]


def _as_text(cell: str) -> str:
    """Make a cell printable, but keep joiners and soft hyphens, which emoji, Persian and much else are spelt with."""
    return "".join(part if _JOINER.fullmatch(part) else printable(part) for part in _JOINER.split(cell))


def _overflows(row: Row, header: Row, index: int) -> bool:
    """Tell whether a URL under the last header runs on into cells that have no header."""
    if index + 1 not in row.cells or index != max(header.cells):
        return False
    return _OPEN_PATH.search(row.cells.get(index, "")) is not None and " " not in row.cells[index + 1]


def _rejoined(row: Row, index: int, delimiter: str) -> Row:
    kept = {column: cell for column, cell in row.cells.items() if column < index}
    return Row(row.line, {**kept, index: delimiter.join(cell for column, cell in row.cells.items() if column >= index)})


def _skip(table: Table, into: SeedListBuilder) -> None:
    lines = [row.line for row in table.rows if any(map(cells.seeds_in, row.cells.values()))]
    reason = "it is hidden" if table.hidden else "it has no column of seeds"
    if lines:
        into.note(table.source, f"skipped as {reason}, with URLs in {counted(len(lines), 'row')} from line {lines[0]}")
    elif table.sample:
        into.note(table.source, f"skipped as {reason}")


def _is_only_header(row: Row, table: Table) -> bool:
    return table.sample == [row] and columns.Naming.EXACT in map(columns.naming, row.cells.values())


def _no_url(row: Row, cause: str) -> RowFault:
    """Describe a row with no seed. Only one cell is quoted, since another might hold a password."""
    return RowFault(next(filter(cells.seeds_in, row.cells.values()), next(iter(row.cells.values()))), cause)


def _label(header: Row | None, index: int) -> str:
    name = header and header.cells.get(index)
    return f'{columns.letter(index)} ("{excerpt(name, 40)}")' if name else columns.letter(index)
