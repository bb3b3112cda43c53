"""What jobs have got: their figures, and the checks of their quality."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, LargeBinary, Table, Text

from harvester_db.core.tables.columns import Id, counter, job_column, metadata, moment, partial

samples = Table(  # These samples of a job's counters are for charts.
    "samples",
    metadata,
    Column("job_id", BigInteger, primary_key=True),
    Column("second", BigInteger, primary_key=True),
    Column("at", Double, nullable=False),
    *(counter(name) for name in ("objects", "bytes", "pending")),
)

statistics = Table(  # Tallies of a job's captures are kept here once those are pruned.
    "statistics",
    metadata,
    job_column(),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    *(counter(name) for name in ("urls", "bytes", "revisits", "revisit_bytes")),
    Index("statistics_of_job", "job_id", "kind"),
)

outcomes = Table(  # This is what each closed job got from each domain.
    "outcomes",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("domain", Text, nullable=False),
    Column("queue_id", BigInteger, nullable=False),
    *(counter(name) for name in ("objects", "bytes", "revisits", "saved_bytes", "remaining")),
    Column("stop_reason", Text, nullable=False),
    counter("carried_objects"),
    counter("carried_bytes"),
    Column("statuses", Text, nullable=False),  # This JSON has the objects and bytes for each status.
    Column("media_types", Text, nullable=False),
    Column("captured_at", Double),  # An import has a row for each day of its captures, with the time of the last.
    Index("outcomes_of_job", "job_id"),
    Index("outcomes_of_domain", "domain", "job_id"),
)

tallies = Table(  # This counts what each stored file holds, unless it is a test run's. All of it can be made again.
    "tallies",
    metadata,
    Column("file_id", BigInteger, primary_key=True, autoincrement=False),
    # The tally is out of date once the file's columns of these two names have other values.
    Column("index_due", BigInteger, nullable=False),
    Column("text_offset", BigInteger, nullable=False),
    Column("imports_seen", BigInteger),  # This is set if the file has revisits whose originals an import may bring.
    Column("is_measured", Boolean, nullable=False),  # The file's uncompressed size is known.
    Column("tally", LargeBinary, nullable=False),  # This is compressed JSON.
)

seed_figures = Table(  # Each closed job has these. A patch's are those of the job that it patches, as mended so far.
    "seed_figures",
    metadata,
    job_column(),
    Column("seed_id", BigInteger, nullable=False),
    Column("series", BigInteger),  # A seed has the same series in every run of a harvest, and none in a test run.
    Column("failure", Text),
    *(counter(name) for name in ("captured", "bytes", "challenges", "failed_pages", "failed", "excluded", "broken")),
    counter("segments"),
    counter("missing_segments"),
    Column("alert", Text),
    Column("last_good_job", BigInteger),
    Index("figures_with_alert", "job_id", **partial("alert IS NOT NULL")),
    Index("figures_of_job", "job_id"),
    Index("figures_in_series", "series", "job_id"),
)

verdicts = Table(  # Curators gave these verdicts. A seed's latest holds.
    "verdicts",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("seed_id", BigInteger, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("given_by", Text, nullable=False),
    Column("at", Double, nullable=False),
    Index("verdicts_of_job", "job_id"),
)

replay_checks = Table(  # A job's pages have been played from the archive, or are to be.
    "replay_checks",
    metadata,
    Column("job_id", BigInteger, ForeignKey("jobs.id"), primary_key=True, autoincrement=False),
    Column("asked_at", Double),  # This is null unless the check is waiting or under way.
    Column("asked_by", Text),  # This is null if the job's own end asked for it.
    Column("patches", Boolean, nullable=False),
    counter("rounds"),  # The pages have been played this many times since it was asked for.
    Column("deadline", Double),
    Column("holder", Text),  # This process is playing the pages, until `held_until` unless it renews that.
    moment("held_until"),
    Column("checked_at", Double),
    counter("unchecked"),  # There was no time for this many pages.
    Column("problem", Text),
    Index("replay_checks_asked", "asked_at", **partial("asked_at IS NOT NULL")),
)

replay_pages = Table(  # This is how each page fared in its job's latest replay check.
    "replay_pages",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("result", JSON, nullable=False),
    Column("screenshot", LargeBinary),
    Index("replay_pages_of_job", "job_id"),
)
