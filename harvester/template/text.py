"""Files of settings as editors really save them."""

from __future__ import annotations

import re
from pathlib import Path

from harvester import text_encoding

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""")


class Malformed(Exception):
    """A file of settings cannot be parsed. `line` is 0 if the fault is on no particular line."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line, self.cause = line, cause

    def at(self, source: object) -> str:
        return f"{source}{f' line {self.line}' if self.line else ''}: {self.cause}"


def read_bytes(path: Path, most: int) -> bytes:
    """Read a file of at most `most` bytes. Raises ValueError with the cause."""
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(data) > most:
        raise ValueError(f"it can be at most {most // 1_000_000} MB")
    return data


def read_text(path: Path, most: int) -> str:
    return as_typed(read_bytes(path, most))


def as_typed(data: bytes) -> str:
    """Undo what editors do to text: other encodings, other line ends, and no-break spaces from a pasted page."""
    encoding = text_encoding.of_file(data)
    # An XML declaration often outlives a conversion to UTF-8, so it does not overrule that encoding.
    if encoding != text_encoding.UTF8 and (found := _DECLARED.match(data)):
        declared = text_encoding.from_label(found[1].decode())
        if declared and not declared.startswith("utf-"):
            encoding = declared
    text = re.sub(r"\r+\n?", "\n", text_encoding.decode(data, encoding))
    return text.replace("\xa0", " ").rstrip("\0\x1a")
