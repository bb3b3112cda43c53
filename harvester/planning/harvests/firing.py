"""Fires the harvests that are due, making their runs and jobs. Any number of schedulers may do this at once."""

from __future__ import annotations

import logging

from harvester.errors import InputError, Problem
from harvester.formatting import counted, one_line
from harvester.planning.definition import Definition, settings_of
from harvester.planning.domains import domain_caps, trap_lists
from harvester.planning.harvests import continuous, targets
from harvester.planning.harvests.generation import TEST_DOMAINS, TEST_SECONDS, JobGenerator
from harvester.planning.harvests.targets import TargetPage
from harvester.planning.jobs import lifecycle
from harvester.policy.scheduling.schedule import Timetable
from harvester.system.vault import Vault
from harvester.template import load
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError, DataRefused
from harvester_db.planning import harvests, runs
from harvester_db.planning.harvests import Advance, Harvest
from harvester_db.planning.jobs import NewJob
from harvester_db.planning.runs import RunRequest

log = logging.getLogger(__name__)

_LATE = 60.0  # A firing may come this many seconds after the schedule's end.
_ALMOST_OVER = 0.1  # A run that ends within this share of an interval delays the next firing, and does not skip it.
_TO_WIND_DOWN = 10.0


def fire_due(database: Database) -> bool:
    """Fire what is due and plan more of any snapshot. Tell whether a job was made."""
    made = [_guarded(database, harvest_id) for harvest_id in harvests.due(database)]
    return any([*made, *(plan_more(database, run_id) for run_id in runs.being_planned(database))])


def start(database: Database, harvest: Harvest, is_test: bool = False) -> int:
    """Start a run now. It stands for the scheduled one if that is due, and otherwise leaves the schedule as it is."""
    definition = definition_of(harvest)
    if harvest.is_placeholder:
        raise InputError(f"{harvest.name} only holds imports, and has nothing to crawl")
    if not is_test:
        if definition.overlap != "run" and (running := runs.unfinished(database, harvest.id)):
            earlier = running[0].id
            raise InputError(f"run {earlier} of {harvest.name} has not ended", Problem.RUN_UNFINISHED, run=earlier)
        if definition.continues and not _continued(database, definition):
            raise InputError(f"{definition.continues} has no finished run to continue from")
    # A harvest that runs once has had its run even if it is inactive, or activating it would crawl it all again.
    may_count = not is_test and (harvest.active or not definition.schedule.repeats)
    is_due = may_count and harvest.due_at is not None and harvest.due_at <= harvest.now
    advance = _advance(harvest, definition, True) if is_due else Advance(harvest.due_at, harvest.fired, harvest.skipped)
    if not (run_id := _begin(database, harvest, definition, advance, is_test, by_hand=True)):
        raise InputError(f"{harvest.name} has just been started or changed by someone else")
    return run_id


def plan_more(database: Database, run_id: int) -> bool:
    """Make the jobs for the next page of a snapshot's domains."""
    run = runs.get(database, run_id)
    if run.cursor is None:
        return False
    try:
        harvest = harvests.get(database, run.harvest_id)
        definition = definition_of(harvest)
        page = targets.of_snapshot(database, run.continues_id, run.cursor, until=run.last_domain)
        new_jobs = _jobs_for(database, harvest, definition, page, run.number, is_test=False)
        return runs.extend(database, run, new_jobs, page.cursor)
    except Exception as error:
        if _is_outage(error):
            raise
        log.warning("run %d could not be planned to its end: %s", run_id, error, extra={"run": run_id})
        runs.extend(database, run, [], None)
        harvests.flag(database, run.harvest_id, one_line(f"run {run_id} lacks some domains: {error}", 500))
        return False


def definition_of(harvest: Harvest) -> Definition:
    return Definition.model_validate(harvest.definition)


def timetable_of(harvest: Harvest, definition: Definition) -> Timetable:
    return definition.schedule.timetable(harvest.scheduled_at)


def _guarded(database: Database, harvest_id: int) -> bool:
    harvest = harvests.find(database, harvest_id)  # It may have been deleted since it was found to be due.
    if not harvest or harvest.due_at is None or harvest.due_at > harvest.now:
        return False
    try:
        return _fire(database, harvest)
    except Exception as error:  # One harvest's fault must not stop the others.
        if _is_outage(error):
            raise
        label, is_bug = harvest.name or harvest_id, not isinstance(error, InputError)
        log.warning("harvest %s could not be planned: %s", label, error, exc_info=is_bug, extra={"harvest": harvest_id})
        try:
            advance = _advance(harvest, definition_of(harvest), False)
        except ValueError:
            advance = Advance(None, harvest.fired, harvest.skipped)
        harvests.pass_over(database, harvest, advance, one_line(str(error), 500))
        return False


def _is_outage(error: Exception) -> bool:
    """Tell whether waiting may help. Rows that the database refuses are one harvest's fault, and no outage."""
    return isinstance(error, DatabaseError) and not isinstance(error, DataRefused)


def _fire(database: Database, harvest: Harvest) -> bool:
    if harvest.definition is None:
        return _fire_submitted(database, harvest)
    definition = definition_of(harvest)
    timetable = timetable_of(harvest, definition)
    if harvest.now > timetable.end + _LATE:
        harvests.pass_over(database, harvest, _advance(harvest, definition, False), harvest.problem)
        return False
    if definition.continues and not _has_new_step(database, harvest, definition):
        return False
    if definition.overlap != "run" and (running := runs.unfinished(database, harvest.id)):
        following = timetable.unbounded_after(harvest.due_at or 0)
        # A run that lasts its whole interval ends just after the next is due, and must not cost every other firing.
        grace = (following - (harvest.due_at or 0)) * _ALMOST_OVER + _TO_WIND_DOWN if following else 0.0
        is_ending = all(run.is_over_by(harvest.now + grace) for run in running) and harvest.now < (following or 0)
        is_skipped = definition.overlap == "skip" and following and not is_ending
        if is_skipped and harvests.pass_over(database, harvest, _advance(harvest, definition, False), harvest.problem):
            log.warning("a firing of %s is skipped, since run %d has not ended", harvest.name, running[0].id)
        return False
    return bool(_begin(database, harvest, definition, _advance(harvest, definition, True), False))


