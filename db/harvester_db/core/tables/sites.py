"""What each job knows of the servers and domains that it has met."""

from sqlalchemy import BigInteger, Column, Double, Index, LargeBinary, Table, Text

from harvester_db.core.tables.columns import counter, job_column, metadata, moment, partial, usage_columns

servers = Table(
    "servers",
    metadata,
    job_column(),
    Column("host", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("robots", Text),  # This is null until robots.txt has been settled.
    Column("robots_at", Double),
    *usage_columns(),
    counter("right_guesses"),
    counter("wrong_guesses"),
    Column("health", Text),  # This JSON has the URLs that were answered well, and the answers still in doubt.
    Index("servers_by_host", "job_id", "host", "origin", unique=True),
)

outages = Table(  # A job is waiting for these servers, or has given up waiting.
    "outages",
    metadata,
    job_column(),
    Column("origin", Text, nullable=False),  # This is empty when the fault is in our own proxy or network.
    Column("cause", Text, nullable=False),
    Column("since", Double, nullable=False),
    Column("until", Double, nullable=False),  # The job stops waiting then.
    Column("probe_at", Double, nullable=False),
    Index("outages_of_job", "job_id", "origin", unique=True),
)

probes = Table(  # These requests were not archived. The answer to a site's owner counts them all the same.
    "probes",
    metadata,
    job_column(),
    Column("host", Text, nullable=False),
    Column("sent_at", Double, nullable=False),
    Index("probes_of_host", "job_id", "host"),
)

contacts = Table(  # A job has tried to reach these hosts. The rows outlast pruning.
    "contacts",
    metadata,
    # The host is spelt backwards, so that those of one domain lie together. As bytes, it sorts so in any locale.
    Column("backwards", LargeBinary, primary_key=True),
    Column("job_id", BigInteger, primary_key=True),
    Column("queue_id", BigInteger, primary_key=True),  # This is 0 if only a probe went there.
    sqlite_with_rowid=False,
)

site_usage = Table(  # This counts captures against the quotas that a template sets for one of its sites.
    "site_usage",
    metadata,
    job_column(),
    Column("queue_id", BigInteger, nullable=False),
    Column("sites", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("origin", Text, nullable=False),
    *usage_columns(),
    Index("site_usage_of_queue", "job_id", "queue_id", "sites", "host", "origin", unique=True),
)

domains = Table(
    "domains",
    metadata,
    job_column(),
    Column("name", Text, nullable=False),
    Column("cookies", Text),
    moment("quiet_until"),
    counter("strikes"),  # This counts busy answers, such as 429, in a row.
    Index("domains_by_name", "job_id", "name", unique=True),
    Index("domains_resting", "name", "quiet_until", **partial("strikes > 0")),
)
