"""A year's core figures of ISO/TR 14873."""

import math
import time
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from harvester.planning.harvests import store
from harvester.postcrawl.annual import tallying
from harvester.postcrawl.index import filling
from harvester.reports.annual import figures
from harvester.reports.annual.figures import AnnualReport
from harvester.services.caller import Caller
from harvester.services.common import Text

Year = Annotated[int, Field(ge=1970, le=9999)]

_WAIT_ON_WEB = 5.0  # After an upgrade, the scheduler may take days over a large archive. A page does not wait for it.


def get_annual_report(
    caller: Caller, year: Year, harvest: Text = "", *, progress: Callable[[int, int], object] = lambda *_: None
) -> AnnualReport:
    """Give the core figures of ISO/TR 14873: what was collected in a year, in UTC, and the total at its end.

    They are incomplete while `uncounted_files` or `unmeasured_files` is above 0; ask again later.
    """
    database, storage = caller.database, caller.storage()
    found = store.named(database, harvest, or_deleted=True) if harvest else None
    harvest_id, within = found.id if found else None, _WAIT_ON_WEB if caller.is_on_web else None
    for name, cause in filling.catch_up(database, storage, None, within).items():
        caller.warn(f"the captures in {name} may be left out: {cause}")
    deadline = time.monotonic() + (within or math.inf)
    failures = tallying.catch_up(database, storage, harvest_id, lambda: time.monotonic() < deadline, progress)
    for name, cause in failures.items():
        caller.warn(f"the uncompressed size of {name} is not known: {cause}")
    return figures.report(database, year, harvest_id, found.name if found else None)
