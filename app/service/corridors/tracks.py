"""Route families of GPS tracks. Call `require("gps")` before importing this."""

from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import shapely

from app.feed.mapping import Mapping
from app.ragged import thinned
from app.service.corridors.options import Progress, TrackOptions, starting_set
from app.service.corridors.views import Corridors, RunLine, clustered
from app.tracks.clean import clean_tracks
from app.tracks.corridors.grid import Grid
from app.tracks.corridors.runs import cut_runs
from app.tracks.corridors.saved import FamilySet, Route
from app.tracks.coverage import SWAPPED, off_map
from app.tracks.plane import Plane
from app.tracks.read import read_tracks
from app.tracks.regions import Region, outline

NEARBY_M = 50_000  # sparse tracks may cross both regions with no point between
ROUTE_DETAIL_M = 15.0
DRAWN_RUNS, DRAWN_POINTS = 3000, 100
_USUAL_ROWS = 2_000_000  # a file's length is not known until it is read


def families_of_tracks(
    path: Path,
    origin: Region,
    destination: Region,
    zone: ZoneInfo,
    options: TrackOptions,
    saved: FamilySet | None = None,
    mapping: Mapping | None = None,
    progress: Progress = lambda *_: None,
) -> Corridors:
    """Of a file or folder of tracks. The regions are in WGS-84. With `saved`, the runs are added to those families."""
    saved = starting_set(saved, options, "tracks", outline(origin), outline(destination))
    progress("reading", 0)
    tracks = read_tracks(
        path, zone, options.datum, mapping, lambda rows: progress("reading", 0.5 * rows / (rows + _USUAL_ROWS))
    )
    progress("cleaning", 0.5)
    west, south, east, north = shapely.total_bounds([origin, destination])
    lost = off_map(tracks.points, (west, south, east, north), "the regions", NEARBY_M)
    warnings, points = tracks.warnings, clean_tracks(tracks.points, options.stay_minutes).points
    del tracks
    if swapped := [track for track, cause in lost.items() if cause == SWAPPED]:
        warnings.append(f"{SWAPPED} in {len(swapped):,} of the tracks, such as {swapped[0]}")
    progress("cutting", 0.6)
    runs = cut_runs(points, origin, destination)
    if runs.table.is_empty():
        back = len(cut_runs(points, destination, origin).table)
        warnings.append(
            "no track runs from the first region to the second" + f"; {back:,} run the other way" * (back > 0)
        )

    def route_of(run: int) -> Route:
        places = runs.places[runs.starts[run] : runs.starts[run + 1]]
        plane = Plane(*places.mean(axis=0).tolist())
        simple = shapely.LineString(np.column_stack(plane.metres(*places.T))).simplify(ROUTE_DETAIL_M)
        lon, lat = np.round(plane.degrees(*shapely.get_coordinates(simple).T), 6).tolist()
        return Route(list(zip(lon, lat, strict=True)), None, round(simple.length / 1000, 1))

    found = clustered(saved, runs.table, Grid(runs, saved.cell), route_of, zone, warnings, progress)
    lines: list[RunLine] = [
        {"corridor": corridor, "route": thinned(runs.places[runs.starts[run] : runs.starts[run + 1]], DRAWN_POINTS)}
        for run, corridor in enumerate(found.runs["corridor"])
        if run % -(-len(found.runs) // DRAWN_RUNS) == 0
    ]
    return replace(found, lines=lines)
