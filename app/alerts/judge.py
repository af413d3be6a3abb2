"""From a scene to incidents: all the rules, less what is usual, exempt or planned."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

import polars as pl

from app.alerts.alert import Finding
from app.alerts.rules import labels, leaving, routes, skipping, speeding, staying, turning, twins
from app.alerts.scene import Scene
from app.alerts.tuning import HIGH, Tuning, VehicleKind
from app.network.network import Network
from app.trips.identity import plates
from app.trips.trip import HOUR

Rule = Callable[[Scene, Tuning], Iterable[Finding]]
RULES: list[Rule] = [
    twins.on_two_trips,
    twins.leaps_about,
    labels.changed_labels,
    labels.lowered_class,
    turning.passes_again,
    turning.runs_backwards,
    skipping.skipped_gantries,
    speeding.impossible_speed,
    staying.overstay,
    routes.unlikely_route,
    leaving.missing_exit,
]
_PRECEDENCE = {kind: at for at, kind in enumerate(get_args(VehicleKind))}
# Repair cannot follow such a trip, so what is made of its repaired path means nothing.
_DERAILING, _DERAILED = {"u_turn", "loop"}, {"skipped_gantries", "unlikely_route"}
CLOSURE_REACH = 3  # gantries, both up and down the road
CLOSURE_AFTERMATH = HOUR


class Closure(NamedTuple):
    gantries: list[str]
    since: int
    until: int

    def zone(self, network: Network) -> set[int]:
        zone = {network.gantries[code] for code in self.gantries if code in network.gantries}
        for _ in range(CLOSURE_REACH):
            zone |= {
                end for s in network.segments if s.source in zone or s.target in zone for end in (s.source, s.target)
            }
        return zone | {network.opposites[node] for node in zone & network.opposites.keys()}


@dataclass(frozen=True)
class Orders:
    """What operators have told us. A listed plate without its colour stands for all colours."""

    watched: dict[str, str | None] = field(default_factory=dict)  # with the note
    exempt: frozenset[str] = frozenset()
    closures: list[Closure] = field(default_factory=list)


def judge(scene: Scene, tuning: Tuning, orders: Orders) -> dict[int, list[Finding]]:
    """Each suspect trip's findings, the chief one first. Some may not be due yet."""
    bars, exempt = scene.baseline.norms.bars, _listed(scene, orders.exempt)
    found: dict[int, list[Finding]] = defaultdict(list)
    for finding in (*(one for rule in RULES for one in rule(scene, tuning)), *_watched(scene, orders)):
        if finding.trip not in exempt or finding.kind == "watched":
            found[finding.trip].append(finding)
    zones: dict[int, set[int]] = {}

    def is_planned(finding: Finding) -> bool:
        began, ended = finding.span or (finding.time, finding.time)
        for at, closure in enumerate(orders.closures):
            if finding.near and closure.since <= ended and began <= closure.until + CLOSURE_AFTERMATH:
                zones[at] = zones.get(at) or closure.zone(scene.baseline.network)
                if not zones[at].isdisjoint(finding.near):
                    return True
        return False

    incidents = {}
    for trip, findings in found.items():
        derailed = _DERAILED if any(one.kind in _DERAILING for one in findings) else set()
        kept = [
            one
            for one in findings
            if one.kind not in tuning.off | derailed
            and all(one.score > bars.get(setting, 0) for setting in one.settings)
            and not is_planned(one)
        ]
        if kept:
            incidents[trip] = sorted(kept, key=lambda one: (_PRECEDENCE[one.kind], one.time))
    return incidents


def _listed(scene: Scene, vehicles: Iterable[str]) -> dict[int, str]:
    """The rows of these vehicles' trips, each with the name that it is listed under."""
    if not (names := list(vehicles)):
        return {}
    exact, bare = pl.col("vehicle_id"), plates(pl.col("vehicle_id"))
    name = pl.when(exact.is_in(names)).then(exact).when(bare.is_in(names)).then(bare)
    return dict(scene.trips.with_row_index().select("index", name).drop_nulls().iter_rows())


def _watched(scene: Scene, orders: Orders) -> Iterator[Finding]:
    for row, name in _listed(scene, orders.watched).items():
        trip, note = scene.trips.row(row, named=True), orders.watched[name]
        point = trip["exit_id"] or next(reversed(trip["gantries"]), trip["entry_id"])
        yield Finding(
            row, "watched", HIGH, trip["last_seen"], point, 1, "On the watch list" + (f": {note}" if note else "")
        )
