"""From producing the deciding read to Apache Kafka until a client of the stream has the alert."""

import json
import threading
import time
from datetime import date, datetime, timedelta

import httpx
import numpy as np
import polars as pl
from confluent_kafka import Producer

from app.feed.read import READ_SCHEMA, Batch
from app.service.files import import_batches
from app.service.keys import create_key
from app.simulation.province import build_province
from app.simulation.records import mainland_records
from app.simulation.simulator import Simulator
from app.store.kafka import produce
from benchmarks.common import GANTRYCAST, Figures, command, environment, process, running_servers, wait_for_port
from benchmarks.detection import Alert
from tests.servers import KAFKA_OPTIONS, apache_kafka, free_port

RATE, SECONDS, WARM_UP_SECONDS = 2000, 150, 20
OLD_BROKER = {"api.version.request": False, "broker.version.fallback": "0.9.0.1", "log_level": 3}


def run(seed: int = 11, trips: int = 60_000) -> Figures:
    """A simulated morning, played fast enough to reach the rate. The producer and the client share the two cores."""
    province = build_province(seed)
    simulator = Simulator(province, seed, trips)
    *earlier, day = (simulator.day(date(2024, 5, 13) + timedelta(number), False) for number in range(3))
    reads = pl.concat(one.reads for one in (*earlier, simulator.planted(day, 120))).sort("arrival")
    is_live = pl.col("arrival") >= day.trips["entry_time"].quantile(0.15)
    live = reads.filter(is_live).head(RATE * (SECONDS + WARM_UP_SECONDS))
    records, sent = mainland_records(province, live), list[float]()

    def play(broker: str, topic: str) -> None:
        """librdkafka takes little of the cores that the service needs."""
        producer, began = Producer({"bootstrap.servers": broker, **OLD_BROKER}), time.perf_counter()
        for number, (key, value) in enumerate(records.select("key", "value").iter_rows()):
            if number % 20 == 0:
                time.sleep(max(began + number / RATE - time.perf_counter(), 0))
                producer.poll(0)
            sent.append(time.perf_counter())
            producer.produce(topic, value, key)
        producer.flush()

    with apache_kafka() as broker, running_servers() as (runtime, home):
        import_batches(runtime, map(Batch, reads.filter(~is_live).select(*READ_SCHEMA).iter_slices(50_000)), None)
        command(home, "rebuild")
        settings = runtime.settings.model_copy(update={"kafka_brokers": [broker], "kafka_options": KAFKA_OPTIONS})
        [topic], port, stored = settings.kafka_topics, free_port(), runtime.reads.tally()
        produce(settings, [(topic, b"", records["value"][0].encode())])
        env = environment(home, kafka_brokers=broker, kafka_options=json.dumps(KAFKA_OPTIONS))
        heard: list[tuple[float, Alert]] = []
        with process([GANTRYCAST, "consume"], env), process([GANTRYCAST, "serve", "--port", str(port)], env):
            wait_for_port(port)
            while runtime.reads.tally() == stored:
                time.sleep(0.1)
            threading.Thread(
                target=_listen, args=(port, create_key(runtime, "viewer")["key"], heard), daemon=True
            ).start()
            play(broker, topic)
            time.sleep(2)

    # No one read decides a missing exit, or cameras' sightings that no read of the tag has followed.
    live = live.with_columns(sent=pl.Series(sent))
    delays = []
    for received, alert in heard:
        if alert["change"] == "raised" and alert["vehicle_id"] and not _is_of_silence(alert):
            its = live.filter((pl.col("vehicle_id") == alert["vehicle_id"]) | (pl.col("trip_id") == alert["trip_id"]))
            decided = datetime.fromisoformat(alert["time"]).timestamp()
            last = its.filter(pl.col("time").dt.epoch("s") <= decided, pl.col("sent") < received)["sent"].max()
            if last and last > sent[0] + WARM_UP_SECONDS:
                delays.append((1000 * (received - last), alert["kind"] + f"@{last - sent[0]:.0f}"))
    milliseconds = [delay for delay, _ in delays]
    return {
        "simulated reads/s": len(sent) / (sent[-1] - sent[0]),
        "alerts": str(len(delays)),
        **{f"p{share}, ms": np.percentile(milliseconds, share) for share in (50, 90, 99)},
        "slowest": ", ".join(f"{kind} {delay:,.0f}" for delay, kind in sorted(delays, reverse=True)[:12]),
    }


def _is_of_silence(alert: Alert) -> bool:
    deciding = {read["kind"] for read in alert["evidence"]["reads"] if read["time"] == alert["time"]}
    return alert["kind"] == "missing_exit" or deciding == {"camera"}


def _listen(port: int, key: str, heard: list[tuple[float, Alert]]) -> None:
    url, headers = f"http://127.0.0.1:{port}/v1/alerts/stream", {"Authorization": f"Bearer {key}"}
    with httpx.stream("GET", url, headers=headers, timeout=None, trust_env=False) as response:
        for line in response.iter_lines():
            if line.startswith("data:"):
                heard.append((time.perf_counter(), json.loads(line[5:])))
