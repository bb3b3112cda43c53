"""Harvests, and one-off submissions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from harvester import seeds
from harvester.errors import InputError, NotFound, invalid_argument
from harvester.formatting import counted, optional_time
from harvester.planning import harvest_sources, option_headers, seed_settings, uploads
from harvester.planning.harvests import amendments, harvest_file, preview
from harvester.planning.harvests import store as harvests
from harvester.planning.harvests.harvest_file import Applied
from harvester.planning.templates import Store
from harvester.reports import harvests as views
from harvester.services.caller import Caller, InputFile
from harvester.services.common import (
    EVERYTHING,
    Id,
    Name,
    Page,
    Paging,
    Request,
    looking_up,
)
from harvester.services.planning import describing
from harvester.services.revisions import State, Subject, as_lines, audited, editing, listed
from harvester.template import load
from harvester.template.model import Template
from harvester.template.text import as_typed
from harvester_db.model import embargoes
from harvester_db.planning import harvests as rows
from harvester_db.planning import revisit_schedule, runs

_LATEST_RUNS = 10


class HarvestChange(Request):
    active: bool | None = None
    channel: str | None = None


class NewName(Request):
    name: str


class Submission(Request):
    seeds: list[str]
    metadata: dict[str, dict[str, str]] = Field(
        {}, description="The columns of some of the seeds, such as their titles"
    )
    template: str | dict[str, Any] = Field("default", description="A name, or a template's keys")
    settings: dict[str, Any] = Field({}, description="Keys to change, such as scope.max_hops")
    channel: str | None = None
    priority: int = Field(0, ge=-1000, le=1000)


class AppliedHarvest(views.HarvestSummary):
    outcome: Literal["created", "updated"]
    warnings: Sequence[str]


class DefinedHarvest(views.HarvestSummary):
    definition: dict[str, Any]
    has_passwords: bool


class ListedSeed(TypedDict):
    url: str
    metadata: dict[str, str]


class KnownUrl(TypedDict):
    url: str
    visited: str | None
    changes_a_day: float


class HarvestInFull(DefinedHarvest):
    seeds: list[ListedSeed]
    domains: list[dict[str, Any]]
    known_urls: list[KnownUrl]
    latest_runs: list[views.RunSummary]


class SubmissionState(TypedDict):
    submission: int
    harvest: int
    job: int | None
    problem: str | None


class Submitted(SubmissionState):
    seeds: int
    warnings: Sequence[str]
    has_contact: bool


def named(caller: Caller, name: str, or_deleted: bool = False) -> rows.Harvest:
    with looking_up():
        return harvests.named(caller.database, name, or_deleted)


def subject(caller: Caller, name: str) -> Subject:
    def read() -> State | None:
        if not (found := name.isprintable() and rows.named(caller.database, name, or_deleted=True)):
            return None
        definition = option_headers.shown(found.definition) or {}
        lines = as_lines(definition | {"active": found.active, "passwords": sorted(found.terms.secrets or ())})
        lines += (f"seed: {seed_in_words(seed)}" for seed in rows.seeds(caller.database, found.id))
        return State(lines, found.terms.secrets)

    return Subject(f"the harvest {name}", read)


def settings_state(found: DefinedHarvest) -> State:
    """Describe a harvest without its seeds, which would be too slow to read for each of its pages."""
    return State(as_lines(found["definition"] | {"active": found["active"]}))


def settings_subject(caller: Caller, name: str) -> Subject:
    return Subject(f"the harvest {name}", lambda: settings_state(get_definition(caller, name)))


def channels_subject(caller: Caller) -> Subject:
    def read() -> State:
        return State([f"{row.name}: {row.terms.channel}" for row in rows.every(caller.database)])

    return Subject("the list of harvests' channels", read)


def list_harvests(caller: Caller, paging: Paging = EVERYTHING, deleted: bool = False) -> Page[views.HarvestSummary]:
    """List the harvests; or, with `deleted`, those that are kept only for their runs."""
    page = paging.by_position(rows.every(caller.database, deleted))
    return Page([views.harvest(caller.database, row) for row in page.items], page.next)


def read(caller: Caller, file: InputFile) -> Applied:
    """Validate a harvest's file. Nothing is stored."""
    if caller.is_on_web:
        return uploads.harvest(caller.database, as_typed(file.data))
    return harvest_file.read(caller.database, as_typed(file.data), file.label, file.folder)


