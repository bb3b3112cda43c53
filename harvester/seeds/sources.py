"""Reads seeds from arguments, files and uploads."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from harvester.errors import InputError
from harvester.seeds import cells, columns, decoding, delimited, prefixes, tables
from harvester.seeds.decoding import UnreadableError
from harvester.seeds.results import Seed, SeedList, SeedListBuilder, printable
from harvester.seeds.tables import Table

MAX_BYTES = 200_000_000
MAX_LINES = 5_000_000

_ARGUMENTS = "arguments"
_TOO_LARGE = f"is larger than {MAX_BYTES // 10**6} MB: split it into smaller files"


def from_arguments(values: Iterable[str]) -> SeedList:
    """Read one seed from each value. A bad row's line is the value's position, from 1."""
    builder = SeedListBuilder()
    for position, value in enumerate(values, 1):
        if not (value.startswith("+") and prefixes.take(value, _ARGUMENTS, position, builder)):
            builder.add(_ARGUMENTS, position, cells.read_argument(value))
    return builder.finish(_ARGUMENTS)


def from_file(path: Path, column: str | None = None) -> SeedList:
    """Read a file or a named pipe as `from_bytes` does."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _unreadable(path, _TOO_LARGE)
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise _unreadable(path, "does not exist: check the path") from None
    except IsADirectoryError:
        raise _unreadable(path, "is a folder: name a file in it") from None
    except OSError as error:
        raise _unreadable(path, f"cannot be read ({error.strerror}): check the path and its permissions") from error
    return from_bytes(data, str(path), column)


def from_bytes(data: bytes, source: str, column: str | None = None, keeps_rows: bool = False) -> SeedList:
    """Read the seeds in a plain list, a delimited table or a workbook, which are told apart by content.

    `column` is a header, a letter or a number from 1. Raises InputError if the file as a whole is of no use.
    """
    if len(data) > MAX_BYTES:
        raise _unreadable(source, _TOO_LARGE)
    builder = SeedListBuilder(keeps_rows)
    read = _read_workbook if decoding.is_workbook(data) else _read_text
    try:
        read(data, source, (column or "").strip() or None, builder)
    except UnreadableError as error:
        raise _unreadable(source, str(error)) from error
    return builder.finish(source)


def _unreadable(source: str | Path, cause: str) -> InputError:
    return InputError(printable(f"the seed list {source} {cause}"))


def _read_workbook(data: bytes, source: str, column: str | None, into: SeedListBuilder) -> None:
    # The import is made here so that calamine and the XML parser do not slow the start of every command.
    from harvester.seeds import workbook

    sheets = []
    for sheet in workbook.read(data):
        sheets.append(Table(f'{source} sheet "{sheet.name}"', sheet.rows, hidden=sheet.hidden))
        for line, remark in sheet.remarks:
            into.add(sheets[-1].source, line, [remark])
    tables.read(sheets, column, into)


def _read_text(data: bytes, source: str, column: str | None, into: SeedListBuilder) -> None:
    text, encoding = decoding.decode(data)
    if text.count("\n") > MAX_LINES:
        raise UnreadableError(f"has more than {MAX_LINES:,} lines: split it into smaller files")
    if not encoding.startswith("utf-"):
        into.note(source, f"is not UTF-8, so it was read as {encoding}")
    delimiter, text = delimited.declared(prefixes.taken_from(text, source, into))
    delimiter = delimiter or delimited.sniff(text, expected=column is not None)
    if delimiter or column:
        delimiter = delimiter or "\t"
        tables.read([Table(source, delimited.rows(text, delimiter), delimiter=delimiter)], column, into)
    else:
        _read_list(text, source, into)


def _read_list(text: str, source: str, into: SeedListBuilder) -> None:
    at_top = True
    doubtful_line = 0
    for number, line in enumerate(text.split("\n"), 1):
        items = cells.read(line) if line else []
        if not items:
            continue
        if isinstance(items[0], Seed):
            at_top = False
            if not doubtful_line and ("," in items[0].url or ";" in items[0].url):
                doubtful_line = number
        elif at_top and columns.naming(line) == columns.Naming.EXACT:
            into.note(f"{source} line {number}", "skipped the header")
            continue
        into.add(source, number, items)
    if doubtful_line:
        message = "kept commas and semicolons as part of the URL; if they separate columns, name the seed column"
        into.note(f"{source} line {doubtful_line}", message)
