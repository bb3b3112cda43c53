"""The harvests that are made only to hold imports. Such a one never fires, until it is given something to crawl."""

from __future__ import annotations

import contextlib

from harvester.errors import reading_argument
from harvester.planning.definition import Definition, check_name
from harvester_db.core.database import Database
from harvester_db.model import JobTerms
from harvester_db.planning import harvests
from harvester_db.planning.harvests import Harvest

USUAL_NAME = "imported"


def checked_name(name: str) -> str:
    with reading_argument("harvest"):
        return check_name(name)


def for_import(database: Database, chosen: str | None, stated: str | None) -> Harvest:
    """Return the harvest that the operator has chosen, else the one that a file states, else the usual one.

    A file cannot put itself into a harvest that crawls, since that may be open to visitors.
    """
    if stated and not chosen:
        with contextlib.suppress(ValueError):
            if (harvest := _named(database, check_name(stated))).is_placeholder:
                return harvest
    return _named(database, chosen or USUAL_NAME)


def _named(database: Database, name: str) -> Harvest:
    definition = Definition(name=name)
    stored = definition.model_dump(mode="json", exclude_defaults=True)
    terms = JobTerms({}, {}, definition.usual_channel, definition.priority)
    return harvests.named(database, name) or harvests.add_placeholder(database, name, definition.kind, stored, terms)
