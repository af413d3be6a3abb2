"""The peer for `best`: multi-class LightGBM on counts, the vehicle's own trips, speeds and its last trip."""

import lightgbm
import numpy as np
import polars as pl

CASES, TREES = 250_000, 150
_FEATURES = [
    "at",
    "first",
    "before",
    "entry",
    "class",
    "medium",
    "hour",
    "weekday",
    "passed",
    "age",
    "pace",
    "mean_pace",
]
_FEATURES += ["trips", "since", "last_first", "last_end", "last_entry"]


class Boosting:
    """Takes frames of reads, as `best` does. Trees are on one thread, so that CPU time is not spent on waiting."""

    def __init__(self, history: pl.DataFrame) -> None:
        self._codes = {
            name: history[name].drop_nulls().unique().sort() for name in ("point_id", "vehicle_class", "medium")
        }
        steps = self._steps(history)
        self._usual = steps.group_by("before", "at").agg(usual=pl.median("seconds"))
        self._trips = (
            steps.group_by("trip_id")
            .agg(
                pl.first("vehicle_id", "started", "entry"),
                pl.last("first"),
                end=pl.col("at").filter("is_gantry").last(),
            )
            .drop_nulls("end")
        )
        self._ends = self._trips["end"].unique().sort()
        self._trips = self._trips.with_columns(label=self._ends.search_sorted(self._trips["end"]))
        cases = steps.join(self._trips.select("trip_id", "label"), on="trip_id")
        self._shares = cases.group_by("at", "first", "class").agg(
            (pl.col("label") == label).mean().alias(f"share{label}") for label in range(len(self._ends))
        )
        cases = self._with_pace(cases)
        cases = cases.sample(min(CASES, len(cases)), seed=0)
        settings = {"objective": "multiclass", "num_class": len(self._ends), "learning_rate": 0.05, "num_leaves": 31}
        settings |= {"min_data_in_leaf": 200, "feature_fraction": 0.6, "lambda_l2": 10, "num_threads": 1, "verbose": -1}
        self._trees = lightgbm.train(
            settings, lightgbm.Dataset(self._features(cases), cases["label"].to_numpy()), TREES
        )

    def predict(self, reads: pl.DataFrame) -> tuple[list[str], list[str], np.ndarray]:
        """The trips, the last gantries, and the probability of each for each."""
        cases = self._with_pace(self._steps(reads)).unique("trip_id", keep="last", maintain_order=True)
        chances = self._trees.predict(self._features(cases), num_threads=1)
        return cases["trip_id"].to_list(), self._codes["point_id"].gather(self._ends).to_list(), np.asarray(chances)

    def _steps(self, reads: pl.DataFrame) -> pl.DataFrame:
        def number(name: str) -> pl.Expr:
            return (
                pl.col(name).replace_strict(self._codes[name], range(len(self._codes[name])), default=-1).fill_null(-1)
            )

        is_gantry, time = pl.col("kind") == 1, pl.col("time").dt.epoch("s")
        local = pl.col("time").dt.convert_time_zone("Asia/Shanghai")
        steps = reads.filter(pl.col("kind") <= 1).sort("trip_id", "time", "kind").with_columns(at=number("point_id"))
        return steps.select(
            "trip_id",
            "vehicle_id",
            "at",
            is_gantry=is_gantry,
            started=time.first().over("trip_id"),
            first=pl.when(is_gantry.cum_sum() > 0)
            .then(pl.col("at").filter(is_gantry).first())
            .otherwise(-1)
            .over("trip_id"),
            before=pl.col("at").shift().over("trip_id"),
            entry=pl.when(~is_gantry).then("at").first().over("trip_id"),
            medium=number("medium").first().over("trip_id"),
            hour=local.dt.hour(),
            weekday=local.dt.weekday(),
            passed=is_gantry.cum_sum().over("trip_id"),
            age=time - time.first().over("trip_id"),
            seconds=time.diff().over("trip_id"),
            **{"class": number("vehicle_class")},
        )

    def _with_pace(self, steps: pl.DataFrame) -> pl.DataFrame:
        steps = steps.join(self._usual, on=["before", "at"], how="left", maintain_order="left")
        pace = ((pl.col("seconds") + 1) / (pl.col("usual") + 1)).log()
        return steps.with_columns(
            pace=pace, mean_pace=(pace.clip(-0.4, 0.4).cum_sum() / pace.cum_count()).over("trip_id")
        )

    def _features(self, cases: pl.DataFrame) -> np.ndarray:
        labels, cases = range(len(self._ends)), cases.with_row_index("case")
        earlier = (
            cases.select("case", "vehicle_id", "started", "first")
            .join(self._trips, on="vehicle_id", suffix="_then")
            .filter(pl.col("started_then") < pl.col("started"))
            .sort("case", "started_then")
            .with_columns(weight=1 + 3 * (pl.col("first_then") == pl.col("first")))
            .group_by("case")
            .agg(
                *((pl.col("weight") * (pl.col("label") == label)).sum().alias(f"own{label}") for label in labels),
                trips=pl.len(),
                since=(pl.col("started") - pl.col("started_then")).last(),
                last_first=pl.last("first_then"),
                last_end=pl.last("end"),
                last_entry=pl.last("entry"),
            )
        )
        cases = cases.join(earlier, on="case", how="left").join(self._shares, on=["at", "first", "class"], how="left")
        names = [*_FEATURES, *(f"{kind}{label}" for kind in ("share", "own") for label in labels)]
        return cases.sort("case").select(names).cast(pl.Float32).to_numpy()
