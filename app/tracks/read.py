"""Reads tracks from files. Every row is a point or is counted among the rejected."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from app.errors import BadInput, TooLarge
from app.feed.columns import Batch, gathered, read_columns, with_date_order
from app.feed.files import SUFFIXES, expand, read_errors
from app.feed.mapping import Mapping
from app.feed.times import SET_DATE_ORDER
from app.tracks.cells import parse_batch
from app.tracks.columns import TRACKS
from app.tracks.coverage import SWAPPED
from app.tracks.datum import Datum, to_wgs84
from app.tracks.features import feature_batches
from app.tracks.geojson import is_geojson, opening, read_features
from app.tracks.gpx import gpx_batches
from app.tracks.limits import MAX_TRACK_BYTES, check_points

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
_NAMING = ("track_id", "vehicle_id", "id", "file")  # the first of these that a batch has names its tracks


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
    files = _files(path)
    if sum(file.stat().st_size for file in files) > MAX_TRACK_BYTES:
        raise TooLarge(f"{path} is larger than the limit of {MAX_TRACK_BYTES >> 30} GiB; read it in parts")
    for batch in gathered(_batches(files, mapping)):
        check_points(path, rows := rows + batch.cells.height)
        points = _parsed(batch, mapping.timezone or zone)
        bad = points["fault"].is_not_null()
        examples += [f"{batch.origin(at)}: {points['fault'][at]}" for at in bad.arg_true()[: _EXAMPLES - len(examples)]]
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


def _batches(files: list[Path], mapping: Mapping) -> Iterator[Batch]:
    gpx_names: set[str] = set()
    for path in files:
        with read_errors(path):
            batches = _by_content(path, mapping, gpx_names)
            yield from _named(with_date_order(batches, mapping.date_order), _stem(path))


def _by_content(path: Path, mapping: Mapping, gpx_names: set[str]) -> Iterator[Batch]:
    start, encoding = opening(path, mapping.encoding)
    if encoding and start.startswith("<"):
        return gpx_batches(path, encoding, _stem(path), gpx_names)
    if is_geojson(path, start):
        return feature_batches(read_features(path, encoding), _stem(path))
    return read_columns(path, mapping.model_copy(update={"encoding": encoding}), TRACKS)


def _named(batches: Iterator[Batch], stem: str) -> Iterator[Batch]:
    """An `id` stays only if it names tracks. Where no column does, the file's name is added."""
    repeats = None
    for batch in batches:
        cells = batch.cells
        if not {"track_id", "vehicle_id"}.isdisjoint(cells.columns):
            yield replace(batch, cells=cells.drop("id", strict=False))
            continue
        if repeats is None and cells.height:
            repeats = "id" in cells and cells["id"].filter(cells["id"].str.strip_chars() != "").is_duplicated().any()
        yield batch if repeats else replace(batch, cells=cells.drop("id", strict=False).with_columns(file=pl.lit(stem)))


def _parsed(batch: Batch, zone: ZoneInfo) -> pl.DataFrame:
    points = parse_batch(batch, zone)
    doubtful = points["fault"].str.ends_with(SET_DATE_ORDER).arg_true()
    if 2 * doubtful.len() > points.height:
        raise batch.refusal(doubtful[0], points["fault"][doubtful[0]])
    name = next(name for name in _NAMING if name in points)
    nameless = pl.when(pl.col(name).is_null()).then(pl.lit(f"{name} is empty"))
    return points.with_columns(track_id=name, fault=pl.col("fault").fill_null(nameless))


def _completed(points: pl.DataFrame, datum: Datum) -> pl.DataFrame:
    lon, lat = to_wgs84(points["lon"].to_numpy(), points["lat"].to_numpy(), datum)
    points = points.with_columns(lon=lon, lat=lat)
    return points.select(name if name in points else pl.lit(None, pl.String).alias(name) for name in POINT_SCHEMA)
