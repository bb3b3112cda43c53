"""The schema. Times are seconds since 1970, so they mean the same in every database and time zone.

The large tables have no foreign keys: checking them would cost more than the insert, and their rows are only ever
written under their job's lock.

Postgres refuses an index entry of more than 2,704 bytes. So text that is indexed has a limit well below that, as a host
name has; and longer text, such as a URL, is indexed by its digest.
"""

from __future__ import annotations

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    func,
    text,
)

metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pkey", "fk": "%(table_name)s_%(column_0_name)s_fkey"},
)

# SQLite numbers rows by itself only for a column that is spelt INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _moment(name: str) -> Column[Any]:
    return Column(name, Double, nullable=False, server_default="0")


def _job() -> Column[int]:
    return Column("job_id", BigInteger, ForeignKey("jobs.id"), nullable=False)


def _usage() -> list[Column[int]]:
    return [_counter(name) for name in ("objects", "bytes", "ok_objects", "ok_bytes")]


def _where(condition: str) -> dict[str, Any]:
    # Postgres gets its indexes from the migrations alone. Naming it here would have every workspace import its dialect.
    return {"sqlite_where": text(condition)}


def _terms() -> list[Column[Any]]:
    return [
        Column("template", JSON, nullable=False),
        Column("secrets", JSON, nullable=False),  # These are the template's passwords and cookies, encrypted.
        Column("channel", Text, nullable=False),
        Column("priority", Integer, nullable=False),  # The higher goes first.
    ]


