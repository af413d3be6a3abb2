"""U-turns, backtracking and loops: a trip passes a place again, or runs against the road."""

from collections.abc import Iterator

import numpy as np

from app.alerts.alert import Finding, duration
from app.alerts.scene import MADE_UP_SECONDS, Scene
from app.alerts.tuning import MEDIUM, Tuning, VehicleKind
from app.trips.trip import SECOND

DRIVABLE = 0.4  # of a segment's usual time; two reads closer than this are just out of order


def passes_again(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    """A lone read by the opposite gantry is no U-turn: the trip must be seen to go on along that carriageway."""
    read, baseline = scene.read, scene.baseline
    key = read.trip.astype(np.int64) * baseline.size + baseline.place[read.node]
    order = key.argsort(kind="stable")
    first, again = order[:-1], order[1:]
    twice = (key[first] == key[again]) & (read.time[again] - read.time[first] > tuning.turn_seconds * SECOND)
    by_trip: dict[int, list[tuple[int, int, int]]] = {}
    opposed: set[int] = set()
    for row, earlier in sorted(zip(again[twice].tolist(), first[twice].tolist(), strict=True)):
        after = row + bool(read.goes_on[row])
        if read.node[row] == read.node[earlier]:
            decided = row if read.seconds[[row, after]].min() > MADE_UP_SECONDS else None
        else:
            decided = row if row - 1 in opposed and read.follows[row] else None
            decided = next((at for at in (row, after) if read.segment[at] >= 0), decided)
            opposed.add(row)
        if decided is not None:
            by_trip.setdefault(int(read.trip[row]), []).append((row, earlier, decided))
    for trip, passes in by_trip.items():
        row, earlier, decided = passes[0]
        node, before, later = int(read.node[row]), int(read.before[row]), (read.time[row] - read.time[earlier]) / SECOND
        kind: VehicleKind = "u_turn"
        if node != read.node[earlier]:
            reason = f"Turned back: passed {baseline.name(node)} {duration(later)} after passing it the other way"
        elif before in baseline.network.onward[node]:
            reason = f"Went back from {baseline.name(before)} to {baseline.name(node)}, passed {duration(later)} before"
        else:
            kind, reason = "loop", f"Came round to {baseline.name(node)} again after {duration(later)}"
        nodes = tuple(int(read.node[at]) for at, _, _ in passes)
        code, facts = scene.codes[node], {"passed_again": scene.codes_of(nodes)}
        yield Finding(
            trip, kind, MEDIUM, int(read.time[decided]), code, len(passes), reason, facts, (code,), (before, *nodes)
        )


def runs_backwards(scene: Scene, _: Tuning) -> Iterator[Finding]:
    """Two segments in a row: one alone is a pair of swapped reads."""
    read, baseline = scene.read, scene.baseline
    against = baseline.seconds[baseline.segment(read.node, read.before)]
    backwards = read.follows & (read.segment < 0) & (read.seconds > np.maximum(DRIVABLE * against, MADE_UP_SECONDS))
    for row in np.flatnonzero(backwards & np.roll(backwards, 1)).tolist():
        nodes = tuple(read.node[row - 2 : row + 1].tolist())
        reason = f"Ran against the road from {baseline.name(nodes[0])} to {baseline.name(nodes[-1])}"
        code, facts = scene.codes[nodes[-1]], {"gantries": scene.codes_of(nodes)}
        yield Finding(
            int(read.trip[row]), "u_turn", MEDIUM, int(read.time[row]), code, 1, reason, facts, (code,), nodes
        )
