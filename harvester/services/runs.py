"""The runs of harvests, each with all its jobs."""

from typing import Literal

from typing_extensions import TypedDict

from harvester.planning.harvests import firing
from harvester.planning.harvests import runs as steering
from harvester.reports import harvests as views
from harvester.services import harvests
from harvester.services.caller import Caller
from harvester.services.common import (
    Id,
    Name,
    Page,
    Paging,
    Request,
    Text,
)
from harvester_db.planning import runs

Action = Literal["pause", "resume", "cancel"]

_ACTIONS = {
    "pause": (steering.pause, "paused"),
    "resume": (steering.resume, "resumed"),
    "cancel": (steering.cancel, "cancelled"),
}


class Start(Request):
    test: bool = False


class DiscardedRun(TypedDict):
    run: int
    files: int


def start_run(who: Caller, name: Name, start: Start) -> views.RunInFull:
    """Run a harvest now. A test run is small, and can be discarded."""
    run = firing.start(who.database, harvests.named(who, name), start.test)
    who.did(f"started {'test run' if start.test else 'run'} {run} of {name}")
    return get_run(who, run)


def plan_whole(who: Caller, run: int) -> None:
    """Make all the jobs of a snapshot now. A scheduler would make them a part at a time."""
    while firing.plan_more(who.database, run):
        pass


def list_runs(who: Caller, paging: Paging, harvest: Text = "") -> Page[views.RunSummary]:
    """List runs, the newest first."""
    harvest_id = harvests.named(who, harvest).id if harvest else None
    found = runs.newest(who.database, paging.limit + 1, harvest_id, paging.number)
    return paging.by_key(views.listed_runs(who.database, found[::-1]), lambda run: run["run"])


def get_run(who: Caller, run: Id) -> views.RunInFull:
    return views.run_in_full(who.database, runs.get(who.database, run))


def steer_run(who: Caller, run: Id, action: Action) -> views.RunInFull:
    steer, done = _ACTIONS[action]
    steer(who.database, runs.get(who.database, run))
    who.did(f"{done} run {run}")
    return get_run(who, run)


def discard_run(who: Caller, run: Id) -> DiscardedRun:
    """Delete a test run and its files."""
    files = steering.discard(who.database, who.storage(), runs.get(who.database, run))
    who.did(f"discarded test run {run}")
    return {"run": run, "files": files}
