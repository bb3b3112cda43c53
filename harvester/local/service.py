"""A workspace's scheduler and worker in one process, with no server."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace

import gevent

from harvester.engine.shift import Shift
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import HarvesterError
from harvester.fetch.resolver import Lookup, system_lookup
from harvester.local.worker import STOP_GRACE, opened_env
from harvester.local.workspace import Workspace
from harvester.planning.harvests import firing
from harvester.planning.reconciler import Reconciler
from harvester.policy.scheduling.lease_policy import LONGEST_BATCH, MAX_JOBS, batch_time
from harvester.postcrawl.annual import tallying
from harvester.postcrawl.index import filling
from harvester.postcrawl.notifications.webhooks import Sender
from harvester.postcrawl.pruner import Pruner
from harvester.postcrawl.qa.checker import Checker
from harvester.postcrawl.text import upkeep
from harvester.system import interrupts
from harvester.urls.address_guard import Network
from harvester_db.crawl import leases
from harvester_db.errors import DatabaseError
from harvester_db.planning import shifts, workload

log = logging.getLogger(__name__)

_TICK = 0.2
_LINGER = 15.0
_RETRY_WAIT = 10.0


class Service:
    """Schedules and crawls a workspace's harvests on every channel. It leaves the jobs of `harvester crawl` alone."""

    def __init__(self, workspace: Workspace, networks: Sequence[Network], lookup: Lookup = system_lookup) -> None:
        self._workspace, self._networks, self._lookup = workspace, networks, lookup
        self._stopping = threading.Event()

    def run(self, is_done: Callable[[], bool] = lambda: False, fires: bool = True) -> None:
        """Work until `is_done`. Claim the workspace first. KeyboardInterrupt is raised once the files are sealed."""
        workspace = self._workspace
        reconciler = Reconciler(workspace.database, lambda *_: None, _LINGER)
        # A service that was killed has left its locks, and may not have stored the latest delays of its small jobs.
        was_shared = workspace.locks.exists() and batch_time(len(workload.read(workspace.database))) > _TICK
        worker = threading.Thread(target=self._work, args=(LONGEST_BATCH if was_shared else 0.0,))
        LocalLocks.create(workspace.locks)
        worker.start()
        webhooks = Sender(workspace.database, self._networks, self._lookup)
        sender = threading.Thread(target=webhooks.run, args=(self._stopping,), daemon=True)
        sender.start()
        checker = threading.Thread(target=Checker(workspace.database, workspace.storage).run, args=(self._stopping,))
        checker.start()
        if fires:
            pruner = Pruner(workspace.database, lambda: workspace.storage, workspace.folder)
            threading.Thread(target=pruner.run, args=(self._stopping,), daemon=True).start()
            indexing = (workspace.database, lambda: workspace.storage, self._stopping)
            threading.Thread(target=filling.keep_up, args=indexing, daemon=True).start()
            threading.Thread(target=tallying.keep_up, args=indexing, daemon=True).start()
            extracting = (workspace.database, workspace.storage, self._stopping)
            threading.Thread(target=upkeep.keep_up, args=extracting, daemon=True).start()
        try:
            while True:
                # The worker stops at once, since a tick that plans or closes a large job can be long.
                with interrupts.deferred(at_once=self._stopping.set):
                    if is_done():
                        break
                    rest = self._tick(reconciler, fires)
                time.sleep(rest)
        finally:
            self._stopping.set()
            worker.join()
            checker.join()
            sender.join(STOP_GRACE)
            workspace.locks.unlink(missing_ok=True)

    def _tick(self, reconciler: Reconciler, fires: bool) -> float:
        """Fire what is due, reconcile and close jobs. Return the seconds until the next tick."""
        workspace = self._workspace
        try:
            if fires:
                firing.fire_due(workspace.database)
            workspace.recover()
            reconciler.tick(leads=False)
            workspace.close_jobs()
        except (HarvesterError, DatabaseError) as error:
            log.warning("scheduling must wait: %s", error)
            return _RETRY_WAIT
        return _TICK

    def _work(self, quiet_for: float) -> None:
        self._stopping.wait(quiet_for)
        with opened_env(self._workspace.folder, self._networks, self._lookup) as env:
            env = replace(env, stores_files=False, linger=_LINGER)
            while not self._stopping.wait(_TICK):
                self._work_shift(env)
        gevent.get_hub().destroy(destroy_loop=True)

    def _work_shift(self, env: WorkerEnv) -> None:
        name, database = str(uuid.uuid4()), env.database
        try:
            Shift(env, name).run(
                lambda: shifts.unserved_jobs(database, None, 0, 2 * MAX_JOBS),
                lambda: STOP_GRACE if self._stopping.is_set() else None,
            )
        except Exception as error:
            log.warning("a shift failed: %s", error, exc_info=not isinstance(error, HarvesterError | DatabaseError))
            self._stopping.wait(_RETRY_WAIT)
        with contextlib.suppress(DatabaseError):
            for job_id in leases.held_by(database, name):
                leases.revoke(database, job_id, name)
