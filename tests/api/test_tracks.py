import base64
import gzip
import json
import logging
import subprocess
import sys
import tempfile
from datetime import date
from types import SimpleNamespace

import polars as pl
import pytest

from app import extras
from app.feed.mapping import Mapping
from app.feed.read import GANTRY, READ_SCHEMA, Batch
from app.service import backup, files
from app.service.audit.trail import Actor
from app.service.jobs import job_turn, queue_rebuild, run_next_job
from app.service.keys import create_key
from app.service.tracks import answerer, queue, work
from app.service.tracks.queue import run_next_track_job
from app.simulation.files import write_folder
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from app.store import track_jobs
from tests import dumps
from tests.waiting import eventually

pytest.importorskip("shapely")


@pytest.fixture(scope="module")
def site(servers, connect, tmp_path_factory):
    """A province whose map and trips are stored, but for one read of `trip`, at the gantry `dodged`."""
    folder, simulator = tmp_path_factory.mktemp("province"), Simulator(build_province(1, 20), 1, 400)
    day = simulator.day(date(2023, 3, 6), rest_day=False)
    write_folder(folder, simulator.province, [day], extras=True)
    truth = pl.read_parquet(folder / "truth" / "tracks.parquet")
    points = pl.read_csv(folder / "gps" / "tracks.csv").drop_nulls("vehicle_id")
    read = day.reads.filter(kind=GANTRY).group_by("trip_id").agg(read=pl.col("point_id").sort_by("time"))
    whole = truth.join(read, "trip_id").filter(
        pl.col("gantries").list.len() == pl.col("read").list.n_unique(), pl.col("read").list.len() > 4
    )
    trip = whole.join(points.unique("track_id"), "track_id").sort("track_id").row(0, named=True)
    reads = day.reads.filter((pl.col("trip_id") == trip["trip_id"]).not_() | (pl.col("point_id") != trip["read"][2]))
    with servers.runtime() as runtime, connect(runtime) as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr(answerer, "PATIENCE_SECONDS", 600)
        patch.setattr(track_jobs, "PART_BYTES", 2000)
        files.import_network(runtime, [folder / "network"], Mapping())
        files.import_batches(runtime, [Batch(reads.select(*READ_SCHEMA))], None)
        gps = {path.stem: path.read_bytes() for path in (folder / "gps").iterdir()}
        client.put("/v1/maps/皖", content=gps["roads"]).raise_for_status()
        own = points.filter(track_id=trip["track_id"])
        yield SimpleNamespace(
            runtime=runtime, client=client, gps=gps, trip=trip, dodged=trip["read"][2], own=own, points=points, day=day
        )


@pytest.fixture
def client(site):
    site.runtime.database.rows("DELETE FROM jobs")
    return site.client


def viewer(site):
    return {"Authorization": f"Bearer {create_key(site.runtime, 'viewer')['key']}"}


def queued(site, body=None, path="/v1/match?map=皖&job=true", **options):
    answer = site.client.post(path, content=body or site.own.write_csv(), **options)
    assert answer.status_code == 202, answer.text
    return answer.headers["Location"]


def stored_files(site):
    return {row["name"] for row in site.runtime.database.rows("SELECT name FROM job_files")}


def test_a_viewer_learns_which_gantry_was_passed_but_not_charged_and_that_is_on_record(site, client):
    answer = client.post("/v1/match?map=皖&charges=true", json=site.own.to_dicts(), headers=viewer(site))
    [match] = answer.json()["matches"]
    assert [passed["gantry"] for passed in match["charges"]["not_charged"]] == [site.dodged]
    assert "lines" not in match and set(match["edges"]) <= set(site.trip["edges"])
    client.app_state["services"].lookups.flush()
    [entry] = client.get("/v1/audit", params={"trip": site.trip["trip_id"], "action": "match"}).json()["entries"]
    assert entry["vehicle_id"] == site.trip["vehicle_id"]


