"""Garbage collector settings for Harvester's own processes. A program that imports Harvester keeps its own."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


def tune_gc() -> None:
    """Collect garbage less often, since imports and crawling make very many objects but few cycles."""
    gc.set_threshold(100_000, 5, 5)


@contextlib.contextmanager
def gc_frozen() -> Iterator[None]:
    """Hide the objects made in the block from the collector. This suits imports, which live as long as the process."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def garbage_collected() -> Iterator[None]:
    """Collect when the block ends. After `tune_gc`, the cycles of dozens of such blocks would pile up first."""
    try:
        yield
    finally:
        gc.collect()
