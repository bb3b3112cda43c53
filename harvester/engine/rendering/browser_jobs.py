"""The limit on how many of a shift's jobs have Chromiums of their own."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import InputError
from harvester.policy.scheduling.lease_policy import MAX_BROWSER_JOBS
from harvester.template import load
from harvester_db.planning import jobs


class BrowserJobs:
    """Remembers which jobs render every page, so that a shift takes up only a few of those."""

    def __init__(self, env: WorkerEnv) -> None:
        self._env = env
        self._known: dict[int, bool] = {}

    def is_one_too_many(self, job_id: int, running: Sequence[int]) -> bool:
        if len(running) < MAX_BROWSER_JOBS or not self._needs_chromium(job_id):
            return False
        return sum(map(self._needs_chromium, running)) >= MAX_BROWSER_JOBS

    def _needs_chromium(self, job_id: int) -> bool:
        if job_id not in self._known:
            self._known[job_id] = False
            with contextlib.suppress(InputError):  # Its job runner will pause it.
                self._known[job_id] = load.from_stored(self._env.run_query(jobs.template, job_id)).needs_chromium
        return self._known[job_id]
