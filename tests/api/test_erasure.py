import json
from datetime import timedelta

import pytest

from app.feed.read import READ_SCHEMA, Batch, Reject
from app.service import erasure
from app.service.alerts import stream
from app.service.erasure import erase_vehicle
from app.service.ingest import Ingest
from app.service.runtime import open_runtime
from app.service.sampling import Sampler
from app.service.trips import status
from app.store.erasure import search
from app.trips.identity import BY_TRIP, BY_VEHICLE, owner
from tests import dumps
from tests.highway import NOON, ROAD, between, ordinary
from tests.roads import drive, take

PLATE, LONGER, OTHER = "皖A12345", "皖A123456", "苏B77777"
ITS, YELLOW = f"{PLATE}_0", f"{PLATE}_1"


def at(minutes):
    return NOON + timedelta(minutes=minutes)


def camera(vehicle, minutes, **fields):
    return [{"kind": "camera", "point_id": "B", "time": at(minutes).isoformat(), "vehicle_id": vehicle, **fields}]


def reject(runtime, *records):
    rejects = [Reject(raw, "unreadable", "test", raw.hex()[::-1][:8] + str(len(raw))) for raw in records]
    Ingest(runtime).take(Batch(READ_SCHEMA.to_frame(), rejects), None)


def stored(runtime):
    runtime.settler.settle()
    found = dumps.tables(runtime)
    return found["reads"], found["trips"]


def its_reads():
    plateless = drive(ROAD, at(-200), trip_id="its-old")
    plateless[2]["vehicle_id"] = ITS
    return [
        *plateless,
        *drive(">S A - - - E", at(0), trip_id="its-now", vehicle_id=ITS, tag_id="its-tag"),
        *drive(">S A B", at(-400), trip_id=None, vehicle_id=YELLOW),
        *camera(PLATE, 10),
        *camera(ITS, 11, trip_id="longer"),
    ]


def shared_trip():
    """The other's part of it, and its own."""
    reads = drive(ROAD, at(-100), trip_id="shared", vehicle_id=f"{OTHER}_0", tag_id="their-tag")
    plateless = {"vehicle_id": None}
    theirs = [*reads[:4], reads[4] | plateless]
    return theirs, [one | {"vehicle_id": ITS, "tag_id": "its-tag"} for one in reads[5:-1]] + [
        reads[-1] | plateless | {"tag_id": "its-tag"}
    ]


def others_reads():
    return [
        *drive(">S A - - - E", at(1), trip_id="longer", vehicle_id=f"{LONGER}_0"),
        *camera(LONGER, 12),
        *shared_trip()[0],
    ]


@pytest.mark.highway
def test_no_table_and_no_key_in_redis_holds_an_erased_vehicle(client, runtime, monkeypatch):
    monkeypatch.setattr(stream, "AT_HAND_SECONDS", 0)
    name = "京C55555"  # no other plate begins with it, so a plain search can tell

    def renamed(records):
        return json.loads(json.dumps(records, ensure_ascii=False).replace(LONGER, "浙D00001").replace(PLATE, name))

    client.put(f"/v1/lists/watch/{name}", json={"note": "Stolen"})
    client.put(f"/v1/lists/exempt/{OTHER}_1", json={"note": f"Escorts {name}"})
    client.post("/v1/closures", json={"gantries": ["H"], "since": "2023-01-01", "until": "2023-01-01", "note": name})
    client.post("/v1/reads", json=between(ordinary(at(-20), 0.7), at(-20), at(21)))
    noted = camera("浙D00001", 13, extra={"second_plate": name})
    client.post("/v1/reads", json=renamed([*its_reads(), *others_reads(), *shared_trip()[1], *noted]))
    client.post("/v1/reads", json=camera(name, 22))  # waits in the queue for the tag's read
    client.post("/v1/reads", json=[{"vehicle_id": name, "time": "never"}, {"trip_id": "its-now", "time": "never"}])
    alerts = {one["trip_id"]: one for one in client.get("/v1/alerts").json()["alerts"]}
    client.post(f"/v1/alerts/{alerts['longer']['id']}/acknowledge", json={"note": f"与{name}同行"})
    client.post(f"/v1/alerts/{alerts['its-now']['id']}/confirm")
    client.catch_up()
    assert client.get(f"/v1/vehicles/{name}/prediction").status_code == 200
    client.get("/v1/trips/its-old/prediction")
    Sampler(client.app_state["services"].runtime).sample()
    traces = [name, "its-now", "its-old", "its-tag"]
    for one in (owner(BY_TRIP, "its-now"), owner(BY_TRIP, "its-old"), owner(BY_VEHICLE, f"{name}_1")):
        traces += [one, one[-12:]]
    looks = len(client.get(f"/v1/audit?vehicle={name}").json()["entries"])
    last_event, before = runtime.alerts.last_event(), dumps.holding(runtime, *traces)
    tables = {"reads", "trips", "rejects", "alerts", "alert_events", "listed_vehicles", "closures", "audit"}
    assert before >= tables | {"samples", "uninspected"}
    assert {key.split(":")[2] for key in before if ":" in key} == {"trip", "plate", "habit"}

    foreseen = client.get(f"/v1/vehicles/{name}/erasure").json()
    assert dumps.holding(runtime, *traces) == before
    done = client.post(f"/v1/vehicles/{name}/erase").json()

    assert done == foreseen | {"erased": True, "audit_entries": done["audit_entries"]}
    assert [done[what] for what in ("reads", "trips", "rejects", "list_entries", "mentions")] == [24, 4, 2, 1, 5]
    assert client.get(f"/v1/trips?vehicle={name}").json()["trips"] == []
    assert client.get("/v1/trips/its-now").status_code == 404
    entries = client.get(f"/v1/audit?vehicle={name}").json()["entries"]
    assert dumps.holding(runtime, *traces) == set()
    assert len(entries) > looks and all(one["erased"] for one in entries)
    assert [one["detail"]["reads"] for one in entries if one["action"].endswith("/erase")] == [24]

    left = {one["trip_id"]: one for one in client.get("/v1/alerts").json()["alerts"]}
    assert left.keys() == {"longer", "shared"}
    assert left["longer"]["notes"][0]["note"] == "与[erased]同行"
    assert left["longer"]["reason"] == alerts["longer"]["reason"]
    assert left["shared"]["reason"] == f"Its plate changed from {OTHER}_0 to [erased] within the trip"
    assert runtime.alerts.last_event() >= last_event
    events = client.portal.call(client.app_state["services"].stream.after, 0)
    assert {one.alert.trip_id for one in events} == {"longer", "shared"}


