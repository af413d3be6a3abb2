"""Simulated traffic as a Kafka feed of mainland records."""

from collections.abc import Iterable, Iterator

from app.service.pacing import Pace
from app.settings import Settings
from app.simulation.province import Province
from app.simulation.records import mainland_records
from app.simulation.simulator import Day
from app.store.kafka import produce


def produce_days(
    settings: Settings, province: Province, days: Iterable[Day], topic: str | None, speed: float | None, full: bool
) -> int:
    """Records are keyed by gantry or station, as many producers key them."""
    template = topic or settings.kafka_topics[0]
    pace = Pace(speed)

    def messages() -> Iterator[tuple[str, bytes, bytes]]:
        for day in days:
            for reads in day.reads.iter_slices(20_000):
                records = mainland_records(province, reads, full)
                for due in pace.release(records, "arrival"):
                    for kind, key, value, _ in due.iter_rows():
                        yield template.replace("{kind}", kind), (key or "").encode(), value.encode()

    return produce(settings, messages())