templates = Table(
    "templates",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("format", Text, nullable=False),
    Column("source", LargeBinary, nullable=False),
    Column("template", JSON, nullable=False),
    Column("secrets", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("is_from_web", Boolean, nullable=False, server_default=false()),
)

trusted_routes = Table(  # These proxies and Umbra brokers were named on the command line. No password is kept.
    "trusted_routes",
    metadata,
    Column("address", Text, nullable=False),
)

registry = Table(  # These are the registered domains.
    "registry",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("alias_of", Text),
    # This holds configurations, seed lists, traps and notes, and is null for most.
    Column("details", JSON(none_as_null=True)),
    Column("secrets", JSON(none_as_null=True)),
    Column("metadata", Text),  # This JSON has the other columns of the sheet that the domain came from.
    Column("created_at", Double, nullable=False),
    Index("registry_by_name", "name", unique=True),
    Index("registry_aliases", "alias_of", **_where("alias_of IS NOT NULL")),
)

registry_events = Table(
    "registry_events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("domain_id", BigInteger, ForeignKey("registry.id"), nullable=False),
    Column("at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Index("events_of_domain", "domain_id"),
)

sightings = Table(  # These domains were linked to while they were not registered.
    "sightings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("example", Text, nullable=False),
    Column("found_by", BigInteger, nullable=False),  # This is a job's id.
)

trap_lists = Table(
    "trap_lists",
    metadata,
    Column("name", Text, primary_key=True),
    Column("active", Boolean, nullable=False),
    Column("patterns", JSON, nullable=False),
    Column("changed_at", Double, nullable=False),
)

harvests = Table(
    "harvests",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text),  # A submitted harvest has no name, and its template is in its terms.
    Column("kind", Text, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("definition", JSON(none_as_null=True)),
    *_terms(),
    _counter("revision"),  # This rises with every change and every firing.
    Column("created_at", Double, nullable=False),
    Column("scheduled_at", Double, nullable=False),  # Intervals count from here if the schedule names no start.
    Column("due_at", Double),  # This is the next firing, if there is one.
    _counter("fired"),  # Only the schedule's firings count.
    _counter("skipped"),
    Column("problem", Text),  # This is why the last firing gave no run.
    Column("deleted_at", Double),  # A deleted harvest's row stays for the sake of its runs.
    Index("harvests_by_name", "name", unique=True),
    Index("harvests_due", "due_at", **_where("due_at IS NOT NULL")),
)

harvest_seeds = Table(
    "harvest_seeds",
    metadata,
    Column("id", Id, primary_key=True),
    Column("harvest_id", BigInteger, ForeignKey("harvests.id"), nullable=False),
    Column("url", Text, nullable=False),
    Column("scheme_guessed", Boolean, nullable=False),
    Column("metadata", Text),  # This JSON has the other columns of the seed's row.
    Column("search_text", Text, nullable=False, server_default=""),  # This has the URL and the values, case-folded.
    Index("seeds_of_harvest", "harvest_id", "id"),
)

watched = Table(  # A continuous harvest revisits these URLs.
    "watched",
    metadata,
    Column("harvest_id", BigInteger, ForeignKey("harvests.id"), primary_key=True),
    Column("key", LargeBinary, primary_key=True),
    Column("url", Text, nullable=False),
    Column("hops", Text, nullable=False),
    Column("visited_at", Double),
    Column("rate", Double, nullable=False),  # The page changes this many times a day.
    Column("misses", Integer, nullable=False),  # This many visits in a row gave no page.
    Column("digest", Text, nullable=False),
    Column("memory", LargeBinary, nullable=False),  # This remembers the blocks of the page's text.
    # This JSON has the days between the latest visits, and whether each found a change.
    Column("seen", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("harvest_id", BigInteger, ForeignKey("harvests.id"), nullable=False),
    Column("number", Integer, nullable=False),  # Each harvest numbers its own runs. An import's is 0.
    Column("created_at", Double, nullable=False),
    Column("time_limit", Double),  # It counts from the run's first fetch.
    Column("is_test", Boolean, nullable=False),
    Column("continues_id", BigInteger),  # This is the run of the step before.
    Column("cursor", BigInteger),  # This is the last domain that has a job, while there are more to plan.
    Column("last_domain", BigInteger, nullable=False),  # This was the last registered domain when the run fired.
    Column("paused_at", Double),
    Column("is_cancelled", Boolean, nullable=False),
    Index("runs_of_harvest", "harvest_id", "id"),
    Index("runs_being_planned", "id", **_where("cursor IS NOT NULL")),
    sqlite_autoincrement=True,  # A discarded run's number must never come back.
)
IS_CRAWL = ~runs.c.is_test & (runs.c.number > 0)  # Only such a run is part of its harvest's series.

jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("run_id", BigInteger, ForeignKey("runs.id")),  # A job of `harvester crawl` has no run.
    Column("patch_of", BigInteger),  # A patch fetches the misses of this job.
    Column("state", Text, nullable=False),
    Column("reason", Text),  # This is why the job is paused, stopping or finished.
    *_terms(),
    Column("max_shifts", Integer, nullable=False),
    Column("asked", JSON(none_as_null=True)),  # These are the limits and delays of its last `harvester crawl`.
    Column("reported", Boolean, nullable=False),  # The job's final reports are in its workspace.
    Column("closed", Boolean, nullable=False),  # The job's statistics and its metadata WARC are made.
    Column("is_overtime", Boolean, nullable=False),  # The job was reopened by hand, so its run's time limit is off.
    Column("pruning", Text),  # This is how far pruning has come.
    _counter("revision"),  # This rises when the seeds or the template change, so that shifts read them again.
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    _moment("seconds"),  # Some shift has held a lease for this long, up to touched_at.
    _moment("touched_at"),
    _moment("received_at"),  # A shift last received a byte then.
    _counter("objects"),
    _counter("bytes"),
    _counter("errors"),  # This counts the objects that are an error answer or a challenge page.
    _counter("failed"),
    _counter("pending"),  # This counts the URLs in queues that no quota has stopped.
    _counter("active_queues"),  # This counts the queues that hold those URLs.
    # This is what the job lacked when it closed, by cause. It outlasts pruning.
    Column("missing", JSON(none_as_null=True)),
    _counter("revisits"),
    _counter("challenges"),  # This counts the objects that are a challenge page.
    _counter("domains"),  # This counts the queues that have accepted a URL.
    Column("importing", Text),  # An import that has not ended adds the files of this source to the job.
    Index("jobs_unpruned", "id", **_where("coalesce(pruning, '') <> 'done'")),
    Index("jobs_unfinished", "id", **_where("state <> 'finished'")),
    Index("jobs_unclosed", "id", **_where("NOT closed")),
    Index("jobs_of_run", "run_id"),
    Index("jobs_patching", "patch_of", **_where("patch_of IS NOT NULL")),
    sqlite_autoincrement=True,
)

auto_pruning = Table(  # This has one row, or none while the default holds.
    "auto_pruning",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("age", Double),  # The scheduler prunes a job after this many seconds, or never if this is null.
)

edits = Table(  # This logs what operators did to a job.
    "edits",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Index("edits_of_job", "job_id"),
)

seeds = Table(
    "seeds",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("url", Text, nullable=False),
    Column("scheme_guessed", Boolean, nullable=False),
    Column("parent_id", BigInteger),  # A seed from a redirect or another spelling names the operator's seed here.
    Column("is_added", Boolean, nullable=False, server_default=false()),  # The seed was added while the job ran.
    Column("result", JSON(none_as_null=True)),  # The result is kept here once the job's URLs are pruned.
    Index("seeds_of_job", "job_id", "id"),
)

leases = Table(
    "leases",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("shift", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    _counter("allowance"),  # This many objects of the job's limit are set aside for the lease.
    # A guest is a browser's worker in a job of another channel. It takes only the queues that are handed to it.
    Column("is_guest", Boolean, nullable=False, server_default=false()),
    Index("leases_of_job", "job_id", "shift", unique=True),
    sqlite_autoincrement=True,  # A lost lease's number must never come back.
)

queues = Table(
    "queues",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("name", Text, nullable=False),
    Column("lease_id", BigInteger),  # It is minus the job's id while the queue waits for a browser's worker.
    Column("ready_at", Double),  # A shift may take the queue from then. It is null with nothing to fetch.
    Column("stop_reason", Text),  # This names the quota that parked the whole queue.
    _counter("accepted"),
    _counter("pending"),
    _counter("parked"),
    _counter("trapped"),
    _counter("removed"),
    _counter("refused"),  # This counts the URLs that were refused as they were found, and listed.
    _counter("surplus"),  # This counts the links that wait in the table `surplus`.
    Column("surplus_priority", Integer),  # The first of those has this priority.
    *_usage(),
    # A later step of a snapshot notes the queue that it continues, one of its seeds, and what earlier steps took.
    Column("carried_from", BigInteger),
    Column("carried_seed", BigInteger),
    _counter("carried_objects"),
    _counter("carried_bytes"),
    Column("wanted_by", BigInteger),  # A page that is being rendered under this other lease needs the queue.
    Index("queues_by_name", "job_id", "name", unique=True),
    Index("queues_ready", "job_id", "ready_at", **_where("lease_id IS NULL AND ready_at IS NOT NULL")),
    Index("queues_with_removed", "job_id", **_where("removed > 0")),
    Index("queues_challenged", "job_id", **_where("stop_reason = 'challenged'")),
    Index("queues_leased", "lease_id", **_where("lease_id IS NOT NULL")),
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
    _moment("not_before"),
    Column("logged_at", Double),
    Column("score", Double),  # Only some selection policies give a score.
    Column("modified", Double),  # A sitemap or a feed gave this date.
    Index("urls_seen", "job_id", "key", unique=True),
    Index("urls_pending", "queue_id", "priority", "id", **_where("state = 'pending'")),
    Index("urls_refused", "parent_id", **_where("state = 'refused'")),
    Index("urls_failed", "queue_id", **_where("state = 'failed'")),
    Index("urls_too_far", "job_id", "cost", **_where("reason = 'too-many-hops'")),
    Index("urls_aside", "queue_id", "reason", **_where("state IN ('trapped', 'removed')")),
    Index("urls_logged", "job_id", "logged_at", "id", **_where("logged_at IS NOT NULL")),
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
    _job(),
    Column("state", LargeBinary, nullable=False),
    Index("lessons_of_job", "job_id"),
)

findings = Table(  # A trap learner has suspected these shapes of URL.
    "findings",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("queue_id", BigInteger, nullable=False),
    Column("shape", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    _counter("fetched"),
    _counter("new"),
    _counter("barren"),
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
    _job(),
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
    _counter("sightings"),
)

rations = Table(  # A job with a limit on external servers or folders has taken up these.
    "rations",
    metadata,
    _job(),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Index("rations_by_name", "job_id", "name", "kind", unique=True),
)

servers = Table(
    "servers",
    metadata,
    _job(),
    Column("host", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("robots", Text),  # This is null until robots.txt has been settled.
    Column("robots_at", Double),
    *_usage(),
    _counter("right_guesses"),
    _counter("wrong_guesses"),
    Column("health", Text),  # This JSON has the URLs that were answered well, and the answers still in doubt.
    Index("servers_by_host", "job_id", "host", "origin", unique=True),
)

outages = Table(  # A job is waiting for these servers, or has given up waiting.
    "outages",
    metadata,
    _job(),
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
    _job(),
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
    _job(),
    Column("queue_id", BigInteger, nullable=False),
    Column("sites", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("origin", Text, nullable=False),
    *_usage(),
    Index("site_usage_of_queue", "job_id", "queue_id", "sites", "host", "origin", unique=True),
)

domains = Table(
    "domains",
    metadata,
    _job(),
    Column("name", Text, nullable=False),
    Column("cookies", Text),
    _moment("quiet_until"),
    _counter("strikes"),  # This counts busy answers, such as 429, in a row.
    Index("domains_by_name", "job_id", "name", unique=True),
    Index("domains_resting", "name", "quiet_until", **_where("strikes > 0")),
)

files = Table(
    "files",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("name", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("disk", Text, nullable=False),  # The file is on this disk until it is stored.
    Column("lease_id", BigInteger),  # This is null once the writer has lost the right to the file.
    Column("orphaned_at", Double),
    _counter("length"),  # This many bytes are committed.
    Column("sha256", Text),
    Column("is_metadata", Boolean, nullable=False, server_default=false()),
    Column("first_at", Double),  # The file's captures were logged between these two times.
    Column("last_at", Double),
    Column("fault", Text),  # This is the damage that `verify` found in a stored file, or why a lost one is kept aside.
    Column("recorded_length", BigInteger),  # A restored database has captures only up to here, if the file is longer.
    # This counts the times that the file has needed indexing, and is negative while its entries are up to date.
    Column("index_due", BigInteger, nullable=False, server_default="1"),
    _counter("text_offset"),  # The text of the records before this offset has been extracted.
    Column("text_due_at", Double, server_default="0"),  # A worker may go on with that from then. Null means done.
    Index("files_to_extract", "id", **_where("text_due_at IS NOT NULL")),
    Index("files_to_index", "id", **_where("index_due > 0 AND state = 'stored'")),
    Index("files_by_name", "name", unique=True),
    Index("files_of_job", "job_id"),
    Index("files_stray", "disk", **_where("state = 'lost' AND sha256 IS NOT NULL")),
    Index("files_unsettled", "disk", **_where("state IN ('open', 'sealed')")),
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
    Index("captures_by_url", "url_hash", "digest", **_where("url_hash IS NOT NULL")),
    Index("captures_by_digest", "digest", "loose_hash", **_where("loose_hash IS NOT NULL")),
)

superseded = Table(  # These answers were an outage's or a cookie gate's. They stay in the WARC, but are no captures.
    "superseded",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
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
    _counter("queue_id"),  # This is 0 if it is not known.
    Index("superseded_of_job", "job_id", "file_id"),
    Index("superseded_of_queue", "queue_id", "job_id"),
    Index("superseded_by_capture", "capture_id"),
    Index("superseded_by_url", "url_hash"),
)

lost_captures = Table(  # The rows of the captures in a lost file wait here, in case it turns up.
    "lost_captures",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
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

imports = Table(  # These files of other archives are in the dedup index.
    "imports",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    # This is where the file was read, or its bare name if the archive has it. It is null if only an index was read.
    Column("path", Text),
    Column("fault", Text),  # This is the damage that `verify` found in the file.
    Index("imports_by_name", "name", unique=True),
)

imported = Table(  # These are the captures in the imported files.
    "imported",
    metadata,
    Column("id", Id, primary_key=True),
    Column("import_id", BigInteger, nullable=False),
    Column("url", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("stated_digest", Text),  # The record's own digest is here if it counts chunk framing, since replay uses it.
    Column("media_type", Text, nullable=False),
    Column("fetched_at", Double, nullable=False),
    Column("record_id", Text, nullable=False),
    Column("record_offset", BigInteger, nullable=False),
    Column("url_hash", BigInteger, nullable=False),
    Column("loose_hash", BigInteger, nullable=False),
    Column("chunked", Boolean, nullable=False),
    Index("imported_by_url", "url_hash", "digest", "chunked", unique=True),
    Index("imported_by_digest", "digest", "loose_hash"),
)

statistics = Table(  # Tallies of a job's captures are kept here once those are pruned.
    "statistics",
    metadata,
    _job(),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    *(_counter(name) for name in ("urls", "bytes", "revisits", "revisit_bytes")),
    Index("statistics_of_job", "job_id", "kind"),
)

outcomes = Table(  # This is what each closed job got from each domain.
    "outcomes",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("domain", Text, nullable=False),
    Column("queue_id", BigInteger, nullable=False),
    *(_counter(name) for name in ("objects", "bytes", "revisits", "saved_bytes", "remaining")),
    Column("stop_reason", Text, nullable=False),
    _counter("carried_objects"),
    _counter("carried_bytes"),
    Column("statuses", Text, nullable=False),  # This JSON has the objects and bytes for each status.
    Column("media_types", Text, nullable=False),
    Column("captured_at", Double),  # An import has a row for each day of its captures, with the time of the last.
    Index("outcomes_of_job", "job_id"),
    Index("outcomes_of_domain", "domain", "job_id"),
)

seed_figures = Table(  # Each closed job has these. A patch's are those of the job that it patches, as mended so far.
    "seed_figures",
    metadata,
    _job(),
    Column("seed_id", BigInteger, nullable=False),
    Column("series", BigInteger),  # A seed has the same series in every run of a harvest, and none in a test run.
    Column("failure", Text),
    *(_counter(name) for name in ("captured", "bytes", "challenges", "failed_pages", "failed", "excluded", "broken")),
    _counter("segments"),
    _counter("missing_segments"),
    Column("alert", Text),
    Column("last_good_job", BigInteger),
    Index("figures_with_alert", "job_id", **_where("alert IS NOT NULL")),
    Index("figures_of_job", "job_id"),
    Index("figures_in_series", "series", "job_id"),
)

verdicts = Table(  # Curators gave these verdicts. A seed's latest holds.
    "verdicts",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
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
    _counter("rounds"),  # The pages have been played this many times since it was asked for.
    Column("deadline", Double),
    Column("holder", Text),  # This process is playing the pages, until `held_until` unless it renews that.
    _moment("held_until"),
    Column("checked_at", Double),
    _counter("unchecked"),  # There was no time for this many pages.
    Column("problem", Text),
    Index("replay_checks_asked", "asked_at", **_where("asked_at IS NOT NULL")),
)

replay_pages = Table(  # This is how each page fared in its job's latest replay check.
    "replay_pages",
    metadata,
    Column("id", Id, primary_key=True),
    _job(),
    Column("result", JSON, nullable=False),
    Column("screenshot", LargeBinary),
    Index("replay_pages_of_job", "job_id"),
)

restraints = Table(  # Every job must fetch these sites slowly, or not at all.
    "restraints",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("delay", Double),  # A block has no delay.
    Column("reason", Text, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("ended_at", Double),
    Column("end_note", Text),
    Column("is_lifted", Boolean, nullable=False),  # The restraint has ended, and what it kept out is queued again.
    Index("restraints_standing", "id", **_where("NOT is_lifted")),
    sqlite_autoincrement=True,
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("url", Text, nullable=False),
    Column("secret", LargeBinary, nullable=False),  # The secret is encrypted.
    Column("created_at", Double, nullable=False),
    sqlite_autoincrement=True,
)

deliveries = Table(  # Each row is one event for one webhook.
    "deliveries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("webhook_id", BigInteger, nullable=False),
    _job(),
    Column("message", Text, nullable=False),  # The receiver gets this id, the same on every try.
    Column("event", Text, nullable=False),
    Column("body", Text),  # This is null once the event is delivered.
    Column("created_at", Double, nullable=False),
    _counter("tries"),
    Column("due_at", Double),  # This is null once the event is delivered or given up.
    Column("problem", Text),
    Index("deliveries_due", "due_at", **_where("due_at IS NOT NULL")),
    Index("deliveries_of_webhook", "webhook_id", "id"),
)

samples = Table(  # These samples of a job's counters are for charts.
    "samples",
    metadata,
    Column("job_id", BigInteger, primary_key=True),
    Column("second", BigInteger, primary_key=True),
    Column("at", Double, nullable=False),
    *(_counter(name) for name in ("objects", "bytes", "pending")),
)

users = Table(
    "users",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("active", Boolean, nullable=False),
    Column("password", Text, nullable=False),  # This is a salted hash.
    Column("created_at", Double, nullable=False),
    Index("users_by_name", "name", unique=True),
)

tokens = Table(  # These are sessions, API tokens, and invitations to become the first admin.
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("user_id", BigInteger, ForeignKey("users.id")),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Index("tokens_by_digest", "digest", unique=True),
    sqlite_autoincrement=True,
)

attempts = Table(  # These attempts to sign in have failed lately.
    "attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key", Text, nullable=False),
    Column("at", Double, nullable=False),
    Index("attempts_by_key", "key"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("user_name", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("text", Text, nullable=False),
)

dismissals = Table(  # These alerts are hidden for a while.
    "dismissals",
    metadata,
    Column("alert", Text, nullable=False),
    Column("until", Double, nullable=False),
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
    _counter("fewest"),  # This is a number of processes.
    _counter("most"),
    _counter("target"),  # The scheduler sets this.
)

shifts = Table(  # These shifts are alive or on their way.
    "shifts",
    metadata,
    Column("name", Text, primary_key=True),
    _job(),
    Column("node", Text),  # This is null until a worker has taken the Celery message.
    Column("since", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("must_yield", Boolean, nullable=False),
)
