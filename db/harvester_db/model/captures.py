"""Captures, the WARC files that hold them, and what they count towards quotas."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Final, NamedTuple

# These words stand in a capture's notes, which are the annotations of the crawl log.
METHOD_NOTE: Final = "method:"  # The request was not a GET. This note comes first.
CHALLENGE_NOTE: Final = "challenge-page"  # The answer is a bot challenge, not the page that was asked for.
LOGIN_FAILED_NOTE: Final = "login-failed"  # The URL was fetched without the site's login.
NO_PART_NOTE: Final = "stream:page"  # The server sent a page in place of a stream's playlist, key or segment.
ERROR_NOTE: Final = "internal-error"  # The links may not all have been followed.


class FileState(StrEnum):
    """A file goes from open to sealed to stored. Until then it can be lost, and is stored if it turns up."""

    OPEN = "open"
    SEALED = "sealed"
    STORED = "stored"
    LOST = "lost"


class File(NamedTuple):
    """A WARC or ARC file, with the length that has been committed."""

    id: int
    job_id: int
    name: str
    state: str
    lease_id: int | None
    length: int
    sha256: str | None


class Capture(NamedTuple):
    """A fetch that was archived, with its place in a file. A DNS lookup or a robots.txt has no `url_id`."""

    url_id: int | None
    queue_id: int
    seed_id: int
    url: str
    host: str
    origin: str
    via: str | None
    hops: str
    status: int
    media_type: str
    size: int
    payload_size: int
    digest: str
    fetched_at: float
    milliseconds: int
    notes: str
    redirect: str | None
    record_id: str
    record_offset: int
    record_length: int
    original_id: int | None = None
    url_hash: int | None = None
    loose_hash: int | None = None
    chunked: bool = False
    etag: str | None = None
    last_modified: str | None = None
    sites: str | None = None


class Original(NamedTuple):
    """A whole capture in a stored file; or, with a negative id, an entry imported from another archive."""

    id: int
    url: str
    digest: str
    media_type: str
    fetched_at: float
    record_id: str
    file: str
    record_offset: int
    chunked: bool
    etag: str | None
    last_modified: str | None


class Superseded(NamedTuple):
    """A record that is in a WARC but is no capture, because it holds an outage's or a gate's answer."""

    file_id: int
    url: str
    status: int
    fetched_at: float
    record_id: str
    record_offset: int
    cause: str


def counted_status(status: int, notes: str | list[str]) -> int:
    """A challenge page is no success, whatever its status."""
    return 403 if CHALLENGE_NOTE in notes else status


@dataclass(slots=True)
class Usage:
    """What has been captured from a queue, a server or a site. Quotas are checked against it."""

    objects: int = 0
    bytes: int = 0
    ok_objects: int = 0
    ok_bytes: int = 0
    right_guesses: int = 0
    wrong_guesses: int = 0

    def count(self, status: int, size: int, guess: bool = False, times: int = 1) -> None:
        self.objects += times
        self.bytes += times * size
        if 200 <= status < 300 or status == 304:
            self.ok_objects += times
            self.ok_bytes += times * size
            if guess:
                self.right_guesses += times
        elif status >= 400 and guess:
            self.wrong_guesses += times

    def add(self, other: Usage) -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))