def test_every_form_of_the_same_tracks_gives_the_same_matches(site, client, tmp_path):
    site.own.write_parquet(tmp_path / "parquet")
    site.own.write_excel(tmp_path / "book.xlsx")
    text = site.own.write_csv()
    wrapped = json.dumps({"tracks": [point | {"speed": float("nan")} for point in site.own.to_dicts()]})
    bodies = [text.encode("gbk"), gzip.compress(text.encode()), wrapped.encode("utf-8-sig")]
    bodies += [path.read_bytes() for path in tmp_path.iterdir()]
    plain = client.post("/v1/match?map=皖", content=text).json()
    assert plain["matches"][0]["status"] == "matched"
    assert [client.post("/v1/match?map=皖", content=body).json() for body in bodies] == [plain] * 5


def test_a_files_name_names_its_track_and_its_errors_and_is_no_path(site, client, tmp_path):
    asked, bare = {"map": "皖", "filename": f"../..{tmp_path}/lorry.csv"}, site.own.select("time", "lon", "lat")
    assert client.post("/v1/match", params=asked, content=bare.write_csv()).json()["matches"][0]["track_id"] == "lorry"
    error = client.post("/v1/match", params=asked, content="a,b\n1,2\n").json()["error"]
    assert error["code"] == "bad_input" and error["message"].startswith("lorry.csv ")
    assert not list(tmp_path.iterdir())


def test_a_large_input_is_a_job_with_the_same_result_which_only_its_key_and_operators_see(site, client, monkeypatch):
    path, body, mine = "/v1/match?map=皖&gantries=true", site.points.head(300).write_csv(), viewer(site)
    at_once = {form: client.post(f"{path}&format={form}", content=body).content for form in ("json", "geojson")}
    monkeypatch.setattr(answerer, "SMALL_BYTES", 100)
    job, stranger = queued(site, body, path, headers=mine), viewer(site)
    assert client.get(f"{job}/result").json()["error"]["code"] == "no_result"
    assert run_next_track_job(site.runtime)
    done = client.get(job, headers=mine).json()
    assert (done["state"], done["progress"]) == ("done", 1) and done["result"]["matched"] and done["expires"]
    assert {form: client.get(f"{job}/result?format={form}", headers=mine).content for form in at_once} == at_once
    assert stored_files(site) == {"json", "geojson", "subjects"}
    assert [len(client.get("/v1/tracks/jobs", headers=key).json()) for key in (mine, {}, stranger)] == [1, 1, 0]
    for method, end in (("get", ""), ("get", "/result"), ("post", "/cancel"), ("delete", "")):
        assert client.request(method, job + end, headers=stranger).status_code == 404
    client.app_state["services"].lookups.flush()
    assert client.get("/v1/audit", params={"vehicle": site.points["vehicle_id"][0], "action": "result"}).json()[
        "entries"
    ]
    assert client.delete(job, headers=mine).is_success and not stored_files(site)


def test_points_and_runs_are_given_for_drawing_and_a_file_may_come_in_json_with_its_regions(site, client):
    [match] = client.post("/v1/match?map=皖&lines=true", content=site.own.reverse().write_csv()).json()["matches"]
    assert match["positions"] == site.own.select("lon", "lat").to_numpy().round(6).tolist()
    body = {"origin": json.loads(site.gps["from"]), "destination": json.loads(site.gps["to"])}
    path, file = "/v1/corridors/tracks?lines=true", base64.b64encode(site.gps["tracks"]).decode()
    found = client.post(path, json=body | {"file": file}).json()
    assert len(found["lines"]) == sum(family["runs"] for family in found["families"]) > 0
    assert "Base64" in client.post(path, json=body | {"file": "a"}).json()["error"]["message"]


def test_the_families_of_tracks_are_the_same_wherever_the_regions_are_given(site, client):
    regions = {"origin": site.gps["from"].decode(), "destination": site.gps["to"].decode()}
    found = client.post("/v1/corridors/tracks", params=regions, content=site.points.write_csv()).json()
    wrapped = {name: json.loads(text) for name, text in regions.items()} | {"tracks": site.points.to_dicts()}
    job = queued(site, json.dumps(wrapped), "/v1/corridors/tracks?job=true")
    run_next_track_job(site.runtime)
    results = {form: client.get(f"{job}/result?format={form}") for form in ("json", "geojson", "csv", "runs")}
    assert found["families"] and results["json"].json() == found
    assert len(results["geojson"].json()["features"]) == len(found["families"])
    assert len(results["runs"].json()["runs"]) == sum(family["runs"] for family in found["families"])
    assert pl.read_csv(results["csv"].content)["runs"][0] == found["families"][0]["runs"]
    assert "`origin` is missing" in client.post("/v1/corridors/tracks", content=site.own.write_csv()).text


