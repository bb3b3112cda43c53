"""What a job remembers of servers and domains from one shift to the next."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import domains, servers, site_usage
from harvester_db.crawl import outages
from harvester_db.crawl.counters import SITE_USAGE_COLUMNS, USAGE_COLUMNS
from harvester_db.model import DomainRow, ServerRow, Usage


def load(
    database: Database, job_id: int, hosts: Sequence[str], names: Sequence[str]
) -> tuple[list[ServerRow], list[DomainRow]]:
    """Return every server on these hosts, and the domains with these names."""
    with database.read() as connection:
        columns = ("host", "origin", "robots", "robots_at", "health", *USAGE_COLUMNS)
        found = [
            ServerRow(host, origin, robots, robots_at, Usage(*usage), health)
            for host, origin, robots, robots_at, health, *usage in bulk.select_among(
                connection, servers, columns, job_id, "host", hosts
            )
        ]
        away = outages.of_origins(connection, job_id, [server.origin for server in found])
        found = [server._replace(outage=away.get(server.origin)) for server in found]
        rows = bulk.select_among(connection, domains, DomainRow._fields, job_id, "name", names)
        return found, [DomainRow._make(row) for row in rows]


def rests(database: Database, names: Sequence[str]) -> dict[str, float]:
    """Return until when each of these domains has asked any job to leave it alone."""
    with database.read() as connection:
        source, parameters = bulk.as_table(connection, [(name,) for name in names], "text")
        latest = "SELECT max(quiet_until) FROM domains WHERE name = wanted.c0 AND strikes > 0"
        rows = connection.execute(sa.text(f"SELECT c0, ({latest}) FROM {source}"), parameters)
        return {name: until for name, until in rows if until}


def usage_of_sites(database: Database, job_id: int, queue_id: int) -> dict[tuple[str, str, str], Usage]:
    """Return what a queue has captured under the quotas of the template's sites, by sites, host and origin."""
    c = site_usage.c
    query = bulk.select(site_usage, ["sites", "host", "origin", *SITE_USAGE_COLUMNS])
    rows = database.rows(query.where(c.job_id == job_id, c.queue_id == queue_id))
    return {(sites, host, origin): Usage(*usage) for sites, host, origin, *usage in rows}
