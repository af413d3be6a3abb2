"""Does a task, the same for an answer at once and for a job. What needs the extra is imported where it is used."""

import codecs
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl
from msgspec.json import encode

from app.errors import BadInput, GantrycastError
from app.extras import require
from app.feed.documents import BadJson, decode, is_crowded
from app.ragged import thinned
from app.service.audit.subjects import Subject, distinct, shown_in
from app.service.corridors.export import families_csv, families_geojson, runs_csv
from app.service.corridors.journeys import families_of_trips
from app.service.corridors.views import Corridors
from app.service.matching.export import geojson
from app.service.matching.views import Match
from app.service.progress import Tell
from app.service.runtime import Runtime
from app.service.tracks.drawing import parse_box
from app.service.tracks.tasks import Answer, LinkTask, MatchTask, RoadsTask, Task, TrackCorridorsTask, TripCorridorsTask
from app.tracks.datum import Datum

if TYPE_CHECKING:
    from app.tracks.regions import Region

MOST_POSITIONS = 2000


def perform(runtime: Runtime, task: Task, body: bytes, tell: Tell) -> Answer:
    if isinstance(task, TripCorridorsTask):
        ends = {"origin": task.origin, "destination": task.destination}
        a, b = (end if isinstance(end, str) else _region(end, name, task.datum) for name, end in ends.items())
        return _families(families_of_trips(runtime, a, b, task, progress=tell), "")
    require("gps")
    from app.service.tracks.maps import add_routes, store_roads

    fields = _fields(body)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, safe_name(task.filename))).write_bytes(_file(fields, body))
        try:
            if isinstance(task, MatchTask):
                return _match(runtime, task, path, tell)
            if isinstance(task, TrackCorridorsTask):
                return _families(_of_tracks(runtime, task, fields, path, tell), f"{folder}/", task.lines)
            if isinstance(task, LinkTask):
                return _link(runtime, task, path, tell)
            if isinstance(task, RoadsTask):
                stored = store_roads(runtime, task, path, tell)
                return Answer({"json": encode(stored)}, {"edges": stored["edges"]})
            learnt = add_routes(runtime, task, path, tell)
            learnt["warnings"] = _without(f"{folder}/", learnt["warnings"])
            return Answer({"json": encode(learnt)}, {"added": learnt["added"]}, mentions={*learnt["warnings"]})
        except GantrycastError as error:
            error.args = (str(error).replace(f"{folder}/", ""),)
            raise


def safe_name(filename: str | None) -> str:
    r"""
    >>> [safe_name(name) for name in ("C:\\logs\\皖A12345.gpx", "../..", "a b\0.csv", None)]
    ['皖A12345.gpx', 'upload', 'a b_.csv', 'upload']
    """
    return re.sub(r"[^\w .()-]", "_", re.split(r"[/\\]", filename or "")[-1])[-60:].lstrip(". ") or "upload"


def _fields(body: bytes) -> dict[str, msgspec.Raw]:
    """Those of a JSON object that wraps the `tracks`, or their `file`."""
    body = body.removeprefix(codecs.BOM_UTF8)
    with suppress(ValueError, RecursionError):
        if body.startswith(b"{") and b"NaN" in body and not is_crowded(body):  # as Python writes it
            body = encode(decode(body))
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        return fields if "tracks" in fields or {"file", "origin"} <= fields.keys() else {}
    return {}


def _file(fields: dict[str, msgspec.Raw], body: bytes) -> bytes | msgspec.Raw:
    if "tracks" in fields or not fields:
        return fields.get("tracks", body)
    try:
        return msgspec.json.decode(fields["file"], type=bytes)
    except ValueError:
        raise BadInput("`file` must be the file of tracks in Base64") from None


def _without(folder: str, warnings: Iterable[str]) -> list[str]:
    return [warning.replace(folder, "") for warning in warnings]


