"""What the alert rules find: in real records as they are, and of anomalies planted in real and simulated ones."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from app.feed.mapping import Mapping
from app.feed.read import GANTRY
from app.prediction.calendar import Calendar
from app.service.files import read_files
from app.simulation.files import write_folder, write_reads
from app.simulation.planting import LABEL_SCHEMA, plant
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from benchmarks.common import Figures, command, running_servers

# Either kind of a pair tells an auditor the same.
ALIKE = {"two_places": "overlapping_trips", "overlapping_trips": "two_places", "u_turn": "loop", "loop": "u_turn"}
Alert = dict[str, Any]


def run(history: Path, next_day: Path) -> Figures:
    """Real records: the next day as it is, then with 200 trips of each kind planted, then with faulty gantries."""
    figures: Figures = {}
    for name, trips, faults in (("as it is", 0, 0), ("planted", 200, 0), ("faults", 0, 1)):
        with running_servers() as (runtime, home):
            earlier, reads = (read_files(runtime, [path], Mapping()).reads for path in (history, next_day))
            reads, labels = plant(reads.with_columns(arrival="time"), 11, trips, faults, earlier=earlier)
            command(home, "import", history)
            alerts = replayed(home, reads)
        figures |= {f"{name}: {label}": value for label, value in score(alerts, labels, reads).items()}
    return figures


def outage(history: Path) -> Figures:
    """Build on the trips of the first day alone, and replay those of the second."""
    with running_servers() as (runtime, home):
        reads = read_files(runtime, [history], Mapping()).reads
        day = pl.min("time").over("trip_id").dt.convert_time_zone(runtime.settings.timezone.key).dt.date()
        first, second = (reads.filter(day == day.min() + timedelta(number)) for number in range(2))
        command(home, "import", write_reads(home / "history.parquet", first))
        alerts = replayed(home, second)
    figures = score(alerts, pl.DataFrame(schema=LABEL_SCHEMA), second)
    for alert in sorted((one for one in alerts if one["subject"] == "gantry"), key=lambda one: one["time"]):
        time = datetime.fromisoformat(alert["time"])
        read = second.filter(pl.col("time") <= time.astimezone(UTC), point_id=alert["point_id"], kind=GANTRY)[
            "time"
        ].max()
        figures[f"{time:%d %H:%M}, {alert['point_id']}"] = f"{alert['reason']}; last read {time - read} before"
    return figures


def simulated(seed: int = 11, days: int = 7, trips_a_day: int = 60_000, stations: int = 600) -> Figures:
    """After the day that is planted in comes the next morning, in which missing exits fall due."""
    province, calendar, first = build_province(seed, stations), Calendar("Asia/Shanghai"), date(2024, 5, 15)
    simulator, dates = Simulator(province, seed, trips_a_day), [first + timedelta(n) for n in range(days + 2)]
    *history, day, after = (simulator.day(one, calendar.is_rest_day(one)) for one in dates)
    earlier = pl.concat(one.reads for one in history)
    day = simulator.planted(day, 200, 10, earlier)
    assert day.planted is not None
    reads = pl.concat([earlier, day.reads, after.reads]).sort("arrival")
    is_history = pl.col("arrival") < datetime.combine(day.date, datetime.min.time(), calendar.zone).astimezone(UTC)
    with running_servers() as (_, home):
        write_folder(home / "province", province, [])
        command(home, "network", "import", home / "province" / "network")
        command(home, "import", write_reads(home / "history.parquet", reads.filter(is_history)))
        live = reads.filter(~is_history, pl.col("arrival") < after.trips["entry_time"].max())
        return score(replayed(home, live), day.planted, live)


def replayed(home: Path, reads: pl.DataFrame) -> list[Alert]:
    command(home, "rebuild")
    command(home, "replay", write_reads(home / "live.parquet", reads))
    return command(home, "alerts", "list", "--all")[1] + command(home, "alerts", "list", "--state", "withdrawn")[1]


def compare(alerts: list[Alert], labels: pl.DataFrame) -> tuple[Counter[str], list[Alert]]:
    """How many of each planted kind were found as that kind, and the alerts about nothing that was planted."""
    found, explained = Counter[str](), set()
    for label in labels.iter_rows(named=True):
        its = [alert for alert in alerts if _is_about(alert, label)]
        kinds = {one["kind"] for alert in its for one in alert["evidence"].get("findings", [alert])}
        found[label["kind"]] += not kinds.isdisjoint({label["kind"], ALIKE.get(label["kind"])})
        explained |= {alert["id"] for alert in its}
    return found, [alert for alert in alerts if alert["id"] not in explained]


def score(alerts: list[Alert], labels: pl.DataFrame, reads: pl.DataFrame) -> Figures:
    found, others = compare([alert for alert in alerts if alert["state"] != "withdrawn"], labels)
    planted, trips = Counter(labels["kind"]), reads["trip_id"].n_unique()
    return {
        **{f"found, {kind}": f"{found[kind]} of {count}" for kind, count in planted.items()},
        "trips": trips,
        "other vehicle alerts in 1,000 trips": 1000 * sum(one["subject"] == "vehicle" for one in others) / trips,
        "other alerts": str(dict(Counter(alert["kind"] for alert in others).most_common())),
        "withdrawn": str(dict(Counter(one["kind"] for one in alerts if one["state"] == "withdrawn").most_common())),
    }


def _is_about(alert: Alert, label: dict[str, Any]) -> bool:
    if label["trip_id"]:
        return alert["trip_id"] in {label["trip_id"], label["other_trip_id"]} - {None}
    during = label["since"] <= datetime.fromisoformat(alert["time"]) <= label["until"] + timedelta(hours=1)
    return during and (alert["subject"], alert["point_id"]) == ("gantry", label["point_id"])
