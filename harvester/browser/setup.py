"""Has the browser installed when it is first needed, if whoever started Harvester has named a program for that."""

from __future__ import annotations

import fcntl
import functools
import logging
import os
import subprocess
from importlib import invalidate_caches
from pathlib import Path

from harvester.browser.chromium.installation import check
from harvester.errors import InputError

log = logging.getLogger(__name__)

INSTALLER = "HARVESTER_BROWSER_INSTALLER"
_TIMEOUT = 900.0


def ensure() -> None:
    """Raise InputError if this machine cannot render, and cannot be made to."""
    try:
        check()
    except InputError:
        if not (installer := os.environ.get(INSTALLER)):
            raise
        _install(installer)
        check()


@functools.cache
def _install(installer: str) -> None:
    """A process tries once. The lock keeps a crawl's several processes from installing at the same time."""
    log.warning("a browser is needed, and is being set up; this may take a few minutes")
    try:
        with Path(installer).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            done = subprocess.run([installer], input="", capture_output=True, text=True, timeout=_TIMEOUT, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        log.warning("the browser could not be set up: %s", error)
        return
    if done.returncode:
        log.warning("the browser could not be set up: %s", done.stderr.strip().rpartition("\n")[2])
    invalidate_caches()
