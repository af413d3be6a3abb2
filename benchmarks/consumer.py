"""One consumer, with alerts on, working off a backlog of mainland records from Apache Kafka on the same machine."""

import json
import time
from collections.abc import Callable
from datetime import date

from app.feed.read import READ_SCHEMA, Batch
from app.service.files import import_batches
from app.service.simulated_feed import produce_days
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from benchmarks.common import GANTRYCAST, Figures, command, environment, process, running_servers
from tests.servers import KAFKA_OPTIONS, apache_kafka

PATIENCE_SECONDS = 600


def run(seed: int = 11, trips: int = 100_000) -> Figures:
    """From the first stored batch until the last; then until every trip has been stored and judged too."""
    province = build_province(seed)
    earlier = Simulator(province, seed, 30_000).day(date(2024, 5, 13), False)
    day = Simulator(province, seed, trips).day(date(2024, 5, 15), False)
    with apache_kafka() as broker, running_servers() as (runtime, home):
        import_batches(runtime, map(Batch, earlier.reads.select(*READ_SCHEMA).iter_slices(50_000)), None)
        command(home, "rebuild")
        settings = runtime.settings.model_copy(update={"kafka_brokers": [broker], "kafka_options": KAFKA_OPTIONS})
        records = produce_days(settings, province, [day], None, None, False)

        def taken() -> int:
            return sum(runtime.reads.tally().values()) - len(earlier.reads)

        def is_judged() -> bool:
            waiting = runtime.queue.waiting(0, regardless=True)
            return not waiting.unsettled and waiting.newest is None

        env = environment(home, kafka_brokers=broker, kafka_options=json.dumps(KAFKA_OPTIONS))
        with process([GANTRYCAST, "consume"], env):
            began, timed = _when(lambda: taken() > 0), records - taken()
            stored, judged = _when(lambda: taken() >= records), _when(is_judged)
    return {
        "simulated records": records,
        "stored, reads/s": timed / (stored - began),
        "with every trip stored and judged too, reads/s": timed / (judged - began),
    }


def _when(condition: Callable[[], bool]) -> float:
    deadline = time.perf_counter() + PATIENCE_SECONDS
    while not condition():
        if time.perf_counter() > deadline:
            raise TimeoutError("the consumer did not finish")
        time.sleep(0.05)
    return time.perf_counter()
