"""Alembic's entry point. `harvester_db.schema` supplies the connection and owns the transaction."""

from alembic import context

from harvester_db.core.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
