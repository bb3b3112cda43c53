"""Prints docs/reference/settings.md from the template model, with the values and comments of default.toml."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, get_args, get_origin, get_type_hints

from harvester.template import builtin, units
from harvester.template.model import SITE_KEYS, Section, Template

_OPENING = """\
# Settings

<!-- Made by: python -m harvester.template.reference >docs/reference/settings.md -->

Every key of a [template](../guides/templates.md). On the command line, a key has its table's name before it:
`--set scope.max_hops=3`. Those marked † can differ
[for some sites](../guides/templates.md#per-site-settings).
"""
_KINDS = {
    bool: "true or false",
    str: "text",
    units.Number: "number",
    units.Count: "count",
    units.PositiveCount: "count above 0",
    units.CountLimit: "count or `unlimited`",
    units.HopLimit: "count or `auto`",
    units.Size: "size",
    units.PositiveSize: "size above 0",
    units.SizeLimit: "size or `unlimited`",
    units.RateLimit: "size or `unlimited`",
    units.Duration: "duration",
    units.PositiveDuration: "duration above 0",
    units.TimeLimit: "duration or `unlimited`",
    units.ResponseTime: "duration above 0, or `auto`",
    units.Delay: "duration or `auto`",
    units.Speed: "number above 0, or `unlimited`",
    units.Rendition: "height, `best` or `all`",
    units.Pattern: "[pattern](../guides/templates.md#patterns)",
    units.Prefix: "prefix",
    bool | Literal["auto"]: "true, false or `auto`",
}
_TABLE = re.compile(r"\[(?P<name>[\w.]+)\](?: +# (?P<comment>.*))?")
_KEY = re.compile(r"(?P<name>\w+) = (?P<value>.*?)(?:  +# (?P<comment>.*))?")


class Entry(NamedTuple):
    default: str
    meaning: str


def page() -> str:
    entries = _entries(builtin.path_of("default").read_text("utf-8"))
    return "\n".join([_OPENING, *_tables(Template, "", entries)])


def _entries(template: str) -> dict[str, Entry]:
    """Return each key's default and meaning. The meaning is the comment on its line, or else the one above it."""
    found, table, above = {}, "", list[str]()
    for line in template.splitlines():
        if line.startswith("#"):
            above.append(line[2:])
            continue
        if opened := _TABLE.fullmatch(line):
            found[opened["name"]] = Entry("none", opened["comment"] or _joined(above))
            table = f"{opened['name']}."
        elif key := _KEY.fullmatch(line):
            default = "see `default.toml`" if key["value"] == "[" else f"`{key['value']}`".replace("|", r"\|")
            found[table + key["name"]] = Entry(default, key["comment"] or _joined(above))
        above = []
    return found


def _joined(comment: list[str]) -> str:
    """Join a comment's lines. Indented ones are a list of values or an example, and stay lines."""
    text, was_indented = "", False
    for line in comment:
        is_indented = line.startswith(" ")
        value = re.fullmatch(r" +([\w-]+)  +(.*)", line)
        shown = f"`{value[1]}`: {value[2]}" if value else f"`{line.strip()}`" if is_indented else line
        text += ("" if not text else "<br>" if is_indented or was_indented else " ") + shown
        was_indented = is_indented
    return text


def _tables(section: type[Section], name: str, entries: dict[str, Entry]) -> Iterator[str]:
    hints = get_type_hints(section, include_extras=True)
    kinds = {f"{name}.{field}".lstrip("."): hints[field] for field in section.model_fields}
    tables = {key: kind for key, kind in kinds.items() if _is_section(kind)}
    if name:
        yield f"## {name}\n"
        if about := _linked(entries[name].meaning):
            yield f"{about[0].upper()}{about[1:]}.\n"
    if unexplained := [key for key in kinds.keys() - tables if key not in entries or not entries[key].meaning]:
        raise ValueError(f"default.toml has no comment on {', '.join(sorted(unexplained))}")
    yield "| Key | Takes | Default | Meaning |\n| --- | --- | --- | --- |"
    for key in entries:
        if key in kinds and key not in tables:
            mark = " †" if key.startswith(SITE_KEYS) or f"{key}." in SITE_KEYS else ""
            default, meaning = entries[key]
            yield f"| `{key.rpartition('.')[2]}`{mark} | {_takes(kinds[key])} | {default} | {_linked(meaning)} |"
    yield ""
    for key, kind in tables.items():
        yield from _tables(kind, key, entries)


def _is_section(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _takes(kind: object) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if kind in _KINDS:
        return _KINDS[kind]
    if origin is Annotated:
        return _KINDS.get(Annotated[parts[:2]]) or _takes(parts[0])
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in parts)
    if origin in (tuple, dict):
        return f"list: {_takes(parts[0])}" if origin is tuple else f"table: {_takes(parts[1])}"
    if isinstance(kind, type) and issubclass(kind, Section):
        return f"{{ {', '.join(kind.model_fields)} }}"
    raise TypeError(f"there are no words for {kind}")


def _linked(comment: str) -> str:
    return re.sub(r"docs/((?:\w+/)?([\w-]+\.md))", r"[\2](../\1)", comment).removesuffix(".")


if __name__ == "__main__":
    print(page(), end="")
