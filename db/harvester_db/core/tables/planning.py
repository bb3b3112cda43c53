"""What is to be harvested, and when: templates, registered domains, harvests and their runs."""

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
    Table,
    Text,
    false,
)

from harvester_db.core.tables.columns import Id, counter, metadata, partial, terms_columns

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
    Index("registry_aliases", "alias_of", **partial("alias_of IS NOT NULL")),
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
    *terms_columns(),
    counter("revision"),  # This rises with every change and every firing.
    Column("created_at", Double, nullable=False),
    Column("scheduled_at", Double, nullable=False),  # Intervals count from here if the schedule names no start.
    Column("due_at", Double),  # This is the next firing, if there is one.
    counter("fired"),  # Only the schedule's firings count.
    counter("skipped"),
    Column("problem", Text),  # This is why the last firing gave no run.
    Column("deleted_at", Double),  # A deleted harvest's row stays for the sake of its runs.
    Index("harvests_by_name", "name", unique=True),
    Index("harvests_due", "due_at", **partial("due_at IS NOT NULL")),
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

descriptions = Table(  # Each row is one version of the description of a harvest, a job or one of their seeds.
    "descriptions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("harvest_id", BigInteger, ForeignKey("harvests.id")),
    Column("job_id", BigInteger, ForeignKey("jobs.id")),  # A row has this or a harvest, and never both.
    Column("url", Text, nullable=False),  # This is empty if the harvest or the job itself is described.
    Column("url_hash", BigInteger, nullable=False),
    Column("columns", Text, nullable=False),  # This JSON has every column, the private ones too.
    Column("event", Text, nullable=False),
    Column("author", Text, nullable=False),  # This is empty for what was stored before there was a history.
    Column("at", Double, nullable=False),
    Index("descriptions_of_harvest", "harvest_id", "url_hash"),
    Index("descriptions_of_job", "job_id", "url_hash"),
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
    Index("runs_being_planned", "id", **partial("cursor IS NOT NULL")),
    sqlite_autoincrement=True,  # A discarded run's number must never come back.
)
IS_CRAWL = ~runs.c.is_test & (runs.c.number > 0)  # Only such a run is part of its harvest's series.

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
    Index("restraints_standing", "id", **partial("NOT is_lifted")),
    sqlite_autoincrement=True,
)
