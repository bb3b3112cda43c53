"""Whether this machine can render."""

from __future__ import annotations

import importlib.util
import os
import shutil
from pathlib import Path

from harvester.errors import NEEDS_EXTRA, InputError

PROGRAM = "HARVESTER_CHROMIUM"

_USUAL = (
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def check(program: str = "") -> Path:
    """Return Chromium's path, without starting it. Raises InputError if it or Playwright is missing."""
    problems = []
    if not importlib.util.find_spec("playwright"):
        problems.append(f"Playwright is missing: {NEEDS_EXTRA.format('browser')}")
    named = program or os.environ.get(PROGRAM)
    found = next(filter(None, map(shutil.which, [os.path.expanduser(named)] if named else _USUAL)), None)  # noqa: PTH111
    if not found and named:
        problems.append(f"{named!r} is not a program that can be run; give the path of Chromium in {PROGRAM}")
    elif not found:
        problems.append(f"Chromium is missing: install it (apt-get install chromium), or give its path in {PROGRAM}")
    if problems or not found:
        raise InputError("; ".join(problems))
    return Path(found).absolute()
