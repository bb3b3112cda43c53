"""The rows of a national harvest half-way, made in SQL on either database.

Job 1 has finished and job 2 is running. Each has a fiftieth of the domains, with 52 URLs in each. The other domains
wait for their turn in jobs of 10,000, with two URLs each. So there are four URLs for each domain.
"""

from __future__ import annotations

import time

import sqlalchemy as sa

from harvester.planning import uploads
from harvester.planning.harvests import firing, store
from harvester.policy.scheduling.job_sizes import MAX_DOMAINS
from harvester.urls.canonical import key_of
from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.model import JobTerms
from harvester_db.planning import jobs

FINISHED, RUNNING = 1, 2
FILE_SIZE = 500  # The last file of the running job has this many captures.

_PAGES, _CAPTURED = 52, 40
_FILLED = ("urls", "captures", "queues", "seeds", "contacts", "domains")
# A domain's number is the id of its queue, its seed and its seed's URL. The URLs of a large job lie a page at a time
# across all its domains, as they would in life.
_ROWS = (
    "INSERT INTO seeds (id, job_id, url, scheme_guessed) SELECT d, job, origin || '/0', false FROM {domains}",
    """INSERT INTO queues (id, job_id, name, ready_at, accepted, pending, objects)
    SELECT d, job, host, CASE WHEN job > 1 THEN :began END, CASE WHEN job > 2 THEN 2 ELSE 45 END,
        CASE job WHEN 1 THEN 0 WHEN 2 THEN 4 ELSE 2 END, CASE WHEN job > 2 THEN 0 ELSE 40 END FROM {domains}""",
    "INSERT INTO domains (job_id, name) SELECT job, host FROM {domains} WHERE job < 3",
    """INSERT INTO urls (id, job_id, key, url, queue_id, state, reason, status, logged_at, parent_id, seed_id, hops,
        cost, priority)
    SELECT n + 1, job, {key}, origin || '/' || page, d,
        CASE WHEN page < 40 THEN 'done' WHEN page = 40 THEN 'failed' WHEN page < 45 AND job = 2 THEN 'pending'
            ELSE 'refused' END,
        CASE WHEN page < 40 THEN NULL WHEN page = 40 THEN 'timed out' WHEN page < 45 AND job = 2 THEN NULL
            WHEN page = 45 THEN 'too-many-hops' ELSE 'out-of-scope' END,
        CASE WHEN page = 40 THEN -4 END, CASE WHEN page = 40 THEN :began + n / 1000.0 END,
        CASE WHEN page > 0 THEN d END, d, CASE WHEN page > 0 THEN 'L' ELSE '' END, page, 4 FROM {pages}""",
    """INSERT INTO urls (id, job_id, key, url, queue_id, state, seed_id, hops, cost, priority)
    SELECT n + 1, job, {key}, origin || '/' || page, d, 'pending', d, '', 0, 4 FROM {waiting}""",
    """INSERT INTO captures (id, job_id, logged_at, file_id, url_id, queue_id, seed_id, url, host, origin, hops, status,
        media_type, size, payload_size, digest, fetched_at, milliseconds, notes, record_id, record_offset,
        record_length, url_hash, loose_hash, chunked)
    SELECT n + 1, job, :began + n / 1000.0, CASE WHEN job = 2 AND n >= :last_file THEN 3 ELSE job END, n + 1, d, d,
        origin || '/' || page, host, origin, CASE WHEN page > 0 THEN 'L' ELSE '' END,
        CASE WHEN page = 7 AND d % 10 = 0 THEN 500 ELSE 200 END, 'text/html', 30300, 30000,
        'sha1:AAAAAAAAAAAAAAAAAAAAAAAA' || n, :began + n / 1000.0, 50, '', 'urn:uuid:00000000-0000-0000-0000-' || n,
        0, 9000, n, n, false FROM {pages} WHERE page < 40""",
)
_TOTALS = (
    """UPDATE jobs SET started_at = :began, touched_at = :ended,
        (domains, active_queues, pending, objects) = (
            SELECT count(*), count(ready_at), sum(pending), sum(objects) FROM queues WHERE job_id = jobs.id)""",
    """UPDATE jobs SET state = 'finished', reason = 'completed', closed = true, ended_at = :ended,
        missing = '{"failed": 1, "hop-limit": 1}' WHERE id = 1""",
    """INSERT INTO files (id, job_id, name, state, disk, first_at, last_at)
    SELECT file_id, job_id, 'file-' || file_id, 'sealed', 'old', min(logged_at), max(logged_at) FROM captures
    GROUP BY file_id, job_id""",
    "UPDATE files SET state = 'stored' WHERE id < 3",
)


