"""A workspace's scheduler and worker in one process, with no server."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence

import gevent

from harvester.engine.shift import Shift
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import HarvesterError
from harvester.fetch.resolver import Lookup, system_lookup
from harvester.local.workspace import DISK, Workspace
from harvester.planning.harvests import firing
from harvester.planning.reconciler import Reconciler
from harvester.policy.scheduling.lease_policy import MAX_JOBS
from harvester.postcrawl.notifications.webhooks import Sender
from harvester.system import interrupts
from harvester.urls.address_guard import Network
from harvester_db.crawl import leases
from harvester_db.errors import DatabaseError
from harvester_db.planning import shifts

log = logging.getLogger(__name__)

_TICK = 0.2
_GRACE = 2.0
_LINGER = 15.0
_AFTER_TROUBLE = 10.0


class Service:
    """It works on the jobs of harvests, on every channel, and leaves those of `harvester crawl` alone."""

    def __init__(self, workspace: Workspace, networks: Sequence[Network], lookup: Lookup = system_lookup) -> None:
        self._workspace, self._networks, self._lookup = workspace, networks, lookup
        self._over = threading.Event()

    def run(self, is_done: Callable[[], bool] = lambda: False, fires: bool = True) -> None:
        """Call it with the workspace claimed. Ctrl-C is raised once the files are sealed."""
        workspace = self._workspace
        reconciler, worker = (
            Reconciler(workspace.database, lambda *_: None, _LINGER),
            threading.Thread(target=self._work),
        )
        LocalLocks.create(workspace.locks)
        worker.start()
        sender = threading.Thread(
            target=Sender(workspace.database, self._networks, self._lookup).run, args=(self._over,), daemon=True
        )
        sender.start()
        try:
            while True:
                # The worker stops at once, since a tick that plans or closes a large job can be long.
                with interrupts.deferred(at_once=self._over.set):
                    if is_done():
                        break
                    rest = self._tick(reconciler, fires)
                time.sleep(rest)
        finally:
            self._over.set()
            worker.join()
            sender.join(_GRACE)
            workspace.locks.unlink(missing_ok=True)

    def _tick(self, reconciler: Reconciler, fires: bool) -> float:
        """Returns the seconds until the next."""
        workspace = self._workspace
        try:
            if fires:
                firing.fire_due(workspace.database)
            workspace.recover()
            reconciler.tick(leads=False)
            workspace.close_jobs()
        except (HarvesterError, DatabaseError) as error:
            log.warning("scheduling must wait: %s", error)
            return _AFTER_TROUBLE
        return _TICK

    def _work(self) -> None:
        workspace = Workspace(self._workspace.folder)
        with (
            contextlib.closing(workspace.database) as database,
            contextlib.closing(LocalLocks(workspace.locks)) as locks,
        ):
            env = WorkerEnv(
                *(database, locks, workspace.storage, workspace.warcs, DISK, self._networks),
                stores_files=False,
                linger=_LINGER,
                lookup=self._lookup,
            )
            while not self._over.wait(_TICK):
                self._work_shift(env)
        gevent.get_hub().destroy(destroy_loop=True)

    def _work_shift(self, env: WorkerEnv) -> None:
        name, database = str(uuid.uuid4()), env.database
        try:
            Shift(env, name).run(
                lambda: shifts.unserved_jobs(database, None, 0, 2 * MAX_JOBS),
                lambda: _GRACE if self._over.is_set() else None,
            )
        except Exception as error:
            log.warning("a shift failed: %s", error, exc_info=not isinstance(error, HarvesterError | DatabaseError))
            self._over.wait(_AFTER_TROUBLE)
        with contextlib.suppress(DatabaseError):
            for job_id in leases.held_by(database, name):
                leases.revoke(database, job_id, name)