def test_what_is_left_is_as_if_only_the_others_had_driven(runtime, servers):
    take(runtime, others_reads())
    expected = stored(runtime)
    take(runtime, its_reads() + shared_trip()[1])
    erase_vehicle(runtime, PLATE, dry_run=False)
    assert stored(runtime) == expected
    assert status(runtime)["reads"] == len(expected[0]) == runtime.database.value("SELECT sum(reads) FROM traffic")


def test_one_colour_leaves_the_other_and_what_may_be_either(runtime):
    either = [*drive(">S A", at(0), trip_id="yellow", vehicle_id=YELLOW), *camera(PLATE, 5)]
    take(runtime, either)
    expected = stored(runtime)
    take(runtime, [*drive(">S A", at(0), trip_id="blue", vehicle_id=ITS), *camera(PLATE, 6, trip_id="blue")])
    reject(runtime, *(f"{name},never".encode() for name in (ITS, YELLOW, PLATE)))
    assert erase_vehicle(runtime, ITS, dry_run=False)["rejects"] == 1
    assert stored(runtime) == expected
    assert erase_vehicle(runtime, YELLOW, dry_run=False)["rejects"] == 2
    assert stored(runtime) == ([], [])


def test_rejects_go_in_any_encoding_and_those_of_similar_plates_stay(runtime):
    def spelt(plate):
        row = f"T9,{plate}_0,never"
        wide = plate[0] + "".join(chr(ord(c) + 0xFEE0) for c in plate[1:])
        return [
            *(row.encode(encoding) for encoding in ("utf-8", "gbk", "big5", "utf-16", "utf-16-be")),
            b"\0" + row.encode("utf-16-le"),
            b"\xff" + json.dumps({"plate": plate}).encode(),
            f"{wide} never".encode(),
            f"{plate[:3]}\u200b{plate[3:]}".encode(),
        ]

    kept = [*spelt(LONGER), *spelt("京A12345")]
    reject(runtime, *spelt(PLATE), *kept)
    assert erase_vehicle(runtime, PLATE, dry_run=False)["rejects"] == 9
    assert [one.reject.raw for one in runtime.rejects.page(0, 100)] == kept
    assert status(runtime)["removed"] == 9


def test_a_short_number_erases_its_reads_and_no_text(runtime):
    take(runtime, drive(ROAD, vehicle_id="12") + drive(ROAD, vehicle_id="121", extra={"fee": "12"}))
    reject(runtime, b"T9,V7,12,never")
    done = erase_vehicle(runtime, "12", dry_run=False)
    assert [done[what] for what in ("reads", "rejects", "mentions", "text_searched")] == [10, 0, 0, False]


def test_reads_that_another_process_stored_during_the_search_do_not_come_back(runtime, monkeypatch):
    with open_runtime(runtime.settings) as other:

        def meanwhile(*_):
            take(other, drive(">S A", trip_id="its-late", vehicle_id=ITS) + drive(">S A", vehicle_id=OTHER))
            return []

        monkeypatch.setattr(search, "find_alerts", meanwhile)
        monkeypatch.setattr(runtime.settler, "settle", other.settler.settle)
        assert erasure.erase_vehicle(runtime, PLATE, dry_run=False)["reads"] == 2
    assert dumps.holding(runtime, PLATE, "its-late") == set()
    assert status(runtime)["trips"] == 1
