"""The few long trips, so that those on the road at a past time are found among the recently started and these."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.execute("CREATE INDEX long_trips ON trips (last_seen, started) WHERE last_seen - started > interval '4 hours'")
