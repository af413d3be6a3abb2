from datetime import date, timedelta

import polars as pl
import pytest

from app.feed.mapping import Mapping
from app.feed.read import READ_SCHEMA, Batch
from app.service import files
from app.service.tracks import answerer
from app.service.tracks.queue import run_next_track_job
from app.simulation.files import write_folder
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from tests.highway import NOON, ROAD, shifted
from tests.roads import drive, take


def others(runtime):
    """A vehicle every 20 s, each at its own pace."""
    take(
        runtime,
        [x for at in range(-30, 30) for x in drive(ROAD, NOON + timedelta(seconds=20 * at + 7), 307 + at * 13 % 60)],
    )


def likely(answer):
    return [one["trip_id"] for one in answer.raise_for_status().json()["trips"] if one["probability"] > 0.5]


def test_a_second_tag_and_a_convoy_moved_with_a_trip_but_other_traffic_did_not(runtime, client):
    others(runtime)
    take(runtime, drive(ROAD, NOON, trip_id="a/b"))
    assert likely(client.get("/v1/trips/a/b/companions")) == []
    twin = drive(">S A B - D E F G H", NOON + timedelta(seconds=1), trip_id="twin", vehicle_id="皖A12345_0")
    take(runtime, shifted(twin, 297, ["E"]) + drive(ROAD, NOON + timedelta(seconds=40), trip_id="convoy"))
    answer = client.get("/v1/trips/a/b/companions")
    assert sorted(likely(answer)) == ["convoy", "twin"]
    found = {one["trip_id"]: (one["shared"], one["missed"], one["offset_s"]) for one in answer.json()["trips"]}
    assert (found["twin"], found["convoy"]) == ((7, 2, 1), (10, 0, 40))
    assert likely(client.get("/v1/trips/a/b/companions?clock_s=5")) == ["twin"]
    assert client.get("/v1/audit?vehicle=皖A12345").json()["entries"]


def test_a_trip_with_no_gantry_has_no_companions_and_an_unknown_one_is_not_found(runtime, client):
    take(runtime, drive(">S", NOON, trip_id="entered") + drive(">", NOON, trip_id="elsewhere"))
    assert client.get("/v1/trips/entered/companions").json() == {"passages": 1, "trips": []}
    assert client.get("/v1/trips/elsewhere/companions").json() == {"passages": 0, "trips": []}
    assert client.get("/v1/trips/nobody/companions").json()["error"]["code"] == "unknown_trip"


def test_a_plates_sightings_lead_to_the_trip_whose_tag_gives_another_plate(runtime, client):
    others(runtime)
    cameras = drive(
        "- A - - D - - G", NOON + timedelta(seconds=2), trip_id=None, vehicle_id="皖B00001_1", kind="camera"
    )
    take(runtime, drive(ROAD, NOON, trip_id="swapped", vehicle_id="皖A12345_0") + cameras)
    for plate in ("皖B00001", "皖B00001_1"):
        assert likely(client.get(f"/v1/vehicles/{plate}/sighted-trips?since={NOON.date()}")) == ["swapped"]
    assert client.get("/v1/vehicles/皖B00001/sighted-trips?since=2020-01-01").status_code == 404
    assert "31 days" in client.get("/v1/vehicles/皖B00001/sighted-trips?since=2020-01-01&until=2024-01-01").text


def test_gps_tracks_find_their_own_trips_or_no_match_at_once_and_as_a_job(runtime, client, tmp_path, monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr(answerer, "PATIENCE_SECONDS", 600)
    simulator = Simulator(build_province(1, 20), 1, 2000)
    write_folder(tmp_path, simulator.province, [day := simulator.day(date(2023, 3, 6), False)], extras=True)
    truth = pl.read_parquet(tmp_path / "truth" / "tracks.parquet").filter(pl.col("gantries").list.len() > 2)
    points = pl.read_csv(tmp_path / "gps" / "tracks.csv", try_parse_dates=True).drop("vehicle_id")
    truth = truth.join(points, "track_id", "semi").sort("track_id").head(40)
    points = points.join(truth, "track_id", "semi").with_columns(pl.col("time") + timedelta(seconds=40))
    absent = truth["trip_id"].head(10).implode()
    files.import_network(runtime, [tmp_path / "network"], Mapping())
    files.import_batches(
        runtime, [Batch(day.reads.filter(~pl.col("trip_id").is_in(absent)).select(*READ_SCHEMA))], None
    )

    body = points.write_csv(datetime_format="%+")
    found = client.post("/v1/links", content=body).raise_for_status().json()
    matches = dict(zip(truth["track_id"], [None] * 10 + truth["trip_id"][10:].to_list(), strict=True))
    assert sum(one["match"] == matches[one["track_id"]] for one in found["links"]) >= 38
    offsets = pl.Series(one["candidates"][0]["offset_s"] for one in found["links"] if one["match"])
    assert offsets.median() == pytest.approx(-40, abs=2)

    job = client.post("/v1/links?job=true", content=body).headers["Location"]
    assert run_next_track_job(runtime)
    assert client.get(f"{job}/result").json() == found

    first, second = [one for one in found["links"] if one["match"]][::25]
    log = points.filter(pl.col("track_id").is_in([first["track_id"], second["track_id"]])).with_columns(
        track_id=pl.lit("log")
    )
    [links] = client.post("/v1/links?top=1", content=log.write_csv(datetime_format="%+")).json()["links"]
    assert {one["trip_id"] for one in links["candidates"] if one["assigned"]} == {first["match"], second["match"]}

    swapped = client.post("/v1/links", content=points.rename({"lon": "lat", "lat": "lon"}).write_csv())
    assert "swapped" in swapped.json()["error"]["message"]
