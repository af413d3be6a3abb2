from datetime import timedelta

import pytest

from app.feed.read import GANTRY
from app.network.network import Network, Segment
from app.travel.measure import five_minute_times, passages_of
from tests.roads import MONDAY, drive, trips_of

NETWORK = Network([GANTRY] * 3, ["A", "B", "C"], [Segment(at, at + 1, 100, 300, 260, 360, 3000) for at in (0, 1)])


def times(*vehicles):
    """Each is its seconds from A to B and its class. They all reach B within a minute."""
    end = MONDAY + timedelta(hours=9)
    reads = [
        read
        for at, (seconds, name) in enumerate(vehicles)
        for read in drive("A B", end + timedelta(seconds=at - seconds), seconds, vehicle_class=name)
    ]
    cells = five_minute_times(passages_of(trips_of(reads), NETWORK), NETWORK)
    return {name: (value, volume) for name, value, volume in cells["vehicle_class", "value", "volume"].rows()}


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        pytest.param([280, 300, 320, 1500, 1700, 2400, 2500], (300, 7), id="most stopped at a service area"),
        pytest.param([1800, 2000], None, id="both vehicles of a quiet night stopped"),
        pytest.param([2, 3, 4, 310], (310, 1), id="made-up times"),
        pytest.param(range(1400, 1610, 10), (1500, 21), id="a jam"),
    ],
)
def test_a_segments_time_is_that_of_those_who_drove_it(seconds, expected):
    assert times(*((one, None) for one in seconds)).get(None) == expected


def test_each_class_is_timed_apart_and_all_together():
    assert times((260, "1"), (280, "1"), (380, "16"), (300, None)) == {None: (290, 4), "1": (270, 2), "16": (380, 1)}


def test_a_missed_gantry_times_nothing():
    assert passages_of(trips_of(drive("A - C")), NETWORK).is_empty()
