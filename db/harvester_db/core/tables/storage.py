"""WARC files, and the captures in them."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, false, func

from harvester_db.core.tables.columns import Id, counter, job_column, metadata, partial

files = Table(
    "files",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("name", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("disk", Text, nullable=False),  # The file is on this disk until it is stored.
    Column("lease_id", BigInteger),  # This is null once the writer has lost the right to the file.
    Column("orphaned_at", Double),
    counter("length"),  # This many bytes are committed.
    Column("sha256", Text),
    Column("is_metadata", Boolean, nullable=False, server_default=false()),
    Column("first_at", Double),  # The file's captures were logged between these two times.
    Column("last_at", Double),
    Column("fault", Text),  # This is the damage that `verify` found in a stored file, or why a lost one is kept aside.
    Column("recorded_length", BigInteger),  # A restored database has captures only up to here, if the file is longer.
    # This counts the times that the file has needed indexing, and is negative while its entries are up to date.
    Column("index_due", BigInteger, nullable=False, server_default="1"),
    counter("text_offset"),  # The text of the records before this offset has been extracted.
    Column("text_due_at", Double, server_default="0"),  # A worker may go on with that from then. Null means done.
    Index("files_to_extract", "id", **partial("text_due_at IS NOT NULL")),
    Index("files_to_index", "id", **partial("index_due > 0 AND state = 'stored'")),
    Index("files_by_name", "name", unique=True),
    Index("files_of_job", "job_id"),
    Index("files_stray", "disk", **partial("state = 'lost' AND sha256 IS NOT NULL")),
    Index("files_unsettled", "disk", **partial("state IN ('open', 'sealed')")),
)
NEXT_INDEX_DUE = func.abs(files.c.index_due) + 1

captures = Table(
    "captures",
    metadata,
    Column("id", Id, primary_key=True),
    Column("job_id", BigInteger, nullable=False),
    Column("logged_at", Double, nullable=False),
    Column("file_id", BigInteger, nullable=False),
    Column("url_id", BigInteger),  # This is null for robots.txt and DNS, which may recur and count against nothing.
    Column("queue_id", BigInteger, nullable=False),
    Column("seed_id", BigInteger, nullable=False),
    Column("url", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("via", Text),
    Column("hops", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("size", BigInteger, nullable=False),  # This is the size as received, headers included.
    Column("payload_size", BigInteger, nullable=False),
    Column("digest", Text, nullable=False),
    Column("fetched_at", Double, nullable=False),
    Column("milliseconds", Integer, nullable=False),
    Column("notes", Text, nullable=False),
    Column("redirect", Text),
    Column("record_id", Text, nullable=False),
    Column("record_offset", BigInteger, nullable=False),
    Column("record_length", BigInteger, nullable=False),
    Column("original_id", BigInteger),  # A revisit record refers to this capture.
    # The rest serves deduplication. The hashes are set only on a capture that can be an original.
    Column("url_hash", BigInteger),
    Column("loose_hash", BigInteger),
    Column("chunked", Boolean, nullable=False),
    Column("etag", Text),
    Column("last_modified", Text),
    Column("sites", Text),  # The capture counts against the quotas of the sites at these places in the template.
    Index("captures_logged", "job_id", "logged_at", "id"),
    Index("captures_of_url", "url_id"),
    Index("captures_of_host", "host", "job_id"),
    Index("captures_by_url", "url_hash", "digest", **partial("url_hash IS NOT NULL")),
    Index("captures_by_digest", "digest", "loose_hash", **partial("loose_hash IS NOT NULL")),
)

superseded = Table(  # These answers were an outage's or a cookie gate's. They stay in the WARC, but are no captures.
    "superseded",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("file_id", BigInteger, nullable=False),
    Column("url", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("fetched_at", Double, nullable=False),
    Column("record_id", Text, nullable=False),
    Column("record_offset", BigInteger, nullable=False),
    Column("cause", Text, nullable=False),
    # The rest is set for a capture that could be an original, since revisits may have referred to it already.
    Column("capture_id", BigInteger),
    Column("url_hash", BigInteger),
    Column("digest", Text),
    counter("queue_id"),  # This is 0 if it is not known.
    Index("superseded_of_job", "job_id", "file_id"),
    Index("superseded_of_queue", "queue_id", "job_id"),
    Index("superseded_by_capture", "capture_id"),
    Index("superseded_by_url", "url_hash"),
)

lost_captures = Table(  # The rows of the captures in a lost file wait here, in case it turns up.
    "lost_captures",
    metadata,
    Column("id", Id, primary_key=True),
    job_column(),
    Column("file_id", BigInteger, nullable=False),
    Column("capture", Text, nullable=False),  # This is JSON.
    Index("lost_captures_of_job", "job_id", "file_id"),
)

adopted = Table(  # These files in the archive are newer than the backup from which the database was restored.
    "adopted",
    metadata,
    Column("name", Text, primary_key=True),
    Column("length", BigInteger, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("adopted_at", Double, nullable=False),
)
