"""A simulated province and its days as a folder: `network/`, `reads/`, `truth/` and the files for the extras."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

import polars as pl

from app.errors import BadInput
from app.feed.read import KINDS
from app.simulation.gps import edge_table, sample_gps
from app.simulation.province import Province
from app.simulation.records import PADDING, mainland_records, mainland_tables
from app.simulation.simulator import Day
from app.simulation.speeds import five_minute_speeds, segment_speeds

Form = Literal["jsonl", "csv", "parquet"]
REGISTRY_TITLE = "ETC门架基础信息表"
_RECORDS_AT_ONCE = 50_000  # a full record is over 3 kB


def write_folder(
    folder: Path,
    province: Province,
    days: Iterable[Day],
    form: Form = "jsonl",
    full: bool = False,
    extras: bool = False,
) -> int:
    """Write the network, then each day as it comes. Returns the number of reads written."""
    if form not in get_args(Form):
        raise BadInput(f"Simulated reads are written as {', '.join(get_args(Form))}, not {form!r}.")
    for name in ("network", "reads", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    _write_network(folder / "network", province)
    for name, frame in (("gantries", province.gantries), ("stations", province.stations)):
        frame.write_parquet(folder / "truth" / f"{name}.parquet")
    reads, day, speeds = 0, None, []
    for day in days:
        _write_day(folder / "reads", province, day, form, full)
        for name in ("trips", "passages", "jams", "planted"):
            if (truth := getattr(day, name)) is not None:
                truth.write_parquet(folder / "truth" / f"{name}-{day.date}.parquet")
        reads += len(day.reads)
        if extras:
            speeds.append(segment_speeds(province, day))
    if extras and day:
        five_minute_speeds(pl.concat(speeds)).write_parquet(folder / "speeds.parquet")
        write_gps(folder, province, day)
    return reads


def write_gps(folder: Path, province: Province, day: Day) -> None:
    """Roads, tracks of some of the day's trips and two regions into `gps/`; what the tracks are into `truth/`."""
    sample, gps = sample_gps(province, day), folder / "gps"
    for name in ("gps", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    edge_table(province).write_csv(gps / "roads.csv")
    sample.history.write_parquet(gps / "history.parquet")
    sample.tracks.write_csv(gps / "tracks.csv", include_bom=True, datetime_format="%+")
    sample.devices.write_csv(gps / "devices.csv", datetime_format="%+")
    sample.pairs.write_csv(gps / "pairs.csv")
    sample.truth.write_parquet(folder / "truth" / "tracks.parquet")
    for name, region in zip(("from", "to"), sample.regions, strict=True):
        (gps / f"{name}.geojson").write_text(json.dumps(region))


def write_reads(path: Path, reads: pl.DataFrame) -> Path:
    """As Parquet, in Gantrycast's own format."""
    kind = pl.col("kind").replace_strict(dict(enumerate(KINDS)), return_dtype=pl.String)
    reads.drop("arrival", "extra", "place", strict=False).with_columns(kind).write_parquet(path)
    return path


def _write_network(folder: Path, province: Province) -> None:
    registry = province.gantries.select(
        收费门架编号="point_id",
        门架名称="name",
        门架种类=pl.when("virtual").then(pl.lit("虚拟")).otherwise(pl.lit("实体")),
        纬度="lat",
        经度="lon",
        桩号="stake",
        使用状态=pl.lit("在用"),
        门架HEX字符串="hex",
        反向门架HEX字符串="opposite_hex",
    )
    title = REGISTRY_TITLE + "," * (registry.width - 1)
    (folder / "gantries.csv").write_text(f"{title}\n{registry.write_csv()}", encoding="utf-8-sig")
    stations = province.stations.select("point_id", pl.lit("station").alias("kind"), "name", "lat", "lon")
    stations.write_csv(folder / "stations.csv", include_bom=True)
    province.segments.write_csv(folder / "segments.csv")


def _write_day(folder: Path, province: Province, day: Day, form: Form, full: bool) -> None:
    if form == "parquet":
        write_reads(folder / f"{day.date}.parquet", day.reads)
    elif form == "csv":
        for topic, table in mainland_tables(province, day.reads).items():
            padding = {name: pl.lit(value) for name, value in PADDING.items()} if full and topic == "gantry" else {}
            if len(table):
                table.drop("row").with_columns(**padding).write_csv(
                    folder / f"{day.date}-{topic}.csv", include_bom=True
                )
    else:
        with (folder / f"{day.date}.jsonl").open("wb") as file:
            for reads in day.reads.iter_slices(_RECORDS_AT_ONCE):
                records = mainland_records(province, reads, full)
                records.select("value").write_csv(file, include_header=False, quote_style="never")
