from datetime import date, timedelta

import polars as pl
import pytest

from app.feed.read import GANTRY
from app.network.learn import learn_network, visits_of
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from app.trips.repair import Repair
from app.trips.trip import TRIP_SCHEMA, Trip
from tests.roads import MONDAY, NO_REGISTRY, drive, traffic, trip_of, trips_of


@pytest.fixture(scope="module")
def network():
    """A main road A to F with a longer way round from B to E, its other carriageway, and a ring."""
    paths = {">S A B C E F <X": 200, ">S A B P Q R E F <X": 40, "f e c b a": 200, "K L M N K L": 50}
    seen_across = [read for _ in range(3) for read in drive("C c", hop=1)]
    return learn_network(trips_of(traffic(paths) + seen_across), NO_REGISTRY)


def repaired(network, records):
    driven = Repair(network).trip(trip_of(records))
    return " ".join(
        network.codes[node] + "?" * (place in driven.inferred)
        for place, node in enumerate(driven.nodes)
        if network.kinds[node] == GANTRY
    )


@pytest.mark.parametrize(
    ("read", "driven"),
    [
        ("A B C E F", "A B C E F"),
        ("A B B C", "A B C"),
        ("A B C B E", "A B C E"),
        ("A C B E", "A B C E"),
        ("B A C", "A B C"),
        ("A B c E", "A B C E"),
        ("A B c", "A B C"),
        ("c E F", "C E F"),
        ("A - C", "A B? C"),
        (">S - B", "A? B"),
        ("C E - <X", "C E F?"),
        ("K L M N K L M", "K L M N K L M"),
        ("A B K", "A B K"),
    ],
)
def test_reads_become_the_road_that_was_driven(network, read, driven):
    assert repaired(network, drive(read)) == driven


def test_a_read_across_the_carriageway_is_dropped(network):
    records = drive("B C E", trip_id="T") + drive("c", MONDAY + timedelta(seconds=302), trip_id="T")
    assert repaired(network, records) == "B C E"


def test_elapsed_time_chooses_between_ways(network):
    assert repaired(network, drive("B - E")) == "B C? E"
    assert repaired(network, drive("B - - - E")) == "B P? Q? R? E"


def test_a_stray_read_days_after_the_trip_is_no_passage(network):
    records = drive("A B C E F <X", trip_id="T") + drive("A", MONDAY + timedelta(days=4), trip_id="T")
    assert repaired(network, records) == "A B C E F"


@pytest.fixture(scope="module")
def simulated():
    day = Simulator(build_province(4, 40), 4, 6000).day(date(2023, 3, 6), False)
    trips = trips_of(day.reads.with_columns(place=pl.lit("1"))).filter(pl.col("gantries").list.len() > 0)
    return day, trips, learn_network(trips, NO_REGISTRY)


def test_training_and_prediction_repair_alike_and_recover_the_truth(simulated):
    day, trips, network = simulated
    repair = Repair(network)
    in_bulk = repair.visits(visits_of(trips, network)).group_by("trip", maintain_order=True).agg("node")
    one_by_one = [repair.trip(Trip(*row)).nodes for row in trips.select(*TRIP_SCHEMA).iter_rows()]
    assert in_bulk["node"].to_list() == one_by_one

    truth = dict(day.passages.group_by("trip_id").agg("point_id").iter_rows())
    known = [
        (truth[name], raw, nodes)
        for name, raw, nodes in zip(trips["trip_id"], trips["gantries"].to_list(), one_by_one, strict=True)
        if name in truth
    ]
    as_read = sum(true == raw for true, raw, _ in known) / len(known)
    mended = sum(true == [network.codes[n] for n in nodes if network.kinds[n] == GANTRY] for true, _, nodes in known)
    assert as_read < 0.95 < 0.985 < mended / len(known)
