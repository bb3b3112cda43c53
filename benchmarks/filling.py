"""A database as a national crawl leaves it half-way, made in minutes rather than by crawling for hours."""

from __future__ import annotations

import psycopg

from harvester.urls.canonical import key_of

_CAPTURES = """
    INSERT INTO captures (job_id, logged_at, file_id, url_id, queue_id, seed_id, url, host, origin, via, hops, status,
        media_type, size, payload_size, digest, fetched_at, milliseconds, notes, record_id, record_offset,
        record_length, url_hash, loose_hash, chunked)
    SELECT %(job)s, n / 500, files.id, -n, 0, 0, origin || '/' || n, host, origin, origin || '/0', 'LL', 200,
        'text/html', 30300, 30000, 'sha1:' || upper(md5(n::text)), n / 500, 50, '', 'urn:uuid:' || gen_random_uuid(),
        n %% 50000 * 9000, 9000, hashint8extended(n, 1), hashint8extended(n, 2), false
    FROM generate_series(1, %(count)s::bigint) AS n JOIN files ON files.name = 'old-' || n / 50000,
        LATERAL (SELECT 'old' || n %% 100000 || '.test' AS host) AS h, LATERAL (SELECT 'http://' || host AS origin) AS o
"""
_FILES = """
    INSERT INTO files (job_id, name, state, disk, index_due, text_due_at)
    SELECT %(job)s, 'old-' || n, 'stored', 'old', -1, NULL FROM generate_series(0, %(count)s / 50000) AS n
"""
_URLS = "COPY urls (job_id, key, url, queue_id, state, parent_id, seed_id, hops, cost, priority) FROM STDIN"


def add_captures(url: str, job_id: int, count: int) -> None:
    """All are originals in stored files, so all are in the dedup index."""
    with psycopg.connect(url) as connection:
        for statement in (_FILES, _CAPTURES):
            connection.execute(statement, {"job": job_id, "count": count})
        # Or a worker would set about its metadata WARC.
        connection.execute("UPDATE jobs SET closed = true WHERE id = %s", [job_id])


def queue_pages(url: str, job_id: int, pages: int) -> None:
    """Beside each seed /0, queue its host's pages up to /<pages - 1>."""
    with psycopg.connect(url) as connection:
        seeds = connection.execute("SELECT url, queue_id, id, seed_id FROM urls WHERE job_id = %s", [job_id]).fetchall()
        with connection.cursor().copy(_URLS) as rows:
            # A page at a time across all hosts, so that a queue's rows lie as far apart as they would in life.
            for page in range(1, pages):
                for seed, queue_id, url_id, seed_id in seeds:
                    href = f"{seed[:-1]}{page}"
                    rows.write_row((job_id, key_of(href), href, queue_id, "pending", url_id, seed_id, "L", 1, 4))
        connection.execute("UPDATE queues SET pending = %s, accepted = %s WHERE job_id = %s", [pages, pages, job_id])
        # As if each site had set a cookie. A table that is empty would rightly be scanned.
        connection.execute("INSERT INTO domains (job_id, name) SELECT job_id, name FROM queues")
        connection.execute("UPDATE jobs SET pending = %s WHERE id = %s", [pages * len(seeds), job_id])


def settle(url: str) -> None:
    """Do now what Postgres would have done along the way."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
