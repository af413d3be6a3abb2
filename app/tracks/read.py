"""Reads tracks from files. Every row is a point or is counted among the rejected."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from app.errors import BadInput, TooLarge
from app.feed.files import SUFFIXES, expand, file_form, read_errors
from app.feed.json_files import json_form, json_table
from app.feed.mapping import DateOrder, Mapping
from app.feed.text import file_encoding, open_text
from app.feed.times import SET_DATE_ORDER, YEAR_LAST
from app.tracks.cells import parse_batch
from app.tracks.coverage import SWAPPED
from app.tracks.datum import Datum, to_wgs84
from app.tracks.features import feature_batches
from app.tracks.geojson import read_features
from app.tracks.gpx import gpx_batches
from app.tracks.limits import MAX_GEOJSON_BYTES, MAX_TRACK_BYTES, check_points
from app.tracks.sources import Batch, batches_of, lack, table_batches

POINT_SCHEMA = pl.Schema(
    {
        "track_id": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        "lon": pl.Float64(),  # WGS-84
        "lat": pl.Float64(),
        "vehicle_id": pl.String(),
        "vehicle_class": pl.String(),
    }
)
TRACK_SUFFIXES = (*SUFFIXES, ".txt", ".gpx", ".geojson")
_EXAMPLES = 5
_TELLING_ROWS = 1000


@dataclass(frozen=True)
class Tracks:
    points: pl.DataFrame  # POINT_SCHEMA, in the files' order
    rejected: int
    examples: list[str]  # the first rejected rows: where, and why

    @property
    def warnings(self) -> list[str]:
        """Lines for the user."""
        total = f"{self.rejected:,} of {self.rejected + self.points.height:,} rows of the tracks were left out"
        return [total, *self.examples] if self.rejected else []


def read_tracks(
    path: Path,
    zone: ZoneInfo,
    datum: Datum = "wgs84",
    mapping: Mapping | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> Tracks:
    """A file or folder. `mapping` gives the encoding, sheet and date order; `progress` is told the rows so far."""
    mapping = mapping or Mapping()
    parts: list[pl.DataFrame] = []
    examples: list[str] = []
    rows = 0
    gpx_names: set[str] = set()
    files = _files(path)
    if sum(file.stat().st_size for file in files) > MAX_TRACK_BYTES:
        raise TooLarge(f"{path} is larger than the limit of {MAX_TRACK_BYTES >> 30} GiB; read it in parts")
    for file in files:
        with read_errors(file):
            batches = _batches(file, mapping, gpx_names)
            for batch, points in _parsed(file, batches, mapping.timezone or zone, mapping.date_order):
                check_points(path, rows := rows + points.height)
                bad = points["fault"].is_not_null()
                first = bad.arg_true()[: _EXAMPLES - len(examples)]
                examples += [f"{batch.origin(at)}: {points['fault'][at]}" for at in first]
                parts.append(_completed(points.filter(~bad), datum))
                progress(rows)
    points = pl.concat([POINT_SCHEMA.to_frame(), *parts])
    if points.is_empty():
        raise BadInput(f"{path} holds no usable point: {examples[0]}" if examples else f"{path} holds no track points")
    if 2 * len(beyond := points["lat"].filter(points["lat"].abs() > 90)) > points.height:
        raise BadInput(f"{path}: {SWAPPED}: the latitude is {beyond[0]}")
    return Tracks(points, rows - points.height, examples)


def _files(path: Path) -> list[Path]:
    with read_errors(path):
        if not path.is_dir():
            return expand([path])
        found = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in TRACK_SUFFIXES and file.is_file()
            if not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
        ]
    if not found:
        raise BadInput(f"the folder {path} holds no files of tracks ({', '.join(TRACK_SUFFIXES)})")
    return found


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem.encode(errors="replace").decode()


def _batches(path: Path, mapping: Mapping, gpx_names: set[str]) -> Iterator[Batch]:
    """By content, since names lie."""
    if file_form(path) != "text":
        return table_batches(path, mapping)
    with open_text(path, encoding := file_encoding(path, mapping.encoding)) as stream:
        start = stream.read(1 << 16).lstrip()
    if start.startswith("<"):
        return gpx_batches(path, encoding, _stem(path), gpx_names)
    is_json = json_form(path, encoding)
    if ".geojson" in path.suffixes or (is_json and ('"coordinates"' in start or '"features"' in start)):
        return feature_batches(read_features(path, encoding), _stem(path))
    if not is_json:
        return table_batches(path, mapping)
    if path.stat().st_size > MAX_GEOJSON_BYTES:
        raise TooLarge(f"{path} is larger than the limit for JSON of {MAX_GEOJSON_BYTES >> 20} MiB; use CSV or Parquet")
    table = json_table(path, encoding, mapping.envelope)
    if lacking := lack(table.header):
        raise BadInput(f"{path} {lacking}")
    return batches_of(table)


def _parsed(
    path: Path, batches: Iterator[Batch], zone: ZoneInfo, order: DateOrder | None
) -> Iterator[tuple[Batch, pl.DataFrame]]:
    naming = None
    for batch in batches:
        order = order or _date_order(batch.cells["time"])
        points = parse_batch(batch, zone, order)
        doubtful = points["fault"].str.ends_with(SET_DATE_ORDER).arg_true()
        if 2 * doubtful.len() > points.height:
            raise BadInput(f"{batch.origin(doubtful[0])}: {points['fault'][doubtful[0]]}")
        if naming is None and points.height:
            naming = "id" in points and points["id"].drop_nulls().is_duplicated().any()
        name = next((name for name in ("track_id", "vehicle_id", "id" if naming else "") if name in points), None)
        track = pl.col(name) if name else pl.lit(_stem(path))
        nameless = pl.when(track.is_null()).then(pl.lit(f"{name} is empty"))
        yield batch, points.with_columns(track_id=track, fault=pl.col("fault").fill_null(nameless))


def _date_order(times: pl.Series) -> DateOrder | None:
    """The order that dates such as 23/2/2022 show, if they agree."""
    if times.dtype != pl.String or not times.head(_TELLING_ROWS).str.contains(YEAR_LAST).any():
        return None
    dates = times.filter(times.str.contains(YEAR_LAST)).str.extract_groups(YEAR_LAST).struct.unnest()
    days, months = (int((dates[group].cast(pl.Int32, strict=False) > 12).sum()) for group in ("1", "2"))
    return "day-first" if days > 10 * months else "month-first" if months > 10 * days else None


def _completed(points: pl.DataFrame, datum: Datum) -> pl.DataFrame:
    lon, lat = to_wgs84(points["lon"].to_numpy(), points["lat"].to_numpy(), datum)
    points = points.with_columns(lon=lon, lat=lat)
    return points.select(name if name in points else pl.lit(None, pl.String).alias(name) for name in POINT_SCHEMA)
