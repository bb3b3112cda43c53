"""The templates and lists that come with Harvester."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import harvester_templates
from harvester.template import toml
from harvester.template.trees import Tree

FOLDER = Path(harvester_templates.__file__).parent


class BuiltinLists(NamedTuple):
    """The patterns that come with Harvester."""

    traps: Sequence[str] = ()
    junk: Sequence[str] = ()


@functools.cache
def names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))


def path_of(name: str) -> Path:
    return FOLDER / f"{name}.toml"


@functools.cache
def defaults() -> Tree:
    return toml.parse(path_of("default").read_text("utf-8"))


@functools.cache
def lists() -> BuiltinLists:
    return BuiltinLists(_listed("traps.txt"), _listed("junk.txt"))


def _listed(name: str) -> tuple[str, ...]:
    lines = (FOLDER / name).read_text("utf-8").splitlines()
    return tuple(line for line in lines if line and not line.startswith("#"))
