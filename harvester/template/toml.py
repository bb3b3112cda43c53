"""Reading and writing TOML."""

from __future__ import annotations

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harvester.template.text import Malformed
from harvester.template.trees import Tree

Path = tuple[str | int, ...]

_PART = r"""[\w-]+|"[^"\n]*"|'[^'\n]*'"""
_KEY = rf"(?:{_PART})(?:[ \t]*\.[ \t]*(?:{_PART}))*"
_LINE = re.compile(rf"[ \t]*(?:(\[\[?)[ \t]*({_KEY})[ \t]*\]\]?[ \t]*(?:#.*)?$|({_KEY})[ \t]*=)")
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
    """Write a value on one line. This is for a large sheet, over which `dump` would take seconds."""
    if isinstance(value, dict):
        pairs = (
            f"{key if _BARE_KEY.fullmatch(key) else inline(key)} = {inline(inner)}" for key, inner in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return _as_json(value)


def dump(tree: Tree) -> str:
    import tomlkit

    def value_of(value: Any) -> Any:
        if isinstance(value, str):  # Patterns are easier to read without doubled backslashes.
            return tomlkit.string(value, literal="\\" in value and "'" not in value and value.isprintable())
        if isinstance(value, dict):
            inline = tomlkit.inline_table()
            inline.update({key: value_of(inner) for key, inner in value.items()})
            return inline
        if isinstance(value, list | tuple):
            array = tomlkit.array()
            array.extend(map(value_of, value))
            return array.multiline(len(array.as_string()) > _WIDTH)
        return int(value) if isinstance(value, float) and value.is_integer() else value

    def fill(table: Any, values: Tree) -> Any:
        for key, value in sorted(values.items(), key=lambda pair: isinstance(pair[1], dict)):
            table[key] = fill(tomlkit.table(), value) if isinstance(value, dict) else value_of(value)
        return table

    return tomlkit.dumps(fill(tomlkit.document(), tree))