def test_the_families_of_stored_trips_are_between_gantries_or_regions(site, client):
    ends = {"origin": site.trip["read"][0], "destination": site.trip["read"][-1]}
    runs = client.post("/v1/corridors/trips?format=runs", json=ends).json()["runs"]
    assert site.trip["trip_id"] in [run["trip_id"] for run in runs]
    regions = {"origin": json.loads(site.gps["from"]), "destination": json.loads(site.gps["to"])}
    assert client.post("/v1/corridors/trips", json=regions).json()["families"][0]["gantries"]
    assert client.post("/v1/corridors/trips", json=ends | {"origin": "nowhere"}).status_code == 404


def test_a_map_keeps_its_routes_until_its_roads_are_replaced(site, client):
    roads, dense = site.gps["roads"], pl.read_parquet(site.gps["history"]).head(2000).write_json()
    fewer = b"\n".join(roads.splitlines()[:-1])
    client.put("/v1/maps/other", content=roads)
    first, again = (client.post("/v1/maps/other/routes", content=f'{{"tracks": {dense}}}').json() for _ in range(2))
    assert first["added"] == again["routes"] > again["added"] == 0
    assert client.put("/v1/maps/other", content=roads).json()["routes"] == first["routes"]
    assert "has other roads" in client.put("/v1/maps/other", content=fewer).text
    replaced = client.put("/v1/maps/other?replace=true", content=fewer).json()
    assert (replaced["edges"], replaced["routes"]) == (first["edges"] - 1, 0)
    assert "tracks" not in str([entry["detail"] for entry in client.get("/v1/audit?action=routes").json()["entries"]])
    client.delete("/v1/maps/other")
    assert [one["name"] for one in client.get("/v1/maps").json()] == ["皖"]
    assert client.post("/v1/match?map=other&job=true", content=dense).status_code == 404


