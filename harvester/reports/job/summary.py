"""A job in a few figures. These classes are part of the public API."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Progress:
    captured: int  # URLs, revisits among them; robots.txt and DNS are not counted
    bytes: int  # as received
    errors: int = 0  # those of the captured that are an error answer or a challenge page
    failed: int
    pending: int
    seconds: float
    waiting_for: str | None = None  # the site whose outage it is waiting out, why, and until when


@dataclass(frozen=True, kw_only=True)
class Summary(Progress):
    job: int
    finished: bool
    reason: str | None  # why it finished or is paused
    revisits: int
    challenges: int  # captures that are a challenge or block page, and not what was asked for
    files: list[Path]
    metadata: Path | None  # the metadata WARC, once the job has finished
    reports: Path  # the folder of crawl.log and the reports
    failed_seeds: dict[str, str]  # each with the cause
    redirected_seeds: dict[str, str]  # each with the page, out of scope, that it leads to
    stopped_domains: dict[str, str]  # each with the quota that it reached, or "challenged"
    traps: dict[str, str]  # the shapes that were learned to be traps, each with its kind and how much is parked
    missing: dict[str, int] | None = None  # how many URLs it lacks, by cause; None only if that is not known
    remedies: dict[str, list[str]] = field(default_factory=dict)  # by cause, the commands that mend it
    mirror: Path | None = None  # the browsable folder, if one was made

    def as_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        paths = {name: str(value) for name, value in vars(self).items() if isinstance(value, Path)}
        return asdict(self) | paths | {"files": [str(path) for path in self.files]}
