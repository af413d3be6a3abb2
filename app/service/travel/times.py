"""Each segment's time and congestion level, at some moments."""

import numpy as np

from app.service.travel import views
from app.service.travel.desk import Desk, caveats, paper_levels, segment_views
from app.travel.board import ASSUMED, BASES, LEVELS, levels_of


def travel_times(desk: Desk, query: views.TimesQuery, now: int) -> views.TravelTimes:
    board, answer = desk.board(query.method, query.vehicle_class)
    time, layout = desk.time(query.time, board, now), board.layout
    table, moments = board.table(query.vehicle_class, time), [time + 60 * minutes for minutes in query.minutes]
    seconds = np.array([table.timetable.at(moment) for moment in moments]).T
    bases = table.basis[:, table.columns(np.array(moments))]
    if query.method == "paper":
        levels = np.array([paper_levels(board, query.vehicle_class, moment) for moment in moments]).T
    else:
        levels = levels_of(seconds, table.free[:, None])
    roads = board.places.roads(query.point) if query.point else list(layout.segments.values())
    speeds = (3.6 * board.metres[:, None] / seconds).round().astype(int)
    rows = zip(*(values[roads].tolist() for values in (seconds.round(1), speeds, levels, bases)), strict=True)
    heads = segment_views(board, query.vehicle_class, table)
    segments: list[views.SegmentTimes] = [
        {
            **heads[road],
            "seconds": its_seconds,
            "speed_kmh": its_speeds if layout.roads[road].length_basis else None,
            "level": [LEVELS[level] for level in its_levels],
            "basis": [BASES[basis] for basis in its_bases],
        }
        for road, (its_seconds, its_speeds, its_levels, its_bases) in zip(roads, rows, strict=True)
    ]
    answer["notes"] += caveats(board, roads, int((bases[roads] == ASSUMED).any(axis=1).sum()))
    return {**answer, "time": desk.stamp(time), "minutes": query.minutes, "segments": segments}
