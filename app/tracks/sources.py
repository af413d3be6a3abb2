"""The rows of a file of tracks, whatever its form, still as they were written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from app.feed.files import open_seekable
from app.feed.formats import find_columns, fold
from app.feed.mapping import Mapping
from app.feed.rows import Table, named_row
from app.feed.tables import read_tables
from app.tracks.limits import check_points

BATCH = 250_000
NEEDED = ("time", "lon", "lat")
COLUMNS = {
    "track_id": (
        *("track_id", "trajectory_id", "traj_id", "trace_id", "trip_id", "轨迹编号", "轨迹ID"),
        *("軌跡編號", "行程编号", "行程ID", "订单号", "订单ID"),
    ),
    "time": (
        *("time", "timestamp", "datetime", "gps_time", "recorded_at", "ts", "t", "定位时间"),
        *("GPS时间", "时间", "时间戳", "采集时间", "上报时间", "定位時間", "時間"),
    ),
    "lon": ("lon", "lng", "longitude", "long", "gps_lon", "gps_lng", "经度", "經度", "x"),
    "lat": ("lat", "latitude", "gps_lat", "纬度", "緯度", "y"),
    "vehicle_id": (
        *("vehicle_id", "plate", "vehicle", "taxi_id", "truck_id", "car_id", "bus_id", "vin", "device_id", "车牌号"),
        *("车牌号码", "车牌", "车辆编号", "车辆ID", "终端编号", "设备号", "車牌", "車牌號碼"),
    ),
    "vehicle_class": ("vehicle_class", "vehicle_type", "class", "车型", "车辆类型", "車型", "車種"),
    "id": ("id", "name", "编号"),  # names a track only where nothing else does, and if it is not a row's number
}


@dataclass(frozen=True)
class Batch:
    cells: pl.DataFrame  # some of COLUMNS, as text; the time and coordinates may be typed
    origin: Callable[[int], str]  # of the row at an index
    faults: dict[int, str] = field(default_factory=dict)


def table_batches(path: Path, mapping: Mapping) -> Iterator[Batch]:
    for table in read_tables(path, mapping, _find_header, lack, BATCH):
        yield from _parquet_batches(path, table) if table.about["file"] == "Parquet" else batches_of(table)


def _parquet_batches(path: Path, table: Table) -> Iterator[Batch]:
    """Coordinates that are numbers stay numbers: the way through text takes longer than all the rest."""
    columns = find_columns(COLUMNS, table.header)
    with open_seekable(path) as stream:
        scan = pl.scan_parquet(stream)
        check_points(path, scan.select(pl.len()).collect().item())
        numbers = {name: columns[name] for name in ("lon", "lat") if scan.collect_schema()[columns[name]].is_float()}
        places = {name: table.header.index(column) for name, column in columns.items() if name not in numbers}
        scan = scan.select(pl.nth(table.header.index(column)).alias(name) for name, column in numbers.items())
        for rows in table.rows:
            first, cells = rows.numbers[0] - 1, rows.take(places)
            if numbers:
                block = scan.slice(first, rows.numbers[-1] - first).collect()
                cells = cells.hstack(
                    block if len(block) == len(cells) else block[[n - 1 - first for n in rows.numbers]]
                )
            yield Batch(cells, partial(_origin, table, rows.numbers), rows.faults)


def batches_of(table: Table) -> Iterator[Batch]:
    places = {name: table.header.index(column) for name, column in find_columns(COLUMNS, table.header).items()}
    for rows in table.rows:
        yield Batch(rows.take(places), partial(_origin, table, rows.numbers), rows.faults)


def lack(header: Sequence[str]) -> str:
    """Why a table with these columns holds no tracks; empty if it does."""
    found, folded = find_columns(COLUMNS, header), list(map(fold, header))
    if missing := [name for name in NEEDED if name not in found]:
        return f"has no {' or '.join(missing)} column: tracks need track_id, time, lon and lat"
    twice = [column for column in found.values() if folded.count(fold(column)) > 1]
    return f"has more than one column named {twice[0]!r}: rename or remove the others" if twice else ""


def _find_header(rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
    return next(((names, at) for at, names in enumerate(map(named_row, rows), 1) if not lack(names)), None)


def _origin(table: Table, numbers: Sequence[int], index: int) -> str:
    return f"{table.name} {table.unit} {numbers[index]}"
