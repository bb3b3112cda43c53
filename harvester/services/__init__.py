"""One function for each thing that an operator can ask or do, in a module for each noun.

A service takes the `Caller` first. It validates, changes, writes the audit entry, and returns a typed result. The
command line, the REST API and the console's pages only parse, call and present.

The API serves these functions as they are, so their names, parameters, docstrings and result types are public through
openapi.json. Keyword-only parameters are not served.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harvester.services import (
        accounts,
        archive,
        complaints,
        describing,
        descriptions,
        domains,
        frontier,
        harvests,
        importing,
        jobs,
        logins,
        overview,
        qa,
        reading,
        runs,
        seeds,
        templates,
        trap_lists,
        watching,
        webhooks,
    )

__all__ = [
    "accounts",
    "archive",
    "complaints",
    "describing",
    "descriptions",
    "domains",
    "frontier",
    "harvests",
    "importing",
    "jobs",
    "logins",
    "overview",
    "qa",
    "reading",
    "runs",
    "seeds",
    "templates",
    "trap_lists",
    "watching",
    "webhooks",
]


def __getattr__(name: str) -> ModuleType:
    """Load a module on first use, so that `harvester --help` waits for none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
