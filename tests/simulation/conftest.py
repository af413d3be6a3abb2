from datetime import date

import pytest

from app.simulation.dirt import Dirt
from app.simulation.province import Province, build_province
from app.simulation.simulator import Day, Simulator


@pytest.fixture(scope="session")
def province() -> Province:
    return build_province(seed=1, stations=90)


@pytest.fixture(scope="session")
def clean(province: Province) -> Simulator:
    return Simulator(province, seed=1, trips_per_day=3000, dirt=Dirt.none())


@pytest.fixture(scope="session")
def week(clean: Simulator) -> list[Day]:
    """Monday to Sunday."""
    return [clean.day(date(2026, 3, day), rest_day=day >= 7) for day in range(2, 9)]


@pytest.fixture(scope="session")
def dirty_day(province: Province) -> Day:
    dirt = Dirt(unknown_plate=0.05, placeholder_id=0.05, double_entry=0.05, stray=0.01)
    return Simulator(province, seed=1, trips_per_day=500, dirt=dirt).day(date(2026, 3, 2), rest_day=False)
