"""Showing a job as it runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harvester import services
from harvester.cli.support.console import Console
from harvester.services.caller import Caller

if TYPE_CHECKING:
    from harvester_db.model import Job


class Watcher:
    """A watcher shows a job's progress at each poll, and with --verbose the URLs that are new."""

    def __init__(self, caller: Caller, console: Console, since: float = 0.0) -> None:
        self._caller, self._console, self._shown_until = caller, console, since
        self._outage: str | None = None
        self._asked_at: float | None = None

    def show(self, job: Job) -> None:
        if self._console.verbose:
            for entry in services.watching.log_since(self._caller, job, self._shown_until):
                self._console.say(f"{entry.status:5} {entry.url}  {entry.notes}".rstrip())
            self._shown_until = job.touched_at
        if self._outage or job.touched_at != self._asked_at:  # An outage begins only with a commit.
            self._outage, self._asked_at = services.watching.outage(self._caller, job), job.touched_at
        self._console.show(job, self._outage)
