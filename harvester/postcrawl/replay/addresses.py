"""Where captures are replayed, and how the address of one ends."""

from __future__ import annotations

import re

from harvester import environment
from harvester.errors import InputError

REPLAY_URL = "HARVESTER_REPLAY_URL"  # This names a collection in any pywb, to which links lead as they are.
REPLAY_SERVER = "HARVESTER_REPLAY_SERVER"  # This names the origin of `harvester replay --sign-in`.

COLLECTION = "archive"
JOB_PREFIX = "job-"  # With a job's number, this names the collection that has the job alone.


def ending(url: str, time: str) -> str:
    """Return TIME/URL, as pywb's addresses end. Without a time it stands for the latest capture."""
    digits = re.sub(r"\D", "", time)[:14]
    return f"{digits}/{url}" if digits else url


def server() -> str | None:
    origin = (environment.web_address(REPLAY_SERVER) or "").rstrip("/")
    if origin and not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?", origin, re.ASCII):
        raise InputError(f"{REPLAY_SERVER}: must be an origin with no path, such as https://replay.example.org")
    return origin or None