def plan(caller: Caller, applied: Applied) -> preview.PlannedRun:
    return preview.preview(caller.database, applied)


def store(caller: Caller, applied: Applied, only_new: bool = False) -> AppliedHarvest:
    with audited(caller, subject(caller, applied.definition.name)) as did:
        if only_new:
            _check_is_new(caller, applied)
        stored, outcome = harvests.apply(caller.database, applied)
        did(f"{outcome} the harvest {stored.name}")
        describing.harvest_loaded(caller, stored.id)
    doubts = [f"{seed.url}: {warning}" for seed in applied.seeds for warning in embargoes.warnings(seed.metadata or {})]
    warnings = [*applied.template.warnings, *doubts]
    return {**views.harvest(caller.database, stored), "outcome": outcome, "warnings": warnings}


def apply_harvest(
    caller: Caller, file: InputFile, dry_run: bool = False, only_new: bool = False
) -> AppliedHarvest | preview.PlannedRun:
    """Create or update the harvest that a TOML file defines. A dry run shows its jobs and stores nothing."""
    applied = read(caller, file)
    if dry_run and only_new:
        _check_is_new(caller, applied)
    return plan(caller, applied) if dry_run else store(caller, applied, only_new)


def _check_is_new(caller: Caller, applied: Applied) -> None:
    if rows.named(caller.database, applied.definition.name):
        raise amendments.name_taken(applied.definition.name)


def rename_harvest(caller: Caller, name: Name, given: NewName) -> DefinedHarvest:
    """Give a harvest another name. It keeps its runs and its place in its schedule."""
    with editing(caller, subject(caller, name)):
        new_name = amendments.rename(caller.database, named(caller, name), given.name)
    caller.did(f"renamed the harvest {name} to {new_name}")
    return get_definition(caller, new_name)


def copy_harvest(caller: Caller, name: Name, given: NewName) -> DefinedHarvest:
    """Make an inactive copy of a harvest, with its seeds and without its runs."""
    with editing(caller, subject(caller, name)):
        if get_definition(caller, name)["has_passwords"]:
            raise InputError("it holds passwords, which are not copied; apply its file under another name")
        original = named(caller, name, or_deleted=True)
        if original.deleted_at and caller.is_on_web:
            # No guard has covered it since it was deleted, so its domains or its template may now misdirect a secret.
            uploads.harvest(caller.database, harvest_file.as_toml(caller.database, original))
        new_name = amendments.copy(caller.database, original, given.name)
        describing.harvest_loaded(caller, named(caller, new_name).id)
    caller.did(f"copied the harvest {name} to {new_name}")
    return get_definition(caller, new_name)


def delete_harvest(caller: Caller, name: Name) -> DefinedHarvest:
    """Delete a harvest, and free its name. If it has runs, they are kept under the name that is returned."""
    with editing(caller, subject(caller, name)):
        found = get_definition(caller, name)
        harvest = named(caller, name)
        if not (kept_as := amendments.delete(caller.database, harvest)):
            describing.harvest_dropped(caller, harvest)
    caller.did(f"deleted the harvest {name}{f', whose runs are kept under {kept_as}' if kept_as else ''}")
    return get_definition(caller, kept_as) if kept_as else found


def get_definition(caller: Caller, name: str) -> DefinedHarvest:
    """Return a harvest without its seeds and runs, which is quick however many it has."""
    found = named(caller, name, or_deleted=True)
    definition = option_headers.shown(found.definition)
    has_passwords = bool(found.terms.secrets) or definition != found.definition
    return {**views.harvest(caller.database, found), "definition": definition or {}, "has_passwords": has_passwords}


def get_harvest(caller: Caller, name: Name) -> HarvestInFull:
    """Show a harvest with its definition, its seeds and its latest runs."""
    harvest_id, defined = named(caller, name, or_deleted=True).id, get_definition(caller, name)
    return {
        **defined,
        "seeds": [*map(listed_seed, rows.seeds(caller.database, harvest_id))],
        "domains": defined["definition"].get("domains", []),
        "known_urls": [
            {"url": page.url, "visited": optional_time(page.visited_at), "changes_a_day": page.rate}
            for page in revisit_schedule.every(caller.database, harvest_id)
        ],
        "latest_runs": views.listed_runs(caller.database, runs.newest(caller.database, _LATEST_RUNS, harvest_id)),
    }


