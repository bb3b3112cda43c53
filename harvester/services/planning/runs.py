"""The runs of harvests, each with all its jobs."""

import contextlib
from typing import Literal

from typing_extensions import TypedDict

from harvester.local.workspace import Workspace
from harvester.planning.harvests import firing
from harvester.planning.harvests import runs as steering
from harvester.reports import harvests as views
from harvester.services.caller import Caller
from harvester.services.common import Id, Name, Page, Paging, Request, Text
from harvester.services.planning import harvests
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


def start_run(caller: Caller, name: Name, start: Start) -> views.RunInFull:
    """Run a harvest now. A test run is small, and can be discarded."""
    run = firing.start(caller.database, harvests.named(caller, name), start.test)
    caller.did(f"started {'test run' if start.test else 'run'} {run} of {name}")
    return get_run(caller, run)


def plan_whole(caller: Caller, run: int) -> None:
    """Make all the jobs of a snapshot now. A scheduler would make them a part at a time."""
    while firing.plan_more(caller.database, run):
        pass


def list_runs(caller: Caller, paging: Paging, harvest: Text = "") -> Page[views.RunSummary]:
    """List runs, the newest first."""
    harvest_id = harvests.named(caller, harvest, or_deleted=True).id if harvest else None
    found = runs.newest(caller.database, paging.limit + 1, harvest_id, paging.number)
    return paging.by_key(views.listed_runs(caller.database, found[::-1]), lambda run: run["run"])


def get_run(caller: Caller, run: Id) -> views.RunInFull:
    return views.run_in_full(caller.database, runs.get(caller.database, run))


def steer_run(caller: Caller, run: Id, action: Action, *, idle_workspace: Workspace | None = None) -> views.RunInFull:
    steer, done = _ACTIONS[action]
    # An idle workspace has no scheduler to make the statistics and metadata of the jobs that end.
    closer = idle_workspace if action == "cancel" else None
    with closer.claim() if closer else contextlib.nullcontext():
        steer(caller.database, runs.get(caller.database, run))
        caller.did(f"{done} run {run}")
        if closer:
            closer.close_jobs()
    return get_run(caller, run)


def discard_run(caller: Caller, run: Id) -> DiscardedRun:
    """Delete a test run and its files."""
    files = steering.discard(caller.database, caller.storage(), runs.get(caller.database, run))
    caller.did(f"discarded test run {run}")
    return {"run": run, "files": files}
