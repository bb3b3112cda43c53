"""Defines what reading a seed list gives, and words its messages."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from harvester.formatting import counted

_NOTES_OF_A_KIND = 10
_LONGEST_CELL = 32_767  # A spreadsheet holds no more in a cell.
_BETWEEN_VALUES = "; "
_PASSWORD = re.compile(r"(?<!mailto):(?!//|\s)", re.IGNORECASE)
_CUT_PASSWORD = re.compile(r"(://[\w-]+:)(?!\d+\b|\*\*\*@)\S+")  # A delimiter can part a password from its @.


class Seed(NamedTuple):
    """A resolved URL to start from. If its scheme was guessed, the crawler may try the other."""

    url: str
    scheme_guessed: bool


class BadRow(NamedTuple):
    """An entry that gave no seed, with its place and the cause."""

    source: str
    line: int
    text: str
    cause: str

    def __str__(self) -> str:
        return f'{printable(self.source)} line {self.line}: "{excerpt(self.text)}" {printable(self.cause)}'


class Verdict(StrEnum):
    NEW = "new"
    KNOWN = "known"  # Some harvest has the seed already.
    REPAIRED = "repaired"
    DUPLICATE = "duplicate"
    REJECTED = "rejected"


class EntryResult(NamedTuple):
    """Says what became of one entry, for the console's preview."""

    source: str
    line: int
    verdict: Verdict
    text: str  # This is the entry's URL, or what was written if it has none.
    note: str
    columns: dict[str, str]  # These are the other cells of its row.


@dataclass
class SeedList:
    """Holds all that was read from a source, with the seeds in order and without duplicates."""

    seeds: list[Seed] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)  # Each is a + or a -, and then a SURT prefix.
    metadata: dict[str, dict[str, str]] = field(default_factory=dict)  # Each URL has the other columns of its row.
    rows: list[EntryResult] = field(default_factory=list)  # The rows are kept only if they were asked for.


class RowFault(NamedTuple):
    """A `BadRow` before its source and line are added. The cause is a predicate, such as "is not a URL"."""

    text: str
    cause: str


class Remark(NamedTuple):
    """A note before its source and line are added."""

    kind: str
    text: str


ParsedItem = Seed | RowFault | Remark


class SeedListBuilder:
    """Builds a SeedList, dropping duplicates and keeping a long file's notes few enough to read."""

    def __init__(self, keeps_rows: bool = False) -> None:
        self.result = SeedList()
        self.other_columns: list[tuple[str, dict[str, str]]] = []  # Each row gives its URL and its columns.
        self._keeps_rows = keeps_rows
        self._seeds: dict[str, Seed] = {}
        self._remarks: Counter[str] = Counter()
        self._duplicates = 0

    def add(self, source: str, line: int, items: Iterable[ParsedItem], columns: dict[str, str] | None = None) -> None:
        if self._keeps_rows:
            self.result.rows += self._verdicts(printable(source), line, items := list(items), columns or {})
        for item in items:
            if isinstance(item, Seed):
                if self._seeds.setdefault(item.url, item) is not item:
                    self._duplicates += 1
            elif isinstance(item, RowFault):
                self.result.bad_rows.append(BadRow(source, line, excerpt(item.text), item.cause))
            else:
                self._remarks[item.kind] += 1
                if self._remarks[item.kind] <= _NOTES_OF_A_KIND:
                    self.note(f"{source} line {line}", f"{item.kind}: {excerpt(item.text)}")

    def note(self, place: str, message: str) -> None:
        self.result.notes.append(printable(f"{place}: {message}"))

    def finish(self, source: str) -> SeedList:
        for kind, count in self._remarks.items():
            if count > _NOTES_OF_A_KIND:
                self.note(source, f"{kind}: {count - _NOTES_OF_A_KIND:,} more")
        if self._duplicates:
            self.note(source, f"dropped {counted(self._duplicates, 'duplicate')}")
        self.result.seeds = list(self._seeds.values())
        self.result.metadata = joined_columns(self.other_columns)
        return self.result

    def _verdicts(
        self, source: str, line: int, items: list[ParsedItem], columns: dict[str, str]
    ) -> Iterator[EntryResult]:
        remarks = printable("; ".join(item.kind for item in items if isinstance(item, Remark)))
        for item in items:
            if isinstance(item, RowFault):
                written = excerpt(item.text, _LONGEST_CELL)
                yield EntryResult(source, line, Verdict.REJECTED, written, printable(item.cause), columns)
            elif isinstance(item, Seed):
                verdict = Verdict.REPAIRED if remarks else Verdict.NEW
                if item.url in self._seeds:
                    verdict = Verdict.DUPLICATE
                yield EntryResult(source, line, verdict, item.url, remarks, columns)


def merged(lists: Sequence[SeedList]) -> SeedList:
    """Return several lists as one, in which a seed that is in more than one keeps the columns of them all."""
    return SeedList(
        seeds=list({seed.url: seed for given in lists for seed in given.seeds}.values()),
        bad_rows=[row for given in lists for row in given.bad_rows],
        notes=[note for given in lists for note in given.notes],
        prefixes=[prefix for given in lists for prefix in given.prefixes],
        metadata=joined_columns(row for given in lists for row in given.metadata.items()),
        rows=[row for given in lists for row in given.rows],
    )


def joined_columns(rows: Iterable[tuple[str, dict[str, str]]]) -> dict[str, dict[str, str]]:
    """Return the other columns of each URL. Where its rows differ, a column keeps every value, in order."""
    first: dict[str, dict[str, str]] = {}
    repeated: dict[str, list[dict[str, str]]] = {}
    for url, columns in rows:
        if url in first:
            repeated.setdefault(url, [first[url]]).append(columns)
        else:
            first[url] = columns
    return first | {url: _joined(its_rows) for url, its_rows in repeated.items()}


def _joined(rows: list[dict[str, str]]) -> dict[str, str]:
    values: dict[str, dict[str, None]] = {}
    for columns in rows:
        for name, value in columns.items():
            # A value may have been joined before, and reading the same sheet again must not double its parts.
            values.setdefault(name, {}).update(dict.fromkeys(value.split(_BETWEEN_VALUES)))
    return {name: _BETWEEN_VALUES.join(filter(None, parts)) for name, parts in values.items()}


def printable(text: str) -> str:
    """Return the text as one line that cannot move a terminal's cursor."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)


def excerpt(text: str, limit: int = 120) -> str:
    """Return the start of what someone typed, printable and with any password masked."""
    if (at := text.rfind("@")) > 0 and (colon := _PASSWORD.search(text, 0, at)):
        text = f"{text[: colon.end()]}***{text[at:]}"
    text = _CUT_PASSWORD.sub(r"\1***", text[: limit + 1])
    return printable(text if len(text) <= limit else text[: limit - 3] + "...")
