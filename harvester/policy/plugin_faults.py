"""Errors in plug-ins, which must cost no link."""

from __future__ import annotations

import logging

log = logging.getLogger(__name__)


class Faults:
    """Counts plug-in errors, so that the current page can get a note, and warns once about each plug-in."""

    def __init__(self) -> None:
        self.count = 0
        self._warned_of: set[str] = set()

    def add(self, culprit: str, subject: str, error: Exception, remedy: str) -> None:
        self.count += 1
        if culprit not in self._warned_of:
            self._warned_of.add(culprit)
            log.warning("%s raised %r for %s; %s", culprit, error, subject[:300], remedy)
