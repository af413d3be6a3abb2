"""The fastest route between two points, and its alternatives."""

from collections import defaultdict

import numpy as np

from app.errors import GantrycastError
from app.service.travel import views
from app.service.travel.desk import Desk, caveats, paper_levels, segment_view
from app.travel.board import BASES, LEVELS, Board, Table, levels_of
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

    shown = [_view(desk, board, table, levels, route, routes[0], ends[0][0]) for route in routes]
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


def _view(
    desk: Desk, board: Board, table: Table, levels: Array | None, route: Route, fastest: Route, origin: int
) -> views.Route:
    roads, seconds = route.segments, np.array([leg.left - leg.entered for leg in route.legs])
    its_levels = levels_of(seconds, table.free[roads]) if levels is None else levels[roads]
    ready = [route.departure, *(leg.left for leg in route.legs)]
    legs: list[views.Leg] = [
        {
            **segment_view(board, table, at),
            "entered": desk.stamp(entered),
            "seconds": round(left - entered, 1),
            "wait_seconds": round(entered - since, 1),
            "speed_kmh": round(3.6 * road.metres / (left - entered)) if road.length_basis else None,
            "level": LEVELS[level],
            "basis": BASES[table.basis_at(entered)[at]],
        }
        for (at, entered, left), since, level in zip(route.legs, ready, its_levels.tolist(), strict=False)
        if (road := board.layout.roads[at])
    ]
    lengths = [leg["length_m"] for leg in legs]
    return {
        "points": [legs[0]["from_id"] if legs else board.layout.nodes[origin][1], *(leg["to_id"] for leg in legs)],
        "arrival": desk.stamp(route.arrival),
        "seconds": round(route.seconds, 1),
        "free_seconds": round(float(table.free[roads].sum()), 1),
        "length_m": None if None in lengths else sum(filter(None, lengths)),
        "shared": round(share(route, fastest), 2),
        "legs": legs,
    }
