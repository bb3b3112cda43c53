"""Loads extractors, scope rules, policies and writers from entry points, the built-in ones included."""

from __future__ import annotations

import functools
from importlib import metadata
from typing import Any, Literal, get_args

from harvester.errors import InputError

Kind = Literal["extractors", "scope_rules", "policies", "writers"]


def names(kind: Kind) -> list[str]:
    return sorted(_declared()[kind])


def is_built_in(kind: Kind, name: str) -> bool:
    return _is_built_in(_declared()[kind][name])


@functools.cache
def load(kind: Kind, name: str) -> Any:
    """Import a plug-in. Only those that a template names are imported, so installing a package changes no crawl."""
    entry = _declared()[kind].get(name)
    if entry is None:
        installed = ", ".join(names(kind)) or "none"
        raise InputError(f"{name!r} is not among the installed {kind.replace('_', ' ')}, which are: {installed}")
    try:
        return entry.load()
    except Exception as error:
        raise InputError(f"the plug-in {name!r} ({entry.value}) cannot be loaded: {error!r}") from error


@functools.cache
def _declared() -> dict[Kind, dict[str, metadata.EntryPoint]]:
    everything = metadata.entry_points()
    # The built-in entries come last, so that no other package can replace one by using its name.
    return {
        kind: {entry.name: entry for entry in sorted(everything.select(group=f"harvester.{kind}"), key=_is_built_in)}
        for kind in get_args(Kind)
    }


def _is_built_in(entry: metadata.EntryPoint) -> bool:
    return entry.module.startswith("harvester.")
