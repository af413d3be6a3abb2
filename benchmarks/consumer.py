"""One consumer working off a backlog of mainland records from Apache Kafka, with every server on the same machine."""

import json
import time
from datetime import date

from app.service.simulated_feed import produce_days
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from benchmarks.common import GANTRYCAST, Figures, environment, process, running_servers
from tests.servers import KAFKA_OPTIONS, apache_kafka

PATIENCE_SECONDS = 600


def run(seed: int = 11, trips: int = 100_000) -> Figures:
    """From the first stored batch until the consumer has stopped; then until the trips are stored too."""
    province = build_province(seed)
    day = Simulator(province, seed, trips).day(date(2024, 5, 15), False)
    with apache_kafka() as broker, running_servers() as (runtime, home):
        settings = runtime.settings.model_copy(update={"kafka_brokers": [broker], "kafka_options": KAFKA_OPTIONS})
        records = produce_days(settings, province, [day], None, None, False)

        def wait_for(count: int) -> tuple[float, int]:
            deadline = time.perf_counter() + PATIENCE_SECONDS
            while (done := sum(runtime.reads.tally().values())) < count:
                if time.perf_counter() > deadline:
                    raise TimeoutError(f"the consumer stored {done} of {records} records")
                time.sleep(0.05)
            return time.perf_counter(), done

        env = environment(home, kafka_brokers=broker, kafka_options=json.dumps(KAFKA_OPTIONS))
        with process([GANTRYCAST, "consume"], env):
            began, before = wait_for(1)
            wait_for(records)
        stopped = time.perf_counter()
        runtime.settler.settle()
        settled = time.perf_counter()
    return {
        "simulated records": records,
        "into Postgres and Redis, reads/s": (records - before) / (stopped - began),
        "with every trip settled too, reads/s": (records - before) / (settled - began),
    }
