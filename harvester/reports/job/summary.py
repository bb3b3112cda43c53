"""A job in a few figures. These classes are part of the public API."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Progress:
    captured: int  # Revisits count as captured URLs, but robots.txt and DNS do not.
    bytes: int  # Bytes are counted as received.
    errors: int = 0  # This many of the captures are an error answer or a challenge page.
    failed: int
    pending: int
    seconds: float
    waiting_for: str | None = None  # This names the site whose outage the job waits out, why, and until when.


@dataclass(frozen=True, kw_only=True)
class Summary(Progress):
    job: int
    finished: bool
    reason: str | None
    revisits: int
    challenges: int  # This many captures are a challenge or block page, and not what was asked for.
    files: list[Path]
    metadata: Path | None  # The metadata WARC exists once the job has finished.
    reports: Path  # This folder holds crawl.log and the reports.
    failed_seeds: dict[str, str]  # Each seed maps to the cause.
    redirected_seeds: dict[str, str]  # Each seed maps to the page, out of scope, that it leads to.
    stopped_domains: dict[str, str]  # Each domain maps to the quota that it reached, or to "challenged".
    traps: dict[str, str]  # Each shape that was learned to be a trap maps to its kind and how much is parked.
    missing: dict[str, int] | None = None  # Missing URLs are counted by cause. None means that this is not known.
    remedies: dict[str, list[str]] = field(default_factory=dict)  # Each cause maps to the commands that mend it.
    mirror: Path | None = None

    def as_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        paths = {name: str(value) for name, value in vars(self).items() if isinstance(value, Path)}
        return asdict(self) | paths | {"files": [str(path) for path in self.files]}
