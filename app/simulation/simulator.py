"""One day of traffic on a province: what happened, and what the feed says happened."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl

from app.errors import BadInput
from app.feed.read import CAMERA, GANTRY, READ_SCHEMA
from app.simulation.arrays import Floats
from app.simulation.codes import BEIJING, PLATES, pass_id, tag_id
from app.simulation.dirt import Dirt, observe, upload
from app.simulation.drivers import DAY, Drivers, draw_drivers, plan_tours
from app.simulation.planting import plant
from app.simulation.profiles import PROFILES, model_demand
from app.simulation.province import Province, seeded
from app.simulation.routes import plan_routes
from app.simulation.traffic import draw_jams, drive, slowdowns

FEWEST_TRIPS, MOST_TRIPS = 10, 3_000_000
_FLEET, _TRAFFIC, _FEED = range(1, 4)  # random streams: the dirt chosen does not change the traffic


@dataclass(frozen=True, slots=True)
class Day:
    """The trips that begin on one day, Beijing time. All times are UTC.

    trips: trip_id, vehicle_id, driver, vehicle_class, medium, entry, exit (null at a border), entry_time, exit_time,
        last_gantry, gantries (how many); by entry time
    passages: trip_id, point_id, time, lane; trip by trip in road order
    jams: point_id, start, end, slowdown
    reads: READ_SCHEMA and `arrival`; by arrival. An unknown plate or a placeholder pass id is null.
    planted: the labels of any planted anomalies, which are in `reads` alone
    """

    date: date
    rest_day: bool
    trips: pl.DataFrame
    passages: pl.DataFrame
    jams: pl.DataFrame
    reads: pl.DataFrame
    planted: pl.DataFrame | None = None


class Simulator:
    """A fleet on a province. A working day has about `trips_per_day` trips."""

    def __init__(self, province: Province, seed: int, trips_per_day: int, dirt: Dirt = Dirt()) -> None:  # noqa: B008
        if not FEWEST_TRIPS <= trips_per_day <= MOST_TRIPS:
            raise BadInput(f"A simulated day has {FEWEST_TRIPS} to {MOST_TRIPS:,} trips, not {trips_per_day:,}.")
        graph = province.graph
        self._gantry_ids = province.gantries["point_id"].head(len(graph.km))
        for gantry, _, _ in dirt.outages:
            if gantry not in self._gantry_ids:
                raise BadInput(f"An outage names {gantry}, which is not a physical gantry of this province.")
        self._terminal_ids = province.stations["point_id"].extend_constant(
            None, len(graph.terminal_node) - graph.stations
        )
        self.province, self.seed, self.trips_per_day, self.dirt = province, seed, trips_per_day, dirt
        rng = seeded(seed, _FLEET)
        self.routes = plan_routes(rng, graph)
        self.demands = model_demand(graph)
        self._fleet = self._draw_drivers(rng, regular=True, serial=0)
        self._lossy = rng.random(len(self._terminal_ids)) < dirt.lossy_stations

    def day(self, day: date, rest_day: bool) -> Day:
        """The same whichever days were simulated before it."""
        midnight = datetime.combine(day, time(), BEIJING).astimezone(UTC)
        rng = seeded(self.seed, _TRAFFIC, day.toordinal())
        drivers = self._fleet + self._draw_drivers(rng, regular=False, serial=self._first_one_off_serial(day))
        tours = pl.concat([plan_tours(rng, group, rest_day) for group in drivers], rechunk=True)
        jams = draw_jams(rng, self.province.graph, self.routes, tours)
        trips, passages = self._drive_tours(rng, tours, slowdowns(self.province.graph, jams, rest_day))
        trips = self._label(trips, midnight)
        return Day(
            day,
            rest_day,
            trips=self._true_trips(trips, passages, midnight),
            passages=passages.select(
                trip_id=trips["trip_id"].gather(passages["trip"]),
                point_id=self._gantry_ids.gather(passages["link"]),
                time=_time(midnight, "second"),
                lane="lane",
            ),
            jams=jams.select(
                point_id=self._gantry_ids.gather(jams["link"]),
                start=_time(midnight, "start"),
                end=_time(midnight, "end"),
                slowdown="slowdown",
            ),
            reads=self._reads(seeded(self.seed, _FEED, day.toordinal()), trips, passages, day, midnight),
        )

    def planted(self, day: Day, trips: int, faults: int = 0, earlier: pl.DataFrame | None = None) -> Day:
        """The day with this many abnormal trips and faulty gantries of each kind. `earlier` are reads before it."""
        nodes = self.province.graph.terminal_node  # where two stations share one, no read shows which a trip left at
        steady = frozenset(self._terminal_ids.filter(~np.isin(nodes, nodes[self._lossy])).drop_nulls())
        reads, labels = plant(
            day.reads, self.seed + day.date.toordinal(), trips, faults, self.province, earlier, steady
        )
        return replace(day, reads=reads, planted=labels)

    def _draw_drivers(self, rng: np.random.Generator, regular: bool, serial: int) -> list[Drivers]:
        groups = []
        for profile, demand in zip(PROFILES, self.demands, strict=True):
            if profile.regular == regular:
                serials = range(serial, serial + profile.drivers(self.trips_per_day))
                groups.append(draw_drivers(rng, profile, demand, serials, self.province.graph.stations))
                serial = serials.stop
        return groups

    def _first_one_off_serial(self, day: date) -> int:
        """Each day has plates of its own, until they run out and come round again."""
        fleet = sum(len(group.traits) for group in self._fleet)
        daily = sum(profile.drivers(self.trips_per_day) for profile in PROFILES if not profile.regular)
        return fleet + daily * (day.toordinal() % ((PLATES - fleet) // daily))

    def _drive_tours(
        self, rng: np.random.Generator, tours: pl.DataFrame, slowdown: Floats
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Drive the first trips, then the second. A trip is not made if it could run into tomorrow's tour."""
        made: list[pl.DataFrame] = []
        passed = []
        first_number = 0
        for _ in range(2):
            tours = tours.filter(pl.col("start").is_between(0, DAY, closed="left"), pl.col("destination") >= 0)
            end, passages = drive(rng, self.province.graph, self.routes, slowdown, tours)
            in_time = end + 60 < tours["free_until"].to_numpy()
            number = first_number + np.cumsum(in_time) - 1
            passages = passages.filter(in_time[passages["trip"].to_numpy()])
            passed.append(passages.with_columns(trip=number[passages["trip"].to_numpy()]))
            made.append(tours.with_columns(trip=number, end=end).filter(in_time))
            first_number += len(made[-1])
            tours = made[-1].with_columns(
                origin="destination", destination="then_to", start=pl.col("end") + pl.col("stay")
            )
        trips = pl.concat(made, rechunk=True).with_columns(pl.col("start", "end").cast(pl.Int64))
        return trips, pl.concat(passed, rechunk=True).sort("trip", maintain_order=True)

    def _label(self, trips: pl.DataFrame, midnight: datetime) -> pl.DataFrame:
        return trips.with_columns(
            **_medium_columns(pl.col("obu"), _time(midnight, "start")),
            vehicle_class=pl.col("vehicle_class").cast(pl.String),
            origin_id=self._terminal_ids.gather(trips["origin"]),
            destination_id=self._terminal_ids.gather(trips["destination"]),
        )

    def _true_trips(self, trips: pl.DataFrame, passages: pl.DataFrame, midnight: datetime) -> pl.DataFrame:
        gantries = np.bincount(passages["trip"].to_numpy(), minlength=len(trips))
        return trips.select(
            "trip_id",
            "vehicle_id",
            "driver",
            "vehicle_class",
            "medium",
            entry="origin_id",
            exit="destination_id",
            entry_time=_time(midnight, "start"),
            exit_time=_time(midnight, "end"),
            last_gantry=self._gantry_ids.gather(passages["link"].gather(gantries.cumsum() - 1)),
            gantries=gantries,
        ).sort("entry_time", maintain_order=True)

    def _reads(
        self, rng: np.random.Generator, trips: pl.DataFrame, passages: pl.DataFrame, day: date, midnight: datetime
    ) -> pl.DataFrame:
        reads = upload(rng, self.dirt, observe(rng, self.dirt, trips, passages, self._lossy))
        known = trips.with_columns(
            vehicle_id=pl.when(pl.Series(rng.random(len(trips)) >= self.dirt.unknown_plate)).then("vehicle_id"),
            trip_id=pl.when(pl.Series(rng.random(len(trips)) >= self.dirt.placeholder_id)).then("trip_id"),
        )
        # Each double entry is labelled from a row of its own, after those of the trips.
        twin = reads["twin"].to_numpy()
        twins = known[reads["trip"].filter(twin)].with_columns(start=reads["second"].filter(twin))
        twins = twins.with_columns(**_medium_columns(~pl.col("obu"), _time(midnight, "start")))
        labels = (
            pl.concat([known, twins]).select("trip_id", "vehicle_id", "vehicle_class", "medium", "tag_id").rechunk()
        )
        row = np.where(twin, len(trips) + np.cumsum(twin) - 1, reads["trip"].to_numpy())

        kind = pl.col("kind")
        overhead = (kind == GANTRY) | (kind == CAMERA)
        point = reads.select(pl.col("point") + pl.when(overhead).then(0).otherwise(len(self._gantry_ids))).to_series()
        reads = reads.hstack(labels[row]).with_columns(
            pl.when(kind != CAMERA).then(pl.col("trip_id", "vehicle_class", "medium")),
            tag_id=pl.when(kind == GANTRY).then("tag_id"),
            point_id=pl.concat([self._gantry_ids, self._terminal_ids], rechunk=True).gather(point),
            time=_time(midnight, "second"),
            arrival=_time(midnight, "arrival"),
            lane=pl.col("lane").cast(pl.String),
            record_id=pl.when(overhead)
            .then(pl.col("record").cast(pl.Int64) + int(f"{day:%Y%m%d}") * 10**9)
            .cast(pl.String),
            extra=pl.lit(None, pl.String),
            place=pl.when(pl.col("vehicle_id").is_null()).then(f"{day}/" + pl.col("record").cast(pl.String)),
        )
        for gantry, start, end in self.dirt.outages:
            down = pl.col("time").is_between(start.astimezone(UTC), end.astimezone(UTC), closed="left")
            reads = reads.filter(~(down & (pl.col("point_id") == gantry)))
        return reads.select(*READ_SCHEMA, "arrival")


def _time(midnight: datetime, seconds: str) -> pl.Expr:
    microseconds = (pl.col(seconds) * 1_000_000).cast(pl.Int64) + int(midnight.timestamp()) * 1_000_000
    return microseconds.cast(pl.Datetime("us", "UTC"))


def _medium_columns(obu: pl.Expr, entry_time: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "trip_id": pass_id(pl.col("serial"), obu, pl.col("origin"), entry_time),
        "tag_id": tag_id(pl.col("serial"), obu),
        "medium": pl.when(obu).then(pl.lit("OBU")).otherwise(pl.lit("CPC")),
    }
