"""The one value that every step for a batch takes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harvester.engine.state.results import Result
from harvester.engine.state.work_queues import WorkQueue
from harvester_db.model import Batch

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler


@dataclass(slots=True)
class OpenBatch:
    """What has happened since the last commit, on its way to the next."""

    crawler: Crawler
    results: list[Result] = field(default_factory=list)
    released: list[WorkQueue] = field(default_factory=list)  # These queues are given back with the batch.
    rows: Batch = field(default_factory=Batch)
    has_polled: bool = False  # The job's row was read for this batch.
    is_due: bool = True  # It is false if there is nothing to commit.
