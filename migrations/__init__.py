"""Alembic migrations. Every command applies them when it opens the database."""
