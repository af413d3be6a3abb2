"""Each kind of abnormal trip, made from an ordinary one. Times are seconds. A trip that does not suit gives None."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from app.feed.read import CAMERA, EXIT, GANTRY
from app.simulation.ways import Ways

Read = dict[str, Any]
Trip = list[Read]  # in time order

DETOUR_TIMES, DETOUR_SECONDS = 1.3, 600  # as long as the trip's own way, and longer than it, at the least
LONGEST_LOOP = 3 * 3600
LOWER_CLASS = {"货车": "客车", **{str(code): str(code // 10 * 10 + 1) for code in (2, 3, 4, 12, 13, 14, 15, 16)}}


class Anomalies:
    def __init__(self, rng: np.random.Generator, ways: Ways, classes: dict[str, str], steady_exits: set[str]) -> None:
        """`classes` are those of vehicles on earlier days, and `steady_exits` the stations that record every exit."""
        self._rng, self._ways, self._classes, self._steady_exits = rng, ways, classes, steady_exits
        self.makers: dict[str, Callable[[Trip, list[Read]], Trip | None]] = {
            "overlapping_trips": self._second_card,
            "plate_changed": lambda trip, passed: self._changed(trip, passed, "vehicle_id"),
            "tag_changed": lambda trip, passed: self._changed(trip, passed, "tag_id"),
            "u_turn": self._u_turn,
            "loop": self._loop,
            "skipped_gantries": self._shielded,
            "class_lowered": self._lowered,
            "impossible_speed": self._hurried,
            "overstay": self._stayed,
            "unlikely_route": self._detour,
            "missing_exit": self._no_exit,
        }

    def _between(self, least: int, most: int) -> int:
        return int(self._rng.integers(least, most + 1))

    def _second_card(self, trip: Trip, _: list[Read]) -> Trip:
        """The same drive, read again on another pass id."""
        labels, later = (
            {"trip_id": second_id(trip[0]["trip_id"]), "tag_id": None, "record_id": None},
            self._between(1, 20),
        )
        return trip + [_moved(read, later) | labels for read in trip]

    def _changed(self, trip: Trip, passed: list[Read], field: str) -> Trip:
        since, was = passed[self._between(1, len(passed) - 1)]["time"], passed[0][field] or "TAG00000"
        new = was[:2] + "".join(self._rng.choice(list("ABCDEFGHJK"), 5)) + was[7:]
        return [read | {field: new if read["time"] >= since else was} for read in trip]

    def _u_turn(self, trip: Trip, passed: list[Read]) -> Trip:
        """Back past two or three gantries: on the other carriageway where that is known."""
        turn, opposite = self._between(2, len(passed) - 1), self._ways.opposite
        back = [read["point_id"] for read in passed[turn::-1]][: self._between(2, 3) + (not opposite)]
        seconds = self._ways.seconds(back[::-1])[::-1]
        path = [opposite[code] for code in back] if opposite else back[1:]
        driven = _drive(passed[turn], path, [self._between(150, 600), *seconds] if opposite else seconds)
        return [read for read in trip if read["time"] <= passed[turn]["time"]] + driven

    def _loop(self, trip: Trip, passed: list[Read]) -> Trip | None:
        """Round the roads and back; with no map, back unseen and through the same three gantries again."""
        at = self._between(2, len(passed) - 1)
        if not self._ways.has_map:
            again = [read["point_id"] for read in passed[at - 2 : at + 1]]
            seconds = self._ways.seconds(again)
            return _spliced(trip, passed[at], passed[at], again, [sum(seconds) + 600, *seconds])
        way = self._ways.round_trip(passed[at]["point_id"])
        if way is None or sum(seconds := self._ways.seconds(way)) > LONGEST_LOOP:
            return None
        return _spliced(trip, passed[at], passed[at], way[1:], seconds)

    def _shielded(self, trip: Trip, passed: list[Read]) -> Trip | None:
        """Three to five gantries in a row; half the time their cameras see the vehicle."""
        if len(passed) < (count := self._between(3, 5)) + 2:
            return None
        first = self._between(1, len(passed) - count - 1)
        unread = passed[first : first + count]
        seen = {"kind": CAMERA, "trip_id": None, "vehicle_class": None, "medium": None, "tag_id": None}
        cameras = [read | seen for read in unread] if self._rng.random() < 0.5 else []
        return [read for read in trip if read["point_id"] not in {one["point_id"] for one in unread}] + cameras

    def _lowered(self, trip: Trip, passed: list[Read]) -> Trip | None:
        """For the whole trip of a vehicle that was seen before, or else from some gantry on."""
        if (lower := LOWER_CLASS.get(its := trip[0]["vehicle_class"])) is None:
            return None
        known = self._classes.get(trip[0]["vehicle_id"]) == its
        since = 0 if known else passed[self._between(1, len(passed) - 1)]["time"]
        return [read | {"vehicle_class": lower} if read["time"] >= since else read for read in trip]

    def _hurried(self, trip: Trip, passed: list[Read]) -> Trip:
        """Two or three segments at 2.5 to 4 times the usual speed."""
        first = self._between(0, len(passed) - 3)
        last = min(first + self._between(2, 3), len(passed) - 1)
        path, times = [read["point_id"] for read in passed[first : last + 1]], self._rng.uniform(2.5, 4)
        return _spliced(trip, passed[first], passed[last], path[1:], [one / times for one in self._ways.seconds(path)])

    def _stayed(self, trip: Trip, passed: list[Read]) -> Trip:
        """For four to fourteen hours."""
        since, stay = passed[self._between(1, len(passed) - 1)]["time"], self._between(4 * 3600, 14 * 3600)
        return [_moved(read, stay) if read["time"] >= since else read for read in trip]

    def _detour(self, trip: Trip, passed: list[Read]) -> Trip | None:
        """The shortest other way between its first and last gantries, if that is much longer."""
        own, ways = [read["point_id"] for read in passed], self._ways
        way = ways.shortest(own[0], own[-1], {own[self._between(1, len(own) - 2)]})
        if way is None or not {ways.opposite[code] for code in way}.isdisjoint(way):
            return None
        usual, seconds = sum(ways.seconds(own)), ways.seconds(way)
        is_long = sum(seconds) >= max(DETOUR_TIMES * usual, usual + DETOUR_SECONDS)
        return _spliced(trip, passed[0], passed[-1], way[1:], seconds) if is_long else None

    def _no_exit(self, trip: Trip, _: list[Read]) -> Trip | None:
        is_steady = trip[-1]["kind"] == EXIT and trip[-1]["point_id"] in self._steady_exits
        return [read for read in trip if read["kind"] != EXIT] if is_steady else None


def second_id(trip_id: str) -> str:
    return trip_id + "9"


def gantries_passed(trip: Trip) -> list[Read]:
    """Without repeats."""
    return list({read["point_id"]: read for read in reversed(trip) if read["kind"] == GANTRY}.values())[::-1]


def _moved(read: Read, seconds: float) -> Read:
    return read | {"time": read["time"] + round(seconds), "arrival": read["arrival"] + round(seconds)}


def _drive(start: Read, path: list[str], seconds: list[float]) -> Trip:
    prompt = start | {"arrival": start["time"] + 2, "record_id": None}
    return [_moved(prompt, later) | {"point_id": code} for code, later in zip(path, accumulate(seconds), strict=True)]


def _spliced(trip: Trip, start: Read, end: Read, path: list[str], seconds: list[float]) -> Trip:
    """The trip with another drive from one of its reads to another, and the rest moved to follow that."""
    driven = _drive(start, path, seconds)
    rest = [_moved(read, driven[-1]["time"] - end["time"]) for read in trip if read["time"] > end["time"]]
    return [read for read in trip if read["time"] <= start["time"]] + driven + rest
