"""Searches whole documents with PCRE2, which takes a fifth of the time of `re` or less."""

from __future__ import annotations

import contextlib
import functools
import re

import pcre2


@functools.cache
def compiled(pattern: bytes) -> pcre2.Pattern:
    return pcre2.compile(pattern)


def has_match(pattern: bytes, document: bytes) -> bool:
    """Use `re` where PCRE2 gives up after ten million steps, or the system forbids it to compile machine code."""
    with contextlib.suppress(pcre2.LibraryError):
        return compiled(pattern).search(document) is not None
    return re.search(pattern, document) is not None
