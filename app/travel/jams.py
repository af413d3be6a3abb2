"""The part of a forecast that arrival times follow."""

import numpy as np

from app.travel.stored import Stored

JAM_RATIO = 1.5  # over the usual time. Below it, a vehicle's class and own pace say more than the forecast


class Jams(Stored, frozen=True):
    """The segments that will be jammed at some time, and their rows of a timetable that begins at `start`."""

    made: float  # the end of the data that it rests on, in seconds
    start: float
    pairs: list[tuple[str, str]]
    seconds: np.ndarray
