"""A job's queues and URLs, and what keeps URLs out of them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text, false

from harvester_db.core.tables.columns import Id, counter, job_column, metadata, moment, partial, usage_columns

queues = Table(
    "queues",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("name", Text, nullable=False),
    Column("lease_id", BigInteger),  # It is minus the job's id while the queue waits for a browser's worker.
    Column("ready_at", Double),  # A shift may take the queue from then. It is null with nothing to fetch.
    Column("stop_reason", Text),  # This names the quota that parked the whole queue.
    counter("accepted"),
    counter("pending"),
    counter("parked"),
    counter("trapped"),
    counter("removed"),
    counter("refused"),  # This counts the URLs that were refused as they were found, and listed.
    counter("surplus"),  # This counts the links that wait in the table `surplus`.
    Column("surplus_priority", Integer),  # The first of those has this priority.
    *usage_columns(),
    # A later step of a snapshot notes the queue that it continues, one of its seeds, and what earlier steps took.
    Column("carried_from", BigInteger),
    Column("carried_seed", BigInteger),
    counter("carried_objects"),
    counter("carried_bytes"),
    Column("wanted_by", BigInteger),  # A page that is being rendered under this other lease needs the queue.
    Index("queues_by_name", "job_id", "name", unique=True),
    Index("queues_ready", "job_id", "ready_at", **partial("lease_id IS NULL AND ready_at IS NOT NULL")),
    Index("queues_with_removed", "job_id", **partial("removed > 0")),
    Index("queues_challenged", "job_id", **partial("stop_reason = 'challenged'")),
    Index("queues_leased", "lease_id", **partial("lease_id IS NOT NULL")),
)
QUEUED = queues.c.pending + queues.c.surplus  # So many URLs wait in a queue, listed or not.

urls = Table(
    "urls",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", BigInteger, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("url", Text, nullable=False),
    Column("queue_id", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("status", Integer),  # This is Heritrix's code, for what goes into the crawl log without a capture.
    Column("parent_id", BigInteger),
    Column("seed_id", BigInteger, nullable=False),
    Column("hops", Text, nullable=False),
    Column("cost", Integer, nullable=False),
    Column("trail", Text),  # This holds the URLs that redirected here, and flags. `model.Trail` reads it.
    Column("priority", Integer, nullable=False),
    Column("tries", Integer, nullable=False, server_default="0"),
    moment("not_before"),
    Column("logged_at", Double),
    Column("score", Double),  # Only some selection policies give a score.
    Column("modified", Double),  # A sitemap or a feed gave this date.
    Index("urls_seen", "job_id", "key", unique=True),
    Index("urls_pending", "queue_id", "priority", "id", **partial("state = 'pending'")),
    Index("urls_refused", "parent_id", **partial("state = 'refused'")),
    Index("urls_failed", "queue_id", **partial("state = 'failed'")),
    Index("urls_too_far", "job_id", "cost", **partial("reason = 'too-many-hops'")),
    Index("urls_aside", "queue_id", "reason", **partial("state IN ('trapped', 'removed')")),
    Index("urls_logged", "job_id", "logged_at", "id", **partial("logged_at IS NOT NULL")),
)

surplus = Table(  # Each row has some links of one page that their queue had no use for yet, and so has not listed.
    "surplus",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", BigInteger, nullable=False),
    Column("queue_id", BigInteger, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("page_id", BigInteger, nullable=False),
    Column("seed_id", BigInteger, nullable=False),
    Column("page", Text, nullable=False),
    Column("via", Text),
    Column("hops", Text, nullable=False),  # This is the page's hop path.
    Column("amount", Integer, nullable=False),
    Column("fingerprints", LargeBinary, nullable=False),  # These are four bytes for each URL.
    Column("links", LargeBinary),  # These are compressed, and null while they are left to the page's record.
    Column("gain", Text),  # This is what a deep page had that was new, which lets its links lead further.
    Column("file", Text),  # The page's payload is here. It is null if the links cannot be found there again.
    Column("record_offset", BigInteger),
    Column("is_patched", Boolean, nullable=False, server_default=false()),  # A patch has taken the links over.
    Index("surplus_of_queue", "queue_id", "priority", "id"),
    Index("surplus_of_page", "job_id", "page_id"),
)

lessons = Table(  # This is what each queue's trap learner knows.
    "lessons",
    metadata,
    Column("queue_id", BigInteger, primary_key=True, autoincrement=False),
    job_column(),
    Column("state", LargeBinary, nullable=False),
    Index("lessons_of_job", "job_id"),
)

findings = Table(  # A trap learner has suspected these shapes of URL.
    "findings",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("queue_id", BigInteger, nullable=False),
    Column("shape", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    counter("fetched"),
    counter("new"),
    counter("barren"),
    Column("samples", Text, nullable=False),  # This is JSON.
    Column("rule", Text),
    Column("changed_at", Double, nullable=False),
    # The finding's parked URLs carry this reason. It stands for the shape, which can be too long for an index.
    Column("reason", Text, nullable=False, server_default=""),
    Index("findings_by_reason", "queue_id", "reason", unique=True),
    Index("findings_of_job", "job_id"),
)

removals = Table(  # An operator has taken these patterns out of the frontier.
    "removals",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", BigInteger, ForeignKey("jobs.id")),  # Null means every job, those to come included.
    Column("domain", Text),
    Column("pattern", Text, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("undone_at", Double),
    sqlite_autoincrement=True,
)

outlinks = Table(  # This is the link graph, kept under a policy that reranks.
    "outlinks",
    metadata,
    job_column(),
    Column("queue_id", BigInteger, nullable=False),
    Column("key", LargeBinary, nullable=False),
    Column("targets", LargeBinary, nullable=False),  # These are the links' keys, end to end.
    Index("outlinks_of_queue", "queue_id"),
    Index("outlinks_of_job", "job_id", "key"),
)

refusals = Table(  # This counts sightings of refused URLs that their queue had no room to list.
    "refusals",
    metadata,
    Column("queue_id", BigInteger, ForeignKey("queues.id"), primary_key=True),
    Column("reason", Text, primary_key=True),
    counter("sightings"),
)

rations = Table(  # A job with a limit on external servers or folders has taken up these.
    "rations",
    metadata,
    job_column(),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Index("rations_by_name", "job_id", "name", "kind", unique=True),
)
