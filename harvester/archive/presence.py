"""Whether the files that hold originals are still there, so that no revisit refers to one that has gone."""

from __future__ import annotations

import math
import time

from gevent.lock import Semaphore

from harvester_db.archive.originals import Holder

_TRUSTED_SECONDS = 600.0  # An answer expires, since a crawl may last for days.
_OUTAGE = 60.0  # An archive that did not answer is not asked again for this many seconds.


class Presence:
    """What one process knows of the files that hold originals, so that it need not ask storage for every revisit."""

    def __init__(self) -> None:
        self.present: set[Holder] = set()
        self.absent: set[Holder] = set()
        self.looking = Semaphore()  # Many fetches that need the same file look for it only once.
        self._since = time.monotonic()
        self._failed_at = -math.inf

    def forget(self) -> None:
        self.present.clear()
        self.absent.clear()
        self._since = time.monotonic()

    def forget_if_old(self) -> None:
        if time.monotonic() - self._since > _TRUSTED_SECONDS:
            self.forget()

    def note_outage(self) -> None:
        self._failed_at = time.monotonic()

    @property
    def archive_is_down(self) -> bool:
        return time.monotonic() - self._failed_at < _OUTAGE
