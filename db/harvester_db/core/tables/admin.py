"""Users, the audit log, webhooks, and the settings of the whole installation."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text

from harvester_db.core.tables.columns import Id, counter, job_column, metadata, partial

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
    job_column(),
    Column("message", Text, nullable=False),  # The receiver gets this id, the same on every try.
    Column("event", Text, nullable=False),
    Column("body", Text),  # This is null once the event is delivered.
    Column("created_at", Double, nullable=False),
    counter("tries"),
    Column("due_at", Double),  # This is null once the event is delivered or given up.
    Column("problem", Text),
    Index("deliveries_due", "due_at", **partial("due_at IS NOT NULL")),
    Index("deliveries_of_webhook", "webhook_id", "id"),
)

auto_pruning = Table(  # This has one row, or none while the default holds.
    "auto_pruning",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("age", Double),  # The scheduler prunes a job after this many seconds, or never if this is null.
)
