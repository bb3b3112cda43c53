"""A template and the seeds that were given with it, made to agree."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from harvester.seeds import Seed, from_arguments
from harvester.template.model import Template

log = logging.getLogger(__name__)


def settled(template: Template, seeds: Sequence[Seed], prefixes: Sequence[str]) -> tuple[Template, Sequence[Seed]]:
    """Use the template's own seeds if none are given, and put +PREFIX and -PREFIX lines into its scope."""
    if not seeds and template.seeds:
        own = from_arguments(template.seeds)
        for row in own.bad_rows:
            log.warning("the template's seed %s %s", row.text, row.cause)
        seeds, prefixes = own.seeds, [*prefixes, *own.prefixes]
    if prefixes:
        scope = template.scope
        wider = dict.fromkeys([*scope.prefixes, *(line[1:] for line in prefixes if line[0] == "+")])
        narrower = dict.fromkeys([*scope.excluded_prefixes, *(line[1:] for line in prefixes if line[0] == "-")])
        template = template.with_changes({"scope": {"prefixes": list(wider), "excluded_prefixes": list(narrower)}})
    return template, seeds
