"""Tells a table from a plain list, and cuts it into cells.

The csv module is not used: its sniffer takes the commas inside URLs for delimiters, and its reader lets one
unclosed quote swallow the rest of the file.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from harvester.patterns import many
from harvester.seeds import cells, columns
from harvester.seeds.columns import Row

DELIMITERS = "\t;,|\x1f^~¦:"

_SAMPLE_CHARACTERS = 200_000
_SAMPLE_ROWS = 300
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\n|\Z)', re.IGNORECASE)
_PATH = re.compile(r"(?<=[\w\]])[/?][^\s\"]*")
_GOES_ON_AS_URL = re.compile(r"[=&]|%[0-9A-F]{2}|[^\W\d]/|/$")
_NAME = re.compile(r"[A-ZÀ-Þ][^\W\d_]*+(?:$|[ ,;|])")
_QUOTED = many('[^"]++', '""')
_COLON_IN_URL = r"(?<=http):|(?<=https):|:(?=//|\d{2,5}\b)"


def declared(text: str) -> tuple[str | None, str]:
    """Return the delimiter that Excel's sep= line names, and the text with that line left blank."""
    found = _DECLARATION.match(text)
    return (found[1], "\n" + text[found.end() :]) if found else (None, text)


def sniff(text: str, *, expected: bool) -> str | None:
    """Return the delimiter, or None for a plain list. If a table is `expected`, one inside a URL is evidence enough."""
    sample = text[:_SAMPLE_CHARACTERS]
    scores = {mark: score for mark in DELIMITERS if mark in sample and (score := _score(sample, mark, expected))}
    return max(scores, key=scores.__getitem__, default=None)


def rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield each record with the line that it starts on. A quote that does not close properly is ordinary text."""
    stop = re.escape(delimiter)
    plain = many(_COLON_IN_URL, r"[^:\n]") if delimiter == ":" else rf"[^{stop}\n]*+"
    field = re.compile(rf' *+"({_QUOTED})" *+(?=[{stop}\n]|\Z)|{plain}')
    position, line = 0, 1
    while position < len(text):
        start, end = position, text.find("\n", position)
        record = text[start:end] if end >= 0 else text[start:]
        if '"' in record or delimiter == ":":
            values = []
            while found := field.match(text, position):
                values.append(found[0] if found[1] is None else found[1].replace('""', '"'))
                position = found.end() + 1
                if not text.startswith(delimiter, found.end()):
                    break
        else:
            values, position = record.split(delimiter), start + len(record) + 1
        if filled := {index: stripped for index, value in enumerate(values) if (stripped := value.strip())}:
            yield Row(line, filled)
        line += text.count("\n", start, position)


def _score(sample: str, delimiter: str, expected: bool) -> tuple[bool, int, int] | None:
    """Rate a delimiter by whether it reveals a header, the URLs that it leaves alone in a cell, and the rows cut."""
    lines = sample.split("\n")
    headed = False
    with_urls = alone = 0
    cut: list[str] = []
    line_above = ""  # This is the last line before the URLs, if the delimiter cuts it.
    for row in itertools.islice(rows(sample, delimiter), _SAMPLE_ROWS):
        if columns.is_comment(row):
            continue
        line = lines[row.line - 1].strip(" \t" if delimiter == "\t" else " ")
        is_cut = len(row.cells) > 1 or line.endswith(delimiter) or line.startswith(delimiter)
        if holders := [cell for cell in row.cells.values() if columns.seeds_in(cell)]:
            with_urls += 1
            if any(not re.search(r"[\s,;|]", cell) for cell in holders):
                alone += 1
            if is_cut:
                cut.append(line)
        elif not with_urls and len(row.cells) > 1:
            headed, line_above = headed or _is_header(row, line, delimiter), line
    if line_above and delimiter != ":" and not headed and not columns.LIKE_ADDRESS.search(line_above):
        # Whatever its words, a line is a header if most rows are punctuated as it is. A title's comma has a space
        # after it, which a comma inside a URL has not.
        mark = f"{delimiter} " if f"{delimiter} " in line_above else delimiter
        headed = 2 * sum(mark in f"{line} " for line in cut) > with_urls
    if not headed:
        # A colon is too common in notes to be believed without a header.
        if delimiter == ":" or not cut or (2 * len(cut) <= with_urls and not expected):
            return None
        if not (expected or _shows_columns(cut, delimiter, every_row=len(cut) == with_urls)):
            return None
    return headed, alone, len(cut)


def _is_header(row: Row, line: str, delimiter: str) -> bool:
    """Tell whether a row names a column of URLs. "Old URL" is enough, unless the line is punctuated as prose is."""
    naming = max(map(columns.naming, row.cells.values()))
    is_prose = delimiter == ":" or f"{delimiter} " in line
    return naming == columns.Naming.EXACT or (naming == columns.Naming.PARTIAL and not is_prose)


def _shows_columns(lines: list[str], delimiter: str, *, every_row: bool) -> bool:
    """Tell whether the delimiter does more in these lines than occur inside URLs."""
    outside = sum(_is_outside_urls(line, delimiter) for line in lines)
    regular = every_row and len({line.count(delimiter) for line in lines}) == 1
    if 2 * outside > len(lines) or (regular and outside):
        return True
    # One site may put a comma and a name in all its URLs, but several sites do not.
    hosts = {_PATH.sub("", line).partition(delimiter)[0] for line in lines}
    return regular and len(hosts) > 2 and all(_NAME.match(line.partition(delimiter)[2]) for line in lines)


def _is_outside_urls(line: str, delimiter: str) -> bool:
    before, _, after = line.partition(delimiter)
    if len(words := before.split()) > 1 and cells.seeds_in(words[0]):
        return False  # The delimiter punctuates a note after the URL.
    if delimiter in _PATH.sub("", line) or line.endswith(delimiter) or f'{delimiter}"' in line:
        return True
    return delimiter in ",;|" and f"/{delimiter}" in line and not _GOES_ON_AS_URL.search(after.split(delimiter)[0])
