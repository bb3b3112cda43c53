"""Reading and writing TOML."""

from __future__ import annotations

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, time
from typing import Any

from harvester import lazy_re
from harvester.template.text import Malformed
from harvester.template.trees import Tree

Path = tuple[str | int, ...]

_PART = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_KEY = rf"(?:{_PART})(?:[ \t]*\.[ \t]*(?:{_PART}))*"
_LINE = lazy_re.compile(rf"[ \t]*(?:(\[\[?)[ \t]*({_KEY})[ \t]*\]\]?[ \t]*(?:#.*)?$|({_KEY})[ \t]*=)")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_WIDTH = 100

_as_json = json.JSONEncoder(ensure_ascii=False).encode


def parse(text: str) -> Tree:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.search(r"\d+", place)
        raise Malformed(int(line[0]) if line else text.rstrip().count("\n") + 1, f"not valid TOML: {cause}") from None
    except RecursionError:
        raise Malformed(0, "not valid TOML: nested too deeply") from None


def line_of(text: str, path: Sequence[str | int]) -> int:
    """Return the line of a key, or of the nearest table or list around it, or 0. tomllib keeps no positions."""
    best, best_depth = 0, 0
    for number, found in _keys(text):
        depth = min(len(found), len(path))
        if found[:depth] == tuple(path[:depth]) and depth > best_depth:
            best, best_depth = number, depth
    return best


def _keys(text: str) -> Iterator[tuple[int, Path]]:
    table: Path = ()
    entries = Counter[Path]()
    for number, line in enumerate(text.split("\n"), 1):
        if not (found := _LINE.match(line)):
            continue
        parts = [part.strip("\"'") for part in re.findall(_PART, found[2] or found[3])]
        if not found[1]:
            yield number, (*table, *parts)
            continue
        table = ()
        for place, part in enumerate(parts, 1):
            table = (*table, part)
            if found[1] == "[[" and place == len(parts):
                entries[table] += 1
            if table in entries:
                table = (*table, entries[table] - 1)
        yield number, table


def inline(value: Any) -> str:
    """Write a value on one line."""
    if isinstance(value, str):
        if "\\" in value and "'" not in value and value.isprintable():
            return f"'{value}'"  # Patterns are easier to read without doubled backslashes.
        return _as_json(value).replace("\x7f", "\\u007f")  # JSON's strings are TOML's, but for this one character.
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)} = {inline(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    return value.isoformat() if isinstance(value, date | time) else _as_json(value)


def dump(tree: Tree) -> str:
    """Write a document. Every job's metadata has one, for which tomlkit would add 3% to a short crawl."""
    return "\n".join(_tables(tree, ()))


def _tables(table: Tree, names: tuple[str, ...]) -> Iterator[str]:
    inner = {key: value for key, value in table.items() if isinstance(value, dict)}
    lines = "".join(f"{_key(key)} = {_wrapped(value)}\n" for key, value in table.items() if key not in inner)
    if lines or (names and not inner):  # A table that holds only tables needs no heading.
        yield f"[{'.'.join(map(_key, names))}]\n{lines}" if names else lines
    for key, value in inner.items():
        yield from _tables(value, (*names, key))


def _wrapped(value: Any) -> str:
    line = inline(value)
    if len(line) > _WIDTH and isinstance(value, list | tuple):
        return "[\n" + "".join(f"    {inline(inner)},\n" for inner in value) + "]"
    return line


def _key(name: str) -> str:
    return name if _BARE_KEY.fullmatch(name) else inline(name)
