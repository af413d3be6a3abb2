"""Small invented roads and traffic."""

import json
from datetime import datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import polars as pl

from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.prediction.answer import Options
from app.prediction.calendar import Calendar
from app.prediction.history import prepare
from app.prediction.predictor import Predictor
from app.prediction.train import train
from app.service.ingest import Ingest
from app.trips.assemble import assemble, distinct
from app.trips.identity import with_owners
from app.trips.past import past_from_trips
from app.trips.trip import HOUR, SECOND, TRIP_SCHEMA, Trip

ZONE = ZoneInfo("Asia/Shanghai")
CALENDAR = Calendar(ZONE.key)
MONDAY = datetime(2023, 3, 6)
NO_REGISTRY = Registry(POINT_SCHEMA.to_frame(), SEGMENT_SCHEMA.to_frame())
_numbers = count()


def drive(path, start=MONDAY, hop=300, **fields):
    """The reads of a trip along a path like ">S1 A B <S2". ">" alone enters elsewhere, and "-" is a missed gantry."""
    fields.setdefault("trip_id", f"T{next(_numbers)}")
    return [
        {
            "kind": {">": "entry", "<": "exit"}.get(point[0], "gantry"),
            "point_id": point.lstrip("><") or None,
            "time": (start + timedelta(seconds=hop * place)).isoformat(),
            **fields,
        }
        for place, point in enumerate(path.split())
        if point != "-"
    ]


def traffic(paths, days=1, first=MONDAY, **fields):
    """Each day, this many trips on each path, spread evenly over its first twenty hours."""
    return [
        read
        for day in range(days)
        for path, trips in paths.items()
        for number in range(trips)
        for read in drive(path, first + timedelta(days=day, seconds=72_000 * number // trips), **fields)
    ]


def batch(records):
    return Parser(Mapping(), ZONE).body(json.dumps(records).encode(), "test")


def take(runtime, records):
    return Ingest(runtime).take(batch(records), None)


def trips_of(records):
    reads = records if isinstance(records, pl.DataFrame) else batch(records).reads
    return assemble(distinct(with_owners(reads)), HOUR)


def trip_of(records):
    [row] = trips_of(records).select(*TRIP_SCHEMA).iter_rows()
    return Trip(*row)


def predictor_for(records, registry=NO_REGISTRY):
    return Predictor(train(prepare(trips_of(records), registry, CALENDAR)).model, 1, ZONE)


def ask(predictor, records, model="best", earlier=(), now=None, **options):
    """The prediction for the one trip in these records. Habit and traffic come from the `earlier` ones."""
    trips = trips_of(records).select(*TRIP_SCHEMA)
    stored = trips_of(earlier).select(*TRIP_SCHEMA) if earlier else trips.clear()
    past, recent = past_from_trips(stored, trips), predictor.forecaster.traffic(stored)
    [answer] = predictor.predict(predictor.queries_in(trips), Options(model, **options), past, recent, micros(now))
    return answer


def micros(time):
    return int(time.replace(tzinfo=ZONE).timestamp()) * SECOND if time else 0


def shares(options, key):
    return {option[key]: option["probability"] for option in options}


def write_reads(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
