"""The fastest route between two points, and its alternatives."""

from collections import defaultdict

import numpy as np

from app.errors import GantrycastError
from app.service.travel import views
from app.service.travel.desk import Desk, caveats, paper_levels, segment_views
from app.travel.board import BASES, LEVELS, Board, levels_of
from app.travel.dpbak import pruned_route
from app.travel.routing import Array, Periods, Route, Router, share
from app.trips.trip import SECOND


class NoRoute(GantrycastError):
    code = "no_route"


def find_routes(desk: Desk, query: views.RouteQuery, now: int) -> views.Routes:
    board, answer = desk.board(query.method, query.vehicle_class)
    places, departure, notes = board.places, desk.time(query.departure, board, now), answer["notes"]
    ends = places.nodes(query.origin, leaving=True), places.nodes(query.destination, leaving=False)
    closed = [road for text in query.closed for road in places.roads(text)]
    table, closures = board.table(query.vehicle_class, departure), _planned(desk, board, query, departure)
    router = Router(board.layout.graph, table.timetable, closed, closures)
    levels, pruning = None, None
    if query.method == "paper":
        levels = paper_levels(board, query.vehicle_class, departure)
        found = pruned_route(router, levels, query.remove, *ends, departure)
        routes = [found.route] if found else []
        pruning = found and views.Pruning(
            asked=query.remove,
            removed=found.removed,
            fell_back=found.removed < query.remove,
            planned_seconds=round(found.planned_seconds, 1),
        )
    else:
        routes = router.routes(*ends, departure, 1 + query.alternatives)
    if not routes:
        between = f"from {query.origin} to {query.destination}"
        if closed and Router(router.graph, table.timetable).fastest(*ends, departure):
            raise NoRoute(f"every route {between} takes something that is closed")
        raise NoRoute(f"no known road leads {between}; a gantry serves one direction only")

    origin = board.layout.nodes[ends[0][0]][1]
    shown = [_view(desk, route, _legs(desk, board, query, levels, route), routes[0], origin) for route in routes]
    if pruning and pruning["fell_back"]:
        notes.append(
            f"Without the slowest {query.remove} of the five levels no route is left, "
            f"so {pruning['removed'] or 'none'} of them could be removed."
        )
    notes += [
        f"A planned closure keeps the route waiting at {leg['from_id']} until {leg['entered']}."
        for leg in shown[0]["legs"]
        if leg["wait_seconds"]
    ]
    notes += caveats(board, routes[0].segments, sum(leg["basis"] == "assumed" for leg in shown[0]["legs"]))
    return {**answer, "departure": desk.stamp(departure), "routes": shown, "pruning": pruning}


def _planned(desk: Desk, board: Board, query: views.RouteQuery, departure: float) -> Periods:
    periods = defaultdict(list)
    for closure in desk.runtime.orders.closures(int(departure * SECOND)) if query.planned_closures else ():
        for road in board.places.touching(closure["gantries"]):
            periods[road].append((closure["since"] / SECOND, closure["until"] / SECOND))
    return periods


def _legs(desk: Desk, board: Board, query: views.RouteQuery, levels: Array | None, route: Route) -> list[views.Leg]:
    table, roads = board.table(query.vehicle_class, route.departure), route.segments
    heads = segment_views(board, query.vehicle_class, table)
    entered, left = np.array([[leg.entered for leg in route.legs], [leg.left for leg in route.legs]])
    seconds = left - entered
    columns = (
        entered.round().astype(np.int64),
        seconds.round(1),
        (entered - np.append(route.departure, left)[:-1]).round(1),
        (3.6 * board.metres[roads] / seconds).round().astype(np.int64),
        levels_of(seconds, table.free[roads]) if levels is None else levels[roads],
        table.basis[roads, table.columns(entered)],
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [
        {
            **heads[road],
            "entered": desk.stamp(time),
            "seconds": takes,
            "wait_seconds": waits,
            "speed_kmh": speed if board.layout.roads[road].length_basis else None,
            "level": LEVELS[level],
            "basis": BASES[basis],
        }
        for road, (time, takes, waits, speed, level, basis) in zip(roads, rows, strict=True)
    ]


def _view(desk: Desk, route: Route, legs: list[views.Leg], fastest: Route, origin: str) -> views.Route:
    lengths = [leg["length_m"] for leg in legs]
    return {
        "points": [legs[0]["from_id"] if legs else origin, *(leg["to_id"] for leg in legs)],
        "arrival": desk.stamp(route.arrival),
        "seconds": round(route.seconds, 1),
        "free_seconds": round(sum(leg["free_seconds"] for leg in legs), 1),
        "length_m": None if None in lengths else sum(filter(None, lengths)),
        "shared": round(share(route, fastest), 2),
        "legs": legs,
    }
