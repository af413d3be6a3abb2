import random
from datetime import timedelta

import numpy as np

from app.service.erasure import erase_vehicle
from app.store.minutes import Minutes
from tests.roads import MONDAY, drive, take


def test_the_minutes_that_are_held_are_always_those_that_a_new_process_would_load(runtime, monkeypatch):
    monkeypatch.setattr("app.store.minutes.LATEST_TRIED", (3, 10))
    monkeypatch.setattr("app.store.minutes.MINUTES", 30)
    held, draw = Minutes(runtime.database), random.Random(0)
    for step in range(40):
        start = MONDAY + timedelta(minutes=2 * step - draw.choice([0, 0, 6, 25, 70]))
        take(runtime, drive("A B", start, hop=60, vehicle_id=f"V{step}"))
        if step % 9 == 8:
            erase_vehicle(runtime, f"V{step - 7}", dry_run=False)
        assert np.array_equal(held.traffic(), Minutes(runtime.database).traffic())
    assert len(held.traffic()[0]) == 30
