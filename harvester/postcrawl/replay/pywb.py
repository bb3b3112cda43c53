"""Running pywb. It is a program apart, with packages of its own, since its licence and its pins differ."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harvester.errors import HarvesterError
from harvester.postcrawl.records import scratch
from harvester.postcrawl.replay.addresses import COLLECTION, JOB_PREFIX
from harvester.postcrawl.replay.plugin.rewriter import PYWB_VERSION
from harvester.system.disk import storage_errors

PROGRAMS = "HARVESTER_PYWB"
TICKET_HEADER = "X-Pywb-Acl-User"  # Of a request's headers, pywb hands only this one on to its index.
ANY_JOB = f"{JOB_PREFIX}<path_param_value>"  # pywb makes a route of a collection's name, so this one serves every job.

_WANTED = f"pywb=={PYWB_VERSION}"
_TO_START = 60.0
_PLUGIN = "plugins/harvester_plugin"  # The path is relative to the folder where pywb runs.
_UNTIL_INPUT_ENDS = 'exec 3<&0; (read -r line <&3; kill -TERM -$$) & exec "$0" "$@" </dev/null 3<&-'


def is_installed() -> bool:
    return bool(os.environ.get(PROGRAMS)) or (_own_install() / "installed").exists()


def programs(say: Callable[[str], None]) -> Path:
    """Return the folder of `wayback`, which is installed on first use."""
    if named := os.environ.get(PROGRAMS):
        if not (Path(named) / "wayback").is_file():
            raise HarvesterError(f"{PROGRAMS}: there is no program named wayback in {named}")
        return Path(named).absolute()
    home = _own_install()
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
def running(pywb: Path, home: Path, collections: Mapping[str, object], port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Run pywb on loopback during the block, with these collections and no other."""
    config = {
        "collections": collections,
        "enable_auto_colls": False,
        "rules_file": f"{_PLUGIN}/rules.yaml",
        "use_js_obj_proxy": False,  # Otherwise pywb's rewriters ignore rules_file. Scripts get their proxies anyway.
        "static_dir": f"{_PLUGIN}/static",
    }
    with storage_errors(home):
        shutil.copytree(Path(__file__).with_name("plugin"), home / _PLUGIN, dirs_exist_ok=True)
        (home / "config.yaml").write_text(json.dumps(config, ensure_ascii=False), "utf-8")
    # A shell in pywb's own process group ends the group when its input closes, as it does however this process dies.
    command = ["/bin/sh", "-c", _UNTIL_INPUT_ENDS, str(pywb / "wayback"), "--bind", "127.0.0.1", "--port", str(port)]
    # A proxy must not come between pywb and its index.
    environment = _environment() | {"no_proxy": "*", "PYTHONPATH": str(Path(_PLUGIN).parent)}
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=home, env=environment, start_new_session=True, **streams) as process:
        assert process.stdin
        assert process.stdout
        # pywb logs what each reader reads, without end. Only its last line is kept, in case it fails to start.
        last = deque[bytes](maxlen=1)
        draining = threading.Thread(target=last.extend, args=(process.stdout,), daemon=True)
        draining.start()
        try:
            deadline = time.monotonic() + _TO_START
            while not (is_up := _answers(port)) and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.1)
            if is_up:
                yield process
        finally:
            process.stdin.close()
            draining.join()
    if not is_up:
        raise HarvesterError(f"pywb did not start: {b''.join(last).decode(errors='replace').strip()}")


class Pywb:
    """A pywb that asks `source` for its index and its records. It is started when needed, and again if it has ended."""

    def __init__(self, source: str, say: Callable[[str], None]) -> None:
        self._say, self._lock, self._port = say, threading.Lock(), 0
        self._process: subprocess.Popen[bytes] | None = None
        self._home: Path | None = None
        self._stack = contextlib.ExitStack()
        # pywb fills in these templates for each request. That is how the request's ticket comes back with its queries.
        base = f"{source}/{{_input_req.env[HTTP_{TICKET_HEADER.upper().replace('-', '_')}]}}"
        # With no replay_url, pywb has no address from which to load anything but our records.
        index = {
            "type": "cdx",
            "api_url": f"{base}/cdx?url={{url}}&closest={{closest}}&filter={{filter}}",
            "replay_url": "",
        }
        collection = {"index": index, "archive_paths": f"{base}/records/"}
        self._collections = dict.fromkeys((COLLECTION, ANY_JOB), collection)

    def port(self, collection: str = COLLECTION) -> int:
        """Return the port of a running pywb that knows this collection."""
        with self._lock:
            if not (self._home and self._process and self._process.poll() is None):
                self._stack.close()
                folder, self._home = programs(self._say), None
                home = self._stack.enter_context(scratch.folder("harvester-replay"))
                with socket.create_server(("127.0.0.1", 0)) as probe:
                    self._port = probe.getsockname()[1]
                self._process = self._stack.enter_context(running(folder, home, self._collections, self._port))
                self._home = home
            # pywb's front end takes any name that has a folder.
            with storage_errors(self._home):
                (self._home / "collections" / collection).mkdir(parents=True, exist_ok=True)
            return self._port

    def close(self) -> None:
        self._stack.close()


def _own_install() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "harvester" / _WANTED.replace("==", "-")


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
