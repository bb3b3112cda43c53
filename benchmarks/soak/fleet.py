"""The fleet of the soak. Each scheduler and worker has a process group of its own, so that it can be hit alone."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from benchmarks.audit import need
from benchmarks.rig import Member, Rig, family
from benchmarks.running import ENVIRONMENT, HARVESTER
from benchmarks.soak import web
from tests.support.fleet import Process

LEASE = 6  # It is a fifth of the default, since faults come seconds apart.
SCHEDULERS = ("scheduler-1", "scheduler-2")
WORKERS = ("worker-1", "worker-2")
NEVER_KILLED = ("scheduler-1", "worker-1")  # They are only frozen, so that a leak has the whole run to show.
GENERATIONS = {0: "supervisor", 1: "Celery", 2: "crawler"}  # of a worker's processes


class Fleet(Rig):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.env["HARVESTER_LEASE_SECONDS"] = str(LEASE)
        self.archive.mkdir()
        self.nodes: dict[str, Process] = {}
        self.sites = self.enter_context(web.Sites())
        self.proxy = web.Proxy(self.sites)
        self.proxy.start()
        self.callback(self.proxy.kill)
        self.callback(self._kill_nodes)

    def start_node(self, name: str) -> None:
        arguments = ["worker", "--concurrency", 1] if name in WORKERS else ["scheduler"]
        env = ENVIRONMENT | self.env | {"HARVESTER_WORK_FOLDER": str(self.folder / name)}
        self.nodes[name] = Process([HARVESTER, *arguments], self.folder / f"{name}.log", env=env, cwd=self.folder)

    def is_writing(self, name: str) -> bool:
        return any((self.folder / name).glob("*.open"))

    def members(self) -> dict[str, Member]:
        """The processes that are alive, by a name that includes their id."""
        found = {}
        for name, process in {**self.nodes, "Redis": self.redis.process, "Postgres": self.postgres.process}.items():
            if process:
                need(process.poll() is None, f"{name} ended by itself, with status {process.returncode}")
                for member in family(process.pid):
                    part = f" {GENERATIONS.get(member.generation)}" if name in WORKERS else ""
                    found[f"{name}{part} ({member.pid})"] = member
        return found

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        env = ENVIRONMENT | self.env
        return subprocess.run([HARVESTER, *arguments], env=env, cwd=self.folder, capture_output=True, text=True)

    def json(self, *arguments: str) -> Any:
        done = self.run(*arguments, "--json")
        need(done.returncode == 0, f"`harvester {' '.join(arguments)}` said: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def rows(self, query: str) -> list[Any]:
        with self.database.read() as connection:
            return list(connection.execute(sa.text(query)))

    def _kill_nodes(self) -> None:
        while self.nodes:
            self.nodes.popitem()[1].kill_all()
