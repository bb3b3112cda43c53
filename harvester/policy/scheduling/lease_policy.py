"""How a job's queues are shared out among its shifts."""

from __future__ import annotations

import math

MAX_QUEUES = 1000  # of one job in one shift, which then takes up no further job
MAX_JOBS = 100
MAX_BROWSER_JOBS = 2  # among those; each has Chromiums of its own
_PATIENCE = 2.0


def share(active_queues: int, shifts: int, waited: float) -> int:
    """How many queues one shift should hold. `waited` is for how long some queue has been ready and untaken."""
    if shifts == 1 or waited > _PATIENCE:
        return MAX_QUEUES
    return min(math.ceil(active_queues / shifts), MAX_QUEUES)
