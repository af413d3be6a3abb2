"""A run of gantries that did not read the tag, though they were working: it may be shielded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from app.alerts.alert import FROM_ENTRY, Finding
from app.alerts.scene import Read, Scene
from app.alerts.tuning import HIGH, MEDIUM, TAG_DELAY, Tuning
from app.feed.read import CAMERA, ENTRY
from app.trips.trip import FOREVER, HOUR

DRIVABLE = 0.5  # of the usual time; a quicker vehicle took a road that we do not know


class Run(NamedTuple):
    trip: int
    after: int  # the node that was read before it
    gantries: list[int]
    began: int
    ended: int
    due: int = 0


def skipped_gantries(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    runs = list(_between_reads(scene, min(tuning.skipped_gantries, tuning.skipped_with_cameras)))
    sighted = scene.trips.select(pl.col("sighted") & pl.col("exited").is_null()).to_series().arg_true().to_list()
    reads = scene.reads_of([*{run.trip for run in runs}, *sighted])
    runs += [run for trip in sighted if (run := _since_last_read(scene, trip, reads.get(trip, [])))]
    baseline = scene.baseline
    for run in runs:
        codes = scene.codes_of(run.gantries)
        cameras = {code for code, time in _sightings(reads.get(run.trip, [])) if run.began <= time <= run.ended}
        seen = [code for code in codes if code in cameras]
        least = min(tuning.skipped_with_cameras, tuning.skipped_gantries) if seen else tuning.skipped_gantries
        if len(codes) >= least:
            first, last = baseline.name(run.gantries[0]), baseline.name(run.gantries[-1])
            where = f"{len(codes)} working gantries in a row, from {first} to {last}" if codes[1:] else first
            yield Finding(
                run.trip,
                "skipped_gantries",
                HIGH if seen else MEDIUM,
                run.ended,
                codes[0],
                len(codes) / least,
                f"Its tag was not read at {where}" + (f"; cameras saw it at {len(seen)} of them" if seen else ""),
                {"skipped": codes, "seen_by_cameras": seen},
                None if seen else (scene.codes[run.after], FROM_ENTRY if baseline.kinds[run.after] == ENTRY else ""),
                tuple(run.gantries),
                run.due,
                sum(baseline.norms.metres[gantry] for gantry in run.gantries),
            )


def _between_reads(scene: Scene, least: int) -> Iterator[Run]:
    driven = scene.driven
    firsts, ends = np.flatnonzero(np.diff(scene.inferred, prepend=False, append=False)).reshape(-1, 2).T
    long = ends - firsts >= least
    for first, end in zip(firsts[long].tolist(), ends[long].tolist(), strict=True):
        if driven.seconds[first : end + 1].sum() >= DRIVABLE * driven.usual[first : end + 1].sum():
            passed = [(int(driven.node[row]), int(driven.time[row])) for row in range(first, end) if scene.unread[row]]
            gantries = [gantry for gantry, time in passed if not scene.is_faulty(gantry, time)]
            if len(gantries) >= least:
                began, ended = driven.time[[first - 1, end]].tolist()
                yield Run(int(driven.trip[first]), int(driven.node[first - 1]), gantries, began, ended)


def _since_last_read(scene: Scene, trip: int, reads: list[Read]) -> Run | None:
    """The cameras that followed the vehicle on, gantry after gantry, until it began another trip."""
    rows, network = scene.read.rows(trip), scene.baseline.network
    if rows.start == rows.stop:
        return None
    after, began = int(scene.read.node[rows][-1]), int(scene.read.time[rows][-1])
    sightings = [(code, time) for code, time in _sightings(reads) if time > began]
    if not sightings:
        return None
    started = scene.trips["started"].filter(scene.trips["vehicle_id"] == scene.trips["vehicle_id"][trip])
    limit = min((time for time in started if time > scene.trips["started"][trip]), default=FOREVER)
    at, ended, gantries = after, began, []
    for code, time in sightings:
        gantry = network.gantries.get(code)
        if gantry in network.onward[at] and ended < time < min(limit, ended + HOUR):
            at, ended = gantry, time
            gantries += [] if scene.is_faulty(gantry, time) else [gantry]
    return Run(trip, after, gantries, began, ended, ended + TAG_DELAY) if gantries else None


def _sightings(reads: list[Read]) -> list[tuple[str, int]]:
    return [(read["point_id"], read["time"]) for read in reads if read["kind"] == CAMERA]
