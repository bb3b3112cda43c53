"""The Dublin Core fields and embargoes of harvests, jobs and their seeds."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from harvester.errors import InputError, NotFound, reading_argument
from harvester.formatting import iso_time
from harvester.planning import definition, harvest_sources
from harvester.planning.descriptions import history, of_jobs
from harvester.planning.harvests import amendments
from harvester.seeds import dublin_core
from harvester.services.caller import Caller
from harvester.services.common import Id, Name, Page, Paging, Request, Text
from harvester.services.planning import describing, harvests, seeds
from harvester.services.revisions import State, Subject, as_lines, auditor, editing
from harvester_db.description import versions
from harvester_db.description.versions import WHOLE, Event, Owner, Version
from harvester_db.model import embargoes
from harvester_db.planning import harvest_seeds, jobs
from harvester_db.planning.harvests import Harvest

SeedUrl = Annotated[Text, Field(description="One of its seeds. If this is empty, the whole is meant")]


class FieldChange(Request):
    seed: SeedUrl = WHOLE
    dublin_core: dict[str, str | list[str]] = Field({}, description="New values by field. Without any, it is removed")


class DescriptionChange(FieldChange):
    embargo: str | None = Field(None, description=f"It is {embargoes.EXAMPLES}")


class Description(TypedDict):
    seed: str | None
    dublin_core: dict[str, list[str]]
    embargo: str | None
    private: dict[str, str]
    removed: bool
    warnings: list[str]


class ColumnChanged(TypedDict):
    column: str
    before: str | None
    after: str | None


class PastVersion(TypedDict):
    time: str
    author: str | None
    seed: str | None
    event: str
    changes: list[ColumnChanged]
    columns: dict[str, str]


def get_description(caller: Caller, name: Name, seed: SeedUrl = WHOLE) -> Description:
    """Show the description of a harvest, or of a seed that it has or once had."""
    harvest = harvests.named(caller, name, or_deleted=True)
    if not seed:
        return _shown(WHOLE, history.columns_of(harvest.definition or {}))
    url = _url_of(seed)
    for present in harvest_seeds.among(caller.database, harvest.id, [url]).values():
        return _shown(url, present.metadata or {})
    if not (past := versions.of(caller.database, Owner(harvest.id), [url])):
        raise NotFound(f"{name} has no seed {url}")
    return _shown(url, past[url][-1].columns, removed=True)


def subject(caller: Caller, name: str, seed: str = WHOLE) -> Subject:
    return Subject(_title(f"the harvest {name}", seed), lambda: _state_of(get_description(caller, name, seed)))


def describe_harvest(caller: Caller, name: Name, change: DescriptionChange) -> Description:
    """Set fields or the embargo of a harvest, or of one of its seeds. What is not named stays as it is."""
    fields = _checked_fields(change)
    with reading_argument("embargo"):
        embargo = change.embargo and definition.checked_embargo(change.embargo)
    if not fields and embargo is None:
        raise InputError("name a field or an embargo to set")
    edited = subject(caller, name, change.seed)
    with editing(caller, edited):
        harvest, did = harvests.named(caller, name), auditor(caller, edited)
        if change.seed:
            url = _describe_seed(caller, harvest, change.seed, fields, embargo)
        else:
            url = WHOLE
            amendments.describe(caller.database, harvest, fields, embargo)
        did(f"changed {edited.title}")
        describing.harvest_edited(caller, harvest.id, [url])
    return get_description(caller, name, url)


def list_history(caller: Caller, name: Name, paging: Paging, seed: SeedUrl = WHOLE) -> Page[PastVersion]:
    """List the changes to the descriptions of a harvest and all its seeds, or of one seed, the latest first."""
    owner = Owner(harvests.named(caller, name, or_deleted=True).id)
    if seed:
        url = get_description(caller, name, seed)["seed"] or WHOLE
        return paging.by_position(_in_turn(versions.of(caller.database, owner, [url]).get(url, []))[::-1])
    page = paging.by_key(versions.latest(caller.database, owner, paging.limit + 1, paging.number), lambda row: row.id)
    by_id = {
        version.id: shown
        for of_url in versions.of(caller.database, owner, {version.url for version in page.items}).values()
        for version, shown in zip(of_url, _in_turn(of_url), strict=True)
    }
    return Page([by_id[version.id] for version in page.items], page.next)


def get_job_description(caller: Caller, job: Id, seed: SeedUrl = WHOLE) -> Description:
    """Show the description that a job's packages get, or that one of its seeds gets there."""
    found = _of_job(caller, job, seed)
    return _shown(found.url, found.columns)


