"""The services that find, show and hand out what is archived, and say who may see it."""

from typing import TYPE_CHECKING

from harvester.system.imports import on_first_use

if TYPE_CHECKING:
    from harvester.services.reading import (
        access_rules,
        annual,
        captures,
        comparisons,
        history,
        replay,
        search,
        selections,
        texts,
        transfers,
    )

__getattr__ = on_first_use(__name__)
