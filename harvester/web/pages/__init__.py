"""The console's pages. Each form is sent by htmx, so that an error leaves what was typed, and works without it too."""

from harvester.web.pages import (
    accounts,
    complaints,
    descriptions,
    harvest_seeds,
    harvests,
    home,
    jobs,
    library,
    new_harvest,
    quality,
    sign_in,
)
from harvester.web.pages.reading import access_rules, annual, captures, comparisons, exports, replay, search

ALL = [
    module.routes
    for module in (
        sign_in,
        home,
        annual,
        new_harvest,
        harvests,
        harvest_seeds,
        jobs,
        quality,
        comparisons,
        replay,
        library,
        complaints,
        access_rules,
        descriptions,
        captures,
        exports,
        search,
        accounts,
    )
]
