"""One function for each thing that an operator can ask or do, in a module for each noun.

A service takes the `Caller` first. It validates, changes, writes the audit entry, and returns a typed result. The
command line, the REST API and the console's pages only parse, call and present.

The API serves these functions as they are, so their names, parameters, docstrings and result types are public through
openapi.json. Keyword-only parameters are not served.
"""

from typing import TYPE_CHECKING

from harvester.system.imports import on_first_use

if TYPE_CHECKING:
    from harvester.services import (
        accounts,
        archive,
        complaints,
        frontier,
        importing,
        jobs,
        logins,
        overview,
        planning,
        qa,
        reading,
        watching,
        webhooks,
    )

__getattr__ = on_first_use(__name__)
