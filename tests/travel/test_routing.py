from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.travel.dpbak import cluster_speeds, pruned_route
from app.travel.routing import MOST_SHARED, MOST_STRETCH, STEP, Graph, Router, Timetable, share


def router_of(costs, **options):
    """From {(a, b): seconds at each step}."""
    source, target = np.array(list(costs)).T
    graph = Graph(source, target, max(source.max(), target.max()) + 1)
    return Router(graph, Timetable(0, np.array(list(costs.values()), float)), **options)


def random_router(seed):
    random = np.random.default_rng(seed)
    pairs = [(a, b) for a in range(7) for b in range(7) if a != b and random.random() < 0.4]
    costs = {pair: random.choice([30, 200, 400, 1500], 8) * random.uniform(0.7, 1.3) for pair in [(6, 0), *pairs]}
    closures = {int(at): [(since := random.uniform(0, 900), since + 600)] for at in random.choice(len(costs), 3)}
    return router_of(costs, closed=random.choice(len(costs), 2).tolist(), closures=closures)


def every_path(router, nodes, goal):
    if nodes[-1] == goal:
        yield []
        return
    for segment, target in router.graph.onward[nodes[-1]]:
        if target not in nodes and segment not in router.closed:
            yield from ([segment, *rest] for rest in every_path(router, [*nodes, target], goal))


def arrival_by_hand(router, path, time):
    table = router.timetable.seconds
    for segment in path:

        def leaves(entered, costs=table[segment]):
            return entered + np.interp(entered, STEP * np.arange(len(costs)), costs)

        for since, until in router.closures.get(segment, ()):
            time = until if leaves(time) > since and time < until else time
        time = leaves(time)
    return time


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.floats(-400, 2500))
def test_the_route_is_as_fast_as_the_best_of_all_paths(seed, departure):
    router = random_router(seed)
    arrivals = [arrival_by_hand(router, path, departure) for path in every_path(router, [0], 6)]
    found = router.fastest([0], [6], departure)
    assert (found and found.arrival) == (pytest.approx(min(arrivals)) if arrivals else None)


@given(st.integers(0, 10**6))
def test_nobody_gets_through_sooner_by_entering_later(seed):
    router = random_router(seed)
    for segment in range(3):
        arrivals = [router.drive([segment], time).arrival for time in range(-100, 3000, 70)]
        assert all(later >= earlier - 1e-6 for earlier, later in pairwise(arrivals))


@settings(max_examples=200)
@given(st.integers(0, 10**6))
def test_alternatives_are_real_paths_that_differ_and_are_not_far_slower(seed):
    router = random_router(seed)
    routes, paths = router.routes([0], [6], 0, 4), list(every_path(router, [0], 6))
    assert bool(routes) == bool(paths)
    assert all(route.segments in paths and route.seconds <= MOST_STRETCH * routes[0].seconds for route in routes)
    assert all(min(share(one, other), share(other, one)) <= MOST_SHARED for one, other in combinations(routes, 2))
    assert all(one.arrival <= other.arrival + 1e-6 for one, other in pairwise(routes))


def test_a_jam_that_will_have_formed_by_then_is_avoided():
    router = router_of({(0, 1): [600] * 4, (1, 3): [100, 100, 900, 900], (1, 2): [200] * 4, (2, 3): [200] * 4})
    assert router.fastest([1], [3], 0).segments == [1]
    assert router.fastest([0], [3], 0).segments == [0, 2, 3]


def test_another_road_is_an_alternative_and_a_small_detour_is_not():
    main = {(0, 1): [1000], (1, 2): [100], (2, 3): [1000]}
    router = router_of(main | {(1, 4): [60], (4, 2): [60], (0, 5): [1300], (5, 3): [1300]})
    assert [route.segments for route in router.routes([0], [3], 0, 3)] == [[0, 1, 2], [5, 6]]


def test_a_closure_counts_only_while_the_vehicle_would_be_there():
    router = router_of({(0, 1): [100], (0, 2): [300], (2, 1): [300]}, closures={0: [(1000, 5000)]})
    assert [router.fastest([0], [1], time).segments for time in (0, 950, 4900)] == [[0], [1, 2], [0]]
    assert router.fastest([0], [1], 4900).legs[0].entered == 5000


def test_the_paper_goes_round_slow_levels_and_falls_back_when_that_cuts_off_the_destination():
    router = router_of({(0, 1): [100], (0, 2): [300], (2, 1): [300], (1, 3): [50], (3, 0): [50]})
    levels = cluster_speeds(np.array([20.0, 100, 80, 60, 40]))
    around, cut_off = (pruned_route(router, levels, 4, [0], [goal], 0) for goal in (2, 3))
    assert (around.route.segments, around.removed) == ([1], 4)
    assert (cut_off.route.segments, cut_off.removed, cut_off.planned_seconds) == ([1, 2, 3], 2, 650)
