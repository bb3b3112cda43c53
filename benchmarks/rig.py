"""A whole fleet on this machine, with Postgres and Redis as their packages configure them."""

from __future__ import annotations

import contextlib
import mmap
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.running import ENVIRONMENT, HARVESTER
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.planning import nodes
from harvester_workers.servers import Postgres, Redis

_TICKS = 100  # a second, in /proc


class Rig(contextlib.ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.archive = folder, folder / "archive"
        self.postgres = self.enter_context(Postgres(folder / "postgres"))
        self.redis = self.enter_context(Redis(folder / "redis"))
        self.database = self.enter_context(contextlib.closing(Database(self.postgres.url())))
        schema.upgrade(self.database)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.env = {
            "HARVESTER_DATABASE_URL": self.postgres.url(),
            "HARVESTER_REDIS_URL": self.redis.url,
            "HARVESTER_ARCHIVE": str(self.archive),
            "HARVESTER_ALLOW_NETWORKS": "127.0.0.0/8",
        }

    def start(self, role: str, *options: object) -> None:
        with (self.folder / f"{role}.log").open("ab") as log:
            command = [str(part) for part in (HARVESTER, role, *options)]
            self.processes[role] = subprocess.Popen(command, env=ENVIRONMENT | self.env, cwd=self.folder, stderr=log)
        self.callback(self.stop, role)
        wait_until(lambda: any(node.role == role for node in nodes.alive(self.database)))

    def stop(self, role: str) -> None:
        if process := self.processes.pop(role, None):
            process.terminate()
            process.wait()

    def cpu(self) -> dict[str, float]:
        """Seconds so far for each part of the fleet, with its children living and dead."""
        parts = {"Postgres": self.postgres.process, "Redis": self.redis.process, **self.processes}
        return {name: sum(member.cpu for member in family(process.pid)) for name, process in parts.items() if process}


class Member(NamedTuple):
    """A process in a family of processes."""

    pid: int
    generation: int  # 0 for the family's head, 1 for its children, and so on
    cpu: float  # seconds, with those of its dead children
    megabytes: float  # its own memory now


def family(head: int) -> list[Member]:
    """A process and all its descendants."""
    stats: dict[int, list[str]] = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()

    def members(pid: int, generation: int) -> Iterator[Member]:
        fields = stats[pid]
        yield Member(pid, generation, sum(map(int, fields[11:15])) / _TICKS, _megabytes(pid))
        for child in (other for other, stat in stats.items() if int(stat[1]) == pid):
            yield from members(child, generation + 1)

    return list(members(head, 0))


def _megabytes(pid: int) -> float:
    """Pages of files are left out, since the system drops and reloads them as it likes."""
    try:
        _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    except OSError:
        return 0.0
    return (resident - shared) * mmap.PAGESIZE / 2**20


def wait_until(holds: Callable[[], object], limit: float = 600) -> None:
    deadline = time.monotonic() + limit
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"the fleet made no progress in {limit:.0f} s")
        time.sleep(0.1)
