"""Running pywb. It is a program apart, with packages of its own, since its licence and its pins differ."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harvester.errors import HarvesterError, Problem
from harvester.system.disk import storage_errors

PROGRAMS = "HARVESTER_PYWB"
COLLECTION = "archive"

_WANTED = "pywb==2.10.0"
_TO_START = 60.0
_POLICY = "default-src 'unsafe-eval' 'unsafe-inline' 'self' data: blob: mediastream:; form-action 'self'"


def programs(say: Callable[[str], None]) -> Path:
    """Return the folder of `wayback`, which is installed on first use."""
    if named := os.environ.get(PROGRAMS):
        if not (Path(named) / "wayback").is_file():
            raise HarvesterError(f"{PROGRAMS}: there is no program named wayback in {named}")
        return Path(named).absolute()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = cache / "harvester" / _WANTED.replace("==", "-")
    with storage_errors(home.parent):
        home.parent.mkdir(parents=True, exist_ok=True)
        with (home.parent / "pywb.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (home / "installed").exists():
                say(f"Installing pywb into {home}; this is done once")
                hint = f"; or install it yourself, and name its bin folder in {PROGRAMS}"
                _run("pywb could not be installed", [sys.executable, "-m", "venv", "--clear", home], hint)
                _run("pywb could not be installed", [home / "bin/python", "-m", "pip", "install", "-q", _WANTED], hint)
                (home / "installed").touch()
    return home / "bin"


@contextlib.contextmanager
def running(
    pywb: Path, home: Path, indexes: Path, folders: Sequence[Path], port: int
) -> Iterator[subprocess.Popen[bytes]]:
    """Run pywb during the block. Its one collection has only the archive, so nothing falls through to the live web."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise HarvesterError(f"port {port} is in use", Problem.PORT_IN_USE) from None
    collection = {"index_paths": f"{indexes}/", "archive_paths": [f"{folder}/" for folder in folders]}
    config = {"collections": {COLLECTION: collection}, "enable_auto_colls": False, "content-security-policy": _POLICY}
    (home / "config.yaml").write_text(json.dumps(config, ensure_ascii=False), "utf-8")
    with (home / "log").open("wb") as log:
        command = [str(pywb / "wayback"), "--bind", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(
            command, cwd=home, env=_environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + _TO_START
        while not _answers(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise HarvesterError(f"pywb did not start: {_last_line((home / 'log').read_text(errors='replace'))}")
            time.sleep(0.1)
        yield process
    finally:
        process.terminate()
        process.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def _environment() -> dict[str, str]:
    """Return this process's environment without Harvester's passwords and packages."""
    return {
        key: value for key, value in os.environ.items() if not key.startswith(("HARVESTER_", "PYTHON", "PYWB_", "AWS_"))
    }


def _run(failure: str, command: Sequence[str | Path], hint: str = "") -> None:
    done = subprocess.run(command, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if done.returncode:
        raise HarvesterError(f"{failure}: {_last_line(done.stdout + done.stderr)}{hint}")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
