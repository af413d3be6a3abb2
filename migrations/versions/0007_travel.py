"""Five-minute travel times, and their forecasts."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.execute("""
        -- A class on a segment. The class '' is all classes together.
        CREATE TABLE travel_series (
            id integer PRIMARY KEY,
            from_id text COLLATE "C" NOT NULL,
            to_id text COLLATE "C" NOT NULL,
            vehicle_class text COLLATE "C" NOT NULL,
            UNIQUE (from_id, to_id, vehicle_class)
        );

        -- A step is five minutes, counted from 1970. `cells` packs a series, a value and a volume for each series.
        -- Here the values are seconds. `reads` and `segments` say what the step was measured from.
        CREATE TABLE travel_times (
            step integer PRIMARY KEY,
            reads bigint NOT NULL,
            segments integer NOT NULL,
            cells bytea NOT NULL
        );
        ALTER TABLE travel_times ALTER cells SET STORAGE EXTERNAL;

        -- The segments that speed files have named.
        CREATE TABLE travel_segments (from_id text COLLATE "C", to_id text COLLATE "C", PRIMARY KEY (from_id, to_id));
        -- Here the values are km/h, from files.
        CREATE TABLE travel_speeds (
            step integer PRIMARY KEY,
            imported timestamptz NOT NULL DEFAULT now(),
            cells bytea NOT NULL
        );
        ALTER TABLE travel_speeds ALTER cells SET STORAGE EXTERNAL;

        -- For each method, its fit and the latest bulletin made with that.
        CREATE TABLE travel_forecasts (
            method text PRIMARY KEY,
            fit_id text NOT NULL,
            built timestamptz NOT NULL DEFAULT now(),
            summary jsonb NOT NULL,
            fit bytea NOT NULL,
            bulletin_id text NOT NULL,
            made_from text NOT NULL,
            bulletin bytea NOT NULL,
            jams bytea NOT NULL
        );
        ALTER TABLE travel_forecasts ALTER fit SET STORAGE EXTERNAL, ALTER bulletin SET STORAGE EXTERNAL;
    """)
