"""Settings of the garbage collector and the stack for Harvester's own processes.

A program that imports Harvester keeps its own.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

_USUAL_THRESHOLDS = gc.get_threshold()


def tune_gc() -> None:
    """Collect garbage less often, since imports and crawling make very many objects but few cycles."""
    gc.set_threshold(100_000, 5, 5)


def untune_gc() -> None:
    """Collect as Python usually does. This suits a process that mostly waits, where each failed try leaves cycles."""
    gc.set_threshold(*_USUAL_THRESHOLDS)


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


def on_large_stack(function: Callable[[], T]) -> T:
    """Call the function with room on Python's stack for all the calls that it makes.

    CPython keeps frames in chunks of 16 kB, and maps and unmaps one for every call that crosses the end of a chunk.
    A crawl's nested imports would do so thousands of times.
    """
    return function()


# A frame that asks for 256 kB gets a chunk of twice that size, and leaves the other half to the frames that follow.
on_large_stack.__code__ = on_large_stack.__code__.replace(co_stacksize=32_768)
