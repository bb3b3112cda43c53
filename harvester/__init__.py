"""A distributed web harvester. What is named here is the public API; the packages below are not."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from harvester.errors import HarvesterError, InputError
from harvester.version import __version__ as __version__

if TYPE_CHECKING:
    from harvester.api import run_crawl
    from harvester.archive.formats import Fetched, Format
    from harvester.extract.interface import Document, Extractor
    from harvester.policy.ordering.policies import Page, Policy
    from harvester.reports.job.summary import Progress, Summary

__all__ = [
    "Document", "Extractor", "Fetched", "Format", "HarvesterError", "InputError", "Page", "Policy", "Progress",
    "Summary", "run_crawl",
]  # fmt: skip

# These names are imported on first use, so that `harvester --help` does not wait for the engine.
_LAZY_NAMES = {
    "harvester.api": ("run_crawl",),
    "harvester.archive.formats": ("Fetched", "Format"),
    "harvester.extract.interface": ("Document", "Extractor"),
    "harvester.reports.job.summary": ("Progress", "Summary"),
    "harvester.policy.ordering.policies": ("Page", "Policy"),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY_NAMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'harvester' has no attribute {name!r}")
