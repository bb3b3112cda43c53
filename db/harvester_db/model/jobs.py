"""Jobs, their seeds and leases, and the orders that operators give them."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, Final, NamedTuple

BROWSER_CHANNEL: Final = "browser"
IMPORTED: Final = "imported"  # This is the reason of a job whose files were imported, and not crawled.


class JobState(StrEnum):
    """A job goes between running and paused, from either to finished, and back to running on a retry."""

    RUNNING = "running"  # A running job with a reason is stopping.
    PAUSED = "paused"
    FINISHED = "finished"


class JobTerms(NamedTuple):
    """How a harvest, and each of its jobs, is to be crawled."""

    template: dict[str, Any]
    secrets: dict[str, str]
    channel: str
    priority: int


class Job(NamedTuple):
    """One crawl's state and counters, as they were at `now`."""

    id: int
    run_id: int | None
    patch_of: int | None
    state: str
    closed: bool
    reason: str | None
    channel: str
    priority: int
    max_shifts: int
    pruning: str | None
    revision: int
    created_at: float
    started_at: float | None
    ended_at: float | None
    seconds: float
    touched_at: float
    received_at: float
    objects: int
    bytes: int
    errors: int  # This counts the objects that are an error answer or a challenge page.
    failed: int
    pending: int
    active_queues: int
    revisits: int
    challenges: int
    domains: int
    leases: int
    now: float  # This is read from the database's clock.

    @property
    def elapsed(self) -> float:
        return self.seconds + (max(self.now - self.touched_at, 0) if self.leases and self.ended_at is None else 0)

    @property
    def main_id(self) -> int:
        """The job that a patch mends, and otherwise the job itself."""
        return self.patch_of or self.id

    @property
    def is_import(self) -> bool:
        return self.reason == IMPORTED

    @property
    def is_stopping(self) -> bool:
        return self.state == JobState.RUNNING and self.reason is not None

    @property
    def wants_shifts(self) -> bool:
        return self.state == JobState.RUNNING and self.reason is None and self.pending > 0


class JobSeed(NamedTuple):
    id: int
    url: str
    scheme_guessed: bool
    parent_id: int | None


class JobSnapshot(NamedTuple):
    """A job's template, and the seeds that the caller does not have yet."""

    revision: int
    template: dict[str, Any]
    secrets: dict[str, str]
    seeds: list[JobSeed]


class Lease(NamedTuple):
    """A shift's right to write to a job."""

    id: int
    job_id: int
    takes_handed: bool = False  # The shift takes the queues that others have handed to the browser's workers.
    is_guest: bool = False  # It takes no others.


class Removal(NamedTuple):
    """An operator's pattern that keeps URLs out of one job, or out of all."""

    id: int
    job_id: int | None
    domain: str | None
    pattern: str
    made_at: float
    undone_at: float | None


class Restraint(NamedTuple):
    """An operator's order to slow or block a domain, a host or an address, in all jobs."""

    id: int
    name: str
    delay: float | None  # A block has no delay.
    reason: str
    made_by: str
    made_at: float
    expires_at: float | None
    ended_at: float | None
    end_note: str | None

    def stands(self, now: float) -> bool:
        return self.ended_at is None and (self.expires_at is None or now < self.expires_at)


class SeedAlert(StrEnum):
    """What has become of a seed's front page since its last good capture."""

    REPLACED = "replaced"
    VANISHED = "vanished"


class Figures(NamedTuple):
    """What one job got for one seed."""

    seed_id: int
    series: int | None
    failure: str | None
    captured: int  # Only successes count.
    bytes: int
    challenges: int
    failed_pages: int
    # These three count the seed's missing embeds.
    failed: int
    excluded: int
    broken: int
    segments: int = 0  # These are segments of streamed video and sound.
    missing_segments: int = 0
    alert: str | None = None
    last_good_job: int | None = None  # The front page was held against this job's.
