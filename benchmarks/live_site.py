"""A consumer and an API process on Apache Kafka, and a simulated feed at a steady rate. All share the machine."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import polars as pl
from confluent_kafka import Producer

from app.feed.read import READ_SCHEMA, Batch
from app.service.files import import_batches
from app.service.keys import create_key
from app.service.runtime import Runtime
from app.simulation.province import Province
from app.simulation.records import mainland_records
from app.store.kafka import produce
from benchmarks.common import GANTRYCAST, OLD_BROKER, command, environment, process, running_servers, wait_for_port
from tests.servers import KAFKA_OPTIONS, apache_kafka, free_port

RATE = 2000


@dataclass
class Site:
    runtime: Runtime
    home: Path
    broker: str
    port: int
    key: str
    processes: dict[str, subprocess.Popen[bytes]]
    records: pl.DataFrame
    rate: int
    sent: list[float] = field(default_factory=list)  # when each record was

    def play(self) -> None:
        """librdkafka takes little of the cores that the service needs."""
        producer, [topic] = (
            Producer({"bootstrap.servers": self.broker, **OLD_BROKER}),
            self.runtime.settings.kafka_topics,
        )
        began = time.perf_counter()
        for number, (key, value) in enumerate(self.records.select("key", "value").iter_rows()):
            if number % 20 == 0:
                time.sleep(max(began + number / self.rate - time.perf_counter(), 0))
                producer.poll(0)
            self.sent.append(time.perf_counter())
            producer.produce(topic, value, key)
        producer.flush()


@contextmanager
def live_site(province: Province, history: pl.DataFrame, live: pl.DataFrame, rate: int = RATE) -> Iterator[Site]:
    records = mainland_records(province, live)
    with apache_kafka() as broker, running_servers() as (runtime, home):
        import_batches(runtime, map(Batch, history.select(*READ_SCHEMA).iter_slices(50_000)), None)
        command(home, "rebuild")
        settings = runtime.settings.model_copy(update={"kafka_brokers": [broker], "kafka_options": KAFKA_OPTIONS})
        port, key, stored = free_port(), create_key(runtime, "viewer")["key"], runtime.reads.tally()
        produce(settings, [(settings.kafka_topics[0], b"", records["value"][0].encode())])
        env = environment(home, kafka_brokers=broker, kafka_options=json.dumps(KAFKA_OPTIONS))
        with (
            process([GANTRYCAST, "consume"], env) as consume,
            process([GANTRYCAST, "serve", "--port", str(port)], env) as serve,
        ):
            wait_for_port(port)
            httpx.get(
                f"http://127.0.0.1:{port}/v1/outlook",
                headers={"Authorization": f"Bearer {key}"},
                timeout=60,
                trust_env=False,
            )
            while runtime.reads.tally() == stored:
                time.sleep(0.1)
            yield Site(runtime, home, broker, port, key, {"consume": consume, "serve": serve}, records, rate)
