"""Runs the migrations on the connection that `app.store.database` passes in, inside its transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
