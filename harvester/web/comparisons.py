"""The comparisons that a server is making or has made. One can take minutes, and is then paged through."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from concurrent.futures import Future

from harvester.errors import HarvesterError
from harvester.postcrawl.compare import changes
from harvester.postcrawl.compare.changes import Comparison
from harvester.services.caller import Caller
from harvester.services.reading.comparisons import Sides, checksums_of

_KEPT = 8

Work = tuple[Comparison, Future[None]]


class Comparisons:
    """Holds whole results, whoever asked for them. Access rules are applied each time that one is shown."""

    def __init__(self) -> None:
        self._work: dict[Hashable, Work] = {}
        self._lock = threading.Lock()

    def get(self, caller: Caller, sides: Sides, wait: float | None) -> tuple[Comparison, bool]:
        """Return a comparison, and whether it is complete after at most `wait` seconds."""
        key = sides, checksums_of(caller, sides)  # A patch adds files, which makes it another comparison.
        with self._lock:
            self._work[key] = self._work.pop(key) if key in self._work else self._start(caller, sides)
            found, future = self._work[key]
        try:
            future.result(wait)
        except TimeoutError:
            return found, False
        finally:
            if future.done() and (future.exception() or found.problems):  # The next request tries again.
                with self._lock:
                    self._work.pop(key, None)
        return found, True

    def _start(self, caller: Caller, sides: Sides) -> Work:
        if len(self._work) >= _KEPT:
            if not (oldest := next((key for key, (_, work) in self._work.items() if work.done()), None)):
                raise HarvesterError(f"{_KEPT} comparisons are under way; try again when one has finished")
            del self._work[oldest]
        found, future, storage = Comparison(), Future[None](), caller.storage()

        def work() -> None:
            try:
                changes.compare(caller.database, storage, sides.job, sides.earlier, found)
                future.set_result(None)
            except Exception as error:
                future.set_exception(error)

        # An executor's threads would keep the server from stopping.
        threading.Thread(target=work, daemon=True).start()
        return found, future
