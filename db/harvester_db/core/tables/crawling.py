"""Jobs, with their seeds, and the processes that work on them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text, false

from harvester_db.core.tables.columns import Id, counter, job_column, metadata, moment, partial, terms_columns

jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("run_id", BigInteger, ForeignKey("runs.id")),  # A job of `harvester crawl` has no run.
    Column("patch_of", BigInteger),  # A patch fetches the misses of this job.
    Column("state", Text, nullable=False),
    Column("reason", Text),  # This is why the job is paused, stopping or finished.
    *terms_columns(),
    Column("max_shifts", Integer, nullable=False),
    Column("asked", JSON(none_as_null=True)),  # These are the limits and delays of its last `harvester crawl`.
    Column("reported", Boolean, nullable=False),  # The job's final reports are in its workspace.
    Column("closed", Boolean, nullable=False),  # The job's statistics and its metadata WARC are made.
    Column("is_overtime", Boolean, nullable=False),  # The job was reopened by hand, so its run's time limit is off.
    Column("pruning", Text),  # This is how far pruning has come.
    counter("revision"),  # This rises when the seeds or the template change, so that shifts read them again.
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    moment("seconds"),  # Some shift has held a lease for this long, up to touched_at.
    moment("touched_at"),
    moment("received_at"),  # A shift last received a byte then.
    counter("objects"),
    counter("bytes"),
    counter("errors"),  # This counts the objects that are an error answer or a challenge page.
    counter("failed"),
    counter("pending"),  # This counts the URLs in queues that no quota has stopped.
    counter("active_queues"),  # This counts the queues that hold those URLs.
    # This is what the job lacked when it closed, by cause. It outlasts pruning.
    Column("missing", JSON(none_as_null=True)),
    counter("revisits"),
    counter("challenges"),  # This counts the objects that are a challenge page.
    counter("domains"),  # This counts the queues that have accepted a URL.
    Column("importing", Text),  # An import that has not ended adds the files of this source to the job.
    Index("jobs_unpruned", "id", **partial("coalesce(pruning, '') <> 'done'")),
    Index("jobs_unfinished", "id", **partial("state <> 'finished'")),
    Index("jobs_unclosed", "id", **partial("NOT closed")),
    Index("jobs_of_run", "run_id"),
    Index("jobs_patching", "patch_of", **partial("patch_of IS NOT NULL")),
    sqlite_autoincrement=True,
)

seeds = Table(
    "seeds",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("url", Text, nullable=False),
    Column("scheme_guessed", Boolean, nullable=False),
    Column("parent_id", BigInteger),  # A seed from a redirect or another spelling names the operator's seed here.
    Column("is_added", Boolean, nullable=False, server_default=false()),  # The seed was added while the job ran.
    Column("result", JSON(none_as_null=True)),  # The result is kept here once the job's URLs are pruned.
    Index("seeds_of_job", "job_id", "id"),
)

edits = Table(  # This logs what operators did to a job.
    "edits",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Index("edits_of_job", "job_id"),
)

leases = Table(
    "leases",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("shift", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    counter("allowance"),  # This many objects of the job's limit are set aside for the lease.
    # A guest is a browser's worker in a job of another channel. It takes only the queues that are handed to it.
    Column("is_guest", Boolean, nullable=False, server_default=false()),
    Index("leases_of_job", "job_id", "shift", unique=True),
    sqlite_autoincrement=True,  # A lost lease's number must never come back.
)

nodes = Table(  # These schedulers and workers are alive.
    "nodes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("channels", JSON, nullable=False),
    Column("disk", Text),
    Column("problem", Text),  # This is why the node takes no work.
    Column("storing_problem", Text),  # This is why the node's files are not being stored.
    counter("fewest"),  # This is a number of processes.
    counter("most"),
    counter("target"),  # The scheduler sets this.
)

shifts = Table(  # These shifts are alive or on their way.
    "shifts",
    metadata,
    Column("name", Text, primary_key=True),
    job_column(),
    Column("node", Text),  # This is null until a worker has taken the Celery message.
    Column("since", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("must_yield", Boolean, nullable=False),
)
