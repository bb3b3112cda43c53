"""The services that find, show and hand out what is archived, and say who may see it."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harvester.services.reading import (
        access_rules,
        annual,
        captures,
        comparisons,
        history,
        replay,
        search,
        selections,
        texts,
        transfers,
    )

__all__ = [
    "access_rules",
    "annual",
    "captures",
    "comparisons",
    "history",
    "replay",
    "search",
    "selections",
    "texts",
    "transfers",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