def test_roads_are_drawn_within_a_box_and_a_limit(site, client):
    def drawn(**query):
        feature = client.get("/v1/maps/皖/roads", params=query).json()
        return sum(map(len, feature["geometry"]["coordinates"])), feature["properties"]["complete"]

    (whole, complete), (lon, lat) = drawn(), site.own.select("lon", "lat").row(2)
    assert complete and 0 < drawn(box=f"{lon - 0.01},{lat - 0.01},{lon + 0.01},{lat + 0.01}")[0] < whole / 2
    assert drawn(box="-180,-90,180,90")[0] < whole / 2
    assert drawn(box="0,0,1,1") == (0, True)
    few, complete = drawn(limit=whole // 2)
    assert 0 < few <= whole // 2 and not complete
    assert client.get("/v1/maps/皖/roads?box=1,1,0,nan").status_code == 400


def test_a_key_may_queue_only_so_much_and_a_cancelled_job_makes_room(site, client):
    jobs = [queued(site) for _ in range(queue.MOST_OPEN_OF_A_KEY)]
    assert client.post("/v1/match?map=皖&job=true", content="x").status_code == 429
    others = queued(site, headers=viewer(site))
    assert {client.post(f"{job}/cancel").json()["state"] for job in (*jobs, others)} == {"cancelled"}
    assert not stored_files(site) and queued(site)


def test_a_job_survives_its_worker_and_holds_back_no_rebuild(site, client, monkeypatch):
    job, rebuild = queued(site), queue_rebuild(site.runtime)["id"]
    monkeypatch.setattr("app.service.rebuild._build", lambda *_: {"version": 1, "held_back": None})
    with pytest.raises(SystemExit), job_turn(site.runtime, "tracks"):
        site.runtime.jobs.take("tracks")
        assert run_next_job(site.runtime)
        assert [client.get(path).json()["state"] for path in (job, f"/v1/jobs/{rebuild}")] == ["running", "done"]
        raise SystemExit
    eventually(lambda: client.get(job).json()["state"] == "queued")
    assert not run_next_job(site.runtime) and run_next_track_job(site.runtime)
    assert client.get(f"{job}/result").json()["matches"]


def test_a_job_that_is_cancelled_while_it_runs_stores_nothing(site, client, monkeypatch):
    job, perform = queued(site), work.perform
    monkeypatch.setattr(work, "perform", lambda *given: (perform(*given), client.post(f"{job}/cancel"))[0])
    run_next_track_job(site.runtime)
    assert client.get(job).json()["state"] == "cancelled" and not stored_files(site)


def test_a_failed_job_tells_its_cause_to_its_owner_and_not_to_the_log_and_expires(site, client, caplog):
    job = queued(site, "a,b\n1,2\n", "/v1/match?map=皖&job=true&filename=secret.csv")
    with caplog.at_level(logging.INFO, "app"):
        run_next_track_job(site.runtime)
    assert not stored_files(site) and "secret.csv has no" in client.get(job).json()["error"]
    assert "failed" in caplog.text and "secret" not in caplog.text
    site.runtime.database.rows("UPDATE jobs SET finished = finished - interval '25 hours'")
    assert client.get(job).status_code == 404


def test_maps_and_jobs_come_back_from_a_backup(site, client, runtime, tmp_path):
    queued(site)
    run_next_track_job(site.runtime)
    queued(site)
    backup.back_up(site.runtime, tmp_path / "backup")
    backup.restore(runtime.settings, tmp_path / "backup", Actor("tester"))
    ours = ("jobs", "job_files", "job_mentions", "road_maps")
    before, after = ([dumps.tables(one)[name] for name in ours] for one in (site.runtime, runtime))
    assert all(before) and after == before
    assert run_next_track_job(runtime) and runtime.jobs.by_state("tracks")["done"]["count"] == 2


def test_erasure_leaves_no_trace_in_results_errors_or_inputs_and_spares_other_results(site, client):
    *_, plate = site.points["vehicle_id"]
    its = site.points.filter(vehicle_id=plate)
    gone = [
        queued(site, its.write_csv()),
        queued(site, its.select("time", "lon", "lat", track_id="vehicle_id").write_csv()),
    ]
    gone.append(queued(site, "x", f"/v1/match?map=皖&job=true&filename={plate}.csv".replace("皖", "%E7%9A%96")))
    kept = queued(site)
    while run_next_track_job(site.runtime):
        pass
    waiting = queued(site, gzip.compress(its.write_csv().encode()))
    assert client.get(f"/v1/vehicles/{plate}/erasure").json()["jobs"] == 4
    assert {"job_files", "jobs"} <= dumps.holding(site.runtime, plate)
    assert client.post(f"/v1/vehicles/{plate}/erase").json()["jobs"] == 4
    assert "body" not in stored_files(site) and not dumps.holding(site.runtime, plate)
    assert [client.get(job).status_code for job in (*gone, f"{kept}/result")] == [404, 404, 404, 200]
    assert "was erased" in client.get(waiting).json()["error"]


def test_what_turns_out_slow_becomes_a_job_and_leaves_no_file(site, client, connect, monkeypatch, tmp_path):
    monkeypatch.setattr(answerer, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with connect(site.runtime) as fresh:
        assert fresh.post("/v1/match?map=皖", content=site.own.write_csv()).json()["state"] == "queued"
        assert not list(tmp_path.iterdir())


def test_without_the_extra_the_api_starts_and_says_how_to_install_it(client, monkeypatch):
    imported = "import sys, app.api.application, workers.nightly; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", imported], capture_output=True, text=True, check=True).stdout
    assert not {*modules.split()} & {*extras.MODULES["gps"]}
    monkeypatch.setitem(extras.MODULES, "gps", ("a_missing_module",))
    error = client.post("/v1/match?map=皖", content="x").json()["error"]
    assert error["code"] == "not_installed" and "[gps]" in error["message"]
