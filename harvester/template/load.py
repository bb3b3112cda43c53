"""Templates as commands and jobs use them: named, changed by settings, stored with a job and read back."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path

from harvester.errors import InputError
from harvester.template import builtin, headers, secrets, toml, trees
from harvester.template.formats import Library, Reader, plain, with_files
from harvester.template.model import STORED, Template
from harvester.template.trees import Tree
from harvester.template.validation import Invalid, template_of

_NONE_IS = {"politeness.delay": "auto", "http.patience": "auto", "http.max_time": "auto", "scope.max_hops": "auto"}


def load(
    source: str | Path | None = None, settings: Mapping[str, object] | None = None, library: Library | None = None
) -> Template:
    """Read the template or file `source`, and apply `settings`, which are by dotted key."""
    template = Reader(library).named(source or "default").template
    return changed(template, settings) if settings else template


def changed(template: Template, settings: Mapping[str, object]) -> Template:
    """Apply settings, which are by dotted key. Raises Invalid."""
    over: Tree = {}
    for key, value in settings.items():
        over = trees.merged(over, trees.nested(key, value))
    return template_of(trees.merged(plain(template), with_files(over, Path())))


def to_stored(template: Template) -> Tree:
    """Return the template as a job stores it: plain JSON, without its secrets or seeds, which are stored apart."""
    return plain(secrets.hidden(template).model_copy(update={"seeds": ()}))


def to_stored_again(template: Template, stored: Tree) -> Tree:
    """Do as `to_stored` for a template that was read from `stored`, but keep the headers that it has in clear.

    Earlier releases stored secret headers in clear, and such a job has no other copy of them.
    """
    unchanged = headers.written_in(stored).items() & secrets.written_in(template).items()
    return headers.restored(to_stored(template), dict(unchanged))


def from_stored(stored: Tree) -> Template:
    """Read a stored template. Keys that are newer than it take their defaults."""
    try:
        return template_of(trees.merged(builtin.defaults(), stored), STORED)
    except Invalid as invalid:
        raise InputError(f"the job's template: {invalid}") from None


def as_toml(template: Template, is_whole: bool = False) -> str:
    return toml.dump(_in_words(plain(template)) if is_whole else beyond_default(template))


def beyond_default(template: Template, with_name: bool = False) -> Tree:
    """Return only the keys in which a template differs from the default."""
    tree = plain(template) | ({} if with_name else {"name": "", "version": 0})
    return _in_words(trees.beyond(plain(load()), tree))


def read_setting(text: str) -> tuple[str, object]:
    """Parse KEY=VALUE from a command line. The value is TOML if it reads as such, and otherwise text."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"a setting is written as KEY=VALUE, such as scope.max_hops=3, not {text!r}")
    try:
        parsed = tomllib.loads(f"value = {value}")
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value
    is_literal = list(parsed) == ["value"] and isinstance(parsed["value"], bool | str | list | dict)
    return key.strip(), parsed["value"] if is_literal else value


def shown(key: str, value: object) -> str:
    return json.dumps(_worded(key, value), ensure_ascii=False)


def _in_words(tree: Tree) -> Tree:
    return {key: _worded(key, value) for key, value in tree.items()}


def _worded(key: str, value: object) -> object:
    """Replace None by "auto" or "unlimited", since TOML has no null."""
    if isinstance(value, dict):
        return {name: _worded(f"{key}.{name}", inner) for name, inner in value.items()}
    return _NONE_IS.get(key, "unlimited") if value is None else value
