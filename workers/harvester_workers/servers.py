"""Private Postgres and Redis servers on loopback, from the programs that are installed."""

from __future__ import annotations

import ctypes
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from harvester.errors import HarvesterError

_START_TIMEOUT = 60.0
PACKAGES = {"postgres": "postgresql", "redis-server": "redis-server"}


def find_program(name: str) -> Path | None:
    if found := shutil.which(name):
        return Path(found)
    # Debian keeps the server's programs off PATH.
    versions = [path for path in Path("/usr/lib/postgresql").glob(f"*/bin/{name}") if path.parts[-3].isdigit()]
    return max(versions, key=lambda path: int(path.parts[-3]), default=None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def ending_with_parent(number: int) -> Callable[[], object] | None:
    """Return a `preexec_fn` that has the child get this signal when its parent dies. Only Linux can do that."""
    if sys.platform != "linux":
        return None
    prctl, set_death_signal = ctypes.CDLL(None).prctl, 1
    return lambda: prctl(set_death_signal, int(number))


class _Server:
    """A server process with its own folder, port and password."""

    name: str
    stop_signal = signal.SIGTERM

    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.folder, self.port = folder.absolute(), port or free_port()
        self.process: subprocess.Popen[bytes] | None = None
        self._log = self.folder / f"{self.name}.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        # Other users of the machine can reach loopback too.
        secret = self.folder / "password"
        if not secret.exists():
            secret.touch(0o600)
            secret.write_text(secrets.token_hex(16))
        self.password = secret.read_text()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        raise NotImplementedError

    def stop(self, number: int | None = None) -> None:
        if self.process:
            self.process.send_signal(number or self.stop_signal)
            self.process.wait()
            self.process = None

    def _launch(self, command: Sequence[object], is_ready: Callable[[], bool], user: int | None = None) -> None:
        with self._log.open("ab") as log:
            # The server has its own session, so that Ctrl-C does not stop it before its clients have stopped.
            self.process = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                user=user,
                start_new_session=True,
                preexec_fn=ending_with_parent(self.stop_signal),
            )
        deadline = time.monotonic() + _START_TIMEOUT
        try:
            while not is_ready():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise HarvesterError(f"{self.name} did not start: {last_line(self._log)} (see {self._log})")
                time.sleep(0.02)
        except BaseException:
            self.stop()
            raise


class Postgres(_Server):
    """A Postgres cluster in a folder, which is created at the first start."""

    name = "postgres"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, folder: Path, port: int | None = None, connections: int = 100) -> None:
        super().__init__(folder, port)
        self.connections = connections

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://harvester:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self, *settings: str) -> None:
        # Postgres refuses to run as root.
        user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        data = self.folder / "data"
        if not (data / "PG_VERSION").exists():
            self._create(data, user)
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"port={self.port}", *settings]
        options.insert(0, f"max_connections={self.connections}")

        def is_ready() -> bool:
            try:
                lines = (data / "postmaster.pid").read_text().split()
            except FileNotFoundError:
                return False
            return self.process is not None and lines[:1] == [str(self.process.pid)] and lines[-1] == "ready"

        self._launch([_program("postgres"), "-D", data, *(f"--{option}" for option in options)], is_ready, user)

    def _create(self, data: Path, user: int | None) -> None:
        initdb, secret = _program("postgres").resolve().with_name("initdb"), self.folder / "password"
        data.mkdir(0o700, exist_ok=True)
        if user is not None:
            for path in (data, secret):
                os.chown(path, user, -1)
        options = [
            "--username=harvester",
            f"--pwfile={secret}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
        ]
        done = subprocess.run([initdb, "-D", data, *options], cwd="/", user=user, capture_output=True, text=True)
        if done.returncode:
            hint = f"; as root it runs as nobody, who must be able to reach {self.folder}" if user is not None else ""
            raise HarvesterError(f"initdb failed: {' '.join(done.stderr.split())}{hint}")


class Redis(_Server):
    name = "redis"

    @property
    def url(self) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def start(self) -> None:
        # The password goes in a file, since anyone can read a command line. Redis holds nothing that needs saving.
        settings = self.folder / "redis.conf"
        settings.touch(0o600)
        settings.write_text(f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass {self.password}\n')
        self._launch([_program("redis-server"), settings, "--dir", self.folder], lambda: is_listening(self.port))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]


def _program(name: str) -> Path:
    if found := find_program(name):
        return found
    raise HarvesterError(f"{name} is not installed; Debian's and conda-forge's package is {PACKAGES[name]}")
