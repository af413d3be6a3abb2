"""Runs of gantry trips: the gantries passed between two sets of points."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.ragged import Array
from app.tracks.corridors.growth import code_of
from app.tracks.corridors.patterns import Patterns, spans


def cut_journeys(trips: pl.DataFrame, origin: list[str], destination: list[str]) -> pl.DataFrame:
    """From a trip's last read in the origin to its next in the destination: its labels, `start`, `end`, `gantries`."""
    visits = (
        trips.with_row_index("trip")
        .select(
            "trip",
            point=pl.concat_list("entry_id", "gantries", "exit_id"),
            time=pl.concat_list("entered", "times", "exited"),
        )
        .explode("point", "time")
        .with_columns(is_gantry=pl.col("trip").is_first_distinct().not_() & pl.col("trip").is_last_distinct().not_())
        .drop_nulls()
    )
    marks = visits.with_row_index("at").filter(pl.col("point").is_in([*origin, *destination]))
    leaves, trip, at = marks["point"].is_in(origin).to_numpy(), marks["trip"].to_numpy(), marks["at"].to_numpy()
    pairs = np.flatnonzero(leaves[:-1] & ~leaves[1:] & (trip[:-1] == trip[1:]))
    first, last = at[pairs].astype(np.int64), at[pairs + 1].astype(np.int64)
    rows, owners = spans(first, last + 1)
    passed = visits[rows].with_columns(run=owners)
    gantries = passed.group_by("run", maintain_order=True).agg(pl.col("point").filter("is_gantry"))["point"]
    return trips.select("trip_id", "vehicle_id", "vehicle_class")[trip[pairs]].with_columns(
        start=visits["time"].gather(first),
        end=visits["time"].gather(last),
        gantries=gantries.list.unique(maintain_order=True),
    )


@dataclass(frozen=True)
class Gantries:
    """The evidence of such runs: see `families.Evidence`. A gantry is passed or not, so nothing needs widening."""

    sightings: Patterns

    @classmethod
    def of(cls, gantries: pl.Series) -> "Gantries":
        """Runs on which no gantry was read have one pattern between them."""
        names = gantries.explode().fill_null("")
        codes = names.replace_strict({name: code_of(name) for name in names.unique()}, return_dtype=pl.Int64)
        return cls(Patterns(np.append(0, gantries.list.len().clip(1).cast(pl.Int64).cum_sum()), codes.to_numpy()))

    def lines(self, rows: Array) -> Patterns:
        return self.sightings.take(rows)

    bands = lines
