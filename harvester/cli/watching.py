"""Showing a job as it runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harvester.cli.console import Console

if TYPE_CHECKING:
    from harvester_db.database import Database
    from harvester_db.rows import Job


class Watcher:
    def __init__(self, database: Database, console: Console, since: float = 0.0) -> None:
        self._database, self._console, self._shown_until = database, console, since

    def show(self, job: Job) -> None:
        from harvester.planning import status
        from harvester_db import reports

        if self._console.verbose:
            for entry in reports.log(self._database, job.id, self._shown_until, job.touched_at):
                self._console.say(f"{entry.status:5} {entry.url}  {entry.notes}".rstrip())
            self._shown_until = job.touched_at
        self._console.show(job, status.outages_awaited(self._database, job))