def fill(database: Database, domains: int) -> None:
    """Fill a new database. The indexes are made last, which is several times faster."""
    large, now = domains // 50, time.time()
    firing.start(database, store.apply(database, uploads.harvest(database, "name = 'all'\nseeds = ['a.test']"))[0])
    terms = JobTerms(jobs.template(database, 1), {}, "snapshot", 0)
    values = {"began": now - 86400, "ended": now, "last_file": 2 * large * _CAPTURED - 2 * FILE_SIZE}
    sources = _sources(database.is_remote, domains, large)
    with database.write() as connection:
        for name in _FILLED:
            connection.exec_driver_sql(f"DELETE FROM {name}")
        for _ in range(1 + len(range(2 * large, domains, MAX_DOMAINS))):
            jobs.insert_job(connection, terms, 256, run_id=1)
        indexes = _drop_indexes(connection)
        for statement in _ROWS:
            connection.execute(sa.text(statement.format(**sources)), values)
        _add_what_sql_cannot(connection, large)
        for definition in indexes:
            connection.exec_driver_sql(definition)
        for statement in _TOTALS:
            connection.execute(sa.text(statement), values)


def _sources(is_postgres: bool, domains: int, large: int) -> dict[str, str]:
    def rows(start: int, stop: int, domain: str, page: str) -> str:
        numbers = f"SELECT generate_series({start}::bigint, {stop - 1}) AS n"
        if not is_postgres:
            steps = f"SELECT {start} UNION ALL SELECT n + 1 FROM s WHERE n < {stop - 1}"
            numbers = f"WITH RECURSIVE s(n) AS ({steps}) SELECT n FROM s"
        job = f"CASE WHEN d <= {2 * large} THEN 2 - d % 2 ELSE 3 + (d - {2 * large + 1}) / {MAX_DOMAINS} END"
        named = f"{job} AS job, 'd' || d || '.test' AS host, 'http://d' || d || '.test' AS origin"
        return f"(SELECT *, {named} FROM (SELECT n, {domain} AS d, {page} AS page FROM ({numbers}) AS a) AS b) AS c"

    busy = 2 * large * _PAGES
    return {
        "domains": rows(0, domains, "n + 1", "0"),
        "pages": rows(0, busy, f"n % {2 * large} + 1", f"n / {2 * large}"),
        "waiting": rows(busy, busy + 2 * (domains - 2 * large), f"(n - {busy}) / 2 + {2 * large + 1}", "n % 2"),
        "key": "int8send(hashint8extended(n, 0)) || int8send(n)" if is_postgres else "randomblob(16)",
    }


def _add_what_sql_cannot(connection: sa.Connection, large: int) -> None:
    """Give the large jobs' seeds their true keys, by which reports look them up, and note their hosts as met."""
    numbers = range(1, 2 * large + 1)
    bulk.update(connection, tables.urls, ("key",), [(key_of(f"http://d{d}.test/0"), d) for d in numbers])
    met = [(f"d{d}.test".encode()[::-1], 2 - d % 2, d) for d in numbers]
    bulk.insert(connection, tables.contacts, ("backwards", "job_id", "queue_id"), met)


def _drop_indexes(connection: sa.Connection) -> list[str]:
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'index'"
    if bulk.is_postgres(connection):
        query = "SELECT indexname, indexdef FROM pg_indexes"
    wanted = {index.name for name in _FILLED for index in tables.metadata.tables[name].indexes}
    found = {name: definition for name, definition in connection.exec_driver_sql(query).all() if name in wanted}
    for name in found:
        connection.exec_driver_sql(f"DROP INDEX {name}")
    return [*found.values()]
