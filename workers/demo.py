"""Everything at once, on a simulated province, in a temporary home."""

import json
import os
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import count
from pathlib import Path
from socket import socket
from typing import cast
from urllib.parse import quote

import polars as pl
from fastapi import FastAPI

from app.api.sign_in import Tickets, accept_tickets
from app.errors import GantrycastError
from app.extras import NotInstalled, require
from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import GANTRY, READ_SCHEMA, Batch
from app.prediction.answer import Options
from app.service import files
from app.service.alerts.desk import Remark
from app.service.alerts.orders import list_vehicle
from app.service.alerts.watch import Watch
from app.service.ingest import Ingest
from app.service.keys import create_key
from app.service.pacing import Pace
from app.service.rebuild import calendar_of, rebuild
from app.service.runtime import Runtime, open_runtime
from app.service.tracks.queue import queue_task
from app.service.tracks.tasks import RoadsTask, RoutesTask
from app.service.transit import predict_stored
from app.settings import Settings
from app.simulation.files import write_folder, write_gps
from app.simulation.province import build_province
from app.simulation.showcase import eventful_day, ordinary_day
from app.simulation.simulator import Day, Simulator
from workers.cli.common import start_logging, stop_on_signal
from workers.cli.output import print_rows, say
from workers.cli.predict import prediction_row
from workers.lookout import outlook_aside
from workers.nightly import run_nightly
from workers.server import listen, make_server

SEED, HISTORY_DAYS = 1, 2
OPENING = timedelta(hours=8)
WARM_UP, WARM_UP_STEP = timedelta(minutes=32), timedelta(minutes=8)  # with longer steps, alerts would be stale
SPEED = 5.0
SHOW_EVERY_SECONDS = 30
BROKEN_RECORDS = [{"trip_id": "T1", "point_id": "G1", "time": time} for time in ("0000-00-00 00:00:00", "#VALUE!", "")]


@dataclass(frozen=True)
class Door:
    url: str
    key: str
    tickets: Tickets

    def link(self) -> str:
        """It signs one browser in."""
        return f"{self.url}/#/sign-in?ticket={self.tickets.issue()}"


def run_demo(port: int, stations: int, trips_per_day: int, browser: bool) -> None:
    start_logging()
    simulator, today = Simulator(build_province(SEED, stations), SEED, trips_per_day), date.today()
    days = [today - timedelta(back) for back in range(HISTORY_DAYS, -1, -1)]
    with listen("127.0.0.1", port) as listener, tempfile.TemporaryDirectory(prefix="gantrycast-demo-") as home:
        # This reads no variable, so no real server can be reached. So few days must be alike to show what is usual.
        settings = Settings.model_construct(home=Path(home), working_days=days)
        say("Starting Postgres and Valkey, and simulating a province")
        with open_runtime(settings) as runtime:
            opening = _midnight(runtime, today) + OPENING
            waiting, yesterday = _load_history(runtime, simulator, days, opening)
            say("Building a model")
            rebuild(runtime, None)
            made = create_key(runtime, "operator", "demo")
            door = Door(f"http://127.0.0.1:{listener.getsockname()[1]}", made["key"], Tickets(made["key"]))
            with outlook_aside(runtime):
                waiting = _warm_up(runtime, waiting, opening)
                with _serving(runtime, listener, door.tickets), ThreadPoolExecutor(1) as aside:
                    aside.submit(_store_map, runtime, simulator, yesterday, made["id"])
                    if browser:
                        _open_browser(door.link())
                    _stream(runtime, simulator, today, waiting, door)


def _load_history(
    runtime: Runtime, simulator: Simulator, days: list[date], opening: datetime
) -> tuple[pl.DataFrame, Day]:
    """Store what arrived before this morning. Returns the rest, and the last whole day."""
    home = runtime.settings.home
    write_folder(home / "province", simulator.province, [])
    files.import_network(runtime, [home / "province" / "network"], Mapping())
    *past, current = (simulator.day(day, rest_day=False) for day in days)
    reads = pl.concat([*(day.reads for day in past), eventful_day(simulator, current, opening)]).sort("arrival")
    history, waiting = _split(reads, opening - WARM_UP)
    say(f"Importing {len(history):,} simulated reads")
    files.import_batches(runtime, map(_batch, history.iter_slices(files.IMPORT_BATCH)), None)
    return waiting, past[-1]


def _store_map(runtime: Runtime, simulator: Simulator, day: Day, key_id: int) -> None:
    """As jobs, which the demo's start does not wait for. The tracks are of trips that are stored."""
    with suppress(NotInstalled):
        require("gps")
        write_gps(runtime.settings.home / "province", simulator.province, day)
        folder = runtime.settings.home / "province" / "gps"
        for task, name in ((RoadsTask, "roads.csv"), (RoutesTask, "history.parquet")):
            queue_task(runtime, task(map="demo", filename=name), (folder / name).read_bytes(), key_id)
        say(f"GPS tracks and two regions to try on the dashboard are in {folder}")


