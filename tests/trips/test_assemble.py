from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from app.trips.assemble import FORMS_TRIPS, assemble, distinct
from app.trips.identity import locate, with_owners
from app.trips.state import LINE, trips_from_lines
from app.trips.trip import HOUR, TRIP_SCHEMA, Trip
from tests.roads import MONDAY, batch, drive, trip_of, trips_of
from tests.strategies import reads


def of_vehicle(path, minutes):
    return drive(path, MONDAY + timedelta(minutes=minutes), trip_id=None, vehicle_id="V")


def sequences(records):
    return trips_of(records).sort("started")["gantries"].to_list()


def test_trips_without_an_id_are_cut_at_an_entry_an_exit_and_silence():
    records = of_vehicle("A B", 0) + of_vehicle(">S1 C <S2", 10) + of_vehicle("D", 25) + of_vehicle("E", 86)
    assert sequences(records) == [["A", "B"], ["C"], ["D"], ["E"]]


def test_a_trip_id_outranks_silence():
    assert sequences(drive("A", trip_id="T") + drive("B", MONDAY + timedelta(days=3), trip_id="T")) == [["A", "B"]]


def test_a_derived_id_holds_no_plate_and_leads_back_to_its_owner():
    [trip] = trips_of(drive("A", trip_id=None, vehicle_id="皖A12345_0")).to_dicts()
    assert "12345_0" not in trip["trip_id"]
    assert locate(trip["trip_id"]) == (trip["owner"], trip["started"])


def test_cameras_and_reads_of_nobody_make_no_trip():
    assert sequences(drive("A B", trip_id=None) + drive("C", trip_id=None, vehicle_id="V", kind="camera")) == []


def test_a_label_comes_from_the_earliest_read_that_has_one():
    records = drive("A B C", trip_id="T")
    records[1]["vehicle_class"], records[2]["vehicle_class"] = "1", "11"
    assert trip_of(records).vehicle_class == "1"


@given(st.lists(reads, min_size=1, max_size=30))
def test_live_state_gives_the_same_trips_as_the_bulk_path(records):
    frame = with_owners(batch(records).reads)
    live = [
        trip
        for (owner, trip_id), its in frame.filter(FORMS_TRIPS).group_by("owner", "trip_id")
        for trip in trips_from_lines(sorted(its.select(LINE).to_series()), trip_id, owner, HOUR, 2**62)
    ]
    bulk = map(Trip._make, assemble(distinct(frame), HOUR).select(*TRIP_SCHEMA).iter_rows())
    assert {trip.trip_id: trip for trip in live} == {trip.trip_id: trip for trip in bulk}