def job_subject(caller: Caller, job: int, seed: str = WHOLE) -> Subject:
    return Subject(_title(f"job {job}", seed), lambda: _state_of(get_job_description(caller, job, seed)))


def list_job_descriptions(caller: Caller, job: Id, paging: Paging) -> Page[Description]:
    """List a job's seeds with their descriptions, also those that have left its harvest since."""
    page = paging.by_position(_seeds_of(caller, job))
    return Page([_shown(seed.url, seed.columns) for seed in of_jobs.among(caller.database, job, page.items)], page.next)


def describe_job(caller: Caller, job: Id, change: FieldChange) -> Description:
    """Set fields of one job, or of one of its seeds. That description then no longer follows the harvest's."""
    if not (fields := _checked_fields(change)):
        raise InputError("name a field to set")
    edited = job_subject(caller, job, change.seed)
    with editing(caller, edited):
        found, did = _of_job(caller, job, change.seed), auditor(caller, edited)
        if (columns := dublin_core.with_fields(found.columns, fields)) != found.columns:
            history.of_job(caller.database, job, {found.url: columns}, Event.EDITED, caller.name)
            did(f"changed {edited.title}")
    return get_job_description(caller, job, found.url)


def list_job_history(caller: Caller, job: Id, paging: Paging, seed: SeedUrl = WHOLE) -> Page[PastVersion]:
    """List the versions of a job's or a seed's description, from the latest to the one that the job began with."""
    return paging.by_position(_in_turn(_of_job(caller, job, seed).history)[::-1])


def _describe_seed(caller: Caller, harvest: Harvest, seed: str, fields: dublin_core.Fields, embargo: str | None) -> str:
    [(number, stored)] = seeds.selected(caller, harvest, seeds.Selection(urls=[seed])).items()
    columns = dublin_core.with_fields(stored.metadata or {}, fields)
    if embargo is not None:
        columns = embargoes.with_embargo(columns, embargo)
    harvest_sources.replace_seeds(caller.database, harvest, {number: stored._replace(metadata=columns or None)})
    return stored.url


def _seeds_of(caller: Caller, job: int) -> list[str]:
    return versions.seeds_of_job(caller.database, jobs.get(caller.database, job).main_id)


def _of_job(caller: Caller, job: int, seed: str) -> of_jobs.Described:
    jobs.get(caller.database, job)  # This reports a job that does not exist.
    url = seed and _url_of(seed)
    if url and url not in _seeds_of(caller, job):
        raise NotFound(f"job {job} has no seed {url}")
    return next(of_jobs.among(caller.database, job, [url]))


def _url_of(typed: str) -> str:
    return harvest_sources.seed_of(typed).url


def _checked_fields(change: FieldChange) -> dublin_core.Fields:
    with reading_argument("dublin_core"):
        return definition.checked_fields(change.dublin_core)


def _shown(url: str, columns: Mapping[str, str], removed: bool = False) -> Description:
    return {
        "seed": url or None,
        "dublin_core": dublin_core.fields_of(columns),
        "embargo": embargoes.as_written(columns) or None,
        "private": of_jobs.private_columns(columns),
        "removed": removed,
        "warnings": embargoes.warnings(columns),
    }


def _in_turn(oldest_first: list[Version]) -> list[PastVersion]:
    """Give each version of one description what it changed."""
    shown, before = list[PastVersion](), dict[str, str]()
    for _, url, columns, event, author, at in oldest_first:
        changes = [
            ColumnChanged(column=column, before=before.get(column), after=columns.get(column))
            for column in before | columns
            if before.get(column) != columns.get(column)
        ]
        shown.append(
            PastVersion(
                time=iso_time(at),
                author=author or None,
                seed=url or None,
                event=event,
                changes=changes,
                columns=columns,
            )
        )
        before = columns
    return shown


def _title(whole: str, seed: str) -> str:
    return f"the description of {f'the seed {seed} of ' if seed else ''}{whole}"


def _state_of(found: Description) -> State:
    return State(as_lines({**found["dublin_core"], "embargo": found["embargo"]}))
