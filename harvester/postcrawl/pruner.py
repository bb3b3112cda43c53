"""The scheduler's pruning of old jobs. It has a thread of its own, since a large job takes minutes."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from harvester.archive import mounts
from harvester.archive.storage import Storage
from harvester.errors import HarvesterError
from harvester.postcrawl.index import filling
from harvester.reports.job.pruning import prune
from harvester_db.admin import accounts
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError
from harvester_db.reporting import pruning

log = logging.getLogger(__name__)

_LOOK_EVERY = 5.0
_RETRY_WAIT = 600.0


class Pruner:
    """Prunes the jobs that are due, one at a time. Any number can run at once, and die at any point."""

    def __init__(self, database: Database, storage: Callable[[], Storage], scratch: Path) -> None:
        self._database, self._storage, self._scratch = database, storage, scratch
        self._retry_at: dict[int, float] = {}

    def run(self, stopping: threading.Event, leads: Callable[[], bool] = lambda: True) -> None:
        """Prune until stopped. Only the scheduler that `leads` does, so that no export is made twice."""
        while not stopping.wait(_LOOK_EVERY):
            try:
                while leads() and not stopping.is_set() and self.prune_next():
                    pass
            except DatabaseError as error:
                log.info("pruning must wait: %s", error)

    def prune_next(self) -> bool:
        """Try the first job that is due, and return whether there was one. A job that fails holds up no other."""
        now = time.monotonic()
        self._retry_at = {job_id: moment for job_id, moment in self._retry_at.items() if moment > now}
        for job_id, with_frontier in pruning.due(self._database):
            if job_id not in self._retry_at:
                if not self._prune(job_id, with_frontier):
                    self._retry_at[job_id] = time.monotonic() + _RETRY_WAIT
                return True
        return False

    def _prune(self, job_id: int, with_frontier: bool) -> bool:
        try:
            storage = self._storage()
            if self._database.is_remote:
                mounts.check(self._database, storage)
            filling.catch_up(self._database, storage, job_id)  # It is far quicker while the job has its rows.
            rows = prune(self._database, storage, self._scratch, job_id, with_frontier, self._audit)
        except Exception as error:
            is_bug = not isinstance(error, HarvesterError | DatabaseError)
            log.warning("job %d could not be pruned: %s", job_id, error, exc_info=is_bug, extra={"job": job_id})
            return False
        if rows is not None:
            log.info("job %d is pruned", job_id, extra={"job": job_id, "rows": rows})
        return rows is not None

    def _audit(self, text: str) -> None:
        accounts.record(self._database, "the scheduler", "", text)
