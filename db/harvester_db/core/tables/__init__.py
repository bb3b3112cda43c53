"""The schema. Times are seconds since 1970, so they mean the same in every database and time zone.

The large tables have no foreign keys: checking them would cost more than the insert, and their rows are only ever
written under their job's lock.

Postgres refuses an index entry of more than 2,704 bytes. So text that is indexed has a limit well below that, as a host
name has; and longer text, such as a URL, is indexed by its digest.
"""

from harvester_db.core.tables.admin import (
    attempts,
    audit,
    auto_pruning,
    deliveries,
    dismissals,
    tokens,
    users,
    webhooks,
)
from harvester_db.core.tables.columns import metadata
from harvester_db.core.tables.crawling import edits, jobs, leases, nodes, seeds, shifts
from harvester_db.core.tables.frontier import (
    QUEUED,
    findings,
    lessons,
    outlinks,
    queues,
    rations,
    refusals,
    removals,
    surplus,
    urls,
)
from harvester_db.core.tables.importing import imported, imports, indirect_revisits, origins
from harvester_db.core.tables.planning import (
    IS_CRAWL,
    descriptions,
    harvest_seeds,
    harvests,
    registry,
    registry_events,
    restraints,
    runs,
    sightings,
    templates,
    trap_lists,
    trusted_routes,
    watched,
)
from harvester_db.core.tables.reading import access_rules, entries, key_prefix, openings, texts
from harvester_db.core.tables.results import (
    outcomes,
    replay_checks,
    replay_pages,
    samples,
    seed_figures,
    statistics,
    tallies,
    verdicts,
)
from harvester_db.core.tables.sites import contacts, domains, outages, probes, servers, site_usage
from harvester_db.core.tables.storage import NEXT_INDEX_DUE, adopted, captures, files, lost_captures, superseded
