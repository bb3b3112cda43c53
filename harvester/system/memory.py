"""Settings of the interpreter, for processes that are Harvester's own. A program that imports it keeps its own."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


def tune_gc() -> None:
    """Imports and crawling make very many objects and few cycles, so searching for those often is wasted."""
    gc.set_threshold(100_000, 5, 5)


@contextlib.contextmanager
def gc_frozen() -> Iterator[None]:
    """For imports, whose objects live as long as the process and need never be searched."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
