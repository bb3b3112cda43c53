"""What a shift is given by the process that runs it. It is all that differs between a laptop and a fleet."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from gevent.lock import Semaphore

from harvester.archive.presence import Presence
from harvester.archive.storage import Storage
from harvester.engine.state import turns
from harvester.engine.state.concurrency import Clock, PrioritySemaphore, in_thread
from harvester.engine.state.connections import Sockets
from harvester.engine.state.locks import Locks
from harvester.fetch.resolver import Lookup, system_lookup
from harvester.policy.scheduling.lease_policy import MAX_BROWSER_JOBS
from harvester.urls.address_guard import Network
from harvester_db.core.database import Database
from harvester_db.model import BROWSER_CHANNEL

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class WorkerEnv:
    """A process's database, locks, storage and clock, and the settings that belong to its machine."""

    database: Database
    locks: Locks
    storage: Storage
    folder: Path  # Open files and large responses are kept here.
    disk: str  # The database knows the folder by this name.
    networks: Sequence[Network] = ()  # These private networks are exempt from the SSRF guard.
    trusts_jobs: bool = False  # Whoever runs this process typed the seeds and the proxy.
    secrets: Mapping[str, str] = field(default_factory=dict)  # These replace the job's. A workspace stores none.
    stores_files: bool = True  # Where an upload is slow, another process stores the files instead.
    min_free_disk: int | None = None  # This overrides the template where the disk is not the job's own.
    lease_seconds: float = math.inf  # A lease never expires where a supervisor sees its shifts die.
    shifts: int = 1  # A job leaves queues for this many shifts, even before they arrive.
    linger: float = math.inf  # A file stays open for this many seconds while its job has nothing ready.
    clock: Clock = field(default_factory=Clock)
    lookup: Lookup = system_lookup
    link_turns: PrioritySemaphore = field(default_factory=lambda: PrioritySemaphore(turns.PER_PROCESS))
    # Probes have turns of their own, since the pages that hold the others may be waiting for a probe's verdict.
    probe_turns: PrioritySemaphore = field(default_factory=lambda: PrioritySemaphore(turns.FOR_PROBES))
    presence: Presence = field(default_factory=Presence)  # This checks that the files of originals still exist.
    sockets: Sockets = field(default_factory=Sockets)
    channels: Collection[str] = ()  # Only a fleet's worker has channels.
    # A job that renders only its empty pages holds one of these while it has Chromiums.
    browsers: Semaphore = field(default_factory=lambda: Semaphore(MAX_BROWSER_JOBS))

    @property
    def renders(self) -> bool:
        """Whether an empty page is rendered in this process. On a fleet, that is left to the browser's workers."""
        return not self.channels or BROWSER_CHANNEL in self.channels

    def run_query(self, query: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a query from a greenlet.

        SQLite is called in place. It gives up the interpreter's lock at every row, and in a thread would spend
        longer getting it back than working.
        """
        if self.database.is_remote:
            return in_thread(query, self.database, *args, **kwargs)
        return query(self.database, *args, **kwargs)
