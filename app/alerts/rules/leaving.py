"""A trip with no exit record, where nearly all have one."""

from collections.abc import Iterator

import numpy as np

from app.alerts.alert import Finding
from app.alerts.scene import Scene
from app.alerts.tuning import LOW, Tuning
from app.prediction.arrays import Array
from app.trips.trip import HOUR


def awaited_exits(scene: Scene, tuning: Tuning) -> tuple[Array, Array]:
    """The last rows of `driven` that an exit record should follow, and by when: drivers rest, and uploads are late."""
    driven = scene.driven
    recorded = np.array(scene.baseline.norms.no_exit)[driven.node] <= tuning.exits_usually_missing
    open_ = scene.trips["exited"].is_null().to_numpy()[driven.trip]
    rows = np.flatnonzero(~driven.goes_on & driven.is_gantry & recorded & open_)
    return rows, driven.time[rows] + int(tuning.exit_wait_hours * HOUR)


def missing_exit(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    driven, baseline = scene.driven, scene.baseline
    rows, dues = awaited_exits(scene, tuning)
    overdue = dues <= scene.now
    for row, due in zip(rows[overdue].tolist(), dues[overdue].tolist(), strict=True):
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
                uncharged_m=sum(baseline.norms.metres[node] for node in nodes),
            )
