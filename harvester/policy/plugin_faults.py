"""Errors in plug-ins, which must cost no link."""

from __future__ import annotations

import logging

log = logging.getLogger(__name__)


class Faults:
    """Counts the errors, so that the page at hand can be given a note, and warns once of each culprit."""

    def __init__(self) -> None:
        self.count = 0
        self._warned_of: set[str] = set()

    def add(self, culprit: str, subject: str, error: Exception, remedy: str) -> None:
        self.count += 1
        if culprit not in self._warned_of:
            self._warned_of.add(culprit)
            log.warning("%s raised %r for %s; %s", culprit, error, subject[:300], remedy)
