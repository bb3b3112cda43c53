"""Templates as nested tables, before they are checked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from harvester import lazy_re

Tree = dict[str, Any]

# The names in these tables have dots of their own, and a shell eats the quotes that TOML would want around them.
_DOTTED_NAMES = lazy_re.compile(
    r'(politeness)\.(domains)\."?([^"]+)"?\.(delay|connections)|(warc|scope)\.(info|domain_traps)\."?([^"]+)"?'
    r'|(quota)\.(domain_caps)\."?([^"]+)"?\.(objects|bytes)',
)


def nested(key: str, value: object) -> Tree:
    found = _DOTTED_NAMES.fullmatch(key)
    parts = list(filter(None, found.groups())) if found else key.split(".")
    tree: Tree = {parts.pop(): value}
    for part in reversed(parts):
        tree = {part: tree}
    return tree


def merged(base: Tree, over: Tree) -> Tree:
    result = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def flattened(tree: Tree, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def beyond(base: Tree, tree: Tree) -> Tree:
    """Return what must be merged over `base` to give `tree`."""
    result = {}
    for key, value in tree.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            if inner := beyond(base[key], value):
                result[key] = inner
        elif key not in base or base[key] != value:
            result[key] = value
    return result


def differences(old: Tree, new: Tree) -> list[str]:
    """Return the dotted keys whose values differ."""
    before, after = dict(flattened(old)), dict(flattened(new))
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