def _fire_submitted(database: Database, harvest: Harvest) -> bool:
    seeds = harvests.seeds(database, harvest.id)
    selected = targets.selected(database, Definition(name="submitted"), seeds)
    by_domain = {target.domain: target.traps for target in selected if target.traps}
    template = trap_lists.added_to(load.from_stored(harvest.terms.template), trap_lists.active(database), by_domain)
    template = domain_caps.added_to(template, targets.caps_of(selected))
    stored = load.to_stored_again(template, harvest.terms.template)
    start_urls = [(seed.url, seed.scheme_guessed) for seed in seeds]
    new_job = lifecycle.new_job(harvest.terms._replace(template=stored), start_urls)
    if run_id := runs.begin(database, harvest, Advance(None, 1, 0), RunRequest(1, harvest.now), [new_job]):
        log.info("harvest %d fired run %d", harvest.id, run_id, extra={"harvest": harvest.id, "run": run_id})
    return bool(run_id)


def _advance(harvest: Harvest, definition: Definition, has_run: bool) -> Advance:
    """Move the schedule on from now, and not from when it was due, so that only one run fires after downtime."""
    fired, skipped = (harvest.fired + 1, harvest.skipped) if has_run else (harvest.fired, harvest.skipped + 1)
    most = definition.schedule.runs
    due = None if most and fired >= most else timetable_of(harvest, definition).next_after(harvest.now)
    return Advance(due, fired, skipped)


def _continued(database: Database, definition: Definition) -> int | None:
    """Return the latest run of the snapshot's previous step, once that run is closed."""
    earlier = harvests.named(database, definition.continues)
    run = earlier and runs.latest(database, earlier.id)
    return run.id if run and run.is_closed else None


def _has_new_step(database: Database, harvest: Harvest, definition: Definition) -> bool:
    """Tell whether the previous step has a run that is not yet continued. Doing one twice would repeat its fetches."""
    continued, own = _continued(database, definition), runs.latest(database, harvest.id)
    return bool(continued and not (own and own.continues_id == continued))


def _begin(
    database: Database, harvest: Harvest, definition: Definition, advance: Advance, is_test: bool, by_hand: bool = False
) -> int | None:
    continued = _continued(database, definition) if definition.continues else None
    if definition.kind == "snapshot":
        page = targets.of_snapshot(database, continued, 0, TEST_DOMAINS if is_test else targets.PAGE)
        if not page.targets and page.cursor is None and not continued:
            raise InputError("no domain is registered", Problem.NO_DOMAINS)
    else:
        page = TargetPage(targets.selected(database, definition, harvests.seeds(database, harvest.id)), None)
    if is_test:
        page = TargetPage([target._replace(continues=False) for target in page.targets[:TEST_DOMAINS]], None)
    number = runs.count(database, harvest.id) + 1
    new_jobs = _jobs_for(database, harvest, definition, page, number, is_test)
    interval = _interval(harvest, definition)
    if definition.revisit and not is_test:
        cycle = continuous.cycle(database, harvest, definition.revisit, interval or 0, new_jobs[0])
        if not cycle and by_hand:
            raise InputError(f"{harvest.name} has no budget left for a cycle now")
        if not cycle:
            harvests.pass_over(database, harvest, advance._replace(fired=harvest.fired), None)
            return None
        new_jobs = [cycle]
    settings = settings_of(definition.options)
    limit = (
        load.load(None, {"limits.time": settings["limits.time"]}).limits.time if "limits.time" in settings else interval
    )
    request = RunRequest(number, harvest.now, TEST_SECONDS if is_test else limit, is_test, continued, page.cursor)
    if run_id := runs.begin(database, harvest, advance, request, new_jobs):
        said = counted(len(new_jobs), "job")
        log.info("%s fired run %d, with %s", harvest.name, run_id, said, extra={"harvest": harvest.id, "run": run_id})
    return run_id


def _interval(harvest: Harvest, definition: Definition) -> float | None:
    """Return the seconds from the firing that is due, or the next, to the one after it."""
    timetable = timetable_of(harvest, definition)
    due = harvest.due_at if harvest.due_at is not None else timetable.unbounded_after(harvest.now)
    following = None if due is None else timetable.unbounded_after(due)
    return following - due if following and due else None


def _jobs_for(
    database: Database, harvest: Harvest, definition: Definition, page: TargetPage, number: int, is_test: bool
) -> list[NewJob]:
    generator = JobGenerator(
        database, definition, Vault(database.is_remote).open_secrets(harvest.terms.secrets), is_test
    )
    schedule = definition.schedule
    info = {
        "harvestInfo.harvestNum": str(number),
        "harvestInfo.origHarvestDefinitionID": str(harvest.id),
        "harvestInfo.origHarvestDefinitionName": definition.name,
        "harvestInfo.origHarvestDefinitionComments": definition.description,
        "harvestInfo.scheduleName": f"every {schedule.every}" if schedule.every else schedule.cron,
    }
    return [generator.new_job(plan, info) for plan in generator.plans(page.targets)]
