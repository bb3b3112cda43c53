"""Validates nested tables into a model, or says in one line which key is wrong, and why."""

from __future__ import annotations

import json
import re
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from harvester.errors import InputError, Problem
from harvester.template import builtin, trees
from harvester.template.model import Section, Template
from harvester.template.trees import Tree

M = TypeVar("M", bound=BaseModel)


class Invalid(InputError):
    """A key has a wrong value, or does not exist. `path` leads to it through tables and lists."""

    def __init__(self, path: tuple[str | int, ...], fault: str) -> None:
        self.path, self.fault = path, fault
        self.key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
        super().__init__(f"{self.key}: {fault}" if path else fault, Problem.INVALID_SETTING, key=self.key, fault=fault)


def template_of(tree: Tree, context: str | None = None) -> Template:
    """Validate a whole template, with the settings of its sites. Raises Invalid."""
    template = checked(Template, tree, builtin.defaults(), context)
    plain, seen = template.model_copy(update={"sites": ()}), set()
    for number, rule in enumerate(template.scope.rules):
        try:
            json.dumps(rule.options, allow_nan=False, default=str)
        except ValueError:
            raise Invalid(("scope", "rules", number, "options"), "nan and inf cannot be stored") from None
    for number, site in enumerate(template.sites):
        if odd := [name for name in site.set if not isinstance(getattr(template, name, None), Section)]:
            raise Invalid(("sites", number, "set"), f"there is no section named {odd[0]!r}")
        if repr(site.set) not in seen:
            seen.add(repr(site.set))
            try:
                plain.with_changes(site.set)
            except ValidationError as invalid:
                inner = _explained(invalid, builtin.defaults())
                raise Invalid(("sites", number, "set"), str(inner)) from None
    return template


def checked(model: type[M], tree: Tree, known: Tree, context: str | None = None) -> M:
    """Validate a tree. For a misspelt key, the nearest in `known` is suggested. Raises Invalid."""
    try:
        return model.model_validate(tree, context=context)
    except ValidationError as invalid:
        raise _explained(invalid, known) from None


def _explained(invalid: ValidationError, known: Tree) -> Invalid:
    errors = invalid.errors()
    error = next((found for found in errors if found["type"] == "extra_forbidden"), errors[0])
    path = tuple(part for part in error["loc"] if not re.fullmatch(r"\[key\]|.*[\[(].*|str", str(part)))
    given = error["input"]
    match error["type"]:
        case "extra_forbidden":
            while isinstance(given, dict) and given:
                path, given = (*path, next(iter(given))), next(iter(given.values()))
            cause = f"there is no such key{_suggestion('.'.join(map(str, path)), known)}"
        case "value_error":
            cause = str(error["ctx"]["error"])
        case "literal_error":
            cause = f"must be {error['ctx']['expected']}, not {given!r}"
        case "bool_type" | "bool_parsing":
            cause = f"must be true or false, not {given!r}"
        case "model_type" | "dict_type":
            cause = "is a table of keys, not a single value"
        case "less_than_equal":
            cause = f"must be at most {error['ctx']['le']}, not {given}"
        case "missing":
            cause = "is missing"
        case _:
            cause = error["msg"]
    return Invalid(path, cause)


def _suggestion(key: str, tree: Tree) -> str:
    import difflib

    known = [name for name, _ in trees.flattened(tree)]
    last = key.replace("-", "_").rpartition(".")[2]
    near = [name for name in known if name.endswith(f".{last}")] or difflib.get_close_matches(key, known, 1)
    return f"; did you mean {' or '.join(near[:3])}?" if near else ""
