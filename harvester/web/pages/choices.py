"""A harvest's definition as the plain choices of a form, and back."""

from __future__ import annotations

import copy
import re

from pydantic import BaseModel

from harvester.errors import InputError, Problem, invalid_argument
from harvester.planning.definition import settings_of
from harvester.services.caller import Caller, InputFile
from harvester.services.planning import harvests
from harvester.template import toml, trees
from harvester.template.shorthands import SHORTHANDS
from harvester.web.pages import slips

_OPTIONS = ("scope", "objects_per_domain", "bytes_per_domain", "time_limit", "delay", "browser")
_SETTINGS = {name: SHORTHANDS[name] for name in _OPTIONS} | {"contact": "http.contact"}
_SWITCH = {"true": True, "false": False}
_SCHEDULE = ("every", "start", "end", "timezone")


class Choices(BaseModel):
    description: str = ""
    template: str = "default"
    scope: str = ""
    objects_per_domain: str = ""
    bytes_per_domain: str = ""
    time_limit: str = ""
    delay: str = ""
    contact: str = ""
    browser: str = ""
    every: str = ""
    start: str = ""
    end: str = ""
    timezone: str = "UTC"


def of(definition: trees.Tree) -> Choices:
    settings = settings_of(definition.get("options", {}))
    found = definition | definition.get("schedule", {}) | {name: settings.get(key) for name, key in _SETTINGS.items()}
    values = {name: found.get(name) for name in Choices.model_fields}
    # A browser sends a time back without its seconds, if those are zero.
    values["start"] = values["start"] and re.sub(r"(T\d\d:\d\d):00$", r"\1", values["start"])
    values["browser"] = str(chosen).lower() if (chosen := values["browser"]) is not None else None
    return Choices.model_validate(
        {name: str(value) for name, value in values.items() if value is not None and not isinstance(value, dict)}
    )


def laid_over(definition: trees.Tree, chosen: Choices) -> trees.Tree:
    """Apply the form's choices to a definition. What the form lacks or leaves unchanged stays as it is written."""
    tree = copy.deepcopy(definition)
    options, schedule = tree.setdefault("options", {}), tree.setdefault("schedule", {})
    for name, before in of(definition):
        given = getattr(chosen, name)
        if (value := " ".join(given.split()) if isinstance(given, str) else given) == before:
            continue
        slips.check(name, str(value))
        table, key = schedule if name in _SCHEDULE else tree, name
        if name in _SETTINGS:
            *path, key = _SETTINGS[name].split(".")
            table = options.setdefault("set", {})
            for part in path:
                table = table.setdefault(part, {})
        table.pop(key, None)
        if name in _OPTIONS:
            table, key = options, name
            options.pop(name, None)
        if value:
            table[key] = _SWITCH.get(value, value) if name == "browser" else value
    if schedule.get("every"):
        schedule.pop("cron", None)
    if schedule != definition.get("schedule", {}):
        slips.check_schedule(schedule)
    if not dict(trees.flattened(options.get("set", {}))):
        options.pop("set", None)
    return tree


def store(caller: Caller, tree: trees.Tree, only_new: bool = False) -> str:
    """Store the harvest, and return its name."""
    text = "".join(f"{key} = {toml.inline(value)}\n" for key, value in tree.items())
    try:
        return harvests.apply_harvest(caller, InputFile(text.encode(), "the harvest"), only_new=only_new)["name"]
    except InputError as error:
        if error.cause != Problem.INVALID_LINE:
            raise
        # The user filled in a form, and has not seen the file's lines.
        raise invalid_argument(str(error.facts["key"]).removeprefix("options."), error.facts["fault"]) from None
