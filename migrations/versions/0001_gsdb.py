"""The gantry-sequence database, with models, jobs and keys."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        -- Names this database's keys in Redis, so that two databases can share a server.
        CREATE TABLE instance (id uuid NOT NULL);
        INSERT INTO instance VALUES (gen_random_uuid());

        CREATE FUNCTION micros(timestamptz) RETURNS bigint LANGUAGE sql STABLE
            AS $$ SELECT (date_part('epoch', $1) * 1e6)::bigint $$;
        CREATE FUNCTION at_micros(bigint) RETURNS timestamptz LANGUAGE sql STABLE
            AS $$ SELECT timestamptz 'epoch' + $1 * interval '1 microsecond' $$;

        CREATE TABLE points (
            id integer PRIMARY KEY,
            code text COLLATE "C" NOT NULL UNIQUE
        );

        -- One partition for each UTC day, made when its first read arrives. Point 0 is "elsewhere".
        CREATE TABLE reads (
            owner uuid NOT NULL,
            time timestamptz NOT NULL,
            point integer NOT NULL,
            kind smallint NOT NULL,
            trip_id text COLLATE "C",
            vehicle_id text COLLATE "C",
            vehicle_class text COLLATE "C",
            medium text COLLATE "C",
            lane text COLLATE "C",
            record_id text COLLATE "C",
            tag_id text COLLATE "C",
            extra text COLLATE "C",
            PRIMARY KEY (owner, time, point, kind)
        ) PARTITION BY RANGE (time);

        -- Stored reads by minute since 1970. `points` has a bit for each point, modulo 64.
        CREATE TABLE traffic (
            minute integer PRIMARY KEY,
            reads bigint NOT NULL,
            points bigint NOT NULL,
            latest bigint NOT NULL,
            live boolean NOT NULL
        ) WITH (fillfactor = 70);

        CREATE TABLE tally (
            reads bigint NOT NULL,
            duplicates bigint NOT NULL,
            live_records bigint NOT NULL,
            live_rejects bigint NOT NULL,
            heard timestamptz,  -- from Kafka or over HTTP
            behind_until timestamptz NOT NULL
        );
        INSERT INTO tally VALUES (0, 0, 0, 0, NULL, 'epoch');

        -- A row for each batch whose reads have not reached `trips` yet.
        CREATE TABLE unsettled (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            owners integer NOT NULL,
            days integer[] NOT NULL,
            live boolean NOT NULL,
            stored timestamptz NOT NULL DEFAULT now(),
            spans text COLLATE "C" NOT NULL
        );
        ALTER TABLE unsettled ALTER spans SET STORAGE EXTERNAL;

        -- Derived from `reads`. The gantries are as read, in time order; times are microseconds since 1970.
        CREATE TABLE trips (
            owner uuid NOT NULL,
            started timestamptz NOT NULL,
            last_seen timestamptz NOT NULL,
            entered timestamptz,
            exited timestamptz,
            entry integer,
            exit integer,
            trip_id text COLLATE "C" NOT NULL,
            vehicle_id text COLLATE "C",
            plate text COLLATE "C",
            tag_id text COLLATE "C",
            vehicle_class text COLLATE "C",
            medium text COLLATE "C",
            lane text COLLATE "C",
            mixed boolean NOT NULL,  -- its reads disagree on the plate, tag or class
            gantries integer[] NOT NULL,
            times bigint[] NOT NULL,
            PRIMARY KEY (owner, started)
        );
        CREATE INDEX trips_by_start ON trips (started);
        CREATE INDEX trips_by_plate ON trips (plate, started) WHERE plate IS NOT NULL;
        CREATE INDEX trips_by_tag ON trips (tag_id) WHERE tag_id IS NOT NULL;
        CREATE INDEX trips_by_last_read ON trips (last_seen);

        CREATE TABLE rejects (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            digest uuid NOT NULL UNIQUE,
            received timestamptz NOT NULL DEFAULT now(),
            feed text,
            origin text NOT NULL,
            place text NOT NULL,
            reason text NOT NULL,
            header text[],
            raw bytea NOT NULL
        );

        CREATE TABLE registry_points (
            point_id text NOT NULL,
            kind text NOT NULL,
            name text,
            lat double precision,
            lon double precision,
            virtual boolean,
            opposite_id text,
            length_m double precision,
            PRIMARY KEY (point_id, kind)
        );
        CREATE TABLE registry_segments (
            from_id text NOT NULL,
            to_id text NOT NULL,
            length_m double precision,
            PRIMARY KEY (from_id, to_id)
        );

        CREATE TABLE models (
            version integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            built timestamptz NOT NULL DEFAULT now(),
            summary jsonb NOT NULL,
            held_back text,
            norms text NOT NULL
        );
        -- A province's model is too large for one statement.
        CREATE TABLE model_parts (
            version integer REFERENCES models,
            position bigint,
            data bytea NOT NULL,
            PRIMARY KEY (version, position)
        );
        ALTER TABLE model_parts ALTER data SET STORAGE EXTERNAL;
        CREATE TABLE current_model (version integer REFERENCES models, earlier integer[] NOT NULL);
        INSERT INTO current_model VALUES (NULL, '{}');

        -- Live predictions that wait for their trips to end, and the totals of those that were scored.
        CREATE TABLE sampled (minute integer NOT NULL);
        INSERT INTO sampled VALUES (0);
        CREATE TABLE samples (
            owner uuid NOT NULL,
            trip_id text COLLATE "C" NOT NULL,
            as_of timestamptz NOT NULL,
            seen bigint NOT NULL,
            version integer NOT NULL,
            next text,
            eta timestamptz,
            exits text[] NOT NULL,
            confidence double precision NOT NULL
        );
        CREATE TABLE accuracy (
            day date NOT NULL,
            version integer NOT NULL,
            predictions bigint NOT NULL,
            next_top1 bigint NOT NULL,
            exit_top1 bigint NOT NULL,
            exit_top3 bigint NOT NULL,
            confidence double precision NOT NULL,
            timed bigint NOT NULL,
            eta_within_30s bigint NOT NULL,
            PRIMARY KEY (day, version)
        );

        CREATE TABLE jobs (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            kind text NOT NULL,
            state text NOT NULL DEFAULT 'queued',
            arguments jsonb NOT NULL,
            scheduled timestamptz UNIQUE,
            created timestamptz NOT NULL DEFAULT now(),
            started timestamptz,
            finished timestamptz,
            attempts integer NOT NULL DEFAULT 0,
            result jsonb,
            error text
        );

        CREATE TABLE keys (
            id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            digest text NOT NULL UNIQUE,
            role text NOT NULL,
            name text,
            created timestamptz NOT NULL DEFAULT now(),
            revoked timestamptz
        );
    """)
