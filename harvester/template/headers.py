"""The secret ones among a template's request headers, which are all but a few standard ones.

These functions take a template, or a part of one, as nested tables. So they also serve for a harvest's options.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from harvester import lazy_re
from harvester.errors import InputError
from harvester.template.model import HIDDEN
from harvester.template.trees import Tree

# Only these variables can be named, or whoever may submit a job could have a worker send out any of its environment.
VARIABLE = re.compile(r"\$\{(HARVESTER_LOGIN_\w+)\}")

_HARMLESS = lazy_re.compile(
    r"accept(?:-charset|-encoding|-language)?|cache-control|pragma|connection|priority|te|dnt|save-data"
    r"|upgrade-insecure-requests|sec-gpc|sec-fetch-[a-z]+|sec-ch-[a-z-]+",
    re.IGNORECASE,
)

# A Change takes a secret header's key, such as sites.0.http.headers.X-Api-Key, and its value, and returns a new value.
Change = Callable[[str, str], str]


def is_harmless(name: str) -> bool:
    return _HARMLESS.fullmatch(name) is not None


def is_written(value: str) -> bool:
    """Tell whether a value is the secret itself, and not a variable or the placeholder."""
    return bool(value) and value != HIDDEN and not VARIABLE.fullmatch(value)


def changed(tree: Tree, change: Change, prefix: str = "") -> Tree:
    """Return a copy in which each secret header has been through `change`, also those that are set for sites."""
    result = dict(tree)
    if given := tree.get("http", {}).get("headers"):
        values = {
            name: value if is_harmless(name) else change(f"{prefix}http.headers.{name}", str(value))
            for name, value in given.items()
        }
        result["http"] = tree["http"] | {"headers": values}
    if sites := tree.get("sites"):
        result["sites"] = [
            site | {"set": changed(site["set"], change, f"{prefix}sites.{number}.")}
            for number, site in enumerate([sites] if isinstance(sites, dict) else sites)
        ]
    return result


def secret_values(tree: Tree, prefix: str = "") -> dict[str, str]:
    """Return the secret headers by key, whether written, hidden or variables.

    An empty value only switches a header off, and is left out.
    """
    found: dict[str, str] = {}
    changed(tree, found.setdefault, prefix)
    return {key: value for key, value in found.items() if value}


def written_in(tree: Tree, prefix: str = "") -> dict[str, str]:
    return {key: value for key, value in secret_values(tree, prefix).items() if is_written(value)}


def hidden(tree: Tree) -> Tree:
    return changed(tree, lambda _, value: HIDDEN if is_written(value) else value)


def restored(tree: Tree, secrets: Mapping[str, str], prefix: str = "") -> Tree:
    return changed(tree, lambda key, value: secrets.get(key, value) if value == HIDDEN else value, prefix)


def check_whole(tree: Tree, prefix: str = "") -> None:
    """Refuse what was copied from an export, since storing it would lose the values. Raises InputError."""
    for key, value in secret_values(tree, prefix).items():
        if value == HIDDEN:
            raise InputError(f"{key}: {HIDDEN} only stands for a secret; write the value itself")
