import numpy as np

from app.trips.clock import event_now
from app.trips.trip import MINUTE

ALL_POINTS, WEEK = 2**20 - 1, 7 * 1440
BUSY = [(minute, 100, ALL_POINTS) for minute in range(600)]


def now(rows):
    minutes, reads, points = np.array(sorted(rows), np.int64).reshape(-1, 3).T
    found = event_now(minutes, reads, points, minutes * MINUTE)
    return found if found is None else found // MINUTE


def test_there_is_no_now_without_reads():
    assert now([]) is None


def test_now_is_the_front_of_the_traffic():
    assert now(BUSY) == 599


def test_stray_reads_next_week_move_nothing():
    assert now([*BUSY, (WEEK, 20, ALL_POINTS), (WEEK + 90, 1, 1)]) == 599


def test_one_busy_gantry_whose_clock_runs_ahead_moves_nothing():
    assert now(BUSY + [(minute, 30, 1) for minute in range(600, 900)]) == 599


def test_now_follows_a_quiet_night():
    assert now(BUSY + [(minute, 3, 7 << minute % 17) for minute in range(600, 800)]) > 785


def test_now_jumps_when_the_feed_resumes():
    assert now([*BUSY, (WEEK, 100, ALL_POINTS)]) == WEEK


def test_a_handful_of_reads_has_a_now_that_a_stray_does_not_move():
    assert now([(0, 1, 1), (5, 1, 2), (10, 1, 4), (WEEK, 1, 1)]) == 10
