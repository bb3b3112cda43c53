"""`harvester fleet up`: a whole fleet on this machine, kept in one folder."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from harvester import environment
from harvester.accounts import users
from harvester.errors import HarvesterError
from harvester.postcrawl.replay import addresses
from harvester.postcrawl.replay.addresses import REPLAY_SERVER
from harvester.system import vault
from harvester.system.disk import storage_errors, try_lock
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.planning import nodes
from harvester_workers.servers import Postgres, Redis, ending_with_parent, free_port, is_listening, last_line
from harvester_workers.service import Stop

_START_TIMEOUT = 60.0


def run(
    folder: Path,
    workers: int,
    fewest: int,
    most: int,
    flower_port: int,
    port: int,
    replay_port: int | None,
    metrics: tuple[str, int] | None,
    say: Callable[[str], None],
) -> None:
    """Run a fleet until Ctrl-C. Each worker has from `fewest` to `most` processes.

    `metrics` is where the scheduler serves its own, and the workers take the ports after it.
    Without it, each takes a free port, as replay does without `replay_port`.
    """
    worker_names = [f"worker-{number}" for number in range(1, workers + 1)]
    stop, folder = Stop(), folder.absolute()
    with contextlib.ExitStack() as stack:
        with storage_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / "fleet.lock").open("ab"))
            if not try_lock(lock):
                raise HarvesterError(f"a fleet is already running in {folder}")
            if is_listening(flower_port):
                raise HarvesterError(f"port {flower_port} is in use; choose another with --flower-port")
            if is_listening(port) or port == flower_port:
                raise HarvesterError(f"port {port} is in use; choose another with --port")
            ports = _ports(folder / "ports.json", ["postgres", "redis", "replay", "scheduler", *worker_names])
            if replay_port and (is_listening(replay_port) or replay_port in (port, flower_port)):
                raise HarvesterError(f"port {replay_port} is in use; choose another with --replay-port")
            replay_port = replay_port or ports["replay"]
            served = (port, flower_port, replay_port)
            metrics_at = _metrics_addresses(["scheduler", *worker_names], metrics, ports, served)
            connections = 100 + workers * (4 + 5 * most)
            postgres = stack.enter_context(Postgres(folder / "postgres", ports["postgres"], connections))
            redis = stack.enter_context(Redis(folder / "redis", ports["redis"]))
            settings = {name: value for name, value in os.environ.items() if re.fullmatch(r"HARVESTER_\w+", name)} | {
                environment.DATABASE_URL: postgres.url(),
                environment.REDIS_URL: redis.url,
                environment.ARCHIVE: os.environ.get(environment.ARCHIVE) or str(folder / "archive"),
                environment.WORK_FOLDER: str(folder / "work"),
                "HARVESTER_FLOWER_URL": f"http://127.0.0.1:{flower_port}/",
                REPLAY_SERVER: _replay_origin(replay_port),
                vault.KEY: os.environ.get(vault.KEY) or vault.key_in(folder / "secret.key"),
            }
            (folder / "env").touch(0o600)
            exports = [f"export {name}={shlex.quote(value)}\n" for name, value in settings.items()]
            (folder / "env").write_text("".join(exports))
        database = stack.enter_context(contextlib.closing(Database(postgres.url())))
        commands = {
            "scheduler": ["scheduler", "--metrics", metrics_at["scheduler"]],
            "console": ["serve", "--port", str(port)],
            "replay": ["replay", "--sign-in", "--port", str(replay_port)],
            "flower": ["flower", "--address", "127.0.0.1", "--port", str(flower_port)],
        }
        worker = ["worker", "--autoscale", f"{most},{fewest}"]
        commands |= {name: [*worker, "--metrics", metrics_at[name]] for name in worker_names}
        schema.upgrade(database)
        running = {name: _start(folder, name, arguments, settings) for name, arguments in commands.items()}
        stack.callback(_stop, running)
        deadline = time.monotonic() + _START_TIMEOUT
        while not (len(nodes.alive(database)) > workers and all(map(is_listening, served))) and not stop.wait(0.1):
            if ended := next((name for name, process in running.items() if process.poll() is not None), None):
                cause = last_line(folder / f"{ended}.log").removeprefix("harvester: ")
                raise HarvesterError(f"{ended} did not start: {cause}")
            if time.monotonic() > deadline:
                raise HarvesterError(f"the fleet did not start; see the logs in {folder}")
        token = users.invitation(database)

        say("The fleet is up. In another terminal:\n")
        say(f"  . {shlex.quote(str(folder / 'env'))}\n  harvester submit --wait URL\n")
        say(f"Console  http://127.0.0.1:{port}/{f'setup?token={token}' if token else ''}")
        say(f"Replay   {settings[REPLAY_SERVER]}/{addresses.COLLECTION}/ (by the console's links)")
        say(f"Flower   http://127.0.0.1:{flower_port}/")
        for name, place in metrics_at.items():
            say(f"Metrics  http://{place}/metrics ({name})")
        say(f"Archive  {settings[environment.ARCHIVE]}\nLogs     {folder}")
        say("Ctrl-C stops it. Unfinished jobs go on when it is started again.")
        while not stop.wait(1):
            for server in (postgres, redis):
                if server.process and server.process.poll() is not None:
                    say(f"{server.name} ended, and is started again")
                    server.start()
            for name in [name for name, process in running.items() if process.poll() is not None]:
                say(f"{name} ended, and is started again")
                running[name] = _start(folder, name, commands[name], settings)
        say("Stopping")


def _ports(path: Path, names: Sequence[str]) -> dict[str, int]:
    """Choose ports, the same as last time where possible, so that Prometheus and a sourced `env` still work."""
    try:
        before = json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        before = {}
    ports = {name: before[name] for name in names if name in before and not is_listening(before[name])}
    for name in names:
        while name not in ports:
            if (port := free_port()) not in ports.values():
                ports[name] = port
    path.write_text(json.dumps(ports))
    return ports


def _replay_origin(port: int) -> str:
    """A name that is set is a proxy's. One on localhost comes from a sourced `env`, whose port may be out of date."""
    given = addresses.server()
    return given if given and not given.startswith("http://localhost:") else f"http://localhost:{port}"


def _metrics_addresses(
    names: Sequence[str], first: tuple[str, int] | None, usual: Mapping[str, int], taken: Collection[int]
) -> dict[str, str]:
    """Return ADDRESS:PORT for each of these processes."""
    if first is None:
        return {name: f"127.0.0.1:{usual[name]}" for name in names}
    address = f"[{first[0]}]" if ":" in first[0] else first[0]
    places = {}
    for port, name in enumerate(names, first[1]):
        if port > 65535 or port in taken or is_listening(port):
            raise HarvesterError(f"port {port}, for the metrics of {name}, is not free; choose another with --metrics")
        places[name] = f"{address}:{port}"
    return places


def _start(folder: Path, name: str, arguments: Sequence[str], settings: dict[str, str]) -> subprocess.Popen[bytes]:
    with (folder / f"{name}.log").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "harvester", *arguments],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=ending_with_parent(signal.SIGTERM),
        )


def _stop(running: dict[str, subprocess.Popen[bytes]]) -> None:
    for process in running.values():
        process.terminate()
    for process in running.values():
        process.wait()
