"""What the answers about travel times and routes share."""

import threading
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from app.errors import BadInput
from app.prediction.calendar import stamper
from app.service.runtime import Runtime
from app.service.times import iso, to_micros
from app.service.travel import views
from app.service.travel.boards import Boards
from app.service.travel.fitting import NoTravelTimes, due_fits, fit_in_a_hurry
from app.service.travel.refreshing import last_step
from app.store.travel import Source
from app.travel.board import Board, Table
from app.travel.dpbak import cluster_speeds
from app.travel.forecast.model import Method
from app.travel.grid import STEP
from app.travel.routing import Array
from app.trips.trip import SECOND

FORECASTERS: dict[views.MethodName, Method] = {"best": "best", "paper": "arima"}
_described: WeakKeyDictionary[Board, dict[str | None, list[views.Segment]]] = WeakKeyDictionary()


class Desk:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.boards, self._stamp = runtime, Boards(runtime), stamper(runtime.settings.timezone)
        self._first = threading.Lock()

    def board(self, method: views.MethodName, vehicle_class: str | None) -> tuple[Board, views.Answer]:
        """Until ARIMA has been fitted, the paper's method works on the default forecasts and says so."""
        board = self.boards.recent(FORECASTERS[method]) or self.boards.recent("best") or self._first_board()
        if vehicle_class is not None and vehicle_class not in board.fit.classes:
            known = ", ".join(board.fit.classes) or "none"
            raise BadInput(f"no vehicle of class {vehicle_class!r} has been timed (the classes are: {known})")
        unfitted = "These are the default forecasts: `gantrycast travel fit --method paper` fits the paper's ARIMA."
        return board, {
            "as_of": self.stamp(board.as_of),
            "method": method,
            "forecaster": board.fit.model.method,
            "vehicle_class": vehicle_class,
            "classes": list(board.fit.classes),
            "notes": [unfitted] if board.fit.model.method != FORECASTERS[method] else [],
        }

    def time(self, text: str | None, board: Board, now: int) -> float:
        """In seconds. `now` is the reads' event time, which may be up to a step beyond the board's."""
        return to_micros(text, self.runtime.settings.timezone) // SECOND if text else max(now // SECOND, board.as_of)

    def stamp(self, seconds: float) -> str:
        return self._stamp(round(seconds))

    def _first_board(self) -> Board:
        with self._first:
            if not (board := self.boards.stored("best")):
                fit_in_a_hurry(self.runtime)
        if not (board := board or self.boards.stored("best")):
            raise NoTravelTimes
        return board


def segment_views(board: Board, vehicle_class: str | None, table: Table) -> list[views.Segment]:
    """By road: what does not change with time."""
    layout, free, kept = board.layout, table.free, _described.setdefault(board, {})
    kept[vehicle_class] = kept.get(vehicle_class) or [
        {
            "from_id": a,
            "to_id": b,
            "from_name": layout.names.get(a),
            "to_name": layout.names.get(b),
            "length_m": round(road.metres) if road.length_basis in ("declared", "estimated") else None,
            "free_seconds": seconds,
        }
        for road, (a, b), seconds in zip(layout.roads, layout.pairs, free.round(1).tolist(), strict=True)
    ]
    return kept[vehicle_class]


def paper_levels(board: Board, vehicle_class: str | None, time: float) -> Array:
    """K-means on the segments' speeds in the five minutes around this time. Ramps are left out."""
    middle = (time * SECOND // STEP + 0.5) * STEP / SECOND
    speeds, segments = np.full(len(board.metres), np.nan), list(board.layout.segments.values())
    speeds[segments] = (3.6 * board.metres / board.table(vehicle_class, middle).timetable.at(middle))[segments]
    return _clustered(speeds.tobytes())


@lru_cache(maxsize=128)
def _clustered(speeds: bytes) -> Array:
    return cluster_speeds(np.frombuffer(speeds))


def caveats(board: Board, roads: list[int], without_data: int) -> list[str]:
    unmeasured = sum(board.layout.roads[road].length_basis == "assumed" for road in roads)
    notes = {
        f"{without_data:,} of these segments have no data, and are taken at 90 km/h.": without_data,
        f"{unmeasured:,} of these segments have no length, so their times are guesses: "
        "`gantrycast network import` loads lengths or coordinates.": unmeasured,
    }
    return [note for note, count in notes.items() if count]


def travel_status(runtime: Runtime) -> views.TravelStatus:
    zone, due, fits = runtime.settings.timezone, due_fits(runtime), runtime.travel_forecasts.describe()

    def start(step: int | None, later: int = 0) -> str | None:
        return None if step is None else iso((step + later) * STEP, zone)

    def extent(source: Source) -> views.Extent:
        found = runtime.travel_steps.extent(source)
        return {"since": start(found["first"]), "until": start(found["last"], 1), "values": found["cells"]}

    fitted: list[views.FitView] = [
        {
            "method": name,
            "built": iso(row["built"], zone),
            "since": start(row["summary"]["first"]),
            "until": start(row["summary"]["last"], 1),
            "series": row["summary"]["series"],
            "model_version": row["summary"]["model"],
            "as_of": start(int(row["made_from"].split()[0]), 1),
            "due": method in due,
        }
        for name, method in FORECASTERS.items()
        if (row := fits.get(method))
    ]
    now = start(last_step(runtime), 1)
    return {"now": now, "measured": extent("travel_times"), "imported": extent("travel_speeds"), "fits": fitted}
