"""The services that say what is to be harvested, and when."""

from typing import TYPE_CHECKING

from harvester.system.imports import on_first_use

if TYPE_CHECKING:
    from harvester.services.planning import (
        describing,
        descriptions,
        domains,
        harvests,
        runs,
        seeds,
        templates,
        trap_lists,
    )

__getattr__ = on_first_use(__name__)
