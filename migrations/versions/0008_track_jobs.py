"""Road maps, and the inputs and results of jobs on tracks."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE jobs ADD key_id integer;

        -- The files of a job, each in parts: its input until it ends, and its result in each format.
        CREATE TABLE job_files (
            job bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
            name text NOT NULL,
            part integer NOT NULL,
            data bytea NOT NULL,
            PRIMARY KEY (job, name, part)
        );

        -- All in a result that may name a vehicle, one a line, for erasure to search.
        CREATE TABLE job_mentions (job bigint PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, lines text NOT NULL);

        CREATE TABLE road_maps (
            name text PRIMARY KEY,
            version uuid NOT NULL DEFAULT gen_random_uuid(),
            updated timestamptz NOT NULL DEFAULT now(),
            fingerprint text NOT NULL,
            edges integer NOT NULL,
            bounds double precision[] NOT NULL,
            roads bytea NOT NULL,
            routes integer NOT NULL DEFAULT 0,
            library bytea
        );
    """)
