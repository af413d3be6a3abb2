"""A trip with no exit record, where nearly all have one."""

from collections.abc import Iterator

import numpy as np

from app.alerts.alert import Finding
from app.alerts.scene import Scene
from app.alerts.tuning import LOW, Tuning
from app.trips.trip import HOUR


def missing_exit(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    """It is waited for for hours: drivers rest, and uploads are late."""
    driven, baseline = scene.driven, scene.baseline
    dues = driven.time + int(tuning.exit_wait_hours * HOUR)
    has_id = ~scene.trips["trip_id"].str.starts_with("~")  # else a rest before the exit has cut the trip in two
    is_open = (scene.trips["exited"].is_null() & has_id).to_numpy()[driven.trip]
    rows = np.flatnonzero(~driven.goes_on & driven.is_gantry & is_open & (dues <= scene.now))
    rows = rows[baseline.no_exit[driven.node[rows]] <= tuning.exits_usually_missing]
    for row, due in zip(rows.tolist(), dues[rows].tolist(), strict=True):
        trip, last, time = int(driven.trip[row]), int(driven.node[row]), int(driven.time[row])
        onward = list(baseline.network.onward[last])
        if not any(scene.is_faulty(node, time) for node in onward):
            rate, nodes = baseline.norms.no_exit[last], driven.node[driven.rows(trip)].tolist()
            yield Finding(
                trip,
                "missing_exit",
                LOW,
                due,
                scene.codes[last],
                min(tuning.exits_usually_missing / max(rate, 1e-9), 10),
                f"No exit was recorded after {baseline.name(last)}, as it is for {1 - rate:.1%} of trips ending there",
                near=(last, *onward),
                span=(time, time + HOUR),
                uncharged_m=sum(baseline.norms.metres[node] for node in nodes),
            )