def _match(runtime: Runtime, task: MatchTask, path: Path, tell: Tell) -> Answer:
    from app.service.matching.charges import stored_registry, with_charges
    from app.service.matching.match import match_tracks
    from app.service.tracks.maps import matchers
    from app.tracks.matching.gantries import place_gantries
    from app.tracks.read import read_tracks

    tell("reading", 0)
    tracks = read_tracks(path, zone := runtime.settings.timezone, task.datum, task.mapping())
    tell("matching", 0.2)
    matcher, warnings = matchers.get(runtime, task.map, task.reward), _without(f"{path.parent}/", tracks.warnings)
    placed = place_gantries(matcher.graph, stored_registry(runtime)) if task.gantries or task.charges else None
    if placed and placed.missing:
        warnings.append(f"{len(placed.missing):,} gantries have no position or no road near them, and are left out")
    matches = match_tracks(
        matcher,
        tracks.points,
        zone,
        solver=task.solver,
        gantries=placed,
        lines=True,
        progress=lambda share: tell("matching", 0.2 + 0.75 * share),
    )
    places = tracks.points.select("lon", "lat").to_numpy()
    groups = tracks.points.with_row_index().group_by("track_id").agg(pl.col("index").sort_by("time"))
    rows_of = {name: rows.to_numpy() for name, rows in zip(*groups, strict=True)} if task.lines else {}
    plain: list[msgspec.Raw] = []
    named: list[Subject] = []
    summary, ids = dict.fromkeys(("matched", "partial", "unmatched"), 0), {*warnings}

    def noted() -> Iterator[Match]:
        """Lines take much memory until they are encoded."""
        for match in with_charges(runtime, matches, task.vehicle) if task.charges else matches:
            yield match
            if not task.lines:
                del match["lines"]
            else:
                match["positions"] = thinned(places[rows_of[match["track_id"]]], MOST_POSITIONS)
            plain.append(msgspec.Raw(encode(match)))
            summary[match["status"]] += 1
            named.extend(shown_in({**match, "edges": None, "lines": None, "positions": None}))
            ids.add(match["track_id"])

    files = {"geojson": b"".join(geojson(noted())), "json": encode({"matches": plain, "warnings": warnings})}
    return Answer(files, summary, [*distinct(named)], ids | {name for pair in named for name in pair if name})


def _link(runtime: Runtime, task: LinkTask, path: Path, tell: Tell) -> Answer:
    from app.service.linking.trips import trips_of_tracks
    from app.tracks.read import read_tracks

    tell("reading", 0)
    tracks = read_tracks(path, runtime.settings.timezone, task.datum, task.mapping())
    found = trips_of_tracks(runtime, tracks.points, task, lambda share: tell("matching", share))
    found["warnings"] = [*_without(f"{path.parent}/", tracks.warnings), *found["warnings"]]
    named, links = [*distinct(shown_in(found))], found["links"]
    ids = {*found["warnings"], *(one["track_id"] for one in links), *(name for pair in named for name in pair if name)}
    matched = sum(one["match"] is not None for one in links)
    return Answer({"json": encode(found)}, {"matched": matched, "unmatched": len(links) - matched}, named, ids)


def _of_tracks(
    runtime: Runtime, task: TrackCorridorsTask, fields: dict[str, msgspec.Raw], path: Path, tell: Tell
) -> Corridors:
    from app.service.corridors.tracks import families_of_tracks

    ends = {"origin": task.origin, "destination": task.destination}
    datum = task.regions_datum or task.datum
    a, b = (_region(_document(text or fields.get(name), name), name, datum) for name, text in ends.items())
    return families_of_tracks(path, a, b, runtime.settings.timezone, task, None, task.mapping(), tell)


def _document(given: str | msgspec.Raw | None, name: str) -> Any:
    if given is None:
        raise BadInput(f"the region `{name}` is missing: give it in the query, or beside `tracks` in a JSON body")
    if isinstance(given, str) and not given.lstrip().startswith("{"):
        west, south, east, north = parse_box(given)
        return {"type": "Polygon", "coordinates": [[(west, south), (east, south), (east, north), (west, north)]]}
    try:
        return decode(given.encode() if isinstance(given, str) else bytes(given))
    except BadJson as error:
        raise BadInput(str(error).replace("the record", name, 1)) from None


def _region(document: object, name: str, datum: Datum) -> "Region":
    require("gps")
    from app.tracks.geojson import features_of
    from app.tracks.regions import region_of

    return region_of(features_of(document, name), name, datum)


def _families(found: Corridors, folder: str, lines: bool = False) -> Answer:
    runs, warnings = found.runs.to_dicts(), _without(folder, found.warnings)
    drawn = {"lines": found.lines} if lines else {}
    files = {
        "json": encode({"families": found.families, "warnings": warnings, **drawn}),
        "geojson": encode(families_geojson(found.families)),
        "csv": families_csv(found.families),
        "runs": encode({"runs": runs}),
        "runs-csv": runs_csv(found.runs),
    }
    ids = {*found.runs.to_series(), *found.runs["vehicle_id"].drop_nulls(), *warnings}
    return Answer(files, {"families": len(found.families), "runs": len(runs)}, [*distinct(shown_in(runs))], ids)