def _warm_up(runtime: Runtime, waiting: pl.DataFrame, opening: datetime) -> pl.DataFrame:
    """Take the last half hour through the live path at once, so that there are alerts and rejects to begin with."""
    ingest, watch = Ingest(runtime), Watch(runtime)
    ingest.take(Parser(Mapping(), runtime.settings.timezone).body(json.dumps(BROKEN_RECORDS).encode(), "demo"), None)
    driving = _split(waiting, opening)[0].filter(kind=GANTRY)["vehicle_id"].drop_nulls()
    list_vehicle(runtime, "watch", driving[-1], Remark(), "demo")
    for steps_left in reversed(range(WARM_UP // WARM_UP_STEP)):
        reads, waiting = _split(waiting, opening - steps_left * WARM_UP_STEP)
        ingest.take(_batch(reads), None)
        watch.catch_up(regardless=True)
    return waiting


@contextmanager
def _serving(runtime: Runtime, listener: socket, tickets: Tickets) -> Iterator[None]:
    server, stop = make_server(runtime), threading.Event()
    accept_tickets(cast(FastAPI, server.config.app), tickets)
    api = threading.Thread(target=server.run, args=([listener],))
    nightly = threading.Thread(target=run_nightly, args=(runtime, stop), daemon=True)
    nightly.start()
    api.start()
    try:
        while not server.started:
            if not api.is_alive():
                raise GantrycastError("the API did not start")
            time.sleep(0.02)
        yield
    finally:
        stop.set()
        server.should_exit = True
        api.join()
        nightly.join()


def _open_browser(link: str) -> None:
    """Without a screen, a text browser would take over the terminal. Some browsers return only when they are closed."""
    if any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _stream(runtime: Runtime, simulator: Simulator, today: date, waiting: pl.DataFrame, door: Door) -> None:
    """Send reads through the live path as they arrive, day after day."""
    ingest, pace, calendar, show_at = Ingest(runtime), Pace(SPEED), calendar_of(runtime.settings), 0.0
    stop = stop_on_signal()  # a library may swallow a KeyboardInterrupt
    for day in (today + timedelta(ahead) for ahead in count(1)):
        arriving, later = _split(waiting, _midnight(runtime, day))
        for reads in pace.release(arriving, "arrival"):
            if stop.is_set():
                return
            ingest.take(_batch(reads), None)
            if time.monotonic() >= show_at:
                _show(runtime, waiting, reads["arrival"][-1], door)
                show_at = time.monotonic() + SHOW_EVERY_SECONDS
        waiting = pl.concat([later, ordinary_day(simulator, simulator.day(day, calendar.is_rest_day(day)))])
        waiting = waiting.sort("arrival")


def _show(runtime: Runtime, reads: pl.DataFrame, now: datetime, door: Door) -> None:
    """Of the vehicles on the road, show those with far to go, so that the curl line works for a while."""
    ahead = reads.filter(pl.col("time").is_between(now, now + timedelta(hours=2)), kind=GANTRY).drop_nulls("vehicle_id")
    longest = ahead.group_by("vehicle_id", "trip_id").len().sort("len", "trip_id", descending=True).head(100)
    predicted = predict_stored(runtime, [], longest["vehicle_id"].to_list(), Options(top=3))
    answers = [one for one, trip in zip(predicted, longest["trip_id"], strict=True) if one["trip_id"] == trip]
    answers = [one for one in answers if "error" not in one][:4]
    print(
        f"\nSimulated time {now.astimezone(runtime.settings.timezone):%H:%M}, running {SPEED:g} times as fast as life"
    )
    print_rows(map(prediction_row, answers), False)
    for answer in answers[:1]:
        vehicle = quote(answer["vehicle_id"] or "")
        print(f"\ncurl -H 'Authorization: Bearer {door.key}' '{door.url}/v1/vehicles/{vehicle}/prediction'")
    print(f"\nThe dashboard, signed in (the link works once): {door.link()}")
    print(f"The API is described at {door.url}/docs. Ctrl-C stops everything.", flush=True)


def _split(reads: pl.DataFrame, time: datetime) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those that arrive before the time, and the rest."""
    before = pl.col("arrival").dt.epoch() < time.timestamp() * 1e6
    return reads.filter(before), reads.filter(~before)


def _midnight(runtime: Runtime, day: date) -> datetime:
    return datetime.combine(day, datetime.min.time(), runtime.settings.timezone)


def _batch(reads: pl.DataFrame) -> Batch:
    return Batch(reads.select(*READ_SCHEMA))
