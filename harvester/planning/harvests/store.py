"""Storing harvests, and switching them on and off."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Literal

from harvester.errors import InputError, Problem, invalid_argument
from harvester.planning import routes
from harvester.planning.definition import CHANNEL, CHANNEL_RULE, Definition, settings_of, without_broker_login
from harvester.planning.descriptions import history
from harvester.planning.harvests import firing
from harvester.planning.harvests.harvest_file import Applied
from harvester.planning.jobs.lifecycle import channel_for
from harvester.seeds import Seed
from harvester.system.vault import Vault
from harvester.template import headers, load, secrets
from harvester.template.model import Template
from harvester_db.core.database import Database
from harvester_db.model import JobTerms
from harvester_db.planning import harvests, templates
from harvester_db.planning.harvests import Harvest, HarvestSeed, Timing


def check_channel(name: str) -> str:
    if not CHANNEL.fullmatch(name):
        raise invalid_argument("channel", f"{CHANNEL_RULE}, not {name!r}")
    return name


def submit(
    database: Database,
    template: Template,
    seeds: Sequence[Seed],
    channel: str | None,
    priority: int,
    columns: Mapping[str, dict[str, str]] | None = None,
) -> int:
    """Store a harvest that has no name and runs once. A scheduler makes its job."""
    vault = Vault(database.is_remote)
    # Without a key, the headers that an earlier release stored in clear with the template can only stay so.
    stored = (
        None if vault.can_seal or not template.version else templates.get(database, template.name, template.version)
    )
    stored_template = load.to_stored_again(template, stored[1].template if stored else {})
    in_clear = headers.written_in(stored_template)
    sealed = vault.seal_secrets({key: value for key, value in secrets.gather(template).items() if key not in in_clear})
    channel = channel_for(template, None) if channel is None else check_channel(channel)
    terms = JobTerms(stored_template, sealed, channel, priority)
    rows = [HarvestSeed(url, is_guessed, (columns or {}).get(url)) for url, is_guessed in seeds]
    return harvests.add(database, terms, rows)


def apply(database: Database, applied: Applied) -> tuple[Harvest, Literal["created", "updated"]]:
    """Create or update a harvest. Runs that have begun keep what they began with."""
    definition = applied.definition
    sealed = Vault(database.is_remote).seal_secrets(applied.secrets)
    channel = channel_for(applied.template, definition.channel, definition.usual_channel)
    if not applied.is_upload:
        routes.trust(database, _own_routes(definition))
    seeds = applied.seeds
    if before := harvests.named(database, definition.name):
        left_out = [key for key in ("dublin_core", "embargo") if getattr(definition, key) is None]
        definition = definition.model_copy(update={key: (before.definition or {}).get(key) for key in left_out})
        seeds = history.keeping_embargoes(database, before.id, seeds)
    return store(database, definition, JobTerms({}, sealed, channel, definition.priority), seeds)


def _own_routes(definition: Definition) -> set[str]:
    """Return the proxies and brokers that the file itself names. A stored template's may come from an upload."""
    found = routes.of(load.from_stored(definition.template)) if isinstance(definition.template, dict) else set()
    for options in (definition.options, *(member.options for member in definition.domains)):
        found |= routes.in_settings(settings_of(options))
    return found


def store(
    database: Database, definition: Definition, terms: JobTerms, seeds: Sequence[HarvestSeed] | None
) -> tuple[Harvest, Literal["created", "updated"]]:
    fields = {name: values for name, values in (definition.dublin_core or {}).items() if values}
    changes = {"active": None, "dublin_core": fields or None, "embargo": definition.embargo or None}
    kept = definition.model_copy(update=changes | {"options": without_broker_login(definition.options)})
    stored = kept.model_dump(mode="json", exclude_defaults=True)
    timing = functools.partial(timing_of, definition, has_seeds=bool(seeds))
    harvest_id, is_new = harvests.put(database, definition.name, definition.kind, stored, terms, seeds, timing)
    return harvests.get(database, harvest_id), "created" if is_new else "updated"


def timing_of(definition: Definition, before: Harvest | None, now: float, has_seeds: bool = False) -> Timing:
    """Work out when a harvest next fires. Its schedule goes on where it was, unless that has been changed."""
    schedule = definition.schedule
    active = (not before or before.active) if definition.active is None else definition.active
    if before and before.is_placeholder and not (has_seeds or definition.domains or definition.kind == "snapshot"):
        return Timing(active, before.scheduled_at, None)
    if not before or before.is_placeholder:
        return Timing(active, now, schedule.timetable(now).first(now))
    if before.kind != definition.kind:
        raise InputError(f"{definition.name} is a {before.kind} harvest, and its kind cannot change")
    old, since = firing.definition_of(before).schedule, before.scheduled_at if before.fired else now
    if old == schedule and (before.due_at is not None or not before.problem or before.fired):
        return Timing(active, before.scheduled_at, _due_when_switched(before, active))
    has_more = schedule.repeats or schedule.timetable(since).anchor > now
    if before.fired >= (schedule.runs or (before.fired + 1 if has_more else 1)):
        return Timing(active, since, None)
    return Timing(active, since, schedule.timetable(since).first(now))


def named(database: Database, name: str, or_deleted: bool = False) -> Harvest:
    if not name.isprintable() or not (harvest := harvests.named(database, name, or_deleted=True)):
        raise InputError(f"there is no harvest named {name}", Problem.UNKNOWN_HARVEST)
    if harvest.deleted_at and not or_deleted:
        raise InputError(f"{name} is kept only for its runs; make a copy of it to use it again")
    return harvest


def switch(database: Database, harvest: Harvest, active: bool) -> Harvest:
    harvests.switch(database, harvest, active, _due_when_switched(harvest, active))
    return harvests.get(database, harvest.id)


def _due_when_switched(harvest: Harvest, active: bool) -> float | None:
    """Return the next firing. Those missed while the harvest was off are dropped, unless it has never run."""
    due = harvest.due_at
    if active and not harvest.active and due is not None and due < harvest.now:
        definition = firing.definition_of(harvest)
        if harvest.fired or (harvest.has_run and not definition.schedule.repeats):
            return firing.timetable_of(harvest, definition).next_after(harvest.now)
    return due
