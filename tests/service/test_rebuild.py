import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from app.service import rebuild as rebuilding
from app.service.jobs import get_job, queue_rebuild, run_next_job
from app.service.predict import load_predictor
from app.service.rebuild import NoHistory, load_window, rebuild
from app.service.runtime import open_runtime
from app.store.database import Lock
from tests.roads import MONDAY, drive, take, traffic
from workers.nightly import run_nightly


def test_the_window_counts_days_of_data_and_skips_nearly_empty_and_future_ones(runtime):
    records = traffic({"A B <X": 100}, days=2) + drive("A B", MONDAY + timedelta(days=3))
    records += traffic({"A B <X": 100}, first=MONDAY + timedelta(days=9)) + drive("A", MONDAY + timedelta(days=30))
    take(runtime, records)
    window = load_window(runtime, 2)
    assert ([day.day for day in window.days], len(window.trips)) == ([7, 15], 200)


def test_trips_still_on_the_road_teach_no_exit(runtime):
    take(runtime, traffic({"A B C": 100}) + [r for _ in range(9) for r in drive("A", MONDAY + timedelta(hours=20))])
    assert load_window(runtime, None).trips["gantries"].list.len().min() == 3


def test_an_empty_database_is_named_as_the_cause(runtime):
    with pytest.raises(NoHistory, match="no trips"):
        rebuild(runtime, None)


def test_a_rebuild_that_fails_leaves_the_model_as_it_was(runtime, monkeypatch):
    take(runtime, traffic({"A B": 5}))
    rebuild(runtime, None)
    monkeypatch.setattr(rebuilding, "train", lambda *_: 1 / 0)
    job = queue_rebuild(runtime)
    assert run_next_job(runtime)
    assert (get_job(runtime, job["id"])["state"], load_predictor(runtime).version) == ("failed", 1)


def test_the_model_is_published_to_redis_and_put_back_from_postgres(runtime):
    take(runtime, traffic({"A B": 5}))
    rebuild(runtime, None)
    key, redis = runtime.cache.prefix + "model", runtime.cache.client
    published = redis.hgetall(key)
    redis.delete(key)
    assert load_predictor(runtime).network.gantries.keys() == {"A", "B"}
    assert redis.hgetall(key) == published
    assert published[b"version"] == b"1"


def test_jobs_run_one_at_a_time_across_workers_and_each_once(settings, runtime, monkeypatch):
    running, overlaps = threading.Lock(), []

    def build(*_):
        overlaps.append(not running.acquire(blocking=False))
        time.sleep(0.05)
        running.release()
        return {"version": len(overlaps), "held_back": None}

    def work():
        with open_runtime(settings) as own:
            while run_next_job(own):
                pass

    monkeypatch.setattr(rebuilding, "build", build)
    jobs = [queue_rebuild(runtime)["id"] for _ in range(6)]
    workers = [threading.Thread(target=work) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, workers))
    assert overlaps == [False] * 6
    assert [get_job(runtime, job)["result"]["version"] for job in jobs] == [1, 2, 3, 4, 5, 6]


def test_a_job_whose_worker_died_is_run_again(runtime):
    take(runtime, traffic({"A B": 5}))
    job = queue_rebuild(runtime)["id"]
    with pytest.raises(SystemExit), runtime.database.holding(Lock.JOB):
        runtime.jobs.take()
        raise SystemExit
    assert run_next_job(runtime)
    assert get_job(runtime, job)["state"] == "done"


def test_a_scheduled_time_has_one_job_however_many_workers_ask(runtime):
    night = datetime(2023, 3, 6, tzinfo=UTC)
    assert queue_rebuild(runtime, scheduled=night)["id"] == queue_rebuild(runtime, scheduled=night)["id"]


def test_the_worker_rebuilds_when_its_schedule_says(runtime, monkeypatch):
    take(runtime, traffic({"A B": 5}))
    stop, clock = threading.Event(), iter(["02:29", "02:29", "02:31", "02:31", "02:32"])

    class Clock:
        @staticmethod
        def now(zone):
            if (moment := next(clock)) == "02:32":
                stop.set()
            return datetime.fromisoformat(f"2023-03-07T{moment}").replace(tzinfo=zone)

    monkeypatch.setattr("workers.nightly.datetime", Clock)
    run_nightly(runtime, stop)
    assert runtime.models.current() == 1