def change_harvest(caller: Caller, name: Name, change: HarvestChange, *, part: Subject | None = None) -> DefinedHarvest:
    """Switch a harvest on or off, or map it to another channel."""
    with editing(caller, part or subject(caller, name)):
        if change.channel is not None:
            before = named(caller, name)
            amendments.set_channel(caller.database, before, change.channel)
            caller.did(f"mapped the harvest {name} from the channel {before.terms.channel} to {change.channel}")
        if change.active is not None:
            harvests.switch(caller.database, named(caller, name), change.active)
            caller.did(f"{'activated' if change.active else 'deactivated'} the harvest {name}")
    return get_definition(caller, name)


def as_toml(caller: Caller, name: str) -> str:
    return harvest_file.as_toml(caller.database, named(caller, name, or_deleted=True))


def seed_entries(caller: Caller, name: str) -> list[dict[str, str]]:
    """Return a harvest's seeds as its file lists them."""
    return [harvest_file.entry_of(*seed) for seed in rows.seeds(caller.database, named(caller, name).id)]


def listed_seed(seed: rows.HarvestSeed) -> ListedSeed:
    return {"url": seed.url, "metadata": seed.metadata or {}}


def seed_in_words(seed: rows.HarvestSeed) -> str:
    return ", ".join([seed.url, *(f"{column}: {value}" for column, value in (seed.metadata or {}).items() if value)])


def template_for(caller: Caller, source: str | dict[str, Any] | None, settings: Mapping[str, object]) -> Template:
    """Only a local caller's `source` can be a file, and only a remote caller's can be a template's keys."""
    if caller.is_on_web or isinstance(source, dict):
        return uploads.template(caller.database, "default" if source is None else source, settings)
    return load.load(source, settings, Store(caller.database).find)


def submit(caller: Caller, given: Submission) -> Submitted:
    """Archive some sites, once. A scheduler makes the job."""
    found = seeds.from_arguments(given.seeds)
    if found.bad_rows:
        raise invalid_argument("seeds", found.bad_rows[0])
    urls = {seed.url for seed in found.seeds}
    for address, columns in given.metadata.items():
        if (url := harvest_sources.seed_of(address).url) not in urls:
            raise invalid_argument("metadata", f"{url} is not among the seeds")
        found.metadata[url] = harvest_sources.checked_columns(columns)
    return submit_seeds(caller, found, given.model_copy(update={"channel": given.channel or None}))[0]


def submit_seeds(caller: Caller, found: seeds.SeedList, given: Submission) -> tuple[Submitted, Template]:
    """Submit seeds that have been read already, in place of `given.seeds`. Also return the template that they get."""
    template = template_for(caller, given.template, given.settings)
    template, its_seeds = seed_settings.settled(template, found.seeds, found.prefixes)
    if caller.is_on_web:
        uploads.check_submitted_seeds(caller.database, given.template, (seed.url for seed in its_seeds))
    if not its_seeds:
        raise InputError("no seeds were given, and the template names none")
    caller.storage_if_known()  # A mistake in the archive's address is reported before there is a job.
    with caller.database.editing():
        harvest_id = harvests.submit(
            caller.database, template, its_seeds, given.channel, given.priority, found.metadata
        )
        if found.metadata:
            describing.harvest_loaded(caller, harvest_id)
    caller.did(f"submitted {counted(len(its_seeds), 'seed')} {listed([seed.url for seed in its_seeds])}")
    state, has_contact = get_submission(caller, harvest_id), template.http.has_contact
    return {**state, "seeds": len(its_seeds), "warnings": template.warnings, "has_contact": has_contact}, template


def get_submission(caller: Caller, submission: Id) -> SubmissionState:
    """Show a submission's job, once there is one; or why there is none."""
    if not (found := rows.last_firing(caller.database, submission)):
        raise NotFound(f"there is no submission {submission}")
    return {"submission": submission, "harvest": submission, "job": found.job_id, "problem": found.problem}
