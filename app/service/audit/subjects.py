"""Finds the vehicles and trips in what was asked and what was answered, by the names of their fields."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from app.feed.limits import MAX_FIELD_CHARS
from app.feed.values import tidy
from app.trips.identity import COLOURED, plate

Subject = tuple[str | None, str | None]  # a vehicle id and a trip id

NOBODY: Subject = (None, None)
VEHICLE_PARAMETERS, TRIP_PARAMETERS = ("vehicle", "vehicles", "vehicle_id"), ("trip", "trip_id")


def asked_for(parameters: Mapping[str, Any]) -> list[Subject]:
    """
    >>> asked_for({"vehicles": ["A", " B"], "trip": "T1", "limit": 5})
    [('A', None), ('B', None), (None, 'T1')]
    """

    def given(names: Iterable[str]) -> Iterator[str]:
        for value in map(parameters.get, names):
            yield from filter(None, map(storable, value if isinstance(value, list) else [value]))

    return [*((name, None) for name in given(VEHICLE_PARAMETERS)), *((None, name) for name in given(TRIP_PARAMETERS))]


def shown_in(answer: object) -> Iterator[Subject]:
    """Each `vehicle_id` and `trip_id`, however deep. A read's `extra` is the feed's, and means nothing to us.

    >>> list(shown_in([{"track_id": "皖A12345"}, {"track_id": "7"}]))
    [('皖A12345', None)]
    """
    waiting = [answer]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            vehicle, trip = value.get("vehicle_id"), value.get("trip_id")
            if (vehicle or trip) and isinstance(vehicle, str | None) and isinstance(trip, str | None):
                yield vehicle, trip
            elif isinstance(track := value.get("track_id"), str) and COLOURED.match(f"{plate(track)}_0"):
                yield track, None
            waiting += [item for name, item in value.items() if isinstance(item, dict | list) and name != "extra"]
        elif isinstance(value, list):
            waiting += value


def distinct(subjects: Iterable[Subject]) -> set[Subject]:
    """A vehicle or trip alone adds nothing to the pair that it is in."""
    found = {(storable(vehicle), storable(trip)) for vehicle, trip in set(subjects)}
    return found - {half for one in found if all(one) for half in ((one[0], None), (None, one[1]))}


def storable(name: object) -> str | None:
    """What a user typed may be anything."""
    return tidy(name)[:MAX_FIELD_CHARS] or None if isinstance(name, str) else None
