import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.service.jobs import get_job
from app.service.tracks.queue import queue_task
from app.service.tracks.tasks import RoadsTask
from tests.waiting import eventually
from workers.nightly import run_nightly

pytest.importorskip("shapely")
ROADS = 'edge_id,source,target,geometry\nmain,1,2,"LINESTRING (117 32, 117.02 32)"\n'


def test_a_map_is_stored_learns_routes_and_is_removed(run, objects, tmp_path):
    (roads := tmp_path / "roads.csv").write_text(ROADS)
    points = (f"2023-03-08T11:0{at},{117 + at / 200},32\n" for at in range(5))
    (tracks := tmp_path / "tracks.csv").write_text("time,lon,lat\n" + "".join(points))
    assert objects("maps", "add", "street", roads)[0]["edges"] == 1
    assert objects("maps", "learn", "street", tracks)[0]["added"] == 1
    assert [(one["name"], one["routes"]) for one in objects("maps", "list")] == [("street", 1)]
    assert run("maps", "add", "../street", roads)[2].startswith("Error: map: ")
    objects("maps", "remove", "street")
    assert "there is no map" in run("maps", "learn", "street", tracks)[2]


def test_the_worker_runs_jobs_on_tracks(runtime, objects):
    job, stop = queue_task(runtime, RoadsTask(map="street"), ROADS.encode(), 1)["id"], threading.Event()
    with ThreadPoolExecutor(1) as worker:
        worker.submit(run_nightly, runtime, stop)
        try:
            eventually(lambda: get_job(runtime, job)["finished"])
        finally:
            stop.set()
    assert [(one["kind"], one["result"]) for one in objects("jobs", "list")] == [("roads", {"edges": 1})]
