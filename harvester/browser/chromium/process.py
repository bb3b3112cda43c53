"""A driver and its Chromium, as the crawler sees them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gevent
import gevent.socket
from gevent.lock import Semaphore

from harvester.browser.chromium import messages
from harvester.browser.chromium.values import ChromiumSettings
from harvester.errors import HarvesterError

_START_TIMEOUT = 90.0
_STOP_TIMEOUT = 5.0
# Chromium makes a Unix socket in its temporary folder, and the path of one cannot be long.
_MAX_TEMPORARY_PATH = 30


class Gone(Exception):
    """The driver has ended."""


class Process:
    """One driver process and its Chromium, with the socket to it and its temporary folder."""

    def __init__(self) -> None:
        self.pages = 0
        self._chromium: int | None = None
        self._sending = Semaphore()
        base = None if len(tempfile.gettempdir()) <= _MAX_TEMPORARY_PATH else "/tmp"
        self._folder = Path(tempfile.mkdtemp(prefix="harvester-browser-", dir=base))
        ours, theirs = socket.socketpair()
        self._socket = gevent.socket.socket(fileno=ours.detach())
        self._reader = self._socket.makefile("rb")
        # The driver ends when our end of the socket closes, however we die. It has a session of its own, so that a
        # signal to our group leaves it alive to tidy up. gevent's Popen would work only in the main thread.
        with theirs, (self._folder / "log").open("wb") as log:
            self._driver = subprocess.Popen(
                [sys.executable, "-P", "-m", "harvester.browser.chromium.driver", self._folder],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self, settings: ChromiumSettings, with_filter: bool) -> None:
        try:
            with gevent.Timeout(_START_TIMEOUT, Gone):
                self.send("start", settings=dataclasses.asdict(settings), with_filter=with_filter)
                message = self.receive()
        except Gone:
            message = {"is": "failed", "cause": self._last_log_line() or f"it was not ready in {_START_TIMEOUT:g} s"}
        if message["is"] == "failed":
            raise HarvesterError(f"{settings.program} did not start: {message['cause']}")
        self._chromium = message["pid"]

    def send(self, kind: str, block: bytes = b"", /, **fields: object) -> None:
        """Send a message. If the driver has gone, the next `receive` raises Gone."""
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(messages.pack(kind, block, **fields))

    def receive(self) -> messages.Message:
        text, block = messages.LENGTHS.unpack(self._read(messages.LENGTHS.size))
        return messages.unpack(self._read(text), self._read(block))

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + _STOP_TIMEOUT
        try:
            while self._driver.poll() is None and time.monotonic() < deadline:
                gevent.sleep(0.01)
        finally:
            # A driver removes its folder once it has ended its Chromium.
            if self._chromium and self._folder.exists():
                kill_group(self._chromium)
            kill_group(self._driver.pid)
            self._driver.wait()
            self._reader.close()
            self._socket.close()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _read(self, size: int) -> bytes:
        try:
            data: bytes = self._reader.read(size)
        except OSError:
            raise Gone from None
        if len(data) < size:
            raise Gone
        return data

    def _last_log_line(self) -> str:
        try:
            return (self._folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        except OSError:
            return "its driver ended"


def started(settings: ChromiumSettings) -> Process:
    try:
        return _started(settings, with_filter=True)
    except HarvesterError:
        # Under the seccomp filter no program gains privileges, and a setuid sandbox or a snap needs to.
        if sys.platform != "linux" or os.geteuid() == 0:
            raise
    return _started(settings, with_filter=False)


def _started(settings: ChromiumSettings, with_filter: bool) -> Process:
    try:
        process = Process()
    except OSError as error:
        raise HarvesterError(f"{settings.program} did not start: {error}") from None
    try:
        process.start(settings, with_filter)
    except BaseException:
        process.stop()
        raise
    return process


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
