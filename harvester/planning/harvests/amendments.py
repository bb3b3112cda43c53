"""Changing one thing about a stored harvest. Its passwords stay, as they would not through an export."""

from __future__ import annotations

from harvester.errors import InputError, NameTaken, Problem, reading_argument
from harvester.planning import option_headers
from harvester.planning.definition import check_name
from harvester.planning.harvests import firing, store
from harvester.seeds.dublin_core import Fields
from harvester_db.core.database import Database
from harvester_db.planning import harvests as rows
from harvester_db.planning import runs
from harvester_db.planning.harvests import Harvest


def set_channel(database: Database, harvest: Harvest, channel: str) -> Harvest:
    definition = firing.definition_of(harvest).model_copy(update={"channel": store.check_channel(channel)})
    terms = harvest.terms._replace(channel=channel)
    return store.store(database, definition, terms, None)[0]


def describe(database: Database, harvest: Harvest, fields: Fields, embargo: str | None) -> None:
    """Set these fields, and the embargo unless it is None. The first description is the one that WARC files get."""
    definition = firing.definition_of(harvest)
    changes: dict[str, object] = {} if embargo is None else {"embargo": embargo}
    if "description" in fields:
        changes["description"], *others = fields["description"] or [""]
        fields = fields | {"description": others}
    changes["dublin_core"] = (definition.dublin_core or {}) | fields
    store.store(database, definition.model_copy(update=changes), harvest.terms, None)


def rename(database: Database, harvest: Harvest, name: str) -> str:
    """Give a harvest another name, and return that as it is stored. Its runs and its schedule go with it."""
    if not rows.rename(database, harvest, name := _checked(name)):
        raise name_taken(name)
    return name


def copy(database: Database, harvest: Harvest, name: str) -> str:
    """Store an inactive copy that has no runs, and return its name as it is stored."""
    if rows.named(database, name := _checked(name)):
        raise name_taken(name)
    definition = firing.definition_of(harvest).model_copy(update={"name": name, "active": False})
    store.store(database, definition, harvest.terms, rows.seeds(database, harvest.id))
    return name


def delete(database: Database, harvest: Harvest) -> str | None:
    """Delete a harvest and its passwords. If it has runs, return the name under which they are kept."""
    for other in rows.every(database):
        if (other.definition or {}).get("continues") == harvest.name:
            raise InputError(f"{other.name} continues {harvest.name}; change or delete that first")
    if running := runs.unfinished(database, harvest.id):
        run = running[0].id
        raise InputError(f"run {run} of {harvest.name} has not ended; cancel it first", Problem.RUN_UNFINISHED, run=run)
    # Its jobs have their own copies of the secrets. An empty entry stays, to tell that the definition lacks some.
    definition = option_headers.shown(harvest.definition)
    had_secrets = harvest.terms.secrets or definition != harvest.definition
    terms = harvest.terms._replace(secrets={"dropped": ""} if had_secrets else {})
    return rows.remove(database, harvest._replace(definition=definition, terms=terms))


def name_taken(name: str) -> NameTaken:
    return NameTaken(f"there is a harvest named {name} already; choose another name, or change that one")


def _checked(name: str) -> str:
    with reading_argument("name"):
        return check_name(name.strip())
