"""Alerts, their feed, and what operators tell the rules. Times in `bigint` are microseconds since 1970."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        -- Owners whose trips between two times wait for the rules, from event time `due` on.
        CREATE TABLE uninspected (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            queued timestamptz NOT NULL DEFAULT now(),
            due bigint NOT NULL DEFAULT 0,
            sighted boolean NOT NULL DEFAULT false,
            size integer NOT NULL,
            owners uuid[] NOT NULL DEFAULT '{}',
            firsts bigint[] NOT NULL DEFAULT '{}',
            lasts bigint[] NOT NULL DEFAULT '{}',
            sightings text COLLATE "C" NOT NULL DEFAULT ''  -- cameras' reads: lines of plate, point and time
        );
        CREATE INDEX uninspected_by_due ON uninspected (due, id);
        ALTER TABLE uninspected ALTER owners SET STORAGE EXTERNAL, ALTER sightings SET STORAGE EXTERNAL;

        -- Gantry reads that came late, by the minute of event time in which they came.
        CREATE TABLE late_reads (
            minute integer NOT NULL,
            point_id text NOT NULL,
            reads integer NOT NULL,
            seconds bigint NOT NULL
        );
        CREATE INDEX late_reads_by_minute ON late_reads (minute);

        -- How far each continuing job has come.
        CREATE TABLE bookmarks (name text PRIMARY KEY, value jsonb NOT NULL DEFAULT '{}');
        INSERT INTO bookmarks VALUES ('gantries'), ('gantry_sums'), ('rejects'), ('outbox');

        CREATE TABLE alerts (
            id text COLLATE "C" PRIMARY KEY,
            subject text NOT NULL,
            kind text NOT NULL,
            severity smallint NOT NULL,
            time bigint NOT NULL,
            since bigint NOT NULL,
            reason text NOT NULL,
            score double precision NOT NULL,
            state text NOT NULL,
            source text NOT NULL,
            stale boolean NOT NULL,
            ended bigint,
            owner uuid,
            trip_id text COLLATE "C",
            vehicle_id text COLLATE "C",
            plate text COLLATE "C",
            point_id text COLLATE "C",
            uncharged_m double precision NOT NULL,
            evidence json NOT NULL,
            meet json NOT NULL,
            handling text,
            notes jsonb NOT NULL
        );
        CREATE INDEX alerts_by_time ON alerts (time, id);
        CREATE INDEX alerts_by_owner ON alerts (owner) WHERE owner IS NOT NULL;
        CREATE INDEX alerts_by_plate ON alerts (plate) WHERE plate IS NOT NULL;
        CREATE INDEX alerts_by_end ON alerts (ended) WHERE subject <> 'vehicle';

        -- The feed and the outbox. Numbers are taken under a lock, so they commit in their order.
        CREATE TABLE alert_events (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            change text NOT NULL,
            alert json NOT NULL,
            was_kind text,
            was_severity smallint
        );

        CREATE TABLE listed_vehicles (
            list text NOT NULL,
            vehicle_id text COLLATE "C" NOT NULL,
            note text,
            by text NOT NULL,
            added timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (list, vehicle_id)
        );
        CREATE TABLE closures (
            id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            gantries text[] NOT NULL,
            since bigint NOT NULL,
            until bigint NOT NULL,
            note text,
            by text NOT NULL
        );
    """)
